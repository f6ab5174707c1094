"""One spec for each family of models. To add a family, write a function that returns its Spec, and list it below."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

Config = Mapping[str, Any]  # a config.json, with the defaults that transformers gives to its family


@dataclasses.dataclass(frozen=True, kw_only=True)
class Spec:
    """All that differs between families. The sizes do not: every family's config.json has the same names for them."""

    windows: tuple[int | None, ...]  # for each layer, how far back attention reaches, or None for no limit
    qk_norm: bool = False  # each head's queries and keys are normalised
    qkv_bias: bool = False
    out_bias: bool = False
    mlp_bias: bool = False


def _llama(config: Config) -> Spec:
    bias, windows = config["attention_bias"], (None,) * config["num_hidden_layers"]
    return Spec(windows=windows, qkv_bias=bias, out_bias=bias, mlp_bias=config["mlp_bias"])


def _qwen2(config: Config) -> Spec:
    return Spec(windows=_windows_by_layer_type(config), qkv_bias=True)


def _qwen3(config: Config) -> Spec:
    bias = config["attention_bias"]
    return Spec(windows=_windows_by_layer_type(config), qk_norm=True, qkv_bias=bias, out_bias=bias)


def _windows_by_layer_type(config: Config) -> tuple[int | None, ...]:
    return tuple(config["sliding_window"] if kind == "sliding_attention" else None for kind in config["layer_types"])


# The key is the model_type in config.json.
FAMILIES: dict[str, Callable[[Config], Spec]] = {"qwen3": _qwen3, "qwen2": _qwen2, "llama": _llama}
