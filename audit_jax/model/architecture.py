"""What a checkpoint's config.json says about its decoder."""

import dataclasses
import json
from pathlib import Path
from typing import Any, Self

from audit_jax.errors import InputError
from audit_jax.model.rotary import Rotary

MODEL_TYPES = ("qwen3", "qwen2", "llama")


@dataclasses.dataclass(frozen=True)
class Architecture:
    vocabulary: int
    width: int
    hidden: int
    heads: int
    kv_heads: int
    head_dim: int
    context: int
    epsilon: float
    rotary: Rotary
    windows: tuple[int | None, ...]  # per layer, how far back attention reaches; None for no limit
    qk_norm: bool
    qkv_bias: bool
    out_bias: bool
    mlp_bias: bool
    tied: bool

    @property
    def layers(self) -> int:
        return len(self.windows)

    @property
    def layer_parameters(self) -> int:
        """The entries of one layer's matrices."""
        return self.width * (2 * (self.heads + self.kv_heads) * self.head_dim + 3 * self.hidden)

    @classmethod
    def read(cls, path: Path, **overrides: Any) -> Self:
        from transformers import AutoConfig

        try:
            stated = json.loads(path.read_bytes()) | overrides
            if stated.get("model_type") not in MODEL_TYPES:
                raise ValueError(
                    f"the architecture {stated.get('model_type')!r} is not supported. "
                    f"Use a checkpoint whose model_type is one of {', '.join(MODEL_TYPES)}."
                )
            # transformers supplies each architecture's defaults, and reads both spellings of the rotary settings.
            return cls._of(AutoConfig.for_model(**stated).to_dict())
        except Exception as error:  # its validators raise classes of their own
            cause = f"{error} is missing." if isinstance(error, KeyError) else " ".join(str(error).split())
            raise InputError(f"{path}: {cause}") from None

    @classmethod
    def _of(cls, config: dict[str, Any]) -> Self:
        if config.get("quantization_config"):
            raise ValueError("quantized checkpoints are not supported. Use the unquantized one.")
        if config["hidden_act"] not in ("silu", "swish"):
            raise ValueError(f"the activation {config['hidden_act']!r} is not supported. Only silu is.")
        kind, heads = config["model_type"], config["num_attention_heads"]
        if heads % config["num_key_value_heads"]:
            raise ValueError("num_attention_heads is not a multiple of num_key_value_heads.")
        head_dim = config.get("head_dim") or config["hidden_size"] // heads
        layer_types = (kind != "llama" and config["layer_types"]) or ["full_attention"] * config["num_hidden_layers"]
        rope, context = config["rope_parameters"], config["max_position_embeddings"]
        if rope["rope_type"] == "yarn":
            context = max(context, int(rope["original_max_position_embeddings"] * (rope["factor"] or 1)))
        elif rope["rope_type"] == "linear":
            context = max(context, int((rope.get("original_max_position_embeddings") or context) * rope["factor"]))
        return cls(
            vocabulary=config["vocab_size"],
            width=config["hidden_size"],
            hidden=config["intermediate_size"],
            heads=heads,
            kv_heads=config["num_key_value_heads"],
            head_dim=head_dim,
            context=context,
            epsilon=config["rms_norm_eps"],
            rotary=Rotary.of(rope, head_dim, config["max_position_embeddings"]),
            windows=tuple(config["sliding_window"] if t == "sliding_attention" else None for t in layer_types),
            qk_norm=kind == "qwen3",
            qkv_bias=kind == "qwen2" or config["attention_bias"],
            out_bias=kind != "qwen2" and config["attention_bias"],
            mlp_bias=kind == "llama" and config["mlp_bias"],
            tied=config["tie_word_embeddings"],
        )
