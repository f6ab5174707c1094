"""Downloads models into the Hugging Face cache, for jobs on nodes that have no network.

python -m audit_jax.download MODEL [MODEL ...]
"""

from audit_jax import cli
from audit_jax.config import PAPER_MODEL
from audit_jax.errors import InputError


def main(argv: list[str]) -> None:
    if not argv[1:]:
        raise InputError(f"Give the hub name of a model, such as {PAPER_MODEL}.")
    from audit_jax.model.checkpoint import Checkpoint  # after the check: JAX takes seconds to import

    for name in argv[1:]:
        checkpoint = Checkpoint(name)
        # Opening them here finds a bad tokenizer or a cut-off shard before a job has waited in the queue.
        _ = checkpoint.tokenizer, checkpoint.tensors
        size = sum(path.stat().st_size for path in checkpoint.weight_files)
        print(f"{name}: {size / 1e6:,.0f} MB of weights in {checkpoint.folder}")


if __name__ == "__main__":
    cli.run(main)
