"""The text layout: how a trace becomes the text and tokens that a model is given."""

import dataclasses
import enum
from collections.abc import Sequence
from typing import Any, NamedTuple

from audit_jax.data.trace import Trace
from audit_jax.errors import InputError

TEMPLATES = ("chat", "none", "ready_made")
THINKING = ("auto", "on", "off")
ALL_TAGS = ("all",)
THINK, THINK_END = "<think>", "</think>"


class Thought(enum.Enum):
    """Where a trace's steps stand in relation to a block of thinking."""

    NONE = enum.auto()
    ALREADY_OPEN = enum.auto()
    OPENED_BY_FIRST_STEP = enum.auto()
    OPENED_LATER = enum.auto()


class Opening(NamedTuple):
    """All that decides the text before a trace's first step."""

    turns: tuple[tuple[str, str], ...]  # each one's role and content
    thought: Thought

    @property
    def shape(self) -> tuple[tuple[str, ...], Thought]:
        """The turns' roles and the thought, which decide all that a template writes around the turns' content."""
        return tuple(role for role, _ in self.turns), self.thought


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
        vars(self)["tags"] = tuple(self.tags)
        for field, choices in (("template", TEMPLATES), ("thinking", THINKING), ("version", (1, 2))):
            if (value := getattr(self, field)) not in choices:
                raise InputError(f"text.{field} is {value!r:.40}. Use one of {', '.join(map(str, choices))}.")
        if not all(isinstance(text, str) for text in (self.system, self.separator, *self.tags)):
            raise InputError("text.system, text.separator and each of text.tags must be text.")
        if self.system and self.template == "ready_made":
            raise InputError("text.system is set, but ready-made prompts are given as they are. Put it in them.")

    def opening(self, trace: Trace) -> Opening:
        system, history, prompt = trace.context
        if self.version == 1:
            return Opening((("user", prompt),), Thought.NONE)
        system = system or self.system
        return Opening((*[("system", system)] * bool(system), *history, ("user", prompt)), self._thought(trace.steps))

    def steps(self, trace: Trace) -> Sequence[str]:
        """Returns the steps without any leading newlines that the separator before them already supplies."""
        if self.version == 1 or not any(step.startswith("\n") for step in trace.steps):
            return trace.steps
        steps = [trace.steps[0]]
        for step in trace.steps[1:]:
            added = self.ended(steps[-1])[0][len(steps[-1]) :]
            leading, supplied = len(step) - len(step.lstrip("\n")), len(added) - len(added.rstrip("\n"))
            steps.append(step[min(leading, supplied) :])
        return steps

    def ended(self, step: str) -> tuple[str, int]:
        """Returns the step with its separator, and the number of characters that come before the separator."""
        if self.version == 1:
            return step + self.separator, len(step)
        body, mark = step.rstrip("\r\n"), self.separator.rstrip("\r\n")
        sizes = range(len(self.separator), len(mark) - 1, -1)  # a step may hold the separator without its newlines
        present = next((size for size in sizes if step.endswith(self.separator[:size])), 0)
        return step + self.separator[present:], len(body.removesuffix(mark) or body)

    def _thought(self, steps: Sequence[str]) -> Thought:
        if self.thinking == "off":
            return Thought.NONE
        text = "\n".join(steps)
        if THINK in text:
            return Thought.OPENED_BY_FIRST_STEP if text.lstrip().startswith(THINK) else Thought.OPENED_LATER
        return Thought.ALREADY_OPEN if self.thinking == "on" or THINK_END in text else Thought.NONE

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"tags": list(self.tags)}


FIRST_LAYOUT = Layout(tags=(), version=1)
