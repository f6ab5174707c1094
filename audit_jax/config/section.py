"""What all typed settings share. A field is declared once, with its default, its rule and its description."""

import math
from typing import Annotated, Any

import pydantic

Seed = Annotated[int, pydantic.Field(ge=0, le=2**31)]
# A whole number is not turned into a float, since the keys of stored runs tell 1 from 1.0.
Positive = Annotated[int | float, pydantic.Field(gt=0, lt=math.inf)]
Share = Annotated[int | float, pydantic.Field(ge=0, le=1)]


def field(default: Any, description: str, **rules: Any) -> Any:
    """Declares a field. `--help` prints the description, and an error uses it to complete "It must be ..."."""
    return pydantic.Field(default, description=description, **rules)


class Section(pydantic.BaseModel, frozen=True):
    """A group of fields, such as `config.data`. Its instances are validated and can't be changed."""

    # Extra fields are those that another coupling setting left behind, as with --config.data.setting=code for Lean.
    model_config = pydantic.ConfigDict(strict=True, extra="allow", defer_build=True)

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _list_as_tuple(cls, value: Any) -> Any:
        return tuple(value) if isinstance(value, list) else value

    def to_dict(self) -> dict[str, Any]:
        """The fields as nested dicts, in alphabetical order, as config.json stores them."""
        return {name: value.to_dict() if isinstance(value, Section) else value for name, value in sorted(self)}

    def describe(self, dotted_name: str) -> str:
        """Returns a field's description. The entries of a dict share that of the dict."""
        name, _, rest = dotted_name.partition(".")
        if isinstance(section := getattr(self, name, None), Section):
            return section.describe(rest)
        declared = type(self).model_fields.get(name)
        return (declared and declared.description) or ""


def _distinct(seeds: tuple[int, ...]) -> tuple[int, ...]:
    if len(set(seeds)) < len(seeds):
        raise ValueError("a seed is repeated")
    return seeds


class ExperimentConfig(Section, frozen=True):
    """The fields that every experiment has."""

    experiment: str = field("", "the kind of experiment, which the config file chooses")
    seeds: Annotated[tuple[Seed, ...], pydantic.AfterValidator(_distinct)] = field(
        (0,), "distinct whole numbers from 0, such as (0, 1, 2)", min_length=1
    )


class MeasuredConfig(ExperimentConfig, frozen=True):
    """The fields of an experiment that reports numbers with intervals."""

    resamples: int = field(1000, "the number of bootstrap resamples, from 100 to 100,000", ge=100, le=100_000)


class CheckpointConfig(Section, frozen=True):
    """Where a model's checkpoint is."""

    name: str = field("", "the hub name or the folder of a checkpoint or an adapter")
    revision: str = field("", "a branch, tag or commit of the model on the hub")
