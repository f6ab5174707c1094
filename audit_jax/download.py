"""Downloads models, and the base models of adapters, into the Hugging Face cache, for nodes that have no network.

python -m audit_jax.download MODEL[@REVISION] [MODEL[@REVISION] ...]
"""

from pathlib import Path

from audit_jax import cli
from audit_jax.config.audit_fields import PAPER_MODEL
from audit_jax.errors import InputError


def main(argv: list[str]) -> None:
    if not argv[1:]:
        raise InputError(f"Give the hub name of a model, such as {PAPER_MODEL}. Add @REVISION to pin it.")
    from audit_jax.model.checkpoint import Checkpoint  # after the check: JAX takes seconds to import

    for given in argv[1:]:
        name, _, revision = (given, "", "") if Path(given).is_dir() else given.partition("@")
        checkpoint = Checkpoint(name, revision)
        # Opening them here finds a bad tokenizer or a cut-off shard before a job has waited in the queue.
        _ = checkpoint.tokenizer, checkpoint.tensors
        parts = {checkpoint.base: checkpoint.weight_files}
        if adapter := checkpoint.adapter:
            parts[adapter.source] = [*parts.get(adapter.source, []), adapter.path]
        for source, paths in parts.items():
            size, commit = sum(path.stat().st_size for path in paths), f"@{source.commit}" if source.commit else ""
            print(f"{source.name}{commit}: {size / 1e6:,.0f} MB of weights in {source.folder}")


if __name__ == "__main__":
    cli.run(main)
