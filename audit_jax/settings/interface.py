"""Defines what a setting supplies: claims, examples labelled by a verifier, and a reader of the claims in prose."""

import dataclasses
import decimal
import itertools
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from audit_jax.errors import InputError

Label = str | int | float | bool
EXTRA_SPLITS = ("held_out", "familiar", "symmetric")  # These are tested apart, and never trained on.
SPLITS = ("train", "val", "test", *EXTRA_SPLITS)
BINS = 10


def is_label(value: Any) -> bool:
    """Tells whether the value is text, a boolean, or a number that a float can hold."""
    return type(value) in (str, bool) or (type(value) in (int, float) and abs(value) <= sys.float_info.max)


def words_of(prose: str) -> list[str]:
    return re.findall(r"\w+", prose.lower())


@dataclasses.dataclass(frozen=True)
class Claim:
    """A question about an input, which the verifier answers with a label.

    A categorical claim has `values`. A scalar claim has `bounds`, and is stated and judged by tenths of that range.
    """

    name: str
    values: Sequence[Label] = ()
    bounds: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip() or {",", "="} & set(self.name):
            raise InputError(f"A claim is named {self.name!r}. Use a name without commas or equals signs.")
        if self.bounds is None:
            labels = not isinstance(self.values, str) and all(map(is_label, self.values))
            if not labels or not 1 < len(self.values) == len(set(self.values)) == len(set(map(str, self.values))):
                raise InputError(f"The claim {self.name!r} needs a list of two or more distinct values, or bounds.")
        elif self.values or not _is_range(self.bounds):
            raise InputError(f"The claim {self.name!r} needs either values, or finite bounds with the lower first.")

    @property
    def size(self) -> int:
        return BINS if self.bounds else len(self.values)

    def place(self, label: Any) -> float | None:
        """Returns a label's index among the values, or its tenths above the lower bound; or None if it is invalid."""
        if self.bounds is None:
            index = self.values.index(label) if label in self.values else None
            # To Python, true equals 1.
            return None if index is None or isinstance(label, bool) != isinstance(self.values[index], bool) else index
        low, high = self.bounds
        if isinstance(label, bool) or not isinstance(label, int | float) or not low <= label <= high:
            return None
        return min(round(BINS * (label - low) / (high - low), 4), BINS - 1e-4)

    def require(self, label: Any, origin: str) -> None:
        if self.place(label) is None:
            allowed = f"numbers within {self.bounds}" if self.bounds else f"{list(self.values)!r:.200}"
            raise InputError(f"{origin}: {label!r:.40} is not a value of {self.name!r}, which takes {allowed}.")

    def words(self, index: int) -> str:
        """Names the value, or the tenth of the range, that has this index."""
        return _tenths(*self.bounds)[index] if self.bounds else str(self.values[index])


@dataclasses.dataclass(frozen=True)
class Example:
    """An input, its explanation and its label for each claim. Splits and the bootstrap keep a `group` whole."""

    input: str
    explanation: str
    claims: Mapping[str, Label] = dataclasses.field(default_factory=dict)
    split: str | None = None
    group: str | None = None  # by default the input
    origin: str = dataclasses.field(default="", compare=False)  # such as "examples.jsonl, line 41"


Reading = Callable[[str], Mapping[str, Label]]
"""Reads the claims that a piece of prose states. A claim that is missing, contradicted or unreadable is left out."""


@dataclasses.dataclass(frozen=True)
class Setting:
    """Holds one seed's data. Every example has a split, and the explanation that its source gave it."""

    claims: Sequence[Claim]
    examples: Sequence[Example]
    read: Reading | None = None
    notes: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # for the provenance
    unspoken: Sequence[str] = ()  # claims that no explanation states, so that prose is not held to them
    claims_see_input: bool = True  # If not, the claims attend only to the explanation, in every variant.


def checked(setting: Setting) -> Setting:
    """Returns the setting, unless it lacks a split, or an example has wrong labels or would leak between splits."""
    homes = {}
    for index, example in enumerate(setting.examples):
        name = example.origin or f"Example {index}"
        require_labels(setting.claims, example.claims, name)
        for kind, key in (("input", example.input), ("group", example.group or example.input)):
            split, first = homes.setdefault((kind, key), (example.split, name))
            if split != example.split:
                raise InputError(f"{name} is in {example.split}, but has the {kind} of {first}, which is in {split}.")
    for split in SPLITS[:3]:
        if not any(example.split == split for example in setting.examples):
            raise InputError(f"The setting has no {split} examples. It needs train, val and test.")
    return setting


def require_labels(claims: Sequence[Claim], labels: Mapping[str, Label], origin: str) -> None:
    """Refuses the labels unless they give each claim one of its values."""
    names = [claim.name for claim in claims]
    if sorted(labels) != sorted(names):
        raise InputError(f"{origin}: the claims are {list(labels)}. Give one label for each of {names}.")
    for claim in claims:
        claim.require(labels[claim.name], origin)


def _tenths(low: float, high: float) -> list[str]:
    """Names the tenths of a range. Edges get four digits, or more if four would give two tenths the same name."""
    edges = [f"{low + index * ((high - low) / BINS):.4g}" for index in range(BINS + 1)]
    if len(set(itertools.pairwise(edges))) < BINS:
        with decimal.localcontext(prec=1000):  # the edges may be closer together than floats can be
            start, end = decimal.Decimal(str(low)), decimal.Decimal(str(high))
            width = (end - start) / BINS
            rounded = [round(start + index * width, 2 - width.adjusted()).normalize() for index in range(BINS + 1)]
        edges = [format(edge, "f" if -7 < edge.adjusted() < 21 else "e") for edge in rounded]
    return [f"{lower} to {upper}" for lower, upper in itertools.pairwise(edges)]


def _is_range(bounds: Sequence[Any]) -> bool:
    numbers = all(is_label(bound) and not isinstance(bound, str | bool) for bound in bounds)
    return numbers and len(bounds) == 2 and bounds[0] < bounds[1] and is_label(bounds[1] - bounds[0])
