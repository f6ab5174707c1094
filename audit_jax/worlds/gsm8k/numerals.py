"""Finds the numbers that a text writes in digits, and writes others in their place."""

import functools
import re
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

NUMERAL = re.compile(r"\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<![A-Za-z.])\.\d+", re.ASCII)
MAX_PLACES = 4


class Numeral(NamedTuple):
    value: Fraction
    before: str  # the whole text on either side
    after: str


@functools.lru_cache(maxsize=4096)
def value_of(written: str) -> Fraction:
    return Fraction(written.replace(",", ""))


def numerals(text: str) -> list[Numeral]:
    return [Numeral(value_of(m[0]), text[: m.start()], text[m.end() :]) for m in NUMERAL.finditer(text)]


def places(value: Fraction) -> int:
    """Counts the decimal places that the value needs, up to MAX_PLACES + 1."""
    return next((n for n in range(MAX_PLACES + 1) if 10**n % value.denominator == 0), MAX_PLACES + 1)


def write(value: Fraction, like: str = "") -> str:
    """Writes a positive value in the style of another numeral: its commas, its cents, and its bare decimal point."""
    digits = places(value)
    if len(like.partition(".")[2]) == 2:
        digits = max(digits, 2)
    whole, part = divmod(int(value * 10**digits), 10**digits)
    text = f"{whole:,}" if "," in like else str(whole)
    if digits:
        text += f".{part:0{digits}d}"
    return text.removeprefix("0") if like.startswith(".") else text


def rewrite(text: str, changed: Mapping[Fraction, Fraction]) -> str:
    def replace(match: re.Match[str]) -> str:
        new = changed.get(value_of(match[0]))
        return match[0] if new is None else write(new, like=match[0])

    return NUMERAL.sub(replace, text) if changed else text
