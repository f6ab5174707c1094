"""A checkpoint's tokenizer and chat template, used so that users' text never yields a control token."""

import datetime
import functools
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import tokenizers

from audit_jax import files
from audit_jax.errors import InputError
from audit_jax.model.layout import Layout

_PLACEHOLDER = "AUDITJAXPROMPT"
_TAG = re.compile(r"<.+>|\[.+\]")  # Qwen's <think> and <tool_call> are control tokens, yet not marked special
_CLOCK = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_TODAY = datetime.date(2024, 7, 26)  # Llama 3 templates print the date; with the real one, states would change daily


class Tokenizer:
    def __init__(self, folder: Path, layout: Layout | None = None) -> None:
        from transformers import AutoTokenizer

        if not any((folder / name).exists() for name in ("tokenizer.json", "vocab.json", "tokenizer.model")):
            raise InputError(f"{folder} has no tokenizer. Add the checkpoint's tokenizer.json.")
        try:
            self._hf: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            self._full: tokenizers.Tokenizer = self._hf.backend_tokenizer
        except Exception as error:  # the tokenizers library raises the bare class
            raise InputError(f"{folder}: the tokenizer can't be loaded ({' '.join(str(error).split())}).") from None
        self._full.no_truncation()
        self._full.no_padding()
        added = self._full.get_added_tokens_decoder()
        self._controls = {index for index, token in added.items() if token.special or _TAG.fullmatch(token.content)}
        self.plain = _plain_copy(self._full, self._controls)
        template = self._hf.get_chat_template() if self._hf.chat_template else ""
        self._template = _CLOCK.sub(lambda call: repr(_TODAY.strftime(call[2])), template)
        self._frame = self.render(_PLACEHOLDER)
        if self._frame.count(_PLACEHOLDER) != 1:
            raise InputError(f"{folder}: the chat template must show the user's turn exactly once.")
        self._frame_encoding = self._full.encode(self._frame, add_special_tokens=False)
        # A template supplies its own BOS. Without one, take what the tokenizer puts in front of a text.
        marked = self._full.encode(self._frame)
        self._start = [] if self._template else marked.ids[: marked.special_tokens_mask.index(0)]

    @functools.cached_property
    def fingerprint(self) -> str:
        """A key for the vocabulary and the rendered template."""
        return files.key_of([self._full.get_vocab(), self._frame, self._start])

    def render(self, prompt: str) -> str:
        """The text that comes before the first step."""
        if not self._template:
            return prompt + "\n"
        try:
            turn = [{"role": "user", "content": prompt}]
            return self._hf.apply_chat_template(
                turn, chat_template=self._template, tokenize=False, add_generation_prompt=True
            )
        except (jinja2.TemplateError, ValueError) as error:
            raise InputError(f"{self._hf.name_or_path}: the chat template failed ({error}).") from None

    def prompts(self, prompts: Sequence[str]) -> list[list[int]]:
        texts = [self.render(prompt) for prompt in prompts]
        own = self._count_controls(self._frame_encoding.ids)
        encoded = (encoding.ids for encoding in self._full.encode_batch_fast(texts, add_special_tokens=False))
        return [
            self._start + (ids if self._count_controls(ids) == own else self._defused(text))
            for text, ids in zip(texts, encoded, strict=True)
        ]

    def steps(self, steps: Sequence[str]) -> list[tuple[list[int], int]]:
        """Each step's tokens with its newline, and how many of them overlap the step's own characters."""
        encodings = self.plain.encode_batch([step + "\n" for step in steps], add_special_tokens=False)
        return [
            (encoding.ids, sum(start < len(step) for start, _ in encoding.offsets))
            for step, encoding in zip(steps, encodings, strict=True)
        ]

    def _count_controls(self, ids: Sequence[int]) -> int:
        return sum(index in self._controls for index in ids)

    def _defused(self, text: str) -> list[int]:
        """Keeps the template's own control tokens, and reads all between the two around the prompt as plain text."""
        ids, offsets = self._frame_encoding.ids, self._frame_encoding.offsets
        at = self._frame.index(_PLACEHOLDER)
        controls = [place for place, index in enumerate(ids) if index in self._controls]
        head = max((place + 1 for place in controls if offsets[place][0] < at), default=0)
        tail = min((place for place in controls if offsets[place][0] > at), default=len(ids))
        before = offsets[head - 1][1] if head else 0
        after = len(self._frame) - offsets[tail][0] if tail < len(ids) else 0
        middle = self.plain.encode(text[before : len(text) - after], add_special_tokens=False)
        return ids[:head] + middle.ids + ids[tail:]


def _plain_copy(tokenizer: tokenizers.Tokenizer, controls: set[int]) -> tokenizers.Tokenizer:
    """The same tokenizer for text that continues other text: no control tokens, no added space, exact offsets."""
    spec = json.loads(tokenizer.to_str())
    for token in spec["added_tokens"]:
        token["special"] = token["id"] in controls
    spec |= {part: _without_prefix(spec[part]) for part in ("normalizer", "pre_tokenizer")} | {"post_processor": None}
    plain = tokenizers.Tokenizer.from_str(json.dumps(spec))
    plain.encode_special_tokens = True  # that is, as ordinary text
    return plain


def _without_prefix(spec: Any) -> Any:
    if isinstance(spec, list):
        return [_without_prefix(part) for part in spec]
    if not isinstance(spec, dict):
        return spec
    if spec.get("type") == "Prepend":
        return {"type": "Sequence", "normalizers": []}
    off = {"add_prefix_space": False, "prepend_scheme": "never"}
    return {key: off.get(key, _without_prefix(value)) for key, value in spec.items()}
