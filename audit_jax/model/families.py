"""One spec for each family of models. To add a family, write a function that returns its Spec, and list it below.

The defaults of a Spec describe Llama. A new field needs a default too, or the keys of stored states would change.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from audit_jax.model.rotary import Rotary

Config = Mapping[str, Any]  # a config.json, with the defaults that transformers gives to its family


@dataclasses.dataclass(frozen=True, kw_only=True)
class Spec:
    """All that differs between families. The sizes do not: every family's config.json has the same names for them."""

    windows: tuple[int | None, ...]  # for each layer, how far back attention reaches, or None for no limit
    qk_norm: bool = False  # each head's queries and keys are normalised
    qkv_bias: bool = False
    out_bias: bool = False
    mlp_bias: bool = False
    activation_key: str = "hidden_act"  # the field of config.json that names the MLP's activation
    fused: bool = False  # queries, keys and values are stored as one matrix, and so are the MLP's two inputs
    output_norms: bool = False  # attention and the MLP are normalised after they run, as well as before
    norm_offset: float = 0.0  # added to the stored weights of every norm
    embedding_scale: float = 1.0
    query_scale: float | None = None  # in place of one over the square root of head_dim
    rotary_share: float = 1.0  # the share of each head's dimensions that is rotated
    window_rotary: Rotary | None = None  # the rotary embedding of the layers with a window, if it differs


def _llama(config: Config) -> Spec:
    bias, windows = config["attention_bias"], (None,) * config["num_hidden_layers"]
    return Spec(windows=windows, qkv_bias=bias, out_bias=bias, mlp_bias=config["mlp_bias"])


def _qwen2(config: Config) -> Spec:
    return Spec(windows=_windows_by_layer_type(config), qkv_bias=True)


def _qwen3(config: Config) -> Spec:
    bias = config["attention_bias"]
    return Spec(windows=_windows_by_layer_type(config), qk_norm=True, qkv_bias=bias, out_bias=bias)


def _mistral(config: Config) -> Spec:
    """Every layer has the window, unless the config has layer_types, which transformers then follows."""
    every_layer = (config["sliding_window"],) * config["num_hidden_layers"]
    return Spec(windows=_windows_by_layer_type(config) if config.get("layer_types") else every_layer)


def _phi3(config: Config) -> Spec:
    windows = (config["sliding_window"],) * config["num_hidden_layers"]
    return Spec(windows=windows, fused=True, rotary_share=config["rope_parameters"]["partial_rotary_factor"])


def _gemma3(config: Config) -> Spec:
    for setting in ("attn_logit_softcapping", "final_logit_softcapping", "use_bidirectional_attention"):
        if config[setting]:
            raise ValueError(f"{setting} is not supported. Extract the states yourself, and pass them to fit().")
    rope, positions = config["rope_parameters"]["sliding_attention"], config["max_position_embeddings"]
    if rope["rope_type"] == "longrope":
        raise ValueError("the rotary scheme 'longrope' is not supported for sliding_attention.")
    return Spec(
        windows=_windows_by_layer_type(config),
        qk_norm=True,
        qkv_bias=config["attention_bias"],
        out_bias=config["attention_bias"],
        activation_key="hidden_activation",
        output_norms=True,
        norm_offset=1.0,
        embedding_scale=config["hidden_size"] ** 0.5,
        query_scale=config["query_pre_attn_scalar"] ** -0.5,
        window_rotary=Rotary.of(rope, config["head_dim"], positions),
    )


def _windows_by_layer_type(config: Config) -> tuple[int | None, ...]:
    return tuple(config["sliding_window"] if kind == "sliding_attention" else None for kind in config["layer_types"])


# The key is the model_type in config.json.
FAMILIES: dict[str, Callable[[Config], Spec]] = {
    "qwen3": _qwen3,
    "qwen2": _qwen2,
    "llama": _llama,
    "mistral": _mistral,
    "phi3": _phi3,
    "gemma3_text": _gemma3,
    "gemma3": _gemma3,
}
MULTIMODAL = ("gemma3",)  # only the text model is read, which the config describes under text_config
