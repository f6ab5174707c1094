"""The model that users load: a checkpoint, a precision and a text layout."""

import dataclasses
import functools
import logging
import os
from collections.abc import Sequence
from typing import Any

from jaxtyping import Array, Float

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
    def head(self) -> Float[Array, "vocabulary width"]:
        """The output embedding. Only log-probabilities need it."""
        return weights.load_head(self.checkpoint, self.decoder)

    @functools.cached_property
    def tokenizer(self) -> Tokenizer:
        if self.layout == Layout():
            return self.checkpoint.tokenizer
        return Tokenizer(self.checkpoint.tokenizer_folder, self.layout)

    def text(self, trace: Trace) -> str:
        """Returns the exact text that the model is given for a trace. `load_model` has an example."""
        return "".join(text for text, _ in self.tokenizer.pieces(trace))

    def token_ids(self, trace: Trace) -> list[int]:
        """Returns the ids of the tokens that the model is given for a trace, which are those of `text`."""
        return [index for _, ids in self.tokenizer.pieces(trace) for index in ids]

    def with_layout(self, layout: Layout) -> "Model":
        """Returns the same model with another text layout. Weights that are loaded already are shared."""
        if layout == self.layout:
            return self
        other = dataclasses.replace(self, layout=layout)
        vars(other).update({name: vars(self)[name] for name in ("decoder", "head") if name in vars(self)})
        return other

    def describe(self) -> dict[str, Any]:
        """Returns where the model came from, and a key for each part of it that states depend on."""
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
    """Loads a Hugging Face checkpoint, or a LoRA adapter with its base model. docs/models.md lists what loads.

    Args:
        name: A hub name or a folder.
        dtype: "bfloat16" or "float32".
        revision: A branch, tag or commit on the hub. The default is the main branch.
        system: The system prompt of each trace that has none.
        template: "chat" for the checkpoint's chat template, "none", or "ready_made" for prompts already in one.
        thinking: Whether a model that can think is given its thinking form: "auto", "on" or "off".
        separator: The text that follows each step.
        tags: The added tokens that are read as one token where a trace holds them. See docs/text.md.

    Returns:
        The model, with its weights on the devices.

    Example:
        >>> model = load_model(model_folder, template="none")
        >>> trace = Trace("What is 2 + 3?", ["It is 5."])
        >>> model.text(trace), model.token_ids(trace)
        ('<s>What is 2 + 3?\\nIt is 5.\\n', [0, ...])
    """
    layout = Layout(system, template, thinking, separator, (tags,) if isinstance(tags, str) else tuple(tags))
    model = Model(Checkpoint(os.fspath(name), revision), dtype, layout)
    _ = model.tokenizer  # a fault in the layout is found before the weights are downloaded
    _ = model.decoder
    return model
