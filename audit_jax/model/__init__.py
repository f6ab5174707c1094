"""One decoder for Qwen3, Qwen2 and Llama, and the loading of Hugging Face checkpoints into it."""

import dataclasses
import functools
import logging
import os

import jax.numpy as jnp

from audit_jax.errors import InputError
from audit_jax.model import weights
from audit_jax.model.checkpoint import Checkpoint
from audit_jax.model.decoder import Decoder

DTYPES = ("bfloat16", "float32")

# Without PyTorch, transformers says on import that models won't be available. Ours are.
logging.getLogger("transformers").addFilter(lambda record: "PyTorch was not found" not in str(record.msg))


@dataclasses.dataclass(frozen=True)
class Model:
    """A checkpoint at a precision. Its weights are read when they are first used."""

    checkpoint: Checkpoint
    dtype: str = "bfloat16"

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

    def require_room(self) -> None:
        """Fails, from the config alone, if the weights would not fit in memory."""
        weights.require_room(self.checkpoint, self.dtype)


def load_model(name: str | os.PathLike[str], dtype: str = "bfloat16") -> Model:
    """Loads a Qwen3, Qwen2 or Llama checkpoint from a Hugging Face hub name or a folder."""
    model = Model(Checkpoint(os.fspath(name)), dtype)
    _ = model.decoder
    return model
