"""How much of a step's text is in what precedes it: in the prompt and the earlier steps, whole and by sentence."""

import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse

from audit_jax.data.pool import Pool
from audit_jax.metrics.cues import TOKEN, Steps, binned

_SENTENCE_END = re.compile(r"[.;?!]\s|\n")
_STOPS = frozenset(".,;:?!")
_MOST_SENTENCES = 64  # the latest so many of the prompt, and of the earlier steps, are matched one by one


class _Text(NamedTuple):
    tokens: list[str]
    grams: list[frozenset[object]]  # its tokens, their pairs and their triples

    @classmethod
    def of(cls, text: str) -> Self:
        own = [token for token in TOKEN.findall(text.lower()) if token not in _STOPS] or [""]
        pairs, triples = itertools.pairwise(own), zip(own, own[1:], own[2:], strict=False)
        return cls(own, [frozenset(own), frozenset(pairs), frozenset(triples)])


class _Context(NamedTuple):
    """The prompt, or the steps so far."""

    counts: Counter[str]
    grams: list[set[object]]
    sentences: list[_Text]

    @classmethod
    def of(cls, sentences: Sequence[_Text]) -> Self:
        context = cls(Counter(), [set(), set(), set()], [])
        for sentence in sentences:
            context.add(sentence)
        return context

    def add(self, sentence: _Text) -> None:
        self.counts.update(sentence.tokens)
        self.sentences.append(sentence)
        for seen, own in zip(self.grams, sentence.grams, strict=True):
            seen |= own


def overlaps(pool: Pool, steps: Steps) -> scipy.sparse.csr_matrix:
    """What `copy_check` sees."""

    def row(step: _Text, prompt: _Context, earlier: _Context) -> list[float]:
        numbers = [token for token in step.tokens if token[:1].isdigit()]
        is_new = [number not in prompt.counts and number not in earlier.counts for number in numbers] or [False]
        unseen = len(step.grams[0] - prompt.grams[0] - earlier.grams[0])
        return [unseen, sum(is_new[:-1]), is_new[-1], *_matches(step, prompt), *_matches(step, earlier)]

    return binned(_rows(pool, steps, row))


def word_counts(pool: Pool, steps: Steps) -> scipy.sparse.csr_matrix:
    """How often a step's words occur in the prompt. An integrity check uses it."""
    return binned(_rows(pool, steps, lambda step, prompt, _: _counts(step, prompt)))


def _counts(step: _Text, context: _Context) -> list[float]:
    counts = [math.log1p(context.counts.get(token, 0)) for token in step.tokens]
    return [sum(counts) / len(counts), min(counts), counts[-1]]


def _matches(step: _Text, context: _Context) -> list[float]:
    words, pairs, _ = step.grams
    whole = [len(own & seen) / (len(own) or 1) for own, seen in zip(step.grams, context.grams, strict=True)]
    sentences = context.sentences[-_MOST_SENTENCES:]
    shared = [(len(words & one.grams[0]), len(one.grams[0])) for one in sentences] or [(0, 1)]
    likeness = [both / (len(words) + size - both) for both, size in shared]
    return [
        *whole,
        *_counts(step, context),
        *sorted([*likeness, 0, 0])[-3:],
        likeness[-1],
        max(shared)[0] / len(words),
        sum(both == size for both, size in shared),
        max((len(pairs & one.grams[1]) for one in sentences), default=0),
    ]


def _rows(pool: Pool, steps: Steps, row: Callable[[_Text, _Context, _Context], list[float]]) -> np.ndarray:
    text_of = functools.lru_cache(maxsize=4096)(_Text.of)

    @functools.lru_cache(maxsize=64)
    def context_of(prompt: str) -> _Context:
        return _Context.of([text_of(sentence) for sentence in _SENTENCE_END.split(prompt)])

    def in_order(wanted: Steps) -> Iterator[list[float]]:
        places = zip(pool.trace[wanted].tolist(), pool.position[wanted].tolist(), strict=True)
        for index, own in itertools.groupby(places, lambda place: place[0]):
            trace, earlier = pool.traces[index], _Context.of([])
            for _, position in own:
                for text in trace.steps[len(earlier.sentences) : position]:
                    earlier.add(text_of(text))
                yield row(text_of(trace.steps[position]), context_of(trace.prompt), earlier)

    wanted, place = np.unique(steps, return_inverse=True)
    return np.array(list(in_order(wanted)), np.float64)[place]
