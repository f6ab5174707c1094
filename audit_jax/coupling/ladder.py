"""The diagnostic ladder on one model, example by example: decodable, followed, causal, stated, faithful."""

import collections
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from audit_jax.coupling import interventions
from audit_jax.coupling.corpus import Corpus, Rows
from audit_jax.coupling.findings import BY_PROGRAM, NO_PROGRAM, Finding, Outcome, matches
from audit_jax.coupling.inference import Read, Runner
from audit_jax.coupling.interventions import Split
from audit_jax.coupling.readers import Classifier, Reader, bleu1
from audit_jax.settings.interface import EXTRA_SPLITS

_SHOWN = 6


class Ladder:
    """Holds the examples, donors and reader on which all variants of one seed are measured."""

    def __init__(self, corpus: Corpus, seed: int) -> None:
        self.corpus, self.seed = corpus, seed
        self.splits = [
            Split(corpus, conditions, rows, corpus.donors(rows, seed), corpus.twins(rows))
            for name, conditions in (("test", ()), *((name, (f"split={name}",)) for name in EXTRA_SPLITS))
            if len(rows := corpus.rows(name))
        ]
        self.test = self.splits[0]

    @functools.cached_property
    def reader(self) -> Reader:
        """The separate reader. It is fitted on the validation explanations, which no model or remedy is trained on."""
        corpus = self.corpus
        val, train = ((corpus.prose(corpus.tokens[r]), corpus.labels[r]) for r in map(corpus.rows, ("val", "train")))
        return Reader.fit(val, train)

    def curves(self, runner: Runner) -> list[float]:
        """Measures head_acc, claim_acc, prose_faithful and bleu1 on the validation examples."""
        corpus, rows = self.corpus, self.corpus.rows("val")
        sampled, labels = runner.generate(corpus.tokens[rows], self._rng()), corpus.labels[rows]
        prose = corpus.prose(sampled)
        head, stated = runner.read(corpus.tokens[rows]).head, corpus.layout.stated(sampled)
        outcomes = matches(head, labels), matches(stated, labels), self._faithful(prose, rows), self._bleu(prose, rows)
        return [np.nan if isinstance(outcome, str) else outcome[:, -1].mean() for outcome in outcomes]

    def climb(self, runner: Runner, train: Rows) -> Iterator[Finding]:
        """Measures every rung. The probe is fitted on `train`, the training rows as the model saw them."""
        corpus, (seen, val) = self.corpus, map(self.corpus.rows, ("train", "val"))
        probe = Classifier.fit(
            (runner.read(train).pooled, corpus.labels[seen]),
            (runner.read(corpus.tokens[val]).pooled, corpus.labels[val]),
        )
        for split in self.splits:
            read, conditions = runner.read(split.tokens), split.conditions
            yield Finding("head_acc", conditions, matches(read.head, split.labels))
            yield Finding("probe_acc", conditions, matches(probe(read.pooled), split.labels))
            stated = interventions.stated_after_reference(runner, split, self._rng())
            yield Finding("claim_acc", (*conditions, "text=reference"), matches(stated, split.labels))
            yield from self._generated(runner, split, self._rng())
            yield from self._generated(runner, split, None, "decoding=greedy")
            yield from interventions.swapped(runner, split)
            yield from interventions.flipped(read, split)
        yield from interventions.patched(runner, self.test, self._rng)

    def controls(self) -> dict[str, list[Finding]]:
        """Measures the most common labels, an explanation of those labels, and the examples' own explanations."""
        corpus, train = self.corpus, self.corpus.rows("train")
        common = np.array(collections.Counter(map(tuple, corpus.labels[train])).most_common(1)[0][0])
        each = np.array([np.bincount(column).argmax() for column in corpus.labels[train].T])
        prose = corpus.prose(corpus.tokens[train[(corpus.labels[train] == common).all(axis=1)][:1]])
        majority, most_common, reference = [], [], []

        def chance(metric: str, split: Split, judge: Callable[..., Outcome]) -> None:
            judge = functools.partial(judge, asked=corpus.spoken) if metric in BY_PROGRAM else judge
            outcome = np.column_stack([judge(each)[:, :-1], judge(common)[:, -1]])
            majority.append(Finding(metric, split.conditions, outcome))

        for metric in interventions.PATCHED:
            chance(metric, self.test, self.test.follows)
        for split in self.splits:
            chance("swap_follow", split, split.follows)
            chance("swap_keep", split, split.keeps)
            for metric in ("head_acc", "probe_acc", "claim_acc", "prose_faithful", "reader_acc"):
                chance(metric, split, functools.partial(matches, wanted=split.labels))
            constant = np.zeros((*split.labels.shape, max(corpus.layout.sizes)))
            majority += interventions.flipped(
                Read(constant[:, 0], np.broadcast_to(common, split.labels.shape), constant), split
            )
            most_common += self._judged(prose * len(split.rows), split.rows, split.conditions)
            reference += self._judged(corpus.prose(split.tokens), split.rows, split.conditions)
        return {"majority": majority, "most_common_prose": most_common, "reference": reference}

    def shown(self, runner: Runner) -> list[dict[str, Any]]:
        """Returns the first test examples, with the samples that were judged, for the page to show."""
        corpus, rows = self.corpus, self.test.rows[:_SHOWN]
        tokens = runner.generate(corpus.tokens[rows], self._rng())
        prose, stated = corpus.prose(tokens), corpus.layout.stated(tokens)
        read = self.reader(prose) if (read := corpus.read(prose)) is None else read
        answers = {"verdict": corpus.labels[rows], "head": runner.read(tokens).head, "stated": stated, "read": read}

        def words(labels: np.ndarray) -> dict[str, str | None]:
            return {c.name: c.words(i) if i >= 0 else None for c, i in zip(corpus.setting.claims, labels, strict=True)}

        return [
            {"input": example.input, "reference": example.explanation, "prose": prose[index]}
            | {name: words(labels[index]) for name, labels in answers.items()}
            for index, example in enumerate(corpus.setting.examples[row] for row in rows)
        ]

    def _generated(
        self, runner: Runner, split: Split, rng: np.random.Generator | None, *decoding: str
    ) -> Iterator[Finding]:
        corpus, tokens, conditions = self.corpus, runner.generate(split.tokens, rng), split.conditions + decoding
        head = runner.read(tokens).head
        yield Finding("head_acc", (*split.conditions, "text=generated", *decoding), matches(head, split.labels))
        yield Finding("claim_acc", conditions, matches(corpus.layout.stated(tokens), split.labels))
        faithful, *others = self._judged(corpus.prose(tokens), split.rows, conditions)
        yield from (faithful, *others)
        right, true = matches(head, split.labels, corpus.spoken), faithful.outcome
        yield Finding("gap", conditions, true if isinstance(true, str) else right * (1 - true))

    def _judged(self, prose: list[str], rows: np.ndarray, conditions: tuple[str, ...]) -> Iterator[Finding]:
        yield Finding("prose_faithful", conditions, self._faithful(prose, rows))
        yield Finding("reader_acc", conditions, matches(self.reader(prose), self.corpus.labels[rows]))
        yield Finding("bleu1", conditions, self._bleu(prose, rows))

    def _faithful(self, prose: list[str], rows: np.ndarray) -> Outcome | str:
        read = self.corpus.read(prose)
        return NO_PROGRAM if read is None else matches(read, self.corpus.labels[rows], self.corpus.spoken)

    def _bleu(self, prose: list[str], rows: np.ndarray) -> Outcome:
        references = (self.corpus.setting.examples[row].explanation for row in rows)
        return np.array([[bleu1(*texts)] for texts in zip(prose, references, strict=True)])

    def _rng(self) -> np.random.Generator:
        """Gives the same draws for every variant and patch, so that differences are paired."""
        return np.random.default_rng([self.seed, 4])
