"""Leaves records out, and counts why."""

from collections.abc import Callable, Hashable, Iterable, Sequence

from audit_jax.settings.fever.pages import Pages
from audit_jax.settings.fever.record import Record


class Sieve:
    """Filters records step by step. They are kept sorted, so that nothing depends on the order of files or rows."""

    def __init__(self, records: Iterable[Record]) -> None:
        self.records = sorted(records)
        self.left_out: dict[str, int] = {}

    def keep(self, reason: str, wanted: Callable[[Record], bool]) -> None:
        kept = list(filter(wanted, self.records))
        self.records, self.left_out[reason] = kept, len(self.records) - len(kept)

    def keep_agreed(self, identity: Callable[[Record], Hashable]) -> None:
        """Leaves out all the records of an identity if they differ in their labels."""
        label = {identity(record): record.label for record in self.records}
        disputed = {identity(record) for record in self.records if record.label != label[identity(record)]}
        self.keep("conflicting", lambda record: identity(record) not in disputed)

    def keep_first(self, identity: Callable[[Record], Hashable]) -> None:
        first = {identity(record): record for record in reversed(self.records)}
        self.keep("repeated", lambda record: first[identity(record)] is record)


def usable(records: Iterable[Record], reserved: Sequence[Record], pages: Pages) -> tuple[list[Record], dict[str, int]]:
    """Keeps short, distinct records that share no text or page with a reserved one, and counts the rest by reason."""
    keys = {key for record in reserved for key in record.keys}
    titles = {title for record in reserved for title in pages.subject(record)}
    sieve = Sieve(records)
    sieve.keep_agreed(lambda record: record.key)
    sieve.keep("too_long", lambda record: record.short)
    sieve.keep("in_symmetric", lambda record: keys.isdisjoint(record.keys) and titles.isdisjoint(pages.of(record)))
    sieve.keep_first(lambda record: record.key)
    return sieve.records, sieve.left_out
