"""Finds the file that --config names, in the working folder or among those that come with the package."""

from pathlib import Path

from audit_jax.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries configs/ inside the package. In a checkout, and so in an editable install, it lies beside it.
_PACKAGED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def packaged() -> list[Path]:
    return sorted(_PACKAGED.glob("*.py"))


def locate(path: str) -> Path:
    """Returns the file at `path` if there is one, and otherwise the packaged file that configs/NAME.py names."""
    given = Path(path)
    if given.is_file():
        return given
    known = {Path("configs", file.name): file for file in packaged()}
    if given not in known:
        names = ", ".join(name.stem for name in known)
        raise InputError(f"The config file {path} does not exist. Give your own file, or configs/NAME.py for: {names}.")
    return known[given]
