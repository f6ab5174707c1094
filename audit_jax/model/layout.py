"""The text layout: how a trace becomes the text and tokens that a model is given."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

from audit_jax.errors import InputError

TEMPLATES = ("chat", "none", "ready_made")
THINKING = ("auto", "on", "off")
ALL_TAGS = ("all",)


@dataclasses.dataclass(frozen=True)
class Layout:
    """Extraction, the key of stored states, stored scorers and scoring all follow this one description.

    Attributes:
        system: the system prompt of each trace that has none of its own.
        template: "chat" puts the prompt in the checkpoint's chat template, if it has one. "none" gives the prompt and
            a newline. "ready_made" is for prompts that are already templated, and gives them as they are.
        thinking: the form of a model that can think. "auto" takes the thinking form for a trace whose steps hold
            <think> or </think>, and the plain form for any other. "on" and "off" take one form for all.
        separator: what follows each step. A step that already ends with it does not get a second one.
        tags: the tokenizer's added tokens that are read as one token where a trace's text holds them. By default
            these are all but those that start or end a turn.
        version: 1 for the rules of audit_jax 0.1.0, which the scorers and states made by it keep. docs/text.md
            lists how they differ.
    """

    system: str = ""
    template: str = "chat"
    thinking: str = "auto"
    separator: str = "\n"
    tags: tuple[str, ...] = ALL_TAGS
    version: int = 2

    def __post_init__(self) -> None:
        vars(self)["tags"] = (self.tags,) if isinstance(self.tags, str) else tuple(self.tags)
        for field, choices in (("template", TEMPLATES), ("thinking", THINKING), ("version", (1, 2))):
            if (value := getattr(self, field)) not in choices:
                raise InputError(f"text.{field} is {value!r:.40}. Use one of {', '.join(map(str, choices))}.")
        if not all(isinstance(text, str) for text in (self.system, self.separator, *self.tags)):
            raise InputError("text.system, text.separator and each of text.tags must be text.")
        if self.system and self.template == "ready_made":
            raise InputError("text.system is set, but ready-made prompts are given as they are. Put it in them.")

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> Self:
        if unknown := fields.keys() - {field.name for field in dataclasses.fields(cls)}:
            raise InputError(
                f"The text layout has no {min(unknown)!r}. It has system, template, thinking, separator and tags."
            )
        return cls(**fields)

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"tags": list(self.tags)}


FIRST_LAYOUT = Layout(tags=(), version=1)
