"""Reads a GSM8K record as steps that depend on one another, or gives the reason why it can't be read so.

An operand points to its origin by its value: a number of the question, an earlier result, or an implied number.
"""

import dataclasses
import enum
import re
from fractions import Fraction
from typing import NamedTuple

from audit_jax.worlds.gsm8k import calculator, implied
from audit_jax.worlds.gsm8k.numerals import NUMERAL, Numeral, numerals, value_of

_ANNOTATION = re.compile(r"<<([^<>=]*)=([^<>=]*)>>")
_EQUATION = re.compile(r"(?<![\w.,])([$(]*\.?[0-9][0-9.,$() x*/+-]*)= ?\$?(?=\.?[0-9])")
_SYMBOLS = str.maketrans("\N{MULTIPLICATION SIGN}\N{DIVISION SIGN}\N{EN DASH}\N{MINUS SIGN}", "*/--")
# The solution took one side of a comparison or rounded, and other numbers might need another solution.
_BRANCHING = re.compile(
    r"[<>]|\b(round(ed|ing|s)? (up|down|off|to)|nearest|remainder of \d|whichever|cheapest|cheaper (one|option)"
    r"|(most|more) profit|(best|better) (deal|price|option)|(fast|slow)(er|est) (one|route|option)|winner)\b",
    re.I,
)


class Reason(enum.StrEnum):
    """Why a problem is dropped. It counts under the first that applies."""

    REPEATED = "repeated_question"
    LINES = "not_one_calculation_per_line"
    CALCULATION = "inexact_or_unreadable_calculation"
    ANSWER = "answer_is_not_the_last_result"
    BRANCHING = "comparison_or_rounding"
    UNEXPLAINED = "number_without_origin"
    UNUSED = "unused_number_or_step"
    AMBIGUOUS = "no_unambiguous_number"
    NARROW = "change_reaches_too_few_steps"
    RIGID = "no_sound_new_value"


class Dropped(Exception):
    """Raised with the Reason why a problem is left out."""


class Line(NamedTuple):
    text: str  # without its annotation
    numerals: list[Numeral]
    program: calculator.Postfix
    operands: list[Fraction]
    operations: list[tuple[str, Fraction]]

    @property
    def result(self) -> Fraction:
        return self.operations[-1][1]


@dataclasses.dataclass(frozen=True)
class Problem:
    question: str
    numerals: list[Numeral]  # of the question
    lines: list[Line]
    implied: frozenset[Fraction]  # values that may stand for something not written in digits


def parse(question: str, solution: str) -> Problem:
    """Raises Dropped unless every number of the solution has an origin, and everything feeds the answer."""
    question = " ".join(question.split())
    body, _, answer = solution.rpartition("####")
    lines = [_line(text) for text in body.splitlines() if text.strip()]
    if not lines or not NUMERAL.fullmatch(answer.strip()) or value_of(answer) != lines[-1].result:
        raise Dropped(Reason.ANSWER)
    whole = " ".join([question, *(line.text for line in lines)])
    if _BRANCHING.search(whole):
        raise Dropped(Reason.BRANCHING)

    stated = numerals(question)
    unwritten = implied.spelled(question) | implied.restated(question) | implied.constants(whole) | {Fraction(1)}
    known = unwritten | {numeral.value for numeral in stated}
    for line in lines:
        if not known.issuperset(line.operands):
            raise Dropped(Reason.UNEXPLAINED)
        known.add(line.result)
        if not known.issuperset(numeral.value for numeral in line.numerals):
            raise Dropped(Reason.UNEXPLAINED)

    # A number that no calculation takes is often a threshold or a total that the others must respect.
    used: set[Fraction] = set()
    for line in reversed(lines):
        if used and line.result not in used:
            raise Dropped(Reason.UNUSED)
        used.update(line.operands)
    if any(n.value not in used and n.value != 1 and not is_label_or_ratio(n) for n in stated):
        raise Dropped(Reason.UNUSED)
    return Problem(question, stated, lines, frozenset(unwritten | implied.spelled(whole)))


def is_label_or_ratio(numeral: Numeral) -> bool:
    """Whether the number is a percentage, an ordinal, a time of day, or part of a fraction, a ratio or a range."""
    return bool(
        implied.PERCENT.match(numeral.after)
        or re.match(r"(st|nd|rd|th)\b|[/:-]\d| \d+/\d| and (a half|\d+/)| ?([ap]\.?m\b|o.clock)", numeral.after, re.I)
        or re.search(r"(\d[/:-]|[A-Za-z#]|\bgrade )$", numeral.before[-8:], re.I)
    )


def _line(annotated: str) -> Line:
    """Reads the line's one calculation: its annotation, or else a plain equation such as "$5 x 3 = $15"."""
    if annotated.count("<<") == 1 and (match := _ANNOTATION.search(annotated)):
        before, after = annotated[: match.start()], annotated[match.end() :]
        expression, results = match[1], [match[2].strip()]
    elif annotated.count("=") == 1 and (match := _EQUATION.search(annotated.translate(_SYMBOLS))):
        before, after = annotated[: match.end()], annotated[match.end() :]
        expression, results = re.sub("[$,]", "", match[1]).replace("x", "*"), []
    else:
        raise Dropped(Reason.LINES)
    shown = NUMERAL.match(after)
    try:
        program = calculator.parse(expression)
        operations = calculator.run(program, {})
    except (ValueError, ZeroDivisionError):
        raise Dropped(Reason.CALCULATION) from None
    if not shown or not operations or before[-1:].isdigit() or any(value <= 0 for _, value in operations):
        raise Dropped(Reason.CALCULATION)
    if not all(NUMERAL.fullmatch(text) and value_of(text) == operations[-1][1] for text in (shown[0], *results)):
        raise Dropped(Reason.CALCULATION)
    text = " ".join((before + after).split())
    return Line(text, numerals(text), program, [token for token in program if not isinstance(token, str)], operations)
