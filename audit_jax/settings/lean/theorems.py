"""Draws theorems: a family's case under fresh names, perhaps with one slip (a small change that may break it)."""

# ruff: noqa: RUF001 (Lean's own symbols)

import functools
import random
import re
from collections.abc import Iterator, Mapping, Sequence

from audit_jax.settings.lean.families import FAMILIES

_SLIP_RATE = 0.55  # Lean accepts some slips
_SLIP_WEIGHTS = {
    "borrowed proof": 3,
    "changed statement": 4,
    "changed proof": 3,
    "missing step": 3,
    "other tactic": 1,
    "misspelt lemma": 1.5,
    "sorry": 1,
}
_NAMES = {
    "ABCFLNOPQRX": "abcdefgijkmnpqrsuvwxyz",
    "HGI": ("h", "h1", "h2", "ha", "hb", "hp", "hq"),
    "KM": "23456789",
}
# Each word is exchanged for one that other right theorems use, and of the same type, so a statement still elaborates.
_SYMBOLS = ("+ *", "< ≤", "∧ ∨", "&& ||", "min max", "true false", "K M")
_VARIABLES = ("ABC", "PQR", "LN")
_PROOF_WORDS = ("left right", "inl inr", "mp mpr", "fst snd", "add_comm mul_comm", "if_pos if_neg")
_TACTICS = ("omega", "simp", "rfl", "assumption", "contradiction")

Case = tuple[str, str]
"""A statement and a proof."""


def draw(family: str, rng: random.Random) -> str:
    case = rng.choice(cases(family))
    if rng.random() < _SLIP_RATE:
        kinds = slips(family, case)
        case = rng.choice(kinds[rng.choices(list(kinds), [_SLIP_WEIGHTS[kind] for kind in kinds])[0]])
    return named(case, rng)


def named(case: Case, rng: random.Random) -> str:
    names = {
        old: new for olds, pool in _NAMES.items() for old, new in zip(olds, rng.sample(pool, len(olds)), strict=True)
    }
    return re.sub(r"\b[A-Z]\b", lambda match: names[match[0]], "theorem t {} := {}".format(*case))


def statement(theorem: str) -> str:
    return theorem.partition(" := ")[0]


@functools.cache
def cases(family: str) -> Sequence[Case]:
    binders, *rest = FAMILIES[family]
    return [(f"{binders} {claim}", proof) for claim, proof in (case.split(" := ") for case in rest)]


@functools.cache
def slips(family: str, case: Case) -> Mapping[str, Sequence[Case]]:
    """Lists, by the kind of slip, every case that one slip makes of this case."""
    claim, proof = case
    binders = FAMILIES[family][0]
    variables = [" ".join(name for name in names if name in _capitals(binders)) for names in _VARIABLES]
    proofs = {
        "borrowed proof": (other for _, other in cases(family) if _in_scope(other, claim)),
        "changed proof": (*_exchanged(proof, (*_PROOF_WORDS, *variables)), *_swapped_arguments(proof, claim)),
        "missing step": _shortened(proof),
        "other tactic": _replaced(proof, rf"\b({'|'.join(_TACTICS)})\b(?! \[)", _TACTICS),
        "misspelt lemma": _misspelt(proof),
        "sorry": _replaced(proof, rf"\b({'|'.join(_TACTICS)}|(?<!\[)[HGAB])(?=\)*$)|rw \[[^]]*\]$", ["sorry"]),
    }
    changed_cases = {kind: [(claim, new) for new in news if new != proof] for kind, news in proofs.items()}
    changed = _exchanged(claim.removeprefix(binders), (*_SYMBOLS, *variables))
    changed_cases["changed statement"] = [(binders + new, proof) for new in changed]
    return {kind: variants for kind, variants in changed_cases.items() if variants}


def _capitals(text: str) -> set[str]:
    return set(re.findall(r"\b[A-Z]\b", text))


def _in_scope(proof: str, claim: str) -> bool:
    return _capitals(proof) <= _capitals(" ".join([claim, "K M", *re.findall(r"(?:fun|intro) \w\b", proof)]))


def _replaced(text: str, pattern: str, words: Sequence[str]) -> Iterator[str]:
    """Yields each text that results from replacing one match of the pattern by another of the words."""
    for match in re.finditer(pattern, text):
        yield from (text[: match.start()] + word + text[match.end() :] for word in words if word != match[0])


def _exchanged(text: str, classes: Sequence[str]) -> Iterator[str]:
    for words in filter(None, map(str.split, classes)):
        yield from _replaced(text, rf"(?<![\w+])({'|'.join(map(re.escape, words))})(?![\w+;])", words)


def _swapped_arguments(proof: str, claim: str) -> Iterator[str]:
    for pair in ("HG", "AB"):
        if set(pair) <= _capitals(claim):
            swap = str.maketrans(pair, pair[::-1])
            yield "".join(word.translate(swap) if len(word) == 1 else word for word in re.split(r"\b", proof))


def _shortened(proof: str) -> Iterator[str]:
    """Yields the proof without its last tactic, without one of its rewrites, or without a `symm`."""
    return _replaced(proof, r"(;| <;>) [^;]*$|(?<=\[)[^],]*, |, [^],]*(?=\])|(?<=simp) \[H\]|\.symm", [""])


def _misspelt(proof: str) -> Iterator[str]:
    """Yields the proof with one dotted name that has lost its last letter or its underscores."""
    for match in re.finditer(r"(?<=\.)[a-z]\w+", proof):
        for wrong in dict.fromkeys((match[0][:-1], match[0].replace("_", ""))):
            yield proof[: match.start()] + wrong + proof[match.end() :]
