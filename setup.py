import re
from pathlib import Path

from setuptools import find_namespace_packages, setup

HERE = Path(__file__).parent

setup(
    name="audit_jax",
    version=re.findall(r'__version__ = "(.+)"', (HERE / "audit_jax/__init__.py").read_text("utf-8"))[0],
    description="Audits hidden-state verifiers: do they check the reasoning, or only read off the outcome?",
    long_description=(HERE / "README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11",
    # configs/ is installed inside the package, where audit_jax.config.locating looks for it.
    packages=[*find_namespace_packages(include=["audit_jax", "audit_jax.*"]), "audit_jax.configs"],
    package_dir={"audit_jax.configs": "configs"},
    package_data={"": ["*"]},
    entry_points={"console_scripts": ["audit-jax = audit_jax.main:command"]},
    extras_require={"cuda": ["jax[cuda12]"], "tpu": ["jax[tpu]"]},
    # The versions that are tested are pinned in requirements.txt.
    install_requires=[
        "absl-py>=2.1",
        "filelock>=3.13",
        "flax>=0.12.8",
        "gcsfs>=2025.9",
        "huggingface_hub>=1.0",
        "jax>=0.10.2,<0.12",  # Flax 0.12.12 fails to import with JAX 0.12.2
        "jaxtyping>=0.3",
        "jinja2>=3.1",
        "matplotlib>=3.9",
        "ml-collections>=1.1",
        "ml_dtypes>=0.5",
        "numpy>=2.1",
        "optax>=0.2.6",
        "orbax-checkpoint>=0.11",
        "psutil>=6",
        "pyarrow>=20",
        "pydantic>=2.7",
        "safetensors>=0.5",
        "scipy>=1.14",
        "sgfmill>=1.1.1",
        "tabulate>=0.9",
        "tensorstore>=0.1.76",
        "tokenizers>=0.22",
        "tqdm>=4.66",
        "transformers>=5.0",
        "universal-pathlib>=0.3",
    ],
)
