"""Ways to get the paper's step states: the mean of the last four layers, pooled over each step's tokens."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from audit_jax import Trace

Extractor = Callable[[Sequence[Trace], int], np.ndarray]  # traces and a batch size -> [steps, width]


def audit_jax(model: str, dtype: str) -> Extractor:
    from audit_jax import load_model, step_states

    loaded = load_model(model, dtype)
    return lambda traces, _: step_states(loaded, traces)


def hf_eager(model: str, dtype: str) -> Extractor:
    network = _network(model, dtype)
    return _batched(model, lambda ids: _last_four(network, ids))


def hf_compile(model: str, dtype: str) -> Extractor:
    import torch

    network = _network(model, dtype)
    return _batched(model, torch.compile(lambda ids: _last_four(network, ids), dynamic=True))


def nnsight(model: str, dtype: str) -> Extractor:
    import nnsight

    wrapped = nnsight.NNsight(_network(model, dtype))

    def last_four(ids: Any) -> Any:
        with wrapped.trace(ids, use_cache=False):
            outputs = [layer.output for layer in list(wrapped.layers)[-4:-1]] + [wrapped.norm.output]
            mean = (sum(output.float() for output in outputs) / 4).save()
        return mean

    return _batched(model, last_four)


CONTENDERS = {contender.__name__: contender for contender in (audit_jax, hf_eager, hf_compile, nnsight)}


def _device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def _network(model: str, dtype: str) -> Any:
    """The decoder without its output head, so no logits are computed."""
    import transformers

    return transformers.AutoModel.from_pretrained(model, dtype=dtype).to(_device())


def _last_four(network: Any, ids: Any) -> Any:
    layers = network(ids, use_cache=False, output_hidden_states=True).hidden_states
    return sum(layer.float() for layer in layers[-4:]) / 4


def _batched(model: str, forward: Callable[[Any], Any]) -> Extractor:
    """Length-sorted batches, padded on the right so that the causal kernel needs no mask, and pooled on the device."""
    import torch

    from audit_jax.model.checkpoint import Checkpoint
    from audit_jax.model.loading import Model
    from audit_jax.states.tokens import Tokens

    ours = Model(Checkpoint(model))

    @torch.no_grad()
    def run(traces: Sequence[Trace], batch: int) -> np.ndarray:
        tokens = Tokens.of(ours, traces)
        sequences = list(tokens.between(0, len(tokens)))
        order, pooled = np.argsort([len(ids) for ids, _ in sequences]), {}
        for some in np.array_split(order, -(-len(order) // batch)):
            ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(sequences[i].ids).long() for i in some], True)
            places = torch.arange(ids.shape[1], device=_device())
            for index, hidden in zip(some, forward(ids.to(_device())), strict=True):
                start, stop = torch.tensor(sequences[index].spans, device=_device()).T[:, :, None]
                pooled[index] = (((start <= places) & (places < stop)) / (stop - start)) @ hidden
        return torch.cat([pooled[index] for index in range(len(traces))]).cpu().numpy()

    return run
