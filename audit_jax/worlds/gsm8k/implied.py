"""Finds numbers that a text brings in without digits: number words, the forms of a percentage, and unit constants."""

import re
from fractions import Fraction

from audit_jax.worlds.gsm8k.numerals import numerals

_SMALL = (
    "zero one two three four five six seven eight nine ten "
    "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_PARTS = "half third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_CARDINALS = {word: n for n, word in enumerate(_SMALL.split())}
_CARDINALS |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "million": 10**6}
_DENOMINATORS = {word: n for n, word in enumerate(_PARTS.split(), 2)} | {"quarter": 4, "halve": 2, "halved": 2}
_MULTIPLES = {"twice": 2, "doubl": 2, "thrice": 3, "tripl": 3, "quadrupl": 4}

# Words that let a solution use a number that its question does not state.
_CONSTANTS = {
    r"week|daily": (7,),
    r"weekday|work ?week|school week|monday (through|to) friday": (5,),
    r"weekend|both|pair|couple|twins?\b|round.?trip|back\b|each way|perimeter|parents|\blegs|wheel|sides": (2,),
    r"\blegs|wheel|tires|square": (4,),
    r"(?=.*week).*month": (4,),
    r"(?=.*\bda(y|il)).*(month|april|june|september|november)": (30,),
    r"(?=.*month).*(year|annual)": (12,),
    r"(?=.*week).*(year|annual)": (52,),
    r"(?=.*\bda(y|il)).*(year|annual)": (365,),
    r"(?=.*hour).*\bda(y|il)": (24,),
    r"(?=.*minute).*(hour|second)": (60,),
    r"(?=.*hour).*second": (3600,),
    r"(?=.*inch).*f(oo|ee)t": (12,),
    r"(?=.*yard).*f(oo|ee)t": (3,),
    r"(?=.*ounce).*pound": (16,),
    r"%|cent|\bcm\b": (100, "0.01"),
    r"kilo|milli|\b(kg|km|ml)\b": (1000,),
    r"quarters": (25, "0.25"),
    r"\bdimes?\b": (10, "0.1"),
    r"nickel": (5, "0.05"),
    r"penn(y|ies)": (100, "0.01"),
    r"decade": (10,),
    r"\bdecks?\b": (52,),
    r"\bboil": (212,),
}
_TRIGGERS = [(re.compile(key if key.startswith("(?=") else f".*(?:{key})", re.S), v) for key, v in _CONSTANTS.items()]
PERCENT = re.compile(r"\s*(%|per ?cent)")


def spelled(text: str) -> set[Fraction]:
    """Returns the values of the number words, alone and in compounds such as "twenty-five" and "two thirds"."""
    values: set[Fraction] = set()
    count = 0  # the cardinal just before this word
    for word in re.findall(r"[a-z]+", text.lower()):
        singular = word.removesuffix("s")
        if word in _CARDINALS:
            count = _CARDINALS[word] + (count if count >= 20 and count % 10 == 0 else 0)
            values |= {Fraction(_CARDINALS[word]), Fraction(count)}
        elif singular in _SCALES:
            count = (count or 1) * _SCALES[singular]
            values |= {Fraction(_SCALES[singular]), Fraction(count)}
        else:
            if singular in _DENOMINATORS:
                values |= {Fraction(_DENOMINATORS[singular]), Fraction(count or 1, _DENOMINATORS[singular])}
            elif word.startswith(tuple(_MULTIPLES)):
                values |= {Fraction(n) for stem, n in _MULTIPLES.items() if word.startswith(stem)}
            count = 0
    return values


def restated(question: str) -> set[Fraction]:
    """Returns other forms of the question's percentages and fractions: 20% gives 0.2, 0.8, 1.2, 80, 120 and 5."""
    values: set[Fraction] = set()
    for value, _, after in numerals(question):
        if value and PERCENT.match(after):
            values |= {value / 100, 1 - value / 100, 1 + value / 100, 100 - value, 100 + value, 100 / value} - {value}
        elif below := re.match(r"/([1-9][0-9]*)", after):
            values.add(value / int(below[1]))
    return values


def constants(text: str) -> set[Fraction]:
    """Returns the unit constants and common knowledge that the text's words call up."""
    text = text.lower()
    return {Fraction(value) for trigger, values in _TRIGGERS if trigger.match(text) for value in values}
