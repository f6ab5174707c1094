"""Puts several runs on one page.

python -m audit_jax.compare RUN [RUN ...] --output=DIR
"""

import functools
from pathlib import Path

from absl import flags

from audit_jax import cli, files
from audit_jax.errors import InputError
from audit_jax.experiments import pairing
from audit_jax.report import page

_OUTPUT = flags.DEFINE_string("output", None, "The folder for report.html, figures/ and tables/. Not a run folder.")
_MARKS_OF_A_RUN = ("identity.json", "results.json", "config.json")


def main(argv: list[str]) -> None:
    if not argv[1:] or not _OUTPUT.value:
        raise InputError("Give run folders and a place for the page, as in: runs/a runs/b --output=comparison")
    output = files.path_of(_OUTPUT.value)
    _require_free(output)
    folders = [files.path_of(run) for run in argv[1:]]
    page.write(folders, output, functools.partial(pairing.differences, folders))
    print(f"Wrote {output / page.PAGE}")


def _require_free(output: Path) -> None:
    """An earlier comparison may be replaced, and nothing else."""
    if output.exists() and not output.is_dir():
        raise InputError(f"{output} is a file. Give a folder as --output.")
    for name in (page.PAGE, "figures", "tables"):
        home = (output / name).resolve().parent  # a link may lead into a run
        if found := [mark for mark in _MARKS_OF_A_RUN if (home / mark).exists()]:
            raise InputError(
                f"{output} would write into {home}, which holds a run's {found[0]}. Choose another --output."
            )
    if (output / page.PAGE).exists() and not page.is_page(output / page.PAGE):
        raise InputError(f"{output / page.PAGE} was not written by audit_jax. Choose another --output.")


if __name__ == "__main__":
    cli.run(main)
