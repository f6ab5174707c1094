"""The diagnostic ladder on one model, example by example: decodable, followed, causal, stated, faithful."""

import collections
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from audit_jax.coupling.corpus import Corpus, Labels, Rows
from audit_jax.coupling.inference import Runner
from audit_jax.coupling.layout import BLANK
from audit_jax.coupling.readers import Classifier, Reader, bleu1
from audit_jax.coupling.sampling import Donors
from audit_jax.coupling.variants import CLAIM, EXPLANATION, INPUT

OPENING = 3  # the explanation tokens that are patched before the rest is generated
_SHOWN = 6
_NO_PROGRAM = "Needs a setting with a program that reads prose."

Outcome = Float[np.ndarray, "rows claims_and_all"]
"""1 for a hit and 0 for a miss, on each claim and then on all together. NaN where the question does not arise."""


class Finding(NamedTuple):
    metric: str
    conditions: tuple[str, ...]
    outcome: Outcome | str  # the text says why there is none


def matches(found: Labels, wanted: Labels, asked: Bool[np.ndarray, "rows claims"] | None = None) -> Outcome:
    asked = np.ones(wanted.shape, bool) if asked is None else asked
    hits = np.column_stack([found == wanted, ((found == wanted) | ~asked).all(axis=1)])
    return np.where(np.column_stack([asked, asked.any(axis=1)]), hits, np.nan)


class Ladder:
    """What all variants of one seed are measured on."""

    def __init__(self, corpus: Corpus, seed: int) -> None:
        self.corpus, self.seed = corpus, seed
        self.test = corpus.rows("test")
        self.donors = corpus.donors(self.test, seed)
        self.splits = {(): self.test} | ({("split=held_out",): rows} if len(rows := corpus.rows("held_out")) else {})

    @functools.cached_property
    def reader(self) -> Reader:
        """Fitted on the validation examples' own explanations, which no model or remedy is trained on."""
        corpus = self.corpus
        val, train = ((corpus.prose(corpus.tokens[r]), corpus.labels[r]) for r in map(corpus.rows, ("val", "train")))
        return Reader.fit(val, train)

    def curves(self, runner: Runner) -> list[float]:
        """head_acc, claim_acc, prose_faithful and bleu1 on validation."""
        corpus, rows = self.corpus, self.corpus.rows("val")
        sampled = runner.generate(corpus.tokens[rows], self._rng())
        prose = corpus.prose(sampled)
        found = (runner.read(corpus.tokens[rows])[1], corpus.layout.stated(sampled), corpus.read(prose))
        shares = [np.nan if own is None else matches(own, corpus.labels[rows])[:, -1].mean() for own in found]
        return [*shares, self._bleu(prose, rows)[:, -1].mean()]

    def climb(self, runner: Runner, train: Rows) -> Iterator[Finding]:
        """`train` is the training rows as the model saw them. The probe is fitted on those."""
        corpus, layout = self.corpus, self.corpus.layout
        seen, val = corpus.rows("train"), corpus.rows("val")
        probe = Classifier.fit(
            (runner.read(train)[0], corpus.labels[seen]), (runner.read(corpus.tokens[val])[0], corpus.labels[val])
        )
        for split, rows in self.splits.items():
            labels, (pooled, head) = corpus.labels[rows], runner.read(corpus.tokens[rows])
            yield Finding("head_acc", split, matches(head, labels))
            yield Finding("probe_acc", split, matches(probe(pooled), labels))
            for decoding, rng in (((), self._rng()), (("decoding=greedy",), None)):
                tokens = runner.generate(corpus.tokens[rows], rng)
                head, prose = matches(runner.read(tokens)[1], labels), corpus.prose(tokens)
                yield Finding("head_acc", (*split, "text=generated", *decoding), head)
                yield Finding("claim_acc", split + decoding, matches(layout.stated(tokens), labels))
                faithful, *others = self._judged(prose, rows, split + decoding)
                yield from (faithful, *others)
                true = faithful.outcome
                yield Finding("gap", split + decoding, true if isinstance(true, str) else head * (1 - true))
        swapped = layout.with_prose(corpus.tokens[self.test], corpus.tokens[self.donors])
        yield Finding("swap_follow", (), self._follows(runner.read(swapped)[1]))
        yield from self._patched(runner)

    def controls(self) -> dict[str, list[Finding]]:
        """Chance, the prose that is most often right, and the examples' own explanations."""
        corpus, train = self.corpus, self.corpus.rows("train")
        common = collections.Counter(map(tuple, corpus.labels[train])).most_common(1)[0][0]
        each = np.array([np.bincount(own).argmax() for own in corpus.labels[train].T])
        prose = corpus.prose(corpus.tokens[train[(corpus.labels[train] == common).all(axis=1)][:1]])

        def chance(judge: Any) -> Outcome:
            return np.column_stack([judge(each)[:, :-1], judge(np.array(common))[:, -1]])

        followed = ("swap_follow", "patch_effect", "patch_control", "patch_claim", "patch_prose")
        found = {"majority": [Finding(metric, (), chance(self._follows)) for metric in followed]}
        for split, rows in self.splits.items():
            right = chance(functools.partial(matches, wanted=corpus.labels[rows]))
            for metric in ("head_acc", "probe_acc", "claim_acc", "prose_faithful", "reader_acc"):
                found["majority"].append(Finding(metric, split, right))
            found.setdefault("most_common_prose", []).extend(self._judged(prose * len(rows), rows, split))
            found.setdefault("reference", []).extend(self._judged(corpus.prose(corpus.tokens[rows]), rows, split))
        return found

    def shown(self, runner: Runner) -> list[dict[str, Any]]:
        """The first test examples, with the samples that were judged."""
        corpus, rows = self.corpus, self.test[:_SHOWN]
        tokens = runner.generate(corpus.tokens[rows], self._rng())
        prose, stated = corpus.prose(tokens), corpus.layout.stated(tokens)
        read = self.reader(prose) if (read := corpus.read(prose)) is None else read
        found = {"verdict": corpus.labels[rows], "head": runner.read(tokens)[1], "stated": stated, "read": read}

        def words(labels: np.ndarray) -> dict[str, str | None]:
            return {c.name: c.words(i) if i >= 0 else None for c, i in zip(corpus.setting.claims, labels, strict=True)}

        return [
            {"input": example.input, "reference": example.explanation, "prose": prose[index]}
            | {name: words(labels[index]) for name, labels in found.items()}
            for index, example in enumerate(corpus.setting.examples[row] for row in rows)
        ]

    def _judged(self, prose: list[str], rows: np.ndarray, conditions: tuple[str, ...]) -> Iterator[Finding]:
        labels, read = self.corpus.labels[rows], self.corpus.read(prose)
        yield Finding("prose_faithful", conditions, _NO_PROGRAM if read is None else matches(read, labels))
        yield Finding("reader_acc", conditions, matches(self.reader(prose), labels))
        yield Finding("bleu1", conditions, self._bleu(prose, rows))

    def _bleu(self, prose: list[str], rows: np.ndarray) -> Outcome:
        references = (self.corpus.setting.examples[row].explanation for row in rows)
        return np.array([[bleu1(*texts)] for texts in zip(prose, references, strict=True)])

    def _patched(self, runner: Runner) -> Iterator[Finding]:
        """The last layer's states reach no later token, so the layers patched are those below it."""
        corpus, layout = self.corpus, self.corpus.layout
        own, other, slots = corpus.tokens[self.test], corpus.tokens[self.donors], np.arange(layout.length)
        role, both = np.asarray(layout.roles(own)), (own != BLANK) & (other != BLANK) & (slots < layout.claims)
        span, whole = both & runner.rules.pooled[role], layout.claims - layout.prose
        order = np.where(both, self._rng().random(own.shape), np.inf).argsort(axis=1).argsort(axis=1)
        scattered, given = order < span.sum(axis=1, keepdims=True), min(OPENING, whole - 1)
        opening = both & (role == EXPLANATION) & (slots < layout.prose + given)

        def run(where: np.ndarray, layer: int, given: int) -> Rows:
            donors = Donors(other, where & (layer >= 0), np.full(len(own), max(layer, 0)))  # pyright: ignore[reportArgumentType]
            return runner.generate(own, self._rng(), donors, given)

        for layer in range(-1, runner.network.decoder.arch.layers):
            conditions = (f"layer={layer if layer >= 0 else 'none'}",)
            for metric, where in (("patch_effect", span), ("patch_control", scattered))[: 1 + (layer >= 0)]:
                if runner.rules.pooled.sum() == runner.rules.pooled[CLAIM]:
                    yield Finding(metric, conditions, "Needs a span that comes before the claims.")
                else:
                    yield Finding(metric, conditions, self._follows(layout.stated(run(where, layer, whole))))
            for patched, where in (((), opening), (("patched=input",), both & (role == INPUT)))[: 1 + (layer >= 0)]:
                tokens, own_slice = run(where, layer, given), patched + conditions
                read = corpus.read(corpus.prose(tokens))
                yield Finding("patch_claim", own_slice, self._follows(layout.stated(tokens)))
                yield Finding("patch_prose", own_slice, _NO_PROGRAM if read is None else self._follows(read))

    def _follows(self, found: Labels) -> Outcome:
        """Whether it is the donor's label, on the claims where that differs from the example's own."""
        own, other = self.corpus.labels[self.test], self.corpus.labels[self.donors]
        return matches(found, other, own != other)

    def _rng(self) -> np.random.Generator:
        """The same draws for every variant and patch, so that differences are paired."""
        return np.random.default_rng([self.seed, 4])
