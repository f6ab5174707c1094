"""Two ways to faithful words. In each round the model explains the training inputs, and learns from what is accepted.

`verified_rationales` accepts a sample if the setting's program reads the verdict in it. `text_bottleneck` needs no
such program and no clean explanation: its reader is fitted to the training explanations, however wrong they are.
"""

import warnings
from collections.abc import Callable, Sequence

import numpy as np

from audit_jax.coupling.corpus import Corpus, Labels, Rows
from audit_jax.coupling.inference import Runner
from audit_jax.coupling.objective import Batch
from audit_jax.coupling.readers import Reader

_REFITS, _MOST = 2, 0.75  # A refit keeps the explanations in which this share of the claims is read rightly.
_TEMPERATURE = 0.7  # At 1, garbled prose that a reader lets through is learned, and breeds more.

Judge = Callable[[Sequence[str]], Labels | None]


def words_reader(corpus: Corpus, train: Rows, seed: int) -> Reader:
    """Fits a reader to all the training explanations, and then to those in which it finds most of the verdict.

    When most explanations are wrong, the likeliest label is the common one whatever the words, hence `even`.
    """
    order = np.random.default_rng([seed, 6]).permutation(len(train))
    prose, labels = corpus.prose(train[order]), corpus.labels[corpus.rows("train")[order]]

    def fitted(rows: np.ndarray) -> Reader:
        val, rest = (([prose[row] for row in part], labels[part]) for part in np.split(rows, [len(rows) // 6]))
        return Reader.fit(rest, val, even=True)

    reader = fitted(np.arange(len(prose)))
    for _ in range(_REFITS):
        if len(agreeing := np.flatnonzero((reader(prose) == labels)[:, corpus.spoken].mean(axis=1) >= _MOST)):
            reader = fitted(agreeing)
    return reader


def accepted_samples(
    runner: Runner, corpus: Corpus, data: Batch, judge: Judge, samples: int, rng: np.random.Generator
) -> Batch:
    """Samples explanations, and draws from those that the judge accepts as many rows as `data` has.

    Each set of labels keeps its share of the rows, or those whose prose is easily hit would crowd out the others.
    """
    rows, labels = np.repeat(np.arange(len(data.tokens)), samples), data.places.astype(int)
    sampled = runner.generate(data.tokens[rows], rng, temperature=_TEMPERATURE)
    tokens = corpus.layout.with_prose(data.tokens[rows], sampled)
    kept = np.flatnonzero((labels[rows] == judge(corpus.prose(tokens)))[:, corpus.spoken].all(axis=1))
    if not len(kept):
        warnings.warn("No sampled explanation was accepted, so this round has nothing to learn from.", stacklevel=1)
        return data._replace(weights=np.zeros_like(data.weights))
    _, kind, wanted = np.unique(labels, axis=0, return_inverse=True, return_counts=True)
    kind = kind[rows[kept]]
    chance = wanted[kind] / np.bincount(kind)[kind]
    chosen = rng.choice(kept, len(data.tokens), p=chance / chance.sum())
    return Batch(tokens[chosen], data.places[rows[chosen]], data.weights)
