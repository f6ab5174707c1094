"""Decides which column holds each of our fields. A format gives the usual columns, and a user may name others."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from audit_jax.data.trace import Trace, split_named
from audit_jax.errors import InputError
from audit_jax.formats import csv_text
from audit_jax.formats.fields import Record, resembled, whole
from audit_jax.formats.labels import looks_like_labels

LABELLINGS = ("labels", "first_error", "errors_from_1")
COMMON = ("outcome", "id", "split", "group", "subset", "system", "history", "renderer")  # what every format takes
MAPPABLE = ("prompt", "steps", *LABELLINGS, *COMMON, "slots", "kind", "edit", "original", "resampling_unit")
ABSENT = "-"  # in place of a column: the file is read as if it lacked the field

_NAMES = ("id", "group", "subset", "original", "resampling_unit")  # text, or whole numbers
_TEXTS = (*_NAMES, "prompt", "split", "system", "renderer", "kind", "edit")
_ONLY_IF_MAPPED = ("first_error", "errors_from_1")  # A column's name does not say where its count starts.


class Format(NamedTuple):
    """How the records of one format become traces.

    Attributes:
        columns: the format's names for our fields, where they differ from ours.
        convert: makes traces from a record's fields under our names, the record itself, and its origin.
    """

    columns: Mapping[str, str]
    required: tuple[str, ...]
    optional: tuple[str, ...]
    convert: Callable[[Record, Record, str], Iterable[Trace]]

    def needs(self, mapped: Mapping[str, str]) -> list[str]:
        """Lists the columns that a record must have, given the user's mapping."""
        return [mapped.get(field) or self.columns.get(field, field) for field in self.required]


def checked(fields: Mapping[str, str] | None) -> dict[str, str]:
    """Checks a user's mapping from fields to columns, and drops the fields that it leaves unmapped."""
    mapped = {field: column for field, column in (fields or {}).items() if column != ""}
    for field, column in mapped.items():
        if field not in MAPPABLE or not isinstance(column, str):
            raise InputError(
                f"The fields map {field!r:.40} to {column!r:.40}. Map one of our names to the name of a column. "
                f"Ours are {', '.join(MAPPABLE)}."
            )
    if len(labellings := [field for field in LABELLINGS if mapped.get(field, ABSENT) != ABSENT]) > 1:
        raise InputError(f"The fields map both {labellings[0]!r} and {labellings[1]!r}. Map only one.")
    return mapped


class _Plan(NamedTuple):
    """What to do with the records that have one set of columns."""

    taken: list[tuple[str, str]]  # a field and its column. Of two columns for a field, the later one wins
    near_misses: list[tuple[str, str]]  # a field and a column that looks meant as it
    others: list[str]  # the columns that are not taken
    has_labels: bool


class Columns:
    """Takes our fields out of the records of one read, and refuses to drop a column that looks like one of them."""

    def __init__(self, name: str, format: Format, mapped: Mapping[str, str]) -> None:
        self._name, self._needs, self._mapped = name, format.needs(mapped), mapped
        fields = (*format.required, *format.optional)
        self._unseen = {field: column for field, column in mapped.items() if column != ABSENT}
        if stray := [field for field in self._unseen if field not in fields]:
            raise InputError(f"The fields map {stray[0]!r}, which the {name} format does not have. Remove it.")
        settled = {*mapped, *(LABELLINGS if mapped.keys() & LABELLINGS else ())}
        if mapped.get("subset") == "split":
            settled.add("split")
        self._unmapped = tuple(field for field in format.optional if field not in (*settled, *_ONLY_IF_MAPPED))
        self._sources = [
            *((field, field) for field in self._unmapped),
            *((field, column) for field, column in format.columns.items() if field not in settled),
            *zip(format.required, self._needs, strict=True),
            *self._unseen.items(),
        ]
        self._subset_may_split = settled.isdisjoint(("subset", "split"))
        self._texts = {column for field, column in self._sources if field in _TEXTS}
        self._plans: dict[tuple[str, ...], _Plan] = {}
        self._no_error: dict[int | None, str] = {}

    def take(self, record: Record, origin: str) -> tuple[Record, Record]:
        """Returns the fields that have a value, under our names, and the record, with any CSV cells parsed."""
        if isinstance(record, csv_text.Row):
            record = record.values_but(self._texts)
            if (prompt := self._needs[0]) in record:
                record[prompt] = _prompt_of(record[prompt])
        plan = self._plans.get(keys := tuple(record)) or self._plan(keys, origin)
        fields = {field: value for field, column in plan.taken if (value := record[column]) is not None}
        for field in _NAMES:
            if type(fields.get(field)) is float and (number := whole(fields[field])) is not None:
                fields[field] = number
        if "first_error" in self._mapped:
            self._settle_no_error(fields, record, origin)
        if "subset" in fields and self._subset_may_split and "split" not in fields and split_named(fields["subset"]):
            fields["split"] = fields.pop("subset")
        if plan.others:
            self._require_nothing_dropped(plan, fields, record, origin)
        return fields, record

    def require_all_seen(self, path: str) -> None:
        """Refuses a mapping that names a column which no record had."""
        for field, column in self._unseen.items():
            held = list(dict.fromkeys(key for keys in self._plans for key in keys))
            raise InputError(f"{path}: no record has {column!r:.40}, the column for {field!r}, only {held!r:.300}.")

    def _plan(self, keys: tuple[str, ...], origin: str) -> _Plan:
        for column in self._needs:
            if column not in keys:
                raise InputError(
                    f"{origin}: there is no {column!r}. A {self._name} record needs {' and '.join(self._needs)}."
                )
        self._unseen = {field: column for field, column in self._unseen.items() if column not in keys}
        taken = [(field, column) for field, column in self._sources if column in keys]
        others = [key for key in keys if all(key != column for _, column in self._sources)]
        near_misses = [(field, key) for key in others for field in resembled(key, self._unmapped)]
        plan = _Plan(taken, near_misses, others, any(field in LABELLINGS for field, _ in taken))
        if len(self._plans) < 1024:
            self._plans[keys] = plan
        return plan

    def _settle_no_error(self, fields: Record, record: Record, origin: str) -> None:
        """Files write "no error" as -1 or as null. In a file with both, null may as well mean "not labelled"."""
        if (value := record.get(self._mapped["first_error"], 0)) in (None, -1):
            fields["first_error"] = -1
            self._no_error.setdefault(value, origin)
        if len(self._no_error) > 1:
            raise InputError(
                f"{self._no_error[None]}: the first error is null, but {self._no_error[-1]} has -1. Write 'no error' "
                "in one way, and leave the field out of a record that has no labels."
            )

    def _require_nothing_dropped(self, plan: _Plan, fields: Record, record: Record, origin: str) -> None:
        labelled = not fields.keys().isdisjoint(LABELLINGS)
        for field, key in plan.near_misses:
            if record[key] not in (None, "") and not (labelled if field == "labels" else field in fields):
                raise _dropped(key, field, origin)
        lacks_labels = "labels" in self._unmapped and not plan.has_labels
        lacks_system = "system" in self._unmapped and "system" not in fields and isinstance(fields.get("prompt"), str)
        for key in plan.others:
            if not isinstance(value := record[key], list) or not value:
                continue
            if lacks_labels and looks_like_labels(value, fields.get("steps")):
                raise _dropped(key, "labels", origin)
            if lacks_system and isinstance(turn := value[0], dict) and turn.get("role") == "system":
                raise _dropped(key, "system", origin, "It holds a system prompt. Give that text as 'system'")


def _dropped(key: str, field: str, origin: str, advice: str = "") -> InputError:
    if not advice:
        advice = f"To read it, rename it or set data.fields.{field}={key:.40}"
    if field == "labels":
        advice += (
            " if it has a label for each step; map it to first_error if it is the first wrong step, counted from 0; "
            "or to errors_from_1 if it lists the wrong steps, counted from 1"
        )
    return InputError(
        f"{origin}: there is {key!r:.40} but no {field!r}. {advice}. To ignore it, set data.fields.{field}={ABSENT}."
    )


def _prompt_of(cell: Any) -> Any:
    """Keeps a CSV cell as the prompt's text, unless it spells out chat messages or PRM800K's question."""
    if not isinstance(cell, str) or not cell.startswith(("[", "{")):
        return cell
    value = csv_text.value_of(cell)
    is_chat = isinstance(value, list) and value and all(isinstance(turn, dict) and "role" in turn for turn in value)
    return value if is_chat or (isinstance(value, dict) and "problem" in value) else cell
