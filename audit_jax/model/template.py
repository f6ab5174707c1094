"""The text that comes before a trace's first step: its conversation, in the checkpoint's chat template or in none."""

import datetime
import functools
import re
from collections.abc import Sequence
from typing import Any

import jinja2

from audit_jax.data.text_layout import THINK, Layout, Opening, Thought
from audit_jax.errors import InputError

PLACEHOLDER = "AUDITJAXPROMPT"
_CLOCK = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_TODAY = datetime.date(2024, 7, 26)  # Llama 3 templates print the date; with the real one, states would change daily


class Template:
    """Writes conversations as text, with the chat template and the special tokens of a Hugging Face tokenizer."""

    def __init__(self, tokenizer: Any, layout: Layout) -> None:
        self._tokenizer, self._layout = tokenizer, layout
        source = tokenizer.get_chat_template() if tokenizer.chat_template else ""
        self.source = _CLOCK.sub(lambda call: repr(_TODAY.strftime(call[2])), source)
        self.is_used = bool(self.source) and layout.template == "chat"

    def render(self, opening: Opening) -> str:
        if self._layout.template == "ready_made":
            if len(opening.turns) > 1:
                raise InputError("a ready-made prompt is given as it is, so put the system prompt and history in it.")
            return "".join(content for _, content in opening.turns)
        if not self.is_used:
            return "".join(f"{content}\n" for _, content in opening.turns)
        if self._layout.version == 1:
            return self.applied(opening.turns)
        text = self.applied(opening.turns, thinks=opening.thought != Thought.NONE)
        is_open = text.rstrip().endswith(THINK)
        if is_open and opening.thought == Thought.OPENED_BY_FIRST_STEP:
            return text[: text.rindex(THINK)]
        if not is_open and opening.thought == Thought.ALREADY_OPEN and self._has_two_forms:
            return f"{text}{THINK}\n"
        return text

    def frame(self, roles: Sequence[str] = ("user",), thought: Thought = Thought.NONE) -> str:
        """Returns the text for turns of these roles, with a placeholder as the content of each."""
        text = self.render(Opening(tuple((role, PLACEHOLDER) for role in roles), thought))
        if text.count(PLACEHOLDER) != len(roles):
            raise InputError(
                f"the chat template must show each turn ({', '.join(roles)}) exactly once. Move the text that it "
                "leaves out into the prompt, or set text.template to none or ready_made."
            )
        return text

    def applied(self, turns: Sequence[tuple[str, str]], thinks: bool | None = None) -> str:
        """Applies the checkpoint's template, whatever the layout. Templates have two names for the thinking switch."""
        switch = {} if thinks is None else {"enable_thinking": thinks, "thinking": thinks}
        messages = [{"role": role, "content": content} for role, content in turns]
        try:
            return self._tokenizer.apply_chat_template(
                messages, chat_template=self.source, tokenize=False, add_generation_prompt=True, **switch
            )
        except (jinja2.TemplateError, ValueError) as error:
            raise InputError(f"the chat template failed ({error}).") from None

    @functools.cached_property
    def _has_two_forms(self) -> bool:
        turns = [("user", PLACEHOLDER)]
        return self.applied(turns, thinks=True) != self.applied(turns, thinks=False)
