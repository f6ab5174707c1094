"""Traces as tokens. The prompt and each step are tokenized apart, so no state depends on a later step."""

import dataclasses
import functools
import hashlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Int

from audit_jax.data.text_layout import Layout, Opening
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.model.loading import Model

_BATCH = 2048  # texts tokenized at once: the tokenizer's own results take far more room than their ids
_MOST_CHARACTERS_PER_TOKEN = 256


class Spanned(NamedTuple):
    """A token sequence, and the half-open span of each step that is wanted from it."""

    ids: Int[np.ndarray, " tokens"]
    spans: Int[np.ndarray, "steps 2"]


@dataclasses.dataclass(frozen=True)
class Tokens:
    """The tokens of a list of traces. Each distinct prompt and step is held once."""

    traces: Sequence[Trace]
    offsets: Int[np.ndarray, " traces_and_one"]  # each trace's first step, counted over all traces
    layout: Layout
    openings: Sequence[np.ndarray]  # for each trace, the tokens before its first step
    steps: dict[str, tuple[np.ndarray, int]]  # each step's tokens, and how many of them come before its separator

    @classmethod
    def of(cls, model: Model, traces: Sequence[Trace]) -> Self:
        """Tokenizes the traces. A trace that is longer than the model's context is refused by name."""
        if not isinstance(traces, Sequence) or not all(isinstance(trace, Trace) for trace in traces):
            raise InputError("Give a list of Trace.")
        checkpoint, tokenizer, layout = model.checkpoint, model.tokenizer, model.layout
        arch = checkpoint.architecture
        reason = ", beyond which its rotary scheme, longrope, is not supported" if arch.longrope else ""
        too_long = f"past the model's context of {arch.context:,} tokens{reason}. Shorten or remove it."
        openings = [layout.opening(trace) for trace in traces]
        firsts: dict[Opening, int] = {}
        for index, (trace, opening) in enumerate(zip(traces, openings, strict=True)):
            size = sum(len(content) for _, content in opening.turns) + sum(map(len, trace.steps))
            if size > arch.context * _MOST_CHARACTERS_PER_TOKEN:
                raise InputError(f"{trace.name(index)} has {size:,} characters, {too_long}")
            if firsts.setdefault(opening, index) == index:
                try:
                    tokenizer.require_usable(opening)
                except InputError as error:
                    raise InputError(f"{trace.name(index)}: {error}") from None
        opened, steps = {}, {}
        for batch in _batches(list(firsts)):
            opened.update(zip(batch, (np.array(ids, np.int32) for ids in tokenizer.openings(batch)), strict=True))
        for batch in _batches(list(dict.fromkeys(step for trace in traces for step in layout.steps(trace)))):
            encoded = ((np.array(ids, np.int32), length) for ids, length in tokenizer.steps(batch))
            steps.update(zip(batch, encoded, strict=True))
        offsets = np.cumsum([0, *(len(trace.steps) for trace in traces)])
        tokens = cls(traces, offsets, layout, [opened[opening] for opening in openings], steps)
        for index, (ids, spans) in enumerate(tokens.between(0, len(tokens))):
            if len(ids) > arch.context:
                raise InputError(f"{traces[index].name(index)} has {len(ids):,} tokens, {too_long}")
            if (spans[:, 0] == spans[:, 1]).any() or ids.max() >= arch.vocabulary:
                raise InputError(
                    f"{traces[index].name(index)}: {checkpoint.name}'s tokenizer gives a step no tokens, "
                    "or gives tokens that the model lacks. Check that it is the checkpoint's own."
                )
        return tokens

    def __len__(self) -> int:
        """The number of steps."""
        return int(self.offsets[-1])

    def between(self, start: int, stop: int) -> Iterator[Spanned]:
        """Yields the sequences that hold the steps from `start` to `stop`, each cut after its last wanted token."""
        first_trace, last_trace = np.searchsorted(self.offsets, [start, stop - 1], side="right") - 1
        for index in range(first_trace, last_trace + 1):
            trace, first = self.traces[index], int(self.offsets[index])
            pieces = [self.openings[index]]
            spans, at = [], len(pieces[0])
            for step in self.layout.steps(trace)[: stop - first]:
                ids, length = self.steps[step]
                pieces.append(ids)
                spans.append((at, at + length))
                at += len(ids)
            yield Spanned(np.concatenate(pieces)[: spans[-1][1]], np.array(spans[max(start - first, 0) :], np.int32))

    @functools.cached_property
    def digest(self) -> str:
        sha = hashlib.sha256()
        for ids, spans in self.between(0, len(self)):
            sha.update(np.concatenate([[len(ids), len(spans)], ids, spans.ravel()]).astype("<i4").tobytes())
        return sha.hexdigest()


def _batches(texts: list) -> Iterator[list]:
    return (texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH))
