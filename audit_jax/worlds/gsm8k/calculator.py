"""Parses the expressions in GSM8K's `<<48/2=24>>` annotations to postfix order, and computes them exactly."""

import operator
import re
from collections.abc import Mapping
from fractions import Fraction

Postfix = tuple[Fraction | str, ...]  # operands and operators, in postfix order

_TOKEN = re.compile(r"[0-9]+\.?[0-9]*|\.[0-9]+|\S")
_APPLY = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_RANK = {"(": 0, "+": 1, "-": 1, "*": 2, "/": 2}


def parse(expression: str) -> Postfix:
    """Takes unsigned numbers, the four operations and brackets. Anything else is a ValueError."""
    # Python's `ast` would round decimals to floats, refuse 05, and overflow the stack on a long sum.
    program: list[Fraction | str] = []
    waiting = ["("]
    wants_operand = True
    for token in [*_TOKEN.findall(expression.strip().removeprefix("+")), ")"]:
        if not waiting:
            raise ValueError(f"unbalanced brackets in {expression!r}")
        if wants_operand and token == "(":
            waiting.append(token)
        elif wants_operand:
            program.append(Fraction(token))
            wants_operand = False
        elif token == ")":
            while (last := waiting.pop()) != "(":
                program.append(last)
        elif token in _APPLY:
            while _RANK[waiting[-1]] >= _RANK[token]:
                program.append(waiting.pop())
            waiting.append(token)
            wants_operand = True
        else:
            raise ValueError(f"unexpected {token!r} in {expression!r}")
    if waiting:
        raise ValueError(f"unbalanced brackets in {expression!r}")
    return tuple(program)


def run(program: Postfix, changed: Mapping[Fraction, Fraction]) -> list[tuple[str, Fraction]]:
    """Returns each operator with the value that it gives for the `changed` operands. The last value is the result."""
    stack: list[Fraction] = []
    operations = []
    for token in program:
        if isinstance(token, str):
            right, left = stack.pop(), stack.pop()
            stack.append(_APPLY[token](left, right))
            operations.append((token, stack[-1]))
        else:
            stack.append(changed.get(token, token))
    return operations
