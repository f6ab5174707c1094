"""The decoder. Matrices and their inputs have the model's dtype; sums, norms and the residual stream are float32."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from audit_jax.model.architecture import Architecture
from audit_jax.model.attention import Mask, attend
from audit_jax.model.rotary import Angles, rotate
from audit_jax.runtime.products import dot_general, precision_of

Hidden = Float[Array, "tokens width"]


class Cached(NamedTuple):
    """One layer's keys and values for the tokens that come before a row."""

    k: Float[Array, "cached kv_heads dim"]
    v: Float[Array, "cached kv_heads dim"]


class Patch(NamedTuple):
    """States that replace the computed states of some tokens at one layer."""

    layer: Int[Array, ""]
    where: Bool[Array, " tokens"]
    states: Hidden

    def onto(self, x: Hidden, layer: int) -> Hidden:
        return jnp.where((self.layer == layer) & self.where[:, None], self.states, x)


class Layer(nnx.Module):
    def __init__(self, arch: Architecture, window: int | None, dtype: str, rngs: nnx.Rngs) -> None:
        linear = functools.partial(
            nnx.Linear,
            dtype=dtype,
            param_dtype=dtype,
            precision=precision_of(dtype),
            dot_general=dot_general,
            preferred_element_type=jnp.float32,
            rngs=rngs,
        )
        norm = functools.partial(nnx.RMSNorm, epsilon=arch.epsilon, rngs=rngs)
        self.arch, self.window, self.dtype = arch, window, dtype
        self.attention_norm = norm(arch.width)
        self.qkv = linear(arch.width, (arch.heads + 2 * arch.kv_heads) * arch.head_dim, use_bias=arch.qkv_bias)
        if arch.qk_norm:
            self.q_norm, self.k_norm = norm(arch.head_dim), norm(arch.head_dim)
        self.out = linear(arch.heads * arch.head_dim, arch.width, use_bias=arch.out_bias)
        self.mlp_norm = norm(arch.width)
        self.gate = linear(arch.width, arch.hidden, use_bias=arch.mlp_bias)
        self.up = linear(arch.width, arch.hidden, use_bias=arch.mlp_bias)
        self.down = linear(arch.hidden, arch.width, use_bias=arch.mlp_bias)
        if arch.output_norms:
            self.attention_output_norm, self.mlp_output_norm = norm(arch.width), norm(arch.width)

    def __call__(
        self, x: Hidden, angles: Angles, mask: Mask, cached: Cached, keep: Int[Array, " kept"] | None, since: int = 0
    ) -> tuple[Float[Array, "outputs width"], Cached]:
        """Returns the states of the tokens from `since` on, and the keys and values of the entries `keep` or of all."""
        arch = self.arch
        qkv = self.qkv(self.attention_norm(x)).reshape(len(x), -1, arch.head_dim)
        q, k, v = qkv[:, : arch.heads], qkv[:, arch.heads : -arch.kv_heads], qkv[:, -arch.kv_heads :]
        if arch.qk_norm:
            q, k = self.q_norm(q), self.k_norm(k)
        x, q = x[since:], (rotate(q, angles)[since:] * (arch.query_scale or arch.head_dim**-0.5)).astype(self.dtype)
        k = _joined(cached.k, rotate(k, angles).astype(self.dtype), mask)
        v = _joined(cached.v, v.astype(self.dtype), mask)
        attended = self.out(attend(q, k, v, mask, self.window).reshape(len(x), -1))
        x = x + (self.attention_output_norm(attended) if arch.output_norms else attended)
        normed = self.mlp_norm(x)
        mixed = self.down(getattr(jax.nn, arch.activation)(self.gate(normed)) * self.up(normed))
        x = x + (self.mlp_output_norm(mixed) if arch.output_norms else mixed)
        return x, Cached(k, v) if keep is None else Cached(k[keep], v[keep])


def _joined(cached: Array, new: Array, mask: Mask) -> Array:
    if mask.start is None:
        return jnp.concatenate([cached, new])
    return jax.lax.dynamic_update_slice_in_dim(cached, new, mask.start, axis=0)


def embedded(
    embed: nnx.Embed, tokens: Int[Array, " tokens"], mask: Mask, arch: Architecture
) -> tuple[Hidden, list[Angles]]:
    """Returns the embeddings and the rotary angles. Layers with no window take the first, and others the last."""
    positions = mask.position[mask.row_entries(len(tokens))]
    angles = [rotary.angles(positions) for rotary in (arch.rotary, arch.window_rotary) if rotary]
    return embed(tokens).astype(jnp.float32) * arch.embedding_scale, angles


class Stages(NamedTuple):
    """The compiled functions that a row passes through. Each takes its weights first."""

    embed: Callable[..., tuple[Hidden, list[Angles]]]
    layer: Callable[..., tuple[Hidden, Cached]]
    norm: Callable[..., Hidden]


_JITTED = Stages(
    jax.jit(embedded, static_argnames="arch"),
    jax.jit(Layer.__call__, static_argnames="since"),
    jax.jit(nnx.RMSNorm.__call__),
)


class Decoder(nnx.Module):
    def __init__(self, arch: Architecture, dtype: str, rngs: nnx.Rngs) -> None:
        self.arch, self.dtype = arch, dtype
        self.embed = nnx.Embed(arch.vocabulary, arch.width, param_dtype=dtype, rngs=rngs)
        self.layers = nnx.List([Layer(arch, window, dtype, rngs) for window in arch.windows])
        self.norm = nnx.RMSNorm(arch.width, epsilon=arch.epsilon, rngs=rngs)

    def empty_cache(self, size: int) -> list[Cached]:
        zeros = jnp.zeros((size, self.arch.kv_heads, self.arch.head_dim), self.dtype)
        return [Cached(zeros, zeros)] * self.arch.layers

    def __call__(
        self,
        tokens: Int[Array, " tokens"],
        mask: Mask,
        cache: Sequence[Cached],
        keep: Int[Array, " cached"] | None,
        wanted: Collection[int],
        patch: Patch | None = None,
        since: int = 0,
        stages: Stages = _JITTED,
    ) -> tuple[dict[int, Float[Array, "_ width"]], list[Cached]]:
        """Runs one row as far as the deepest wanted layer.

        Layers are numbered as Hugging Face's `hidden_states`: 0 is the embedding, and the last follows the final
        norm. The new cache holds the entries `keep`, or all of them. One compiled layer serves every depth, so
        compile time does not grow with the model, and no weights are copied as they would be by a scan. The
        deepest layer's states start at the token `since`, which needs a mask with no `keys` and no `start`.
        """
        x, angles = stages.embed(self.embed, tokens, mask, arch=self.arch)
        states, kept = {0: x} if 0 in wanted else {}, []
        for depth in range(1, max(wanted) + 1):
            x = x if patch is None else patch.onto(x, depth - 1)
            skipped = since if depth == max(wanted) else 0
            layer = self.layers[depth - 1]
            x, cached = stages.layer(
                layer, x, angles[-1 if layer.window else 0], mask, cache[depth - 1], keep, since=skipped
            )
            kept.append(cached)
            if depth in wanted:
                states[depth] = stages.norm(self.norm, x) if depth == self.arch.layers else x
        return states, kept
