"""Fills the decoder from safetensors, one tensor at a time, so that memory never holds a second copy."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import safetensors
from flax import nnx
from jaxtyping import Array, Float

from audit_jax import devices
from audit_jax.errors import InputError
from audit_jax.model.checkpoint import Checkpoint
from audit_jax.model.decoder import Decoder

_HEAD = "lm_head.weight"
_HEADROOM = 1.05
_ROOM_FOR_ROWS = 1.25  # with less than this to spare, a device takes a share of the weights in place of a copy
_SOURCES = {
    "embed": ["embed_tokens"],
    "norm": ["norm"],
    "attention_norm": ["input_layernorm"],
    "qkv": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "q_norm": ["self_attn.q_norm"],
    "k_norm": ["self_attn.k_norm"],
    "out": ["self_attn.o_proj"],
    "mlp_norm": ["post_attention_layernorm"],
    "gate": ["mlp.gate_proj"],
    "up": ["mlp.up_proj"],
    "down": ["mlp.down_proj"],
}


def require_room(checkpoint: Checkpoint, dtype: str) -> None:
    needed = _size(checkpoint, dtype)
    if needed * _HEADROOM > (free := _free_on_all_devices()):
        raise InputError(
            f"{checkpoint.name} needs {needed * _HEADROOM / 1e9:.1f} GB of memory in {dtype}, and {free / 1e9:.1f} GB "
            f"is free. Use {'bfloat16, ' if dtype == 'float32' else ''}a smaller model or a larger machine."
        )


def load_decoder(checkpoint: Checkpoint, dtype: str) -> Decoder:
    require_room(checkpoint, dtype)
    arch, distribute = checkpoint.architecture, _distribution(checkpoint, dtype)
    graph, state = nnx.split(nnx.eval_shape(lambda: Decoder(arch, dtype, nnx.Rngs(0))))
    parameters = list(nnx.to_flat_state(state))
    expected = {name for path, _ in parameters for name in _names(path)}
    # Older Llama checkpoints store the rotary frequencies, which follow from the config.
    found = {name for name in checkpoint.tensors if name != _HEAD and not name.endswith("rotary_emb.inv_freq")}
    for names, fault in ((expected - found, "lacks"), (found - expected, "has the unexpected")):
        if names:
            others = f" and {len(names) - 1} more" if len(names) > 1 else ""
            raise InputError(f"{checkpoint.name} {fault} tensor {min(names)}{others}. It does not match its config.")
    with devices.out_of_memory(f"{checkpoint.name} does not fit. Use a smaller model or a larger machine."):
        for path, parameter in parameters:
            abstract, is_kernel = parameter.get_value(), path[-1] == "kernel"
            rows, *rest = abstract.shape[::-1] if is_kernel else abstract.shape
            kv_rows = arch.kv_heads * arch.head_dim
            sizes = [rows - 2 * kv_rows, kv_rows, kv_rows] if path[-2] == "qkv" else [rows]
            parts = [_read(checkpoint, name, (size, *rest)) for name, size in zip(_names(path), sizes, strict=True)]
            parameter.set_value(distribute(_place(parts, abstract.dtype, is_kernel)).block_until_ready())
    return nnx.merge(graph, nnx.from_flat_state(parameters))


def load_head(checkpoint: Checkpoint, decoder: Decoder) -> Float[Array, "vocabulary width"]:
    embedding = decoder.embed.embedding[...]
    if _HEAD in checkpoint.tensors:
        head = _place([_read(checkpoint, _HEAD, embedding.shape)], embedding.dtype, False)
        return jax.device_put(head, embedding.sharding) if embedding.committed else head
    if not checkpoint.architecture.tied:
        raise InputError(f"{checkpoint.name} has no output head ({_HEAD}), so it gives no log-probabilities.")
    return embedding


def _size(checkpoint: Checkpoint, dtype: str) -> int:
    arch = checkpoint.architecture
    return (arch.layers * arch.layer_parameters + arch.vocabulary * arch.width) * jnp.dtype(dtype).itemsize


def _free_on_all_devices() -> int:
    return devices.free_memory() * (1 if devices.on_cpu() else jax.local_device_count())  # CPU devices share memory


def _distribution(checkpoint: Checkpoint, dtype: str) -> Callable[[Array], Array]:
    """Each device gets a copy of the weights or, if that would not fit, a share of each matrix."""
    count = jax.local_device_count()
    if count == 1:
        return lambda tensor: tensor
    if devices.shard_weights or _size(checkpoint, dtype) * _ROOM_FOR_ROWS * count > _free_on_all_devices():
        return lambda tensor: devices.spread(tensor) if tensor.ndim > 1 else devices.replicated(tensor)
    return devices.replicated


def _names(path: tuple[Any, ...]) -> list[str]:
    """The checkpoint's tensors that make up one of the decoder's parameters."""
    *layer, module, leaf = map(str, path)
    return [".".join([*layer, source, "bias" if leaf == "bias" else "weight"]) for source in _SOURCES[module]]


def _read(checkpoint: Checkpoint, name: str, shape: tuple[int, ...]) -> np.ndarray:
    path, stored = checkpoint.tensors[name]
    # Opened anew for each tensor: the pages of a file that stays mapped would count as a second copy.
    with safetensors.safe_open(path, "np") as file:
        header = file.get_slice(stored)
        if tuple(header.get_shape()) != shape or header.get_dtype() not in ("BF16", "F16", "F32"):
            raise InputError(
                f"{path}: {stored} is {header.get_dtype()} {header.get_shape()}, "
                f"but the config calls for 16- or 32-bit floats of shape {list(shape)}."
            )
        return file.get_tensor(stored)


@functools.partial(jax.jit, static_argnums=(1, 2))
def _place(parts: list[np.ndarray], dtype: jnp.dtype, transpose: bool) -> Array:
    joined = jnp.concatenate(parts).astype(dtype)
    return joined.T if transpose else joined
