"""One decoder for Qwen3, Qwen2 and Llama, and the loading of Hugging Face checkpoints into it."""

import dataclasses
import functools
import logging
import os
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from audit_jax.data.text_layout import ALL_TAGS, Layout
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.model import weights
from audit_jax.model.checkpoint import Checkpoint
from audit_jax.model.decoder import Decoder
from audit_jax.model.tokenizer import Tokenizer

DTYPES = ("bfloat16", "float32")

# Without PyTorch, transformers says on import that models won't be available. Ours are.
logging.getLogger("transformers").addFilter(lambda record: "PyTorch was not found" not in str(record.msg))


@dataclasses.dataclass(frozen=True)
class Model:
    """A checkpoint at a precision, with the layout of its text. Its weights are read when they are first used."""

    checkpoint: Checkpoint
    dtype: str = "bfloat16"
    layout: Layout = dataclasses.field(default_factory=Layout)

    def __post_init__(self) -> None:
        if self.dtype not in DTYPES:
            raise InputError(f"The dtype is {self.dtype!r}. Use bfloat16 or float32.")

    @functools.cached_property
    def decoder(self) -> Decoder:
        return weights.load_decoder(self.checkpoint, self.dtype)

    @functools.cached_property
    def head(self) -> jnp.ndarray:
        """The output embedding, [vocabulary, width]. Only log-probabilities need it."""
        return weights.load_head(self.checkpoint, self.decoder)

    @functools.cached_property
    def tokenizer(self) -> Tokenizer:
        if self.layout == Layout():
            return self.checkpoint.tokenizer
        return Tokenizer(self.checkpoint.tokenizer_folder, self.layout)

    def text(self, trace: Trace) -> str:
        """The exact text that the model is given for a trace."""
        return "".join(text for text, _ in self.tokenizer.pieces(trace))

    def token_ids(self, trace: Trace) -> list[int]:
        """The tokens of `text`."""
        return [index for _, ids in self.tokenizer.pieces(trace) for index in ids]

    def with_layout(self, layout: Layout) -> "Model":
        """The same model with another text layout. Weights that are loaded already are shared."""
        if layout == self.layout:
            return self
        other = dataclasses.replace(self, layout=layout)
        vars(other).update({name: vars(self)[name] for name in ("decoder", "head") if name in vars(self)})
        return other

    def describe(self) -> dict[str, Any]:
        """Where the model is, and keys for all of it that states depend on."""
        base = self.checkpoint.base
        return {
            "name": self.checkpoint.name,
            "commit": self.checkpoint.commit,
            **({"base": {"name": base.name, "commit": base.commit}} if self.checkpoint.adapter else {}),
            "dtype": self.dtype,
            "weights": self.checkpoint.fingerprint,
            "tokenizer": self.tokenizer.fingerprint,
            "text": self.layout.to_dict(),
        }

    def require_room(self) -> None:
        """Fails, from the config alone, if the weights would not fit in memory."""
        weights.require_room(self.checkpoint, self.dtype)


def load_model(
    name: str | os.PathLike[str],
    dtype: str = "bfloat16",
    *,
    revision: str = "",
    system: str = "",
    template: str = "chat",
    thinking: str = "auto",
    separator: str = "\n",
    tags: Sequence[str] = ALL_TAGS,
) -> Model:
    """Loads a Qwen3, Qwen2 or Llama checkpoint from a Hugging Face hub name or a folder.

    `revision` is a branch, tag or commit on the hub. The rest are the text layout, which `Layout` describes.
    """
    layout = Layout(system, template, thinking, separator, (tags,) if isinstance(tags, str) else tuple(tags))
    model = Model(Checkpoint(os.fspath(name), revision), dtype, layout)
    _ = model.tokenizer  # a fault in the layout is found before the weights are downloaded
    _ = model.decoder
    return model
