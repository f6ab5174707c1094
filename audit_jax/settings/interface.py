"""What a setting supplies: claims, examples labelled by a verifier, and a program that reads prose back into claims."""

import dataclasses
import decimal
import itertools
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from audit_jax.errors import InputError

Label = str | int | float | bool
EXTRA_SPLITS = ("held_out", "familiar", "symmetric")  # tested apart, and never trained on
SPLITS = ("train", "val", "test", *EXTRA_SPLITS)
BINS = 10


def is_label(value: Any) -> bool:
    """Text, a boolean, or a number that a float can hold."""
    return type(value) in (str, bool) or (type(value) in (int, float) and abs(value) <= sys.float_info.max)


def words_of(prose: str) -> list[str]:
    return re.findall(r"\w+", prose.lower())


@dataclasses.dataclass(frozen=True)
class Claim:
    """A categorical claim has `values`. A scalar one has `bounds`, and is stated and judged by tenths of that range."""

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
        """A label's index among the values, or its distance from the lower bound in tenths. None if it is outside."""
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
        """The value, or the tenth, with this index."""
        return _tenths(*self.bounds)[index] if self.bounds else str(self.values[index])


@dataclasses.dataclass(frozen=True)
class Example:
    """`claims` holds the verifier's label for each claim. `group` is what splits and the bootstrap keep whole."""

    input: str
    explanation: str
    claims: Mapping[str, Label] = dataclasses.field(default_factory=dict)
    split: str | None = None
    group: str | None = None  # by default the input
    origin: str = dataclasses.field(default="", compare=False)  # such as "examples.jsonl, line 41"


Reading = Callable[[str], Mapping[str, Label]]
"""From prose to the claims that it states. One that is missing, contradicted or unreadable is left out."""


@dataclasses.dataclass(frozen=True)
class Setting:
    """One seed's data. Every example has a split, and the explanation that its source gave it."""

    claims: Sequence[Claim]
    examples: Sequence[Example]
    read: Reading | None = None
    notes: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # for the provenance
    unspoken: Sequence[str] = ()  # claims that no explanation states, so that prose is not held to them
    claims_see_input: bool = True  # if not, every variant has the BEC mask


def require_sound(setting: Setting) -> None:
    """Refuses, by name, an example that could not be trained on or that would leak into the test."""
    names, homes = [claim.name for claim in setting.claims], {}
    if not 0 < len(names) == len(set(names)):
        raise InputError(f"The claims are {names}. Give one or more, with distinct names.")
    for index, example in enumerate(setting.examples):
        name = example.origin or f"Example {index}"
        for span in ("input", "explanation"):
            if not isinstance(text := getattr(example, span), str) or not text.strip():
                raise InputError(f"{name}: the {span} is {text!r:.40}. It must be text that is not empty.")
        require_labels(setting.claims, example.claims, name)
        if example.split not in SPLITS:
            raise InputError(f"{name}: the split is {example.split!r}. Use one of {', '.join(SPLITS)}.")
        for kind, key in (("input", example.input), ("group", example.group or example.input)):
            split, first = homes.setdefault((kind, key), (example.split, name))
            if split != example.split:
                raise InputError(f"{name} is in {example.split}, but has the {kind} of {first}, which is in {split}.")
    for split in SPLITS[:3]:
        if not any(example.split == split for example in setting.examples):
            raise InputError(f"The setting has no {split} examples. It needs train, val and test.")


def require_labels(claims: Sequence[Claim], labels: Mapping[str, Label], origin: str) -> None:
    """Refuses labels unless they are one value of each claim."""
    names = [claim.name for claim in claims]
    if sorted(labels) != sorted(names):
        raise InputError(f"{origin}: the claims are {list(labels)}. Give one label for each of {names}.")
    for claim in claims:
        claim.require(labels[claim.name], origin)


def _tenths(low: float, high: float) -> list[str]:
    """Distinct names for the tenths of a range: to four digits if that does, or else to a hundredth of a tenth."""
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
