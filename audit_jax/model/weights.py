"""Fills the decoder from safetensors, one tensor at a time, so that memory never holds a second copy."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from audit_jax.errors import InputError
from audit_jax.model import naming
from audit_jax.model.checkpoint import Checkpoint
from audit_jax.model.decoder import Decoder
from audit_jax.runtime import devices

_HEADROOM = 1.05  # weights are refused unless this many times their size is free
_ROOM_FOR_ROWS = 1.25  # with less than this to spare, a device takes a share of the weights in place of a copy


def require_room(checkpoint: Checkpoint, dtype: str) -> None:
    needed = _size(checkpoint, dtype)
    if needed * _HEADROOM > (free := _free_on_all_devices()):
        raise InputError(
            f"{checkpoint.name} needs {needed * _HEADROOM / 1e9:.1f} GB of memory in {dtype}, and {free / 1e9:.1f} GB "
            f"is free. {_advice(dtype)}"
        )


def load_decoder(checkpoint: Checkpoint, dtype: str) -> Decoder:
    require_room(checkpoint, dtype)
    count = jax.local_device_count()
    decoder = nnx.eval_shape(lambda: Decoder(checkpoint.architecture, dtype, nnx.Rngs(0)))
    # Each device gets a copy of the weights or, if that would not fit, a share of each matrix.
    shared = devices.shard_weights or _size(checkpoint, dtype) * _ROOM_FOR_ROWS * count > _free_on_all_devices()
    with devices.out_of_memory(f"{checkpoint.name} does not fit. {_advice(dtype)}"):
        for path, parameter in nnx.to_flat_state(nnx.state(decoder)):
            parts = _parts(checkpoint, path)
            if path[-1] == "scale":  # the weights of a norm
                parts = [parts[0].astype(np.float32) + checkpoint.architecture.norm_offset]
            placed = _place(parts, parameter.get_value().dtype, path[-1] == "kernel")
            if count > 1:
                placed = devices.spread(placed) if shared and placed.ndim > 1 else devices.replicated(placed)
            parameter.set_value(placed.block_until_ready())
    return decoder


def load_head(checkpoint: Checkpoint, decoder: Decoder) -> Float[Array, "vocabulary width"]:
    embedding = decoder.embed.embedding[...]
    if checkpoint.head_is_embedding:
        return embedding
    head = _place([checkpoint.read(naming.HEAD)], embedding.dtype, False)
    return jax.device_put(head, embedding.sharding) if embedding.committed else head


def _advice(dtype: str) -> str:
    advice = f"Use {'bfloat16, ' if dtype == 'float32' else ''}a smaller model or a larger machine."
    return devices.advice_on_share() + advice


def _size(checkpoint: Checkpoint, dtype: str) -> int:
    arch = checkpoint.architecture
    return (arch.layers * arch.layer_parameters + arch.vocabulary * arch.width) * jnp.dtype(dtype).itemsize


def _free_on_all_devices() -> int:
    return devices.free_memory() * (1 if devices.on_cpu() else jax.local_device_count())  # CPU devices share memory


def _parts(checkpoint: Checkpoint, path: tuple) -> list[np.ndarray]:
    """Reads the checkpoint's tensors that make up the decoder's parameter at `path`."""
    if path[0] != "layers":
        return [checkpoint.read(naming.EMBEDDING if path[0] == "embed" else naming.FINAL_NORM)]
    (_, layer, attribute, leaf), arch = path, checkpoint.architecture
    if arch.fused and attribute in ("gate", "up"):
        gate, up = np.split(checkpoint.read(f"layers.{layer}.{naming.GATE_AND_UP}.weight"), 2)
        return [gate if attribute == "gate" else up]
    modules = [name for name, module in naming.layer_modules(arch).items() if module.fills == attribute]
    return [checkpoint.read(f"layers.{layer}.{name}.{'bias' if leaf == 'bias' else 'weight'}") for name in modules]


@functools.partial(jax.jit, static_argnums=(1, 2))
def _place(parts: list[np.ndarray], dtype: jnp.dtype, transpose: bool) -> Array:
    joined = jnp.concatenate(parts).astype(dtype)
    return joined.T if transpose else joined
