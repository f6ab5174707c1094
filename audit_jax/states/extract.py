"""Runs the decoder over prefix trees, a chunk of steps at a time, and pools on the device."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np
from jaxtyping import Float
from tqdm import tqdm

from audit_jax.errors import InputError
from audit_jax.model.loading import Model
from audit_jax.runtime import devices
from audit_jax.states import partition
from audit_jax.states.budget import Budget
from audit_jax.states.features import Feature
from audit_jax.states.forward import TILE, launch
from audit_jax.states.tokens import Tokens
from audit_jax.states.tree import Tree

CHUNK_STEPS = 4096
_MOST_REPEATED = 0.08  # the share of nodes that two streams may both run, which is about what the second gains

Pooled = Float[np.ndarray, "steps width"]


def extract(
    model: Model,
    tokens: Tokens,
    features: Sequence[Feature],
    starts: Sequence[int] | None = None,
    row_tokens: int = 0,
    chunk_steps: int = CHUNK_STEPS,
) -> Iterator[tuple[int, list[Pooled]]]:
    """Yields the first step and the features of each chunk, or of the chunks that begin at the steps `starts`."""
    if row_tokens < 0 or row_tokens % TILE:
        raise InputError(f"row_tokens is {row_tokens}. Use a multiple of {TILE}, or 0 to have it chosen.")
    starts = range(0, len(tokens), chunk_steps) if starts is None else starts
    sizes = [min(chunk_steps, len(tokens) - start) for start in starts]
    # A chunk is cut into one tree for each device or, on a single CPU device, for each stream of work.
    count = max(devices.streams(), jax.local_device_count())
    most_repeated = _MOST_REPEATED if devices.streams() > 1 else np.inf
    with tqdm(total=sum(sizes), desc="States", unit="step", delay=2, mininterval=1) as bar:
        for start, size, done in zip(starts, sizes, itertools.accumulate(sizes), strict=True):
            trees, span_of_step = partition.split(list(tokens.between(start, start + size)), count, most_repeated)
            budget = Budget.of(model, trees, features)
            length = row_tokens or budget.row_length()
            with devices.out_of_memory(budget.advice(length)):
                pooled = _run(model, trees, features, length, lambda share, size=size: bar.update(int(share * size)))
            bar.update(done - bar.n)
            if not all(np.isfinite(values).all() for values in pooled):
                raise InputError(
                    f"{model.checkpoint.name} gave a non-finite state among steps {start:,} to {start + size - 1:,}. "
                    "Its weights are damaged or overflow."
                )
            yield start, [values[span_of_step] for values in pooled]


def _run(
    model: Model, trees: Sequence[Tree], features: Sequence[Feature], length: int, progress: Callable[[float], object]
) -> list[Pooled]:
    """Returns each feature's mean over every span of the trees, in order. On one device, each tree has a thread."""
    arch, offsets = model.checkpoint.architecture, np.cumsum([0, *(len(tree.last) for tree in trees)])
    last = np.concatenate([tree.depth[tree.last] for tree in trees])
    first = np.concatenate([tree.depth[tree.first] for tree in trees])
    since = [first if feature.pooling == "mean" else last for feature in features]
    totals = [np.zeros((len(last), feature.width(arch)), np.float32) for feature in features]
    shares = [slice(i, i + 1) for i in range(len(trees))] if jax.local_device_count() == 1 else [slice(None)]
    rows = sum(-(-max(len(tree.token) for tree in trees[share]) // length) for share in shares)

    def stream(share: slice) -> Iterator[None]:
        for spans, sums in devices.one_ahead(launch(model, trees[share], offsets[share], features, since, length)):
            for total, part in zip(totals, sums, strict=True):
                for places, values in zip(spans, np.asarray(part).reshape(len(spans), -1, total.shape[1]), strict=True):
                    total[places] += values[: len(places)]
            progress(1 / rows)
            yield

    devices.side_by_side(list(map(stream, shares)))
    return [total / (last - depth + 1).astype(np.float32)[:, None] for total, depth in zip(totals, since, strict=True)]
