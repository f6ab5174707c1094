"""The code setting: short Python programs, whose syntax trees and runs settle claims about their cost and shape."""

import functools
import itertools
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping

from audit_jax.config.coupling_fields import ExamplesData
from audit_jax.errors import InputError
from audit_jax.settings.code.labels import verify
from audit_jax.settings.code.prose import BOOK
from audit_jax.settings.code.templates import FAMILIES, forms, renamed
from audit_jax.settings.interface import Example, Label, Setting, checked
from audit_jax.settings.sizes import split_sizes

HELD_OUT_SHARE = 0.2
MAX_EXAMPLES = 20_000
_DRAWS = 1_000

Forms = Mapping[str, list[list[str]]]
"""Maps each family to the forms of each of its templates."""


def make(data: ExamplesData, seed: int) -> Setting:
    """Draws programs for the splits, and programs of other families for the split `held_out`."""
    sizes = split_sizes(data.examples, MAX_EXAMPLES)
    rng, seen, labels = random.Random(f"code {seed}"), set(), labelled_forms()
    held_out = _held_out(rng)
    familiar = {family: list(map(forms, FAMILIES[family])) for family in FAMILIES if family not in held_out}
    examples = [example for split, size in sizes.items() for example in _draw(familiar, split, size, seen, rng)]

    # A held-out program must be new in its shape alone: no model can state a value that it never met.
    met = {pair for example in examples if example.split == "train" for pair in example.claims.items()}
    unfamiliar: dict[str, list[list[str]]] = {}
    for family in held_out:
        for template in FAMILIES[family]:
            if fair := [form for form in forms(template) if met.issuperset(labels[form].items())]:
                unfamiliar.setdefault(family, []).append(fair)
    examples += _draw(unfamiliar, "held_out", min((sizes["test"] + 1) // 2, MAX_EXAMPLES // 10), seen, rng)

    notes = {"families": list(familiar), "held_out_families": list(unfamiliar), "measured_forms": len(labels)}
    return checked(Setting(BOOK.claims, examples, BOOK.read, notes))


@functools.cache
def labelled_forms() -> Mapping[str, Mapping[str, Label]]:
    """Labels every form of every template. The forms are measured once in a process, whatever the seed."""
    every = [form for templates in FAMILIES.values() for template in templates for form in forms(template)]
    return dict(zip(every, verify(every), strict=True))


def _held_out(rng: random.Random) -> list[str]:
    """Picks families to hold out: at most a third of those that show any one value, so that it stays learnable."""
    showing: dict[tuple[str, Label], set[str]] = defaultdict(set)
    for family, templates in FAMILIES.items():
        for form in itertools.chain(*map(forms, templates)):
            for pair in labelled_forms()[form].items():
                showing[pair].add(family)
    while True:
        chosen = rng.sample(list(FAMILIES), round(HELD_OUT_SHARE * len(FAMILIES)))
        if all(3 * len(families.intersection(chosen)) <= len(families) for families in showing.values()):
            return sorted(chosen)


def _draw(families: Forms, split: str, size: int, seen: set[str], rng: random.Random) -> Iterator[Example]:
    """Draws the programs of one split. The families get equal shares, give or take one example."""
    turns = list(itertools.islice(itertools.cycle(rng.sample(list(families), len(families))), size))
    rng.shuffle(turns)
    for index, family in enumerate(turns):
        for _ in range(_DRAWS):
            form = rng.choice(rng.choice(families[family]))
            if (program := renamed(form, rng)) not in seen:
                break
        else:
            raise InputError(f"The family {family} has run out of distinct programs. Lower data.examples.")
        seen.add(program)
        claims = dict(labelled_forms()[form])
        group = family if split == "held_out" else None  # its intervals are about new families, not new programs
        yield Example(program, BOOK.write(claims, rng), claims, split, group, f"{split} example {index} ({family})")
