"""What a checkpoint's config.json says about its decoder."""

import dataclasses
import json
from pathlib import Path
from typing import Any, Self

from audit_jax.errors import InputError
from audit_jax.model.families import FAMILIES, MULTIMODAL, Config, Spec
from audit_jax.model.rotary import Rotary, context_of

_ACTIVATIONS = {"silu": "silu", "swish": "silu", "gelu_pytorch_tanh": "gelu"}  # jax.nn.gelu is the tanh form
_ALWAYS_IN_FINGERPRINT = ("qk_norm", "qkv_bias", "out_bias", "mlp_bias")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Architecture(Spec):
    """A family's spec, together with the sizes of one checkpoint."""

    vocabulary: int
    width: int  # of a hidden state
    hidden: int  # the width inside the MLP
    heads: int
    kv_heads: int
    head_dim: int
    context: int  # the most tokens that a trace may have
    epsilon: float
    rotary: Rotary
    tied: bool  # the output head is the embedding
    activation: str = "silu"
    longrope: bool = False  # the context ends where this rotary scheme would change its frequencies

    @property
    def layers(self) -> int:
        return len(self.windows)

    @property
    def layer_parameters(self) -> int:
        """The number of weights in one layer's matrices."""
        return self.width * (2 * (self.heads + self.kv_heads) * self.head_dim + 3 * self.hidden)

    def fingerprinted(self) -> dict[str, Any]:
        """Returns the fields that key states. Most are left out at their defaults, so a new one changes no key."""
        usual = {field.name for field in dataclasses.fields(self) if getattr(self, field.name) == field.default}
        return {k: v for k, v in dataclasses.asdict(self).items() if k not in usual or k in _ALWAYS_IN_FINGERPRINT}

    @classmethod
    def read(cls, path: Path, **overrides: Any) -> Self:
        from transformers import AutoConfig

        try:
            stated = json.loads(path.read_bytes()) | overrides
            if stated.get("model_type") not in FAMILIES:
                raise ValueError(
                    f"the architecture {stated.get('model_type')!r} is not supported. "
                    f"Use a checkpoint whose model_type is one of {', '.join(FAMILIES)}."
                )
            # transformers supplies each architecture's defaults, and reads both spellings of the rotary settings.
            return cls._of(AutoConfig.for_model(**stated).to_dict())
        except Exception as error:  # the validators in transformers raise their own classes
            cause = f"{error} is missing." if isinstance(error, KeyError) else " ".join(str(error).split())
            raise InputError(f"{path}: {cause}") from None

    @classmethod
    def _of(cls, config: Config) -> Self:
        if config.get("quantization_config"):
            raise ValueError("quantized checkpoints are not supported. Use the unquantized one.")
        if config["model_type"] in MULTIMODAL:
            config = {**config["text_config"], "tie_word_embeddings": config["tie_word_embeddings"]}
        spec = FAMILIES[config["model_type"]](config)
        if (activation := config[spec.activation_key]) not in _ACTIVATIONS:
            raise ValueError(f"the activation {activation!r} is not supported. Only {', '.join(_ACTIVATIONS)} are.")
        heads, positions = config["num_attention_heads"], config["max_position_embeddings"]
        if heads % config["num_key_value_heads"]:
            raise ValueError("num_attention_heads is not a multiple of num_key_value_heads.")
        head_dim = config.get("head_dim") or config["hidden_size"] // heads
        rope = config["rope_parameters"]["full_attention"] if spec.window_rotary else config["rope_parameters"]
        return cls(
            **vars(spec),
            vocabulary=config["vocab_size"],
            width=config["hidden_size"],
            hidden=config["intermediate_size"],
            heads=heads,
            kv_heads=config["num_key_value_heads"],
            head_dim=head_dim,
            context=context_of(rope, positions, stretches=not spec.window_rotary),  # Gemma 3 states its whole context
            epsilon=config["rms_norm_eps"],
            rotary=Rotary.of(rope, head_dim, positions, spec.rotary_share),
            tied=config["tie_word_embeddings"],
            activation=_ACTIVATIONS[activation],
            longrope=rope["rope_type"] == "longrope",
        )
