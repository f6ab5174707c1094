"""Records that are already in memory: a pandas DataFrame, a Hugging Face data set or a list of dicts.

Tables are recognised by what they can do, so that neither pandas nor `datasets` has to be installed.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from audit_jax.errors import InputError
from audit_jax.formats import limits
from audit_jax.formats.fields import Part, require_distinct


def parts_of(given: Any) -> list[Part]:
    """Makes one part of a table, or one for each split of a mapping such as a DatasetDict."""
    if not isinstance(given, Mapping) or not given:
        name = f"the {type(given).__name__}"
        return [Part(name, _rows(given, name))]
    parts = []
    for split, table in given.items():
        name = f"the split {split!r:.40}"
        # Hugging Face calls any data without splits "train", so that name says nothing when it stands alone.
        parts.append(Part(name, _rows(table, name), None if list(given) == ["train"] else split))
    return parts


def _rows(table: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Yields each row after its origin. Rows are counted from 0, as Python indexes them."""
    if hasattr(table, "itertuples"):
        if levels := [level for level in table.index.names if level is not None and level not in table.columns]:
            table = table.reset_index(levels)
        require_distinct(list(table.columns), name)
        table = table.to_dict("records")
    if not isinstance(table, Iterable):
        raise InputError(f"{name} is {table!r:.40}. Give a path, a DataFrame, a Dataset or a list of dicts.")
    for index, row in enumerate(table):
        origin = f"{name}, row {index}"
        try:
            record = _plain(row)
        except RecursionError:
            raise limits.too_deep(origin) from None
        yield origin, record


def _plain(value: Any) -> Any:
    """Copies a value as JSON would hold it: arrays become lists, and NaN and pandas' missing values become None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    if isinstance(value, Mapping):
        return {str(key): _plain(entry) for key, entry in value.items()}
    is_missing = math.isnan(value) if isinstance(value, float) else type(value).__name__ in ("NAType", "NaTType")
    return None if is_missing else value
