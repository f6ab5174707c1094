"""Turns a family's templates into programs.

In a template, `{x|y}` is a choice and `K` is a constant. Filling those in gives a form, and a program is a form with
its one-letter names replaced.
"""

import itertools
import random
import re
import textwrap

from audit_jax.settings.code import iterative, recursive

CONSTANTS = ("3", "5", "7")
# No name is in two pools, so renaming never changes what a program does, and a form's labels hold for its programs.
NAMES = {
    "f": "solve run compute process work calc apply handle go helper task main step func answer evaluate",
    "a": "a arr xs nums data items values seq",
    "n": "n size count num limit amount",
    "s": "s acc total res best score",
    "t": "t out table buf store memo",
    "r": "r rest other extra",
    "x": "x v item cur",
    "y": "y w elem val",
    "i": "i p idx pos",
    "j": "j q k at",
    "l": "lo left low start",
    "h": "hi right high end",
    "m": "m mid c mark",
}
_POOLS = {letter: names.split() for letter, names in NAMES.items()}

FAMILIES = {
    family: textwrap.dedent(text).strip().split("\n\n")
    for family, text in (iterative.FAMILIES | recursive.FAMILIES).items()
}


def forms(template: str) -> list[str]:
    pieces = re.split(r"\{([^{}]*\|[^{}]*)\}", template)
    chosen = map("".join, itertools.product(*(piece.split("|") for piece in pieces)))
    return list(dict.fromkeys(text.replace("K", constant) for text in chosen for constant in CONSTANTS))


def renamed(form: str, rng: random.Random) -> str:
    names = {letter: rng.choice(pool) for letter, pool in _POOLS.items()}
    return re.sub(r"\b[a-z]\b", lambda letter: names[letter[0]], form)
