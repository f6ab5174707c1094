"""Decides which number of a question may change, and to what."""

import itertools
import math
import random
import re
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from audit_jax.worlds.gsm8k import calculator
from audit_jax.worlds.gsm8k.numerals import Numeral, places
from audit_jax.worlds.gsm8k.problems import Line, Problem, is_label_or_ratio

Change = dict[Fraction, Fraction]  # from each old value, of the input and of all downstream of it, to the new one

# Steps that a change misses are always valid. Were they common, wording and position alone would predict the label.
MIN_REACH = 0.75
SMALL = 6  # up to here, a number is often a count that nobody wrote down, such as of the people named
# A quantity in these units stays on its side of each limit: there is no ninth day in a week.
_LIMITS = {
    "day": (7, 31),
    "night": (7,),
    "hour": (12, 24),
    "month": (12,),
    "week": (52,),
    "%": (100,),
    "year": (18, 90),
}
_UNIT = re.compile(rf"[ -]?({'|'.join(_LIMITS)})")
_MEASURE = (
    r"(second|minute|hour|day|week|month|year|inch|foot|feet|yard|mile|(centi|kilo|milli)?(meter|gram|liter)"
    r"|cm|km|kg|ml|ounce|oz|pound|lb|ton|(tea|table)spoon|cup|pint|quart|gallon)(e?s)?\b"
)
_FACT_AFTER = re.compile(
    rf"[ -](dollar[ -])?(bill|note|coin)s?\b"
    rf"| {_MEASURE}( of \w+)? (in|to|equals?|is|are|makes?|=) (an?|one|1|each|every) {_MEASURE}"
)
_FACT_BEFORE = re.compile(
    rf"\b(there are|(an?|one|1|each) {_MEASURE}( of \w+)? (is|has|equals|contains|=)( equal to| about)?) $", re.I
)
_REFERS_BACK = re.compile(r"\b(all|the|these|those|remaining|other|entire|whole|total( of)?) \$?$", re.I)


class Input(NamedTuple):
    """A number of the question. It may change only if its value, like each value downstream, has one origin."""

    numeral: Numeral
    reach: list[Line]  # the steps downstream


def inputs(problem: Problem) -> list[Input]:
    tied = _tied(problem.numerals)
    untied = (Input(n, _reach(problem, n.value)) for n in problem.numerals if n.value not in tied)
    return [number for number in untied if _is_free(number.numeral) and _is_unambiguous(problem, number)]


def changes(problem: Problem, candidates: list[Input], rng: random.Random) -> Iterator[Change]:
    """Yields every sound change, starting with the number that reaches most steps. Ties come in random order."""

    def preference(number: Input) -> tuple[int, bool, float]:
        return -len(number.reach), number.reach[0] is not problem.lines[0], rng.random()

    for number in sorted(candidates, key=preference):
        for value in _new_values(problem, number.numeral.value, rng):
            change = _execute(number, value)
            if change is not None and _reads_well(problem, change):
                yield change


def _is_free(numeral: Numeral) -> bool:
    """Whether the story could have chosen another number. It could not in "4 cups in a quart" or "a $20 bill"."""
    converts = re.match(f" {_MEASURE}", numeral.after) and _FACT_BEFORE.search(numeral.before[-60:])
    return not (is_label_or_ratio(numeral) or converts or _FACT_AFTER.match(numeral.after))


def _tied(stated: list[Numeral]) -> set[Fraction]:
    """Finds the values that the question itself adds up or multiplies, as in "8 men and 6 women ... all 14 of them"."""
    known = {n.value for n in stated if _REFERS_BACK.search(n.before[-20:])}
    values = sorted({n.value for n in stated if not is_label_or_ratio(n)} - {1}) if known else []
    tied: set[Fraction] = set()
    for parts in itertools.chain(itertools.combinations(values, 2), itertools.combinations(values, 3)):
        for whole in (sum(parts, Fraction(0)), math.prod(parts, start=Fraction(1))):
            if whole in values and known.intersection((whole, *parts)):
                tied |= {whole, *parts}
    return tied


def _reach(problem: Problem, value: Fraction) -> list[Line]:
    moved, reach = {value}, []
    for line in problem.lines:
        if moved.intersection(line.operands):
            moved.add(line.result)
            reach.append(line)
    return reach


def _is_unambiguous(problem: Problem, number: Input) -> bool:
    """Whether every mention of the number's value, and of each result downstream, surely means that quantity."""
    value = number.numeral.value
    moved = {value, *(line.result for line in number.reach)}
    origins = [*(n.value for n in problem.numerals), *(line.result for line in problem.lines), *problem.implied]
    if not value or not number.reach or number.reach[-1] is not problem.lines[-1]:
        return False
    if sum(origin in moved for origin in origins) != len(moved):
        return False
    uses = [line.operands.count(value) for line in number.reach]
    if value <= SMALL and (sum(uses) > 1 or _counts_a_list(problem, number)):
        return False
    for line in problem.lines:
        shown = [numeral.value for numeral in line.numerals]
        if len(shown) > 1 and not moved.intersection(line.operands).issubset(shown):  # the prose misquotes it
            return False
        for numeral in line.numerals:
            if numeral.value not in moved:
                continue
            if re.match(r"(st|nd|rd|th)\b|:\d| \d+/\d| ?[ap]\.?m\b", numeral.after, re.I):
                return False
            in_passing = numeral.value not in (*line.operands, line.result)
            if in_passing and (line not in number.reach or numeral.value <= SMALL):
                return False
    return True


def _counts_a_list(problem: Problem, number: Input) -> bool:
    """Whether the number may count things that the question then lists, as the 3 of "the average of 3 scores" does."""
    value = number.numeral.value
    if re.match(r"[^.?]*:|[^.?]*\b(first|second)\b", number.numeral.after):
        return True
    divides = any((value, "/") in zip(line.program, line.program[1:], strict=False) for line in number.reach)
    sums = [line.program.count("+") for line in problem.lines]
    return divides and value - 1 in (*sums, sum(sums))


def _new_values(problem: Problem, old: Fraction, rng: random.Random) -> list[Fraction]:
    """Lists values from half to twice the old one: first those that keep its rank in the question, then near ones."""
    scale = 10 ** places(old)
    units = int(old * scale)
    near = {units + step for step in range(-6, 7)}
    near |= {units * k // d for d in range(1, 13) for k in range(1, 2 * d + 1) if units * k % d == 0}
    near |= {units + k * size for size in (5, 10, 100, 1000) if units % size == 0 for k in range(-5, 6)}
    others = [float(numeral.value * scale) for numeral in problem.numerals if numeral.value != old]

    def preference(new: int) -> tuple[bool, bool, float]:
        passes_another = any(min(new, units) <= other <= max(new, units) for other in others)
        return passes_another, 2 * max(new, units) > 3 * min(new, units), rng.random()

    allowed = sorted(new for new in near if new != units and units <= 2 * new <= 4 * units)
    return [Fraction(new, scale) for new in sorted(allowed, key=preference)]


def _execute(number: Input, value: Fraction) -> Change | None:
    """Re-executes the steps downstream. Returns None if a result stays the same, or a value changes its kind."""
    change = {number.numeral.value: value}
    for line in number.reach:
        try:
            operations = calculator.run(line.program, change)
        except ZeroDivisionError:
            return None
        for (symbol, old), (_, new) in zip(line.operations, operations, strict=True):
            if new <= 0 or (old.denominator == 1 and new.denominator != 1):
                return None
            if symbol == "/" and (old < 1) != (new < 1):  # a part stays smaller than its whole
                return None
        result = operations[-1][1]
        if result == line.result or places(result) > places(line.result):
            return None
        change[line.result] = result
    return change


def _reads_well(problem: Problem, change: Change) -> bool:
    """Whether the words around each changed number still fit it: plurals, "a" or "an", and the limits of units."""
    if 1 in change.values():
        return False
    for old, before, after in (*problem.numerals, *(n for line in problem.lines for n in line.numerals)):
        new = change.get(old)
        if new is None:
            continue
        if re.search(r"\ban? \$?$", before[-5:], re.I) and _takes_an(old) != _takes_an(new):
            return False
        unit = _UNIT.match(after)
        if unit and any((old <= limit) != (new <= limit) or old == limit for limit in _LIMITS[unit[1]]):
            return False
    return True


def _takes_an(value: Fraction) -> bool:
    leading = f"{int(value):,}".partition(",")[0]
    return leading.startswith("8") or leading in ("11", "18")
