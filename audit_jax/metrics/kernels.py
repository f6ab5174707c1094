"""The JAX functions that metrics are built from. They return sums by group, which give the value and the bootstrap.

Scores enter as integer ranks, taken in float64, so rounding makes no ties. Slices enter as masks, so one compiled
kernel serves them all. Call the kernels under `exact()`: pair counts pass 2^31 at the paper's scale.
"""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxlib import xla_client
from jaxtyping import ArrayLike, Bool, Float, Int


class Tally(NamedTuple):
    """A metric is sum(hits) / sum(counts)."""

    hits: Float[ArrayLike, " groups"]
    counts: Float[ArrayLike, " groups"]


class Ranked(NamedTuple):
    """Dense ranks by stratum and then by score. A step's stratum has the ranks from `start` up to `stop`."""

    rank: Int[np.ndarray, " steps"]
    start: Int[np.ndarray, " steps"]
    stop: Int[np.ndarray, " steps"]


@contextlib.contextmanager
def exact() -> Iterator[None]:
    """Computes in float64 on the CPU, so the numbers are the same whatever accelerator the machine has."""
    with jax.enable_x64(True), jax.default_device(_cpu()):
        yield


@functools.cache
def _cpu() -> Any:
    """Makes a separate CPU client. Under JAX_PLATFORMS=cuda or tpu, JAX has none, and can't add one later."""
    return xla_client.make_cpu_client(num_devices=1).local_devices()[0]


def ranked(scores: np.ndarray, strata: Int[np.ndarray, " steps"] | None = None) -> Ranked:
    """Ranks the scores. `auroc` compares only the steps of one stratum, and by default all are in one."""
    levels, rank = np.unique(scores, return_inverse=True)
    base = np.zeros(len(rank), np.int64) if strata is None else strata.astype(np.int64) * len(levels)
    keys, rank = np.unique(base + rank, return_inverse=True)
    return Ranked(rank, np.searchsorted(keys, base), np.searchsorted(keys, base + len(levels)))


@functools.partial(jax.jit, static_argnames="groups")
def mean(
    values: Float[ArrayLike, " items"], where: Bool[ArrayLike, " items"], group: Int[ArrayLike, " items"], groups: int
) -> Tally:
    """Tallies the mean of the values that `where` marks. The items may be steps, flips or traces."""
    where = jnp.asarray(where, float)
    return Tally(*(jax.ops.segment_sum(x, group, groups) for x in (values * where, where)))


@jax.jit
def flip_outcomes(rank: Int[ArrayLike, " steps"], flips: Int[ArrayLike, "flips 2"]) -> Float[jax.Array, "2 flips"]:
    """For each flip, whether its valid step wins strictly (the paper's Equation 2), and whether its steps tie."""
    valid, invalid = jnp.asarray(rank)[flips].T
    return jnp.stack([valid > invalid, valid == invalid]).astype(float)


@functools.partial(jax.jit, static_argnames="groups")
def auroc(
    order: Ranked,
    positive: Bool[ArrayLike, " steps"],
    negative: Bool[ArrayLike, " steps"],
    group: Int[ArrayLike, " steps"],
    groups: int,
) -> Tally:
    """Over the pairs of a positive and a negative step in one stratum, how often the positive ranks higher.

    A tie counts half. Each pair is tallied twice, once for the group of each of its steps.
    """
    rank, start, stop = order

    def others(members: ArrayLike) -> tuple[jax.Array, jax.Array]:
        """How many of `members` in each step's stratum rank below it, and how many there are."""
        below = jnp.cumsum(jax.ops.segment_sum(jnp.asarray(members, float), rank + 1, len(rank) + 1))
        return (below[rank] + below[rank + 1]) / 2 - below[start], below[stop] - below[start]

    (beaten, negatives), (missed, positives) = others(negative), others(positive)
    hits = positive * beaten + negative * (positives - missed)
    return Tally(*(jax.ops.segment_sum(x, group, groups) for x in (hits, positive * negatives + negative * positives)))


def plain_auroc(scores: Float[np.ndarray, " steps"], labels: Int[np.ndarray, " steps"]) -> float:
    """AUROC of the steps labelled 1 against those labelled 0, or NaN if either is absent."""
    with exact():
        tally = auroc(ranked(scores), labels == 1, labels == 0, np.zeros(len(labels), int), 1)
        (hits,), (pairs,) = np.asarray(tally).tolist()
    return hits / pairs if pairs else np.nan


@functools.partial(jax.jit, static_argnames="traces")
def localizing_thresholds(
    scores: Float[ArrayLike, " steps"],
    past_first_error: Int[ArrayLike, " steps"],
    trace: Int[ArrayLike, " steps"],
    traces: int,
) -> tuple[Float[jax.Array, " traces"], Float[jax.Array, " traces"]]:
    """A trace's first step scored below t is its first error (Equation 4) exactly when low < t <= high.

    `past_first_error` is a step's position less that of its trace's first error, or less its length if it is clean.
    """
    low = jax.ops.segment_max(jnp.where(past_first_error == 0, scores, -jnp.inf), trace, traces)
    high = jax.ops.segment_min(jnp.where(jnp.less(past_first_error, 0), scores, jnp.inf), trace, traces)
    return low, high
