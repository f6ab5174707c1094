"""Finds the control tokens: those added tokens of a tokenizer that stay ordinary text when a trace holds them."""

import contextlib
import re
from typing import Any

import tokenizers

from audit_jax.data.text_layout import ALL_TAGS, THINK, THINK_END, Layout
from audit_jax.errors import InputError
from audit_jax.model.template import PLACEHOLDER, Template

_TAG = re.compile(r"<.+>|\[.+\]")  # Qwen's <think> and DeepSeek's turn tokens are not marked special
# A base model has the turn tokens of its family, and no template to tell them by.
_OPENS_TURN = r"<[|\uff5c](?i:im_start|start_header_id|user|system|assistant)[|\uff5c]>|<start_of_turn>|\[INST\]"
_ENDS_TURN = r"<\|(?:im_end|end_header_id|eo[tm]_id|end|endoftext|end_of_text)\|>|<end_of_turn>|\[/INST\]"
_TURN = re.compile(f"{_OPENS_TURN}|{_ENDS_TURN}")
_TEMPLATED = re.compile(rf"\s*(?:<[^<>\s]+>\s*)?(?:{_OPENS_TURN}).*?(?:{_TURN.pattern})", re.DOTALL)


def controls(backend: tokenizers.Tokenizer, named: Any, template: Template, layout: Layout) -> set[int]:
    """Returns the control tokens' ids. `named` is Hugging Face's tokenizer, which knows the BOS and EOS tokens."""
    added = {token.content: (index, token) for index, token in backend.get_added_tokens_decoder().items()}
    if unknown := set(layout.tags) - added.keys() - set(ALL_TAGS):
        raise InputError(f"text.tags names {min(unknown)!r:.40}, which is not one of the tokenizer's added tokens.")
    kept = {content for content, (_, token) in added.items() if token.special or _TAG.fullmatch(content)}
    if set(ALL_TAGS) <= set(layout.tags):
        ends = {named.bos_token, named.eos_token, named.unk_token}
        conversation = _conversation(template)
        kept = {tag for tag in kept if tag in ends or tag in conversation or _TURN.fullmatch(tag)} - {THINK, THINK_END}
    kept -= set(layout.tags)
    if used := [tag for tag in kept if tag in layout.separator]:
        raise InputError(f"text.separator holds {min(used)!r}, which is read as text. Add it to text.tags.")
    return {added[tag][0] for tag in kept}


def is_templated(prompt: str, frame: str) -> bool:
    """Tells whether a prompt is already in a well-known chat template, or in the one that gave `frame`."""
    before, _, after = (part.strip() for part in frame.partition(PLACEHOLDER))
    if before and after and prompt.lstrip().startswith(before) and after in prompt:
        return True
    return bool(_TEMPLATED.match(prompt))


def _conversation(template: Template) -> str:
    """Returns all the text that the template writes around the turns of a conversation."""
    texts = []
    for roles in (("user", "assistant", "user"), ("system", "user"), ("user",)) if template.source else ():
        with contextlib.suppress(InputError):  # some templates refuse a role
            texts.append(template.applied([(role, PLACEHOLDER) for role in roles]))
    return "".join(texts)
