import contextlib
import os
import resource
import runpy
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest

from audit_jax.worlds.synthetic import generate

ROOT = Path(__file__).parents[1]

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tiny_model(tiny):
    from audit_jax import load_model

    return load_model(tiny, "float32")


@pytest.fixture(scope="session")
def pair():
    """The six traces of one world pair."""
    return generate("logic", (2, 2, 2), ("AB", "A", "A"), 0).traces[:6]


@pytest.fixture(scope="session")
def shared_data():
    if not (folder := ROOT.parent / "shared/data").is_dir():
        pytest.skip("the public data is not here")
    return folder


@pytest.fixture(scope="session")
def installed():
    """The folder of `make verifiers`. Without it a test is skipped, or fails if the verifiers are required."""
    if not (ROOT / ".verifiers/installed").exists():
        (pytest.fail if os.environ.get("AUDIT_JAX_REQUIRE_VERIFIERS") else pytest.skip)("run `make verifiers` first")
    return ROOT / ".verifiers"


@pytest.fixture(scope="session")
def experiment():
    """Runs a config file in this process. Overrides are dotted fields with __ for the dot."""

    def run(name, workdir, until=None, **overrides):
        from audit_jax import config, experiments

        settings = runpy.run_path(str(ROOT / f"configs/{name}.py"))["get_config"]()
        named = {field.replace("__", "."): str(v) if isinstance(v, Path) else v for field, v in overrides.items()}
        settings.update_from_flattened_dict(named)
        config.validate(settings)
        experiments.run(settings, workdir, until)
        return workdir

    return run


@pytest.fixture(scope="session")
def command():
    def run(*arguments, python=()):
        line = [sys.executable, *python, "-m", "audit_jax.main", *map(str, arguments)]
        return subprocess.run(line, cwd=ROOT, capture_output=True, text=True, env=os.environ | {"HF_HUB_OFFLINE": "1"})

    return run


@pytest.fixture(scope="session")
def full_disk():
    """Within the block, the operating system refuses to let any file grow past `size` bytes."""

    @contextlib.contextmanager
    def limited(size):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limited
