"""Each experiment's fields with their defaults, and their validation. docs/configuration.md explains them."""

import math
from collections.abc import Callable
from typing import Any

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from audit_jax.coupling.variants import VARIANTS
from audit_jax.data.dotted import fields
from audit_jax.data.text_layout import Layout
from audit_jax.errors import InputError
from audit_jax.formats import MAPPABLE

PAPER_MODEL = "Qwen/Qwen3-4B-Instruct-2507"
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MAX_PAIRS = 100_000
AUDITS = ("validity", "world", "traces", "external")  # the experiments that end in verdicts

_EXAMPLES = {"examples": (3000, 300, 400)}
_SOURCES: dict[str, dict[str, Any]] = {
    "synthetic": _EXAMPLES,
    "code": _EXAMPLES,
    "lean": {"examples": (3000, 300, 600)},
    "go": {"path": "", "examples": (3000, 300, 600), "names_win_rate": False},
    "fever": {"path": "", "symmetric_path": "", "examples": (6000, 300, 900)},
    "own": {"path": ""},
}
_VERIFIERS: dict[str, dict[str, Any]] = {
    "lean": {"lean": {"program": "", "seconds": 60.0}},
    "go": {"katago": {"program": "", "network": "", "visits": 2, "seconds": 120.0}},
}


def validity(domain: str, pairs: tuple[int, ...], renderers: tuple[str, ...], seeds: tuple[int, ...]) -> Any:
    """The audit on generated worlds. `pairs` and `renderers` each give train, val and test."""
    data = {"domain": domain, "pairs": pairs, "renderers": renderers, "edits": True}
    return _locked(experiment="validity", data=data, **_probing(), **_auditing(seeds))


def gsm8k() -> Any:
    data = {"domain": "gsm8k", "path": "", "pairs": (), "edits": True}
    return _locked(experiment="validity", data=data, **_probing(), **_auditing((0,)))


def world() -> Any:
    data = {"path": "", "pairs": (200, 50, 50), "edits": True}
    return _locked(experiment="world", data=data, **_probing(), **_auditing((0,)))


def edits() -> Any:
    return _locked(experiment="edits", data=_file(), seeds=(0,))


def traces() -> Any:
    data = _file() | {"test_path": "", "test_fields": dict.fromkeys(MAPPABLE, ""), "folds": 0}
    return _locked(experiment="traces", data=data, **_probing(), **_auditing((0,)))


def external() -> Any:
    return _locked(experiment="external", data=_file(), scores="", **_auditing((0,)))


def score() -> Any:
    return _locked(
        experiment="score",
        data=_file(),
        verifier="",
        method="local_validity",
        seeds=(0,),
        model={"name": "", "revision": ""},
        features={"row_tokens": 0},
    )


def coupling(setting: str, mismatch: float, epochs: int, remedies: tuple[str, ...] = ()) -> Any:
    return _locked(
        experiment="coupling",
        data={"setting": setting, **_SOURCES.get(setting, {}), "mismatch": mismatch, "sweep": ()},
        **_VERIFIERS.get(setting, {}),
        variants=("no_consistency", "consistency", "random_labels", *remedies),
        model={
            "name": "",
            "revision": "",
            "pretrained": True,
            "layers": 0,
            "width": 128,
            "context": 1024,
            "dtype": "float32",
        },
        training={"epochs": epochs, "batch": 32, "learning_rate": 0.0, "consistency_weight": 1.0, "save_seconds": 60.0},
        remedy={"rounds": 6, "samples": 2},
        seeds=(0,),
        resamples=1000,
    )


def _file() -> dict[str, Any]:
    return {"path": "", "format": "", "fields": dict.fromkeys(MAPPABLE, "")}


def _probing() -> dict[str, Any]:
    return {
        "text": {field: value for field, value in vars(Layout()).items() if field != "version"},
        "model": {"name": PAPER_MODEL, "revision": "", "dtype": "bfloat16"},
        "features": {
            "layers": (-4, -3, -2, -1),
            "pooling": "mean",
            "sweep": (),
            "log_prob": False,
            "row_tokens": 0,
            "chunk_steps": 4096,
        },
        "scorers": {"l2": (1e-4, 1e-3, 1e-2, 1e-1, 1.0), "flip_weight": 1.0},
    }


def _auditing(seeds: tuple[int, ...]) -> dict[str, Any]:
    return {"seeds": seeds, "semantics": "local_validity", "resamples": 1000, "threshold": placeholder(float)}


def _locked(**fields: Any) -> ConfigDict:
    return ConfigDict(fields).lock()


def validate(config: Any) -> None:
    """Refuses an impossible value before any work is done."""
    if not isinstance(config, ConfigDict) or "experiment" not in config:
        raise InputError("The config's get_config() must return one of the configs in audit_jax.config.")
    rules, given = dict(_RULES), dict(fields(config.to_dict()))
    if "data.domain" in given and "data.path" in given:
        rules["data.domain"] = _one_of("gsm8k")
        fits, wanted = rules["data.pairs"]
        rules["data.pairs"] = (lambda pairs: pairs == () or fits(pairs), f"{wanted}; or () for every problem")
    elif config.experiment == "validity":
        rules["data.domain"] = _one_of("arithmetic", "logic")
    if setting := given.get("data.setting"):
        if setting in _SOURCES and not given.keys() >= dict(fields(coupling(setting, 0.0, 1).to_dict())).keys():
            raise InputError(f"The setting {setting} has fields that this config lacks. Use coupling_{setting}.py.")
        if setting == "go":
            del rules["data.path"]  # without it, the games are self-play
    if config.experiment in ("external", "score", "edits"):
        rules["seeds"] = (lambda seeds: len(seeds) == 1 and _whole(seeds[0], 0, 2**31), "one seed, such as (0,)")
    for field, value in given.items():
        if field in rules and not rules[field][0](value):
            raise InputError(f"config.{field} is {value!r}. It must be {rules[field][1]}.")
    if "text" in config:
        layout_of(config)


def layout_of(config: Any) -> Layout:
    """A shell does not turn \\n into a newline, so that is done here for the separator."""
    return Layout(**config.text.to_dict() | {"separator": config.text.separator.replace("\\n", "\n")})


Rule = tuple[Callable[[Any], bool], str]


def _whole(value: Any, least: float = -math.inf, most: float = math.inf) -> bool:
    return type(value) is int and least <= value <= most


def _one_of(*names: str) -> Rule:
    return (lambda value: value in names), f"one of {', '.join(name for name in names if name)}"


def _is_share(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value <= 1


def _is_renderers(value: Any) -> bool:
    return isinstance(value, str) and 0 < len(value) == len(set(value) & set("ABC"))


_SECONDS: Rule = (lambda seconds: 0 < seconds <= 86_400, "a positive number up to 86,400")
_RULES: dict[str, Rule] = {
    "experiment": _one_of("validity", "world", "traces", "edits", "external", "score", "coupling"),
    "seeds": (
        lambda seeds: all(_whole(seed, 0, 2**31) for seed in seeds) and 0 < len(seeds) == len(set(seeds)),
        "distinct whole numbers from 0, such as (0, 1, 2)",
    ),
    "data.pairs": (
        lambda pairs: len(pairs) == 3 and all(_whole(count, 2, MAX_PAIRS) for count in pairs),
        f"the pairs for train, val and test, each from 2 (one for each branch) to {MAX_PAIRS:,}",
    ),
    "data.renderers": (
        lambda renderers: len(renderers) == 3 and all(map(_is_renderers, renderers)),
        "the renderers for train, val and test, such as ('AB', 'AB', 'ABC')",
    ),
    "data.path": (bool, "given, as in --config.data.path=PATH"),
    "data.format": _one_of("", "native", "processbench", "prm800k", "trl", "math_shepherd"),
    "data.folds": (lambda folds: folds == 0 or _whole(folds, 3, 20), "0, or from 3 to 20"),
    "scores": (bool, "given, as in --config.scores=FILE"),
    "verifier": (bool, "given, as in --config.verifier=RUN_FOLDER"),
    "model.dtype": _one_of("bfloat16", "float32"),
    "features.layers": (lambda layers: bool(layers) and all(map(_whole, layers)), "whole numbers, such as (-2, -1)"),
    "features.pooling": _one_of("mean", "last"),
    "features.sweep": (lambda sweep: sweep == ("all",) or all(map(_whole, sweep)), "layers, such as (8, 16), or all"),
    "features.row_tokens": (
        lambda size: _whole(size, 0, 2**17) and size % 64 == 0,
        "0, or a multiple of 64 up to 131072",
    ),
    "features.chunk_steps": (lambda size: _whole(size, 1, 2**17), "from 1 to 131072"),
    "scorers.l2": (
        lambda grid: bool(grid) and all(type(l2) in (int, float) and 0 < l2 < math.inf for l2 in grid),
        "positive numbers, such as (1e-3, 1e-2)",
    ),
    "scorers.flip_weight": (lambda weight: 0 <= weight < math.inf, "a number that is not negative"),
    "data.setting": _one_of(*_SOURCES),
    "data.examples": (
        lambda counts: len(counts) == 3 and all(_whole(count, 10, 10**6) for count in counts),
        "the examples for train, val and test, each from 10 to 1,000,000",
    ),
    "data.mismatch": (_is_share, "from 0 to 1"),
    "data.sweep": (lambda rates: all(map(_is_share, rates)), "more mismatch rates from 0 to 1, such as (0, 0.5)"),
    "variants": (
        lambda names: names == ("all",) or (bool(names) and all(name in VARIANTS for name in names)),
        f"all, or some of {', '.join(VARIANTS)}",
    ),
    "model.layers": (lambda layers: _whole(layers, 0, 256), "from 1 to 256, or 0 for the model's own number"),
    "model.width": (lambda width: _whole(width, 32, 8192) and width % 32 == 0, "a multiple of 32 up to 8192"),
    "model.context": (lambda tokens: _whole(tokens, 4, 8192), "from 4 to 8192"),
    "training.epochs": (lambda epochs: _whole(epochs, 1, 10_000), "from 1 to 10,000"),
    "training.batch": (lambda rows: _whole(rows, 1, 65_536), "from 1 to 65,536"),
    "training.learning_rate": (lambda rate: 0 <= rate < math.inf, "positive, or 0 to have it chosen"),
    "training.consistency_weight": (lambda weight: 0 < weight < math.inf, "a positive number"),
    "training.save_seconds": (lambda seconds: seconds >= 0, "a number that is not negative"),
    "remedy.rounds": (lambda rounds: _whole(rounds, 1, 1000), "from 1 to 1,000"),
    "remedy.samples": (lambda samples: _whole(samples, 1, 256), "from 1 to 256"),
    "lean.seconds": _SECONDS,
    "katago.seconds": _SECONDS,
    "katago.visits": (lambda visits: _whole(visits, 2, 100_000), "from 2 to 100,000"),
    "semantics": _one_of("local_validity", "first_error"),
    "threshold": (lambda value: value is None or math.isfinite(value), "a finite number, or None to have it chosen"),
    "resamples": (lambda count: _whole(count, 100, 100_000), "from 100 to 100,000"),
}
