"""Plants one fault in one line of a solution."""

import random
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from audit_jax.worlds.gsm8k import calculator
from audit_jax.worlds.gsm8k.numerals import MAX_PLACES, NUMERAL, places, rewrite, value_of
from audit_jax.worlds.gsm8k.problems import Line

State = Mapping[Fraction, Fraction]  # from published values to those that stand in their place

_OPERATORS = {"+": "+", "-": "-", "*": "*", "x": "*", "\N{MULTIPLICATION SIGN}": "*", "/": "/"}
_UNIT = r"(?: ?[A-Za-z]{2,}(?:/[A-Za-z]+)?){0,2}"
_OPERAND = rf"({NUMERAL.pattern}){_UNIT} ?"
_SHOWN = re.compile(rf"{_OPERAND}([{re.escape(''.join(_OPERATORS))}]) ?\$?{_OPERAND}=")


class Step(NamedTuple):
    operands: tuple[Fraction, ...]
    result: Fraction
    text: str
    slot: str = ""


def step_of(line: Line, state: State, slot: str = "") -> Step:
    operands = tuple(state.get(operand, operand) for operand in line.operands)
    return Step(operands, state.get(line.result, line.result), rewrite(line.text, state), slot)


def planted(
    edit: str, line: Line, state: State, other: State, given: Mapping[Fraction, bool], rng: random.Random
) -> Step | None:
    """Returns the line with the fault `edit` in it, or None if this try gives no sound fault of that kind.

    Args:
        state: the state after the line.
        other: that state in the problem's other version, which is where wrong numbers come from.
        given: the questions' numbers and the earlier results, each with whether it is a plain quantity.
    """
    right, theirs = step_of(line, state), step_of(line, other)
    if line.result in line.operands:  # numbers are followed by value, so the result could not change alone
        return None
    shown = [numeral.value for numeral in line.numerals if numeral.value in line.operands]
    match edit:
        case "premise":
            made_up = (other.get(value, value) for value in shown if other.get(value) != state.get(value))
            wrong = theirs if any(value not in given for value in made_up) else None
        case "inference":
            seen = [result in given or result in right.operands for result in (right.result, theirs.result)]
            wrong = step_of(line, {**state, line.result: theirs.result}) if seen[0] == seen[1] else None
        case "binding":
            wrong = _misbound(line, state, shown, given, rng)
        case _:
            wrong = _other_operation(line, state, rng)
    return wrong if wrong and wrong.result != right.result and _is_like(wrong.result, right.result) else None


def can_go_on(lines: Sequence[Line], state: State) -> bool:
    """Whether the later lines still give numbers that a solution could hold."""
    state = dict(state)
    for line in lines:
        result = _result(line.program, state)
        if result is None or result <= 0 or places(result) > MAX_PLACES:
            return False
        state[line.result] = result
    return True


def _misbound(
    line: Line, state: State, shown: Sequence[Fraction], given: Mapping[Fraction, bool], rng: random.Random
) -> Step | None:
    """Replaces one of the operands that the line shows with another given quantity."""
    replaceable = [value for value in shown if given.get(state.get(value, value))]
    in_use = {state.get(numeral.value, numeral.value) for numeral in line.numerals}
    others = [value for value, is_quantity in given.items() if is_quantity and value not in in_use]
    if not replaceable or not others:
        return None
    changed = {**state, rng.choice(replaceable): rng.choice(others)}
    result = _result(line.program, changed)
    return step_of(line, changed | {line.result: result}) if result and result > 0 else None


def _other_operation(line: Line, state: State, rng: random.Random) -> Step | None:
    """Changes the operator, but only where the prose shows the line's one operation, as in "5 boxes x 3 = 15"."""
    shown = _SHOWN.search(line.text)
    if not shown or (value_of(shown[1]), value_of(shown[3]), _OPERATORS[shown[2]]) != line.program:
        return None
    symbol = rng.choice("+-/" + rng.choice("***x" if " " in shown[0] else "*"))
    result = _result((*line.operands, _OPERATORS[symbol]), state)
    text = f"{line.text[: shown.start(2)]}{symbol}{line.text[shown.end(2) :]}"
    return step_of(line._replace(text=text), {**state, line.result: result}) if result and result > 0 else None


def _result(program: calculator.Postfix, state: State) -> Fraction | None:
    try:
        return calculator.run(program, state)[-1][1]
    except ZeroDivisionError:
        return None


def _is_like(wrong: Fraction, right: Fraction) -> bool:
    """Whether the wrong value fits the right one's place: a count stays whole, cents stay cents, and plurals fit."""
    return wrong > 0 and places(wrong) <= (places(right) and max(places(right), 2)) and 1 not in (wrong, right)
