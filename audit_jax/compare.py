"""Puts several runs on one page.

python -m audit_jax.compare RUN [RUN ...] --output=DIR
"""

import functools
import signal
from pathlib import Path

from audit_jax.runtime import stopping

with stopping.deferred(signal.SIGINT):  # an import can lose Ctrl-C, and `cli.run` is not listening yet
    from absl import flags

    from audit_jax import cli
    from audit_jax.errors import InputError
    from audit_jax.storage import files, ledgers

_OUTPUT = flags.DEFINE_string("output", None, "The folder for report.html, figures/ and tables/. Not a run folder.")
_MARKS_OF_A_RUN = ("identity.json", "results.json", "config.json")


def main(argv: list[str]) -> None:
    if not argv[1:] or not _OUTPUT.value:
        raise InputError("Give run folders and a place for the page, as in: runs/a runs/b --output=comparison")
    from audit_jax.experiments import pairing  # after the check: JAX takes seconds to import
    from audit_jax.report import page

    output = files.path_of(_OUTPUT.value)
    _require_free(output, page.PAGE)
    folders = [files.path_of(run) for run in argv[1:]]
    page.write(folders, output, functools.partial(pairing.differences, folders))
    print(f"Wrote {output / page.PAGE}")


def _require_free(output: Path, page: str) -> None:
    """Refuses an output folder in which anything but an earlier comparison would be replaced."""
    if output.is_file():
        raise InputError(f"{output} is a file. Give a folder as --output.")
    for name in (page, "figures", "tables"):
        home = (output / name).resolve().parent  # a link may lead into a run
        if marks := [mark for mark in _MARKS_OF_A_RUN if files.sound_json(home / mark) is not None]:
            raise InputError(
                f"{output} would write into {home}, which holds a run's {marks[0]}. Choose another --output."
            )
    ledgers.Ledger(output).require_free([page])


if __name__ == "__main__":
    cli.run(main)
