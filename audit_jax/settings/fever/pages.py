"""Works out which records may rest on the same Wikipedia page, since the files have no page titles.

FEVER's statements were written about the subject of a page, name it, and mostly open with it. So the titles are taken
to be the terms with which statements open. Joining two pages costs little and parting one is a leak, so a doubt joins.
"""

import collections
import functools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from audit_jax.settings.fever import text
from audit_jax.settings.fever.record import Record, connected

_TOKEN = re.compile(r"'s\b|[^\W_]+|[,;:()\"]")
_FILLERS = frozenset(
    """'s a after all along also although among an and another are as at because before both by despite during each
    exists following for from had has have he her his however in is it its many most no none not of on one only other
    several she since some that the their there these they this those three throughout to today two was were when while
    with""".split()  # noqa: SIM905
)
_TERM = re.compile(r"(?:^\d|N)(?:N|,?\d|ot?(?=N))*|w(?:,?\d)*")
"""Matches a term in the letters that `_kind` gives to tokens. "Game of Thrones" and "Iron Man 3" are each one term."""

_NAME_SHARE, _WORD_SHARE = 0.2, 0.5
"""A title opens at least this share of the statements that hold it. "American" and "game" open fewer."""


class _Term(NamedTuple):
    """A name, which is a run of capitalised words, or else one word. Numbers that follow belong to it."""

    key: str
    is_name: bool


class Pages:
    """Infers the titles of pages from a collection of records, including the records that are left out later."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._terms = functools.cache(_terms)
        statements = [self._terms(statement) for statement in {record.statement for record in records}]
        self._opened = collections.Counter(terms[0].key for terms in statements if terms)
        self._held = collections.Counter(term for terms in statements for term in set(terms))

    def subject(self, record: Record) -> set[str]:
        """Returns the keys of what the statement is about, which is the name that opens it.

        If no name opens the statement, they are its first title and its first title that is a name, or else its first
        word.
        """
        terms = self._terms(record.statement)
        titles = [] if terms and terms[0].is_name else list(filter(self._is_title, terms))
        names = [term for term in titles if term.is_name]
        return {term.key for term in (*titles[:1], *names[:1]) or terms[:1]}

    def of(self, record: Record) -> set[str]:
        """Returns the subject and, given evidence, each title in the statement or opening an evidence sentence."""
        openings = [term for sentence in record.sentences for term in self._terms(sentence)[:1]]
        others = [*self._terms(record.statement), *openings] if record.sentences else []
        return self.subject(record) | {term.key for term in others if self._is_title(term)}

    def groups(self, records: Sequence[Record]) -> dict[Record, int]:
        """Numbers the groups of records that share a page, statement or sentence, directly or through others."""
        records = sorted(records)
        keys = [(*record.keys, *(f"page {title}" for title in sorted(self.of(record)))) for record in records]
        return dict(zip(records, connected(keys), strict=True))

    def _is_title(self, term: _Term) -> bool:
        as_name, as_word = (self._held[_Term(term.key, is_name)] for is_name in (True, False))
        needed = _NAME_SHARE * as_name if term.is_name else _WORD_SHARE * (as_name + as_word)
        return self._opened[term.key] >= max(1, needed)


def _terms(sentence: str) -> list[_Term]:
    """Lists a sentence's terms. "Season 3 of Glee" is followed by its last part, "Glee", which may be the title."""
    tokens, terms = _TOKEN.findall(sentence), []
    kinds = "".join(map(_kind, tokens))
    for match in _TERM.finditer(kinds):
        for start in dict.fromkeys([match.start(), max(match.start(), kinds.rfind("o", *match.span()) + 1)]):
            start += kinds[start] == "t"
            terms.append(_Term(text.key("".join(tokens[start : match.end()])), kinds[start] != "w"))
    return terms


def _kind(token: str) -> str:
    """Returns N for a capitalised word, w for another, 0 for a number, o for "of", t for "the", or " " for a filler."""
    if special := {"of": "o", "the": "t", ",": ","}.get(token.lower()):
        return special
    if token.lower() in _FILLERS or not token.isalnum():
        return " "
    return "0" if token.isdigit() else "w" if token.islower() else "N"
