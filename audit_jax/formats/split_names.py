"""Reads a record's `split`, or its file's name, as train, val or test, or else as the subset of a benchmark."""

import difflib
import functools
import re
from collections.abc import Sequence

from audit_jax.data.trace import split_named
from audit_jax.errors import InputError
from audit_jax.formats.fields import Record

_SPELLINGS = ("train", "val", "valid", "validation", "dev", "test")
_LIKE_A_SPLIT = re.compile(
    r".*train.*|(test|valid|eval|devel|calib|h[eo]ld|tun[ei]).*|(dev|val|mini)(set|test)|tr|te|va|fit|fold"
)


class Splits:
    """Settles each record's split and subset, over one read.

    Args:
        files: the names of the files. If they name more than one split, a record without a split takes its file's.
    """

    def __init__(self, files: Sequence[str]) -> None:
        named = {file: _named_by_file(file) for file in files}
        self._of_file = named if len(set(named.values()) - {None}) > 1 else {}
        self._first_split = self._first_subset = ""

    def settle(self, fields: Record, file: str, origin: str) -> None:
        """Rewrites `split` and `subset` in one record's fields, and refuses a name that leaves the split in doubt."""
        if isinstance(name := fields.get("split"), str):
            name = fields["split"] = name.strip()
        if name is not None and split_named(name) is not None:
            self._first_split = self._first_split or origin
        elif name is not None:
            if not isinstance(name, str) or _is_like_a_split(name) or fields.get("subset") not in (None, name):
                raise InputError(
                    f"{origin}: the split is {name!r:.40}. Use train, val or test. If the column names subsets of the "
                    "test data, map it to the field 'subset'."
                )
            fields["subset"] = fields.pop("split")
            self._first_subset = self._first_subset or f"{origin}: the split is {name!r:.40}"
        if self._first_split and self._first_subset:
            raise InputError(
                f"{self._first_subset}, but {self._first_split} has train, val or test. Use one of those on every "
                "record, and give other names as 'subset'."
            )
        if self._of_file and fields.get("split") is None:
            if self._of_file[file] is None:
                raise InputError(
                    f"{file} is read with files that are named after splits, but it names none. "
                    "Put one of train, val and test in its name, or give a glob that leaves it out."
                )
            fields["split"] = self._of_file[file]


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name.lower())


def _named_by_file(file: str) -> str | None:
    """Returns the last split that a path names, so that a file's name counts before its folder's."""
    splits = [split for word in _words(file) if (split := split_named(word.removesuffix("ing")))]
    return splits[-1] if splits else None


@functools.lru_cache(maxsize=1024)
def _is_like_a_split(name: str) -> bool:
    """Tells whether a name may stand for a split, as "tset", "test_ood" and "2" may, and "gsm8k" may not."""
    words = _words(name)
    return not words or any(
        _LIKE_A_SPLIT.fullmatch(word)
        or difflib.get_close_matches(word, _SPELLINGS, cutoff=0.75)
        or sorted(word) in map(sorted, _SPELLINGS)
        for word in words
    )
