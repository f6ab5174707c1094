"""Makes the ConfigDict that a config file returns, and turns it into typed, validated settings.

The fields are declared in `audit_fields` and `coupling_fields`, and docs/configuration.md explains them.
"""

from collections.abc import Collection
from typing import Any

import pydantic
from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from audit_jax.config import audit_fields, coupling_fields
from audit_jax.config.section import ExperimentConfig
from audit_jax.data.dotted import fields
from audit_jax.errors import InputError

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
AUDITS = ("validity", "world", "traces", "external")  # the experiments that end in verdicts

_EXPERIMENTS = {
    "validity": audit_fields.ValidityConfig,
    "world": audit_fields.WorldConfig,
    "traces": audit_fields.TracesConfig,
    "edits": audit_fields.EditsConfig,
    "external": audit_fields.ExternalConfig,
    "score": audit_fields.ScoreConfig,
    "coupling": coupling_fields.CouplingConfig,
}
_SETTINGS = {
    "synthetic": coupling_fields.ExamplesCoupling,
    "code": coupling_fields.ExamplesCoupling,
    "lean": coupling_fields.LeanCoupling,
    "go": coupling_fields.GoCoupling,
    "fever": coupling_fields.FeverCoupling,
    "own": coupling_fields.CustomCoupling,
}


def validity(domain: str, pairs: tuple[int, ...], renderers: tuple[str, ...], seeds: tuple[int, ...]) -> Any:
    """Makes the config of the audit on a generated world.

    Args:
        domain: the name of the world, such as "arithmetic" or "logic".
        pairs: the numbers of pairs in train, val and test.
        renderers: the wordings in train, val and test. Each entry is letters, as in AB, or names joined by +.
        seeds: the seeds, each of which draws its own data.

    Returns:
        A locked ConfigDict, as do all the functions that make a config. Its values can change, but not its fields.

    Example:
        >>> mini = validity("logic", pairs=(200, 50, 50), renderers=("AB", "ABC", "ABC"), seeds=(0,))
        >>> mini.model.name = SMALL_MODEL
        >>> mini.features.layers
        (-4, -3, -2, -1)
    """
    return _locked("validity", data={"domain": domain, "pairs": pairs, "renderers": renderers}, seeds=seeds)


def gsm8k() -> Any:
    """Makes the config of the audit on word problems from GSM8K."""
    return _locked("validity", data={"path": ""})


def world() -> Any:
    """Makes the config of the audit on a world that a user's Python file defines."""
    return _locked("world")


def edits() -> Any:
    """Makes the config that writes twins of a user's right solutions."""
    return _locked("edits")


def traces() -> Any:
    """Makes the config that fits and audits the scorers on a user's traces."""
    return _locked("traces")


def external() -> Any:
    """Makes the config that audits scores made anywhere."""
    return _locked("external")


def score() -> Any:
    """Makes the config that applies a fitted scorer to new traces."""
    return _locked("score")


def coupling(setting: str, mismatch: float, epochs: int, remedies: tuple[str, ...] = ()) -> Any:
    """Makes the config of verifier-coupled reasoning.

    Args:
        setting: the source of the examples: "synthetic", "code", "lean", "go", "fever" or "own".
        mismatch: the share of training explanations that are replaced by one with other labels.
        epochs: the passes over the training examples.
        remedies: the variants to train besides the default ones.

    Returns:
        A locked ConfigDict.

    Example:
        >>> coupling("code", mismatch=0.8, epochs=5, remedies=("text_bottleneck",)).variants
        ('no_consistency', 'consistency', 'random_labels', 'text_bottleneck')
    """
    locked = _locked("coupling", data={"setting": setting, "mismatch": mismatch}, training={"epochs": epochs})
    locked.variants += tuple(remedies)
    return locked


def _locked(experiment: str, **given: Any) -> Any:
    given["experiment"] = experiment
    defaults = defaults_for(given).to_dict()
    merged = {name: defaults[name] | value if isinstance(value, dict) else value for name, value in given.items()}
    typed = {"threshold": placeholder(float)} if "threshold" in defaults else {}  # a None has no type to parse by
    return ConfigDict(defaults | merged | typed).lock()


def defaults_for(given: dict[str, Any]) -> ExperimentConfig:
    """Finds the class of settings that a config's fields belong to, and returns its defaults."""
    experiment, data = given["experiment"], given.get("data", {})
    _require_one_of("experiment", experiment, _EXPERIMENTS)
    if experiment == "coupling":
        _require_one_of("data.setting", data.get("setting"), _SETTINGS)
        return _SETTINGS[data["setting"]].model_construct()
    is_gsm8k = experiment == "validity" and "path" in data
    return (audit_fields.Gsm8kConfig if is_gsm8k else _EXPERIMENTS[experiment]).model_construct()


def as_dict(config: object) -> dict[str, Any]:
    if not isinstance(config, ConfigDict) or "experiment" not in config:
        raise InputError("The config's get_config() must return one of the configs in audit_jax.config.")
    return config.to_dict()


def validate(config: object) -> ExperimentConfig:
    """Turns a ConfigDict into typed settings with the same names, or refuses an impossible value."""
    given = as_dict(config)
    defaults, values = defaults_for(given), dict(fields(given))
    if not values.keys() >= dict(fields(defaults.to_dict())).keys():
        if setting := values.get("data.setting"):
            raise InputError(f"The setting {setting} has fields that this config lacks. Use coupling_{setting}.py.")
        raise InputError(f"The experiment {given['experiment']} has fields that this config lacks. Use its config.")
    try:
        settings = defaults.model_validate(given)
    except pydantic.ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"])) + "."  # it may go on to an item of a tuple
        name = next(name for name in values if where.startswith(f"{name}."))
        raise refusal(name, values[name], defaults.describe(name)) from None
    if isinstance(settings, audit_fields.ProbingConfig):
        settings.text.layout()
    return settings


def _require_one_of(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise refusal(name, value, f"one of {', '.join(choices)}")


def refusal(name: str, value: object, wanted: str) -> InputError:
    return InputError(f"config.{name} is {value!r}. It must be {wanted}. Set it with --config.{name}=VALUE.")
