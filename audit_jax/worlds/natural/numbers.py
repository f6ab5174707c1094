"""Plants faults in a solution's numbers: the wrong result of one calculation, and a wrong final answer."""

import bisect
import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

from audit_jax.data.trace import Trace
from audit_jax.worlds.drafts import Draft
from audit_jax.worlds.gsm8k import calculator
from audit_jax.worlds.gsm8k.numerals import MAX_PLACES, NUMERAL, places, rewrite, value_of, write

_NUMBER = rf"(?:\\?\$ ?)?(?P<number>(?a:{NUMERAL.pattern}))"
_ENDS = r"(?![\w^!%/:]|[.,{]\d|\{,\}|\\[%!,]| ?\\(?!text|[\])]|end|quad)| ?[-+*/^(\N{MULTIPLICATION SIGN}]| \d| x\b)"
_RESULT = re.compile(rf"=\s*(?:\\boxed\{{)?{_NUMBER}{_ENDS}")
_BOXED = re.compile(rf"\\boxed\{{{_NUMBER}\}}")
_STATED = re.compile(rf"(?:[Aa]nswer is:?|[Aa]nswer:|####)[ *]*{_NUMBER}{_ENDS}")
_PLAIN_ARITHMETIC = re.compile(r"[0-9.,() */+-]*")
_AS_PLAIN = (
    (r"\\times|\\cdot|\N{MULTIPLICATION SIGN}|(?<=[\d ])x(?= ?[\d$])", "*"),
    (r"\\div|\N{DIVISION SIGN}", "/"),
    (r"\N{MINUS SIGN}", "-"),
    (r"\\text\{[^{}\d]*\}|\\left|\\right|\\?\$|\\[, ]|&", " "),
    (r"\\d?frac\{([^{}]*)\}\{([^{}]*)\}", r"((\1)/(\2))"),
    (r"(?<=\d),(?=\d{3})", ""),
)
_OTHER_ARITHMETIC = re.compile(r"mod(ulo|ulus)?\b|equiv|\bbase\b|binary|remainder", re.I)  # 5 + 4 = 2 can be true
_LOOK_BACK = 300  # characters
_MOST_DIGITS = 15
_NEIGHBOURS = 20


class Spot(NamedTuple):
    """The place of a number whose value the program has checked."""

    at: int  # the step
    start: int
    written: str

    @property
    def value(self) -> Fraction:
        return value_of(self.written)


def calculations(trace: Trace) -> Iterator[Spot]:
    """Finds results that end a step's last equation, equal the arithmetic before them, and are new to the trace.

    A later mention of such a value is that result, and no other equation in the step changes with it.
    """
    seen = _values(trace.prompt)
    for at, step in enumerate(trace.steps):
        match = _RESULT.match(step, max(step.rfind("="), 0))
        if match and _is_plain(match["number"]) and not _OTHER_ARITHMETIC.search(step):
            spot, before = Spot(at, match.start("number"), match["number"]), step[: match.start()]
            if spot.value > 1 and spot.value not in seen | _values(before) and _computed(before) == spot.value:
                yield spot
        seen |= _values(step)


def answer(trace: Trace) -> Spot | None:
    """Finds the final answer, if the last step states it once, as a plain number that the steps before it reach."""
    last = trace.steps[-1]
    stated = list(_BOXED.finditer(last)) or list(_STATED.finditer(last))
    if len(stated) != 1 or last.count("\\boxed") > 1 or not _is_plain(stated[0]["number"]):
        return None
    spot = Spot(len(trace.steps) - 1, stated[0].start("number"), stated[0]["number"])
    return spot if spot.value in _values(" ".join([*trace.steps[:-1], last[: spot.start]])) else None


class WrongValues:
    """Draws wrong values: near misses, and other solutions' right values with as many digits."""

    def __init__(self, spots: Iterable[Spot]) -> None:
        self._by_shape: dict[tuple[int, int], list[Fraction]] = defaultdict(list)
        for value in sorted(spot.value for spot in spots):
            self._by_shape[_shape(value)].append(value)

    def draw(self, right: Fraction, rng: random.Random) -> list[Fraction]:
        """Returns up to four wrong values, in random order."""
        alike = self._by_shape[_shape(right)]
        start, stop = bisect.bisect_left(alike, right), bisect.bisect_right(alike, right)
        near = alike[max(start - _NEIGHBOURS, 0) : start] + alike[stop : stop + _NEIGHBOURS]
        digits = write(right).replace(".", "")
        unit = Fraction(10 ** (len(digits) - len(digits.rstrip("0") or "0")), 10 ** places(right))  # its last digit's
        drawn = [right + rng.choice((-2, -1, 1, 2)) * unit, *map(rng.choice, filter(None, (near, near, alike)))]
        return [value for value in rng.sample(drawn, len(drawn)) if value > 1 and value != right]


def miscalculated(trace: Trace, spot: Spot, wrong: Fraction) -> Draft | None:
    """Puts in a wrong result, which the rest of the step and the next step carry on. The outcome is unknown."""
    if wrong in _values(" ".join([trace.prompt, *trace.steps[: spot.at + 1]])):
        return None
    onward = [rewrite(later, {spot.value: wrong}) for later in trace.steps[spot.at + 1 :][:1]]
    steps = [*trace.steps[: spot.at], _edited(trace, spot, wrong), *onward]
    return Draft(trace.prompt, trace.steps, steps, spot.at, None, trace.slots)


def misanswered(trace: Trace, spot: Spot, wrong: Fraction) -> Draft:
    return Draft(trace.prompt, trace.steps, [*trace.steps[:-1], _edited(trace, spot, wrong)], spot.at, 0, trace.slots)


def _edited(trace: Trace, spot: Spot, wrong: Fraction) -> str:
    step = trace.steps[spot.at]
    return step[: spot.start] + rewrite(step[spot.start :], {spot.value: wrong})


def _computed(text: str) -> Fraction | None:
    """Computes the plain arithmetic that the text ends with, if it ends with any."""
    text = text[-_LOOK_BACK:]
    for pattern, plain in _AS_PLAIN:
        text = re.sub(pattern, plain, text)
    size = len(_PLAIN_ARITHMETIC.match(text[::-1])[0])  # pyright: ignore[reportOptionalSubscript]
    before, expression = text[: len(text) - size], text[len(text) - size :]
    if before.endswith("\\"):  # the bracket of \( opens the formula
        expression = expression.removeprefix("(")
    elif re.search(r"[\w^{}]$", before) and not re.match(r"[.,]? ", expression):
        return None
    try:
        operations = calculator.run(calculator.parse(re.sub(r"^[ .,]*(- )?", "", expression)), {})
    except (ValueError, ZeroDivisionError):
        return None
    return operations[-1][1] if operations else None


def _is_plain(written: str) -> bool:
    return len(written) <= _MOST_DIGITS and places(value_of(written)) <= MAX_PLACES


def _values(text: str) -> set[Fraction]:
    return {value_of(written) for written in NUMERAL.findall(text) if len(written) <= _MOST_DIGITS}


def _shape(value: Fraction) -> tuple[int, int]:
    return len(str(int(value))), places(value)
