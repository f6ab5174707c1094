"""Defines the record that FEVER and Symmetric FEVER share: a statement with its evidence and label."""

import dataclasses
import functools
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from audit_jax.errors import InputError
from audit_jax.formats.fields import typed
from audit_jax.settings.fever import text
from audit_jax.settings.interface import Example

LABELS = SUPPORTS, REFUTES, NOT_ENOUGH_INFO = ("SUPPORTS", "REFUTES", "NOT ENOUGH INFO")
_DAMAGED = re.compile("[\0\ud800-\udfff]")


@dataclasses.dataclass(frozen=True, order=True)
class Record:
    statement: str
    sentences: tuple[str, ...]
    label: str
    origin: str = dataclasses.field(compare=False)

    @property
    def evidence(self) -> str:
        return " ".join(self.sentences)

    @functools.cached_property
    def key(self) -> str:
        return text.key(self.statement)

    @functools.cached_property
    def keys(self) -> tuple[str, ...]:
        """The keys of the statement and of each sentence, none of which may be in two splits."""
        return (self.key, *map(text.key, self.sentences))

    @property
    def short(self) -> bool:
        return text.STATEMENT_LIMIT.admits(self.statement) and text.EVIDENCE_LIMIT.admits(self.evidence)

    def example(self, split: str, group: str) -> Example:
        return Example(self.statement, self.evidence, {"label": self.label}, split, group, self.origin)


def sentence(value: Any, what: str, origin: str) -> str:
    """Checks a field's text, and returns it normalised."""
    if _DAMAGED.search(typed(value, str, what, origin)):
        raise InputError(f"{origin}: {what} has a null or half of a surrogate pair. Write the character itself.")
    if not any(map(str.isalnum, result := text.normalised(value))):
        raise InputError(f"{origin}: {what} is {value!r:.40}, which has no words. Fill it in, or remove the record.")
    return result


def incidence(rows: Sequence[Iterable[str]]) -> sparse.csr_array:
    """Makes a matrix with a row for each collection and a column for each string, with 1 for each member."""
    columns: dict[str, int] = {}
    held = [sorted({columns.setdefault(item, len(columns)) for item in row}) for row in rows]
    indices, starts = [column for row in held for column in row], np.cumsum([0, *map(len, held)])
    return sparse.csr_array((np.ones(len(indices)), indices, starts), shape=(len(rows), len(columns)))


def connected(keys: Sequence[Iterable[str]]) -> list[int]:
    """Numbers groups of collections. Those that share a key, directly or through others, get the same number."""
    held = incidence(keys)
    graph = sparse.block_array([[None, held], [held.T, None]])
    return csgraph.connected_components(graph, directed=False)[1][: len(keys)].tolist()
