"""Splits the kept problems, gives each a distractor, and draws its pair of worlds."""

import dataclasses
import functools
import random
from collections.abc import Iterator, Sequence

from audit_jax.data.trace import SPLITS
from audit_jax.errors import InputError
from audit_jax.worlds.gsm8k import changes, corpus
from audit_jax.worlds.gsm8k.corpus import Entry
from audit_jax.worlds.gsm8k.world import RENDERERS, Branch, WordProblems
from audit_jax.worlds.pairs import Dataset, Pair, make_dataset


def generate(path: str, pairs: Sequence[int] | None, seed: int, edits: bool = False) -> Dataset:
    """Makes counterfactual pairs of GSM8K's problems. A smaller split is the start of a larger one.

    Args:
        path: a folder with GSM8K's train.jsonl and test.jsonl.
        pairs: the number of pairs in train, val and test, or None for every problem that can be rewritten.
        seed: the same seed gives the same data.
        edits: whether twins, which are traces with one planted fault, follow the other traces.

    Returns:
        The data set. Its `traces` has three traces for each pair, and its `notes` counts the problems left out.

    Example:
        >>> import json, pathlib
        >>> for split, names in ("train", "Ada Bo Cy Di"), ("test", "Ed Flo"):
        ...     questions = [f"{name} has 14 bags of 9 figs. How many figs?" for name in names.split()]
        ...     lines = [json.dumps({"question": text, "answer": "14 * 9 = 126\\n#### 126"}) for text in questions]
        ...     _ = pathlib.Path(f"{split}.jsonl").write_text("\\n".join(lines))
        >>> [trace.kind for trace in generate(".", pairs=None, seed=0).traces[:3]]
        ['source_gold', 'target_gold', 'splice']
    """
    if pairs is not None and (len(pairs) != len(SPLITS) or any(type(n) is not int or n < 1 for n in pairs)):
        raise InputError(f"data.pairs is {pairs!r}. Give three positive whole numbers: train, val and test.")
    kept, notes = corpus.read(path)
    rest = random.Random(f"gsm8k {seed}").sample(kept["train"], len(kept["train"]))
    cut = max(2, len(rest) // 10)
    splits = {"train": rest[cut:], "val": rest[:cut], "test": kept["test"]}
    counts = [len(entries) for entries in splits.values()]
    if min(counts) < 2:
        raise InputError(
            f"{path}: only {len(rest)} problems of train.jsonl and {counts[2]} of test.jsonl can be rewritten, and at "
            "least 4 and 2 are needed. Give GSM8K's own files, with their <<...>> annotations."
        )
    for split, wanted, available in zip(SPLITS, pairs or counts, counts, strict=True):
        if wanted > available:
            raise InputError(
                f"data.pairs asks for {wanted:,} {split} pairs, but {path} gives {available:,}. "
                f"Ask for at most {tuple(counts)}."
            )
    longest = max(len(entry.problem.lines) for entries in kept.values() for entry in entries)
    distractor_slots = [f"D{number + 1}" for number in range(longest)]
    draw = functools.partial(_draw, splits, seed)
    dataset = make_dataset(draw, pairs or counts, RENDERERS, (), seed, edits, distractor_slots)
    return dataclasses.replace(dataset, notes=notes)


def _draw(splits: dict[str, list[Entry]], seed: int, split: str) -> Iterator[Pair]:
    rng = random.Random(f"gsm8k {split} {seed}")
    lead = {True: 0, False: 0}  # by changed branch, how much later core steps have come than distractor steps
    for core, distractor, change_core, ring in _partners(splits[split], rng):
        order = ["C"] * len(core.problem.lines) + ["D"] * len(distractor.problem.lines)
        rng.shuffle(order)
        order = min(order, order[::-1], key=lambda order: abs(lead[change_core] + _lead(order)))
        lead[change_core] += _lead(order)
        # Both branches are drawn with a change, and one is used: rewritten numbers then tell nothing of which it was.
        cores, distractors = _versions(core, rng), _versions(distractor, rng)
        layout = rng.random() < 0.5, "".join(order)
        source = WordProblems(cores[0], distractors[0], *layout, others=(cores[1], distractors[1]))
        others = cores[not change_core], distractors[change_core]
        target = WordProblems(cores[change_core], distractors[not change_core], *layout, others=others)
        yield Pair(core.name, split, core.schema, source, target, f"{split} ring {ring}")


def _partners(entries: list[Entry], rng: random.Random) -> Iterator[tuple[Entry, Entry, bool, int]]:
    """Yields each problem as the core, with its distractor, whether the core is changed, and its couple's number.

    Problems of equal length form couples (and one trio, if their number is odd) that are each other's distractors
    and change the same branch. So each problem is changed in one group only, and shares text only within its couple.
    Every couple is used once before any is used again, so the first half of the groups share nothing.
    """
    ranked = sorted(entries, key=lambda entry: (len(entry.problem.lines), rng.random()))
    rings = [ranked[start : start + 2] for start in range(0, len(ranked) - 1, 2)]
    rings[-1] += ranked[2 * len(rings) :]
    rng.shuffle(rings)
    for turn in range(3):
        for index, ring in enumerate(rings):
            if turn < len(ring):
                yield ring[turn], ring[(turn + 1) % len(ring)], index % 2 == 0, index


def _lead(order: Sequence[str]) -> int:
    """Returns twice the core steps' total distance past the middle. Reversing the order negates it."""
    return sum(2 * place - len(order) + 1 for place, letter in enumerate(order) if letter == "C")


def _versions(entry: Entry, rng: random.Random) -> list[Branch]:
    """Returns the problem as published and as rewritten, in random order."""
    old, new = next(iter(next(changes.changes(entry.problem, entry.inputs, rng)).items()))
    return rng.sample([Branch(entry.problem, {}), Branch(entry.problem, {old: new})], 2)
