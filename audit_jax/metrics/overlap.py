"""Measures how much of a step's text is in the prompt and the earlier steps, as a whole and sentence by sentence.

These are exact matches between one step and its context, which no vectorizer over a whole corpus gives.
"""

import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_matrix

from audit_jax.data.pool import Pool
from audit_jax.metrics.cues import TOKEN, StepIndices, binned

_SENTENCE_END = re.compile(r"[.;?!]\s|\n")
_STOPS = frozenset(".,;:?!")
_MOST_SENTENCES = 64  # the latest so many of the prompt, and of the earlier steps, are matched one by one


class _Text(NamedTuple):
    tokens: list[str]
    grams: list[frozenset[object]]  # its tokens, their pairs and their triples

    @classmethod
    def of(cls, text: str) -> Self:
        tokens = [token for token in TOKEN.findall(text.lower()) if token not in _STOPS] or [""]
        pairs, triples = itertools.pairwise(tokens), zip(tokens, tokens[1:], tokens[2:], strict=False)
        return cls(tokens, [frozenset(tokens), frozenset(pairs), frozenset(triples)])


class _Context:
    """The text that a step is matched with, which is the prompt or the steps so far."""

    def __init__(self, sentences: Sequence[_Text] = ()) -> None:
        self.counts, self.grams, self.sentences = Counter[str](), [set(), set(), set()], list[_Text]()
        for sentence in sentences:
            self.add(sentence)

    def add(self, sentence: _Text) -> None:
        self.counts.update(sentence.tokens)
        self.sentences.append(sentence)
        for seen, grams in zip(self.grams, sentence.grams, strict=True):
            seen |= grams


def overlaps(pool: Pool, steps: StepIndices) -> csr_matrix:
    """The features of `copy_check`: the step's new words and numbers, and its matches with each kind of context."""

    def row(step: _Text, prompt: _Context, earlier: _Context) -> list[float]:
        numbers = [token for token in step.tokens if token[:1].isdigit()]
        is_new = [number not in prompt.counts and number not in earlier.counts for number in numbers] or [False]
        unseen = len(step.grams[0] - prompt.grams[0] - earlier.grams[0])
        return [unseen, sum(is_new[:-1]), is_new[-1], *_matches(step, prompt), *_matches(step, earlier)]

    return binned(_rows(pool, steps, row))


def word_counts(pool: Pool, steps: StepIndices) -> csr_matrix:
    """Features for an integrity check, which say how often a step's words occur in the prompt."""
    return binned(_rows(pool, steps, lambda step, prompt, _: _counts(step, prompt)))


def _counts(step: _Text, context: _Context) -> list[float]:
    counts = [math.log1p(context.counts.get(token, 0)) for token in step.tokens]
    return [sum(counts) / len(counts), min(counts), counts[-1]]


def _matches(step: _Text, context: _Context) -> list[float]:
    """Sets the step against the whole context, and then against the sentences that are most like it."""
    words, pairs, _ = step.grams
    whole = [len(grams & seen) / (len(grams) or 1) for grams, seen in zip(step.grams, context.grams, strict=True)]
    sentences = context.sentences[-_MOST_SENTENCES:]
    shared = [(len(words & sentence.grams[0]), len(sentence.grams[0])) for sentence in sentences] or [(0, 1)]
    likeness = [both / (len(words) + size - both) for both, size in shared]
    return [
        *whole,
        *_counts(step, context),
        *sorted([*likeness, 0, 0])[-3:],
        likeness[-1],
        max(shared)[0] / len(words),
        sum(both == size for both, size in shared),
        max((len(pairs & sentence.grams[1]) for sentence in sentences), default=0),
    ]


def _rows(pool: Pool, steps: StepIndices, row: Callable[[_Text, _Context, _Context], list[float]]) -> np.ndarray:
    """Calls `row` with each step, its prompt and its earlier steps. Each trace is read once, from start to end."""
    text_of = functools.lru_cache(maxsize=4096)(_Text.of)

    @functools.lru_cache(maxsize=64)
    def context_of(prompt: str) -> _Context:
        return _Context([text_of(sentence) for sentence in _SENTENCE_END.split(prompt)])

    (wanted, place), rows = np.unique(steps, return_inverse=True), []
    places = zip(pool.trace[wanted].tolist(), pool.position[wanted].tolist(), strict=True)
    for index, in_trace in itertools.groupby(places, lambda place: place[0]):
        trace, earlier = pool.traces[index], _Context()
        for _, position in in_trace:
            for text in trace.steps[len(earlier.sentences) : position]:
                earlier.add(text_of(text))
            rows.append(row(text_of(trace.steps[position]), context_of(trace.prompt), earlier))
    return np.array(rows, np.float64)[place]
