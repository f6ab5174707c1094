"""Pairs NOT ENOUGH INFO statements, which come without evidence, with real evidence that has similar words."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from audit_jax.settings.fever.record import Record, incidence
from audit_jax.settings.fever.text import words

_BLOCK = 256  # lenders whose similarities are held at once


def borrowers(lenders: Sequence[Record], bare: Sequence[Record]) -> Iterator[Record]:
    """Yields, for each record that lends its evidence, the unused statement in `bare` that is nearest to it.

    The cosine favours short statements, which would make length a cue. So the statements chosen have, between them, the
    same numbers of words as those they replace, as far as the supply allows.
    """
    statements = [words(record.statement) for record in bare]
    vectors = _tf_idf([*statements, *(words(record.evidence) for record in lenders)])
    lengths, replaced = np.array(list(map(len, statements)), int), [len(words(lender.statement)) for lender in lenders]
    quota = np.bincount(np.array(replaced, int), minlength=lengths.max(initial=0) + 1)
    columns, used = vectors[: len(bare)].T.tocsr(), np.zeros(len(bare), bool)
    for start in range(len(bare), len(bare) + len(lenders), _BLOCK):
        for cosines in (vectors[start : start + _BLOCK] @ columns).toarray():
            # A cosine is at most 1, so a wanted length comes first. Rounding leaves ties to the statements' order.
            best = int(np.where(used, -1, cosines.round(9) + 2 * (quota[lengths] > 0)).argmax())
            used[best] = True
            quota[lengths[best]] -= 1
            yield bare[best]


def _tf_idf(texts: Sequence[Sequence[str]]) -> sparse.csr_array:
    """Returns a TF-IDF row of length 1 for each text, in which a word counts once.

    scikit-learn weighs words by another formula, which would change the examples, and it is a heavy import to spare
    three lines.
    """
    held = incidence(texts)
    weighted = held * np.log((1 + len(texts)) / held.sum(axis=0))
    return sparse.csr_array(weighted / np.sqrt(weighted.power(2).sum(axis=1))[:, None])
