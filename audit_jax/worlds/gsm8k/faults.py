"""One line of a solution, with one fault planted in it."""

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


class Altered(NamedTuple):
    operands: tuple[Fraction, ...]
    result: Fraction
    text: str


def unaltered(line: Line, state: State) -> Altered:
    operands = tuple(state.get(operand, operand) for operand in line.operands)
    return Altered(operands, state.get(line.result, line.result), rewrite(line.text, state))


def altered(
    edit: str, line: Line, own: State, other: State, given: Mapping[Fraction, bool], rng: random.Random
) -> Altered | None:
    """None if this try gives no sound fault of that kind.

    Args:
        own: the state after the line.
        other: the same in the problem's other version, which is where wrong numbers come from.
        given: the questions' numbers and the earlier results, each with whether it is a plain quantity.
    """
    right, theirs = unaltered(line, own), unaltered(line, other)
    if line.result in line.operands:  # numbers are followed by value, so the result could not change alone
        return None
    shown = [numeral.value for numeral in line.numerals if numeral.value in line.operands]
    match edit:
        case "premise":
            made_up = (other.get(value, value) for value in shown if other.get(value) != own.get(value))
            wrong = theirs if any(value not in given for value in made_up) else None
        case "inference":
            seen = [result in given or result in right.operands for result in (right.result, theirs.result)]
            wrong = unaltered(line, {**own, line.result: theirs.result}) if seen[0] == seen[1] else None
        case "binding":
            wrong = _misbound(line, own, [value for value in shown if given.get(own.get(value, value))], given, rng)
        case _:
            wrong = _other_operation(line, own, rng)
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
    line: Line, state: State, replaceable: Sequence[Fraction], given: Mapping[Fraction, bool], rng: random.Random
) -> Altered | None:
    in_use = {state.get(numeral.value, numeral.value) for numeral in line.numerals}
    others = [value for value, is_quantity in given.items() if is_quantity and value not in in_use]
    if not replaceable or not others:
        return None
    changed = {**state, rng.choice(replaceable): rng.choice(others)}
    result = _result(line.program, changed)
    return unaltered(line, changed | {line.result: result}) if result and result > 0 else None


def _other_operation(line: Line, state: State, rng: random.Random) -> Altered | None:
    """Only where the prose shows the line's one operation, as in "5 boxes x 3 = 15"."""
    found = _SHOWN.search(line.text)
    if not found or (value_of(found[1]), value_of(found[3]), _OPERATORS[found[2]]) != line.program:
        return None
    symbol = rng.choice("+-/" + rng.choice("***x" if " " in found[0] else "*"))
    result = _result((*line.operands, _OPERATORS[symbol]), state)
    text = f"{line.text[: found.start(2)]}{symbol}{line.text[found.end(2) :]}"
    return unaltered(line._replace(text=text), {**state, line.result: result}) if result and result > 0 else None


def _result(program: calculator.Program, state: State) -> Fraction | None:
    try:
        return calculator.run(program, state)[-1][1]
    except ZeroDivisionError:
        return None


def _is_like(wrong: Fraction, right: Fraction) -> bool:
    """A count stays whole, and cents stay cents. The plural after it must fit too."""
    return wrong > 0 and places(wrong) <= (places(right) and max(places(right), 2)) and 1 not in (wrong, right)
