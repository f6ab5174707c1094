"""A checkpoint's tokenizer as its file defines it, applied to traces in a text layout."""

import contextlib
import functools
import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tokenizers

from audit_jax.data.text_layout import Layout, Opening, Thought
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.model import tags
from audit_jax.model.template import PLACEHOLDER, Template
from audit_jax.storage import files

# The fingerprint holds this text's tokens, since a tokenizer's rules are written differently by each library version.
_SAMPLE = " I'd pay $12345.67,  or\t3/4\u00b2 \r\n\n\n  Caf\u00e9 cafe\u0301 \ufb01n \u4e09\u5341 x_1=(-80)...\n"
_PRIVATE_USE = range(0xF0000, 0xFFFFE)


class Tokenizer:
    def __init__(self, folder: Path, layout: Layout | None = None) -> None:
        self.layout = layout = layout or Layout()
        named, self._full = _opened(folder, as_its_file_says=layout.version > 1)
        try:
            self._template = Template(named, layout)
            self._frame = self._template.frame()
            self._controls = tags.controls(self._full, named, self._template, layout)
        except InputError as error:
            raise InputError(f"{folder}: {error}") from None
        self._template_controls: dict[tuple[tuple[str, ...], Thought], int] = {}  # how many it writes, by `_shape`
        self.plain = _plain_copy(self._full, self._controls)
        # A template supplies its own BOS. Without one, take what the tokenizer puts in front of a text.
        marked = self._full.encode(self._frame)
        self._start = [] if self._template.is_used else marked.ids[: marked.special_tokens_mask.index(0)]
        if layout.template == "ready_made" and self._template.source:
            templated = self._ids(self._template.applied([("user", PLACEHOLDER)]))
            self._start = self._start if templated[: len(self._start)] == self._start else []

    @functools.cached_property
    def fingerprint(self) -> str:
        """A key for the vocabulary, the rules that split text, and what the template writes."""
        known = [self._full.get_vocab(), self._frame, self._start]
        if self.layout.version == 1:
            return files.key_of(known)
        frames = []
        for roles in (("user",), ("system", "user"), ("user", "assistant", "user")):
            with contextlib.suppress(InputError):  # a trace with such turns is refused
                frames += [self._template.frame(roles, thought) for thought in Thought]
        merges = json.loads(self._full.to_str())["model"].get("merges", ())
        return files.key_of([*known, frames, sorted(self._controls), self._ids(_SAMPLE), merges])

    def require_usable(self, opening: Opening) -> None:
        """Refuses turns that the template can't show, and a prompt that is already in a template."""
        is_plain = self.layout.version == 1 or self.layout.template == "ready_made"
        if not is_plain and tags.is_templated(opening.turns[-1][1], self._frame):
            raise InputError(
                "the prompt is already in a chat template. Set text.template=ready_made "
                '(template="ready_made" in load_model), or give the question alone.'
            )
        if (shape := opening.shape) not in self._template_controls:
            self._template_controls[shape] = len(self._control_places(self._ids(self._template.frame(*shape))))

    def openings(self, openings: Sequence[Opening]) -> list[list[int]]:
        """Returns the tokens that come before the first step. Each opening must have passed `require_usable`."""
        texts = [self._template.render(opening) for opening in openings]
        encoded = [encoding.ids for encoding in self._full.encode_batch_fast(texts, add_special_tokens=False)]
        if self.layout.template == "ready_made":
            return [ids if ids[: len(self._start)] == self._start else self._start + ids for ids in encoded]
        expected = (self._template_controls[opening.shape] for opening in openings)
        return [
            self._start + (ids if len(self._control_places(ids)) == count else self._with_controls_as_text(opening))
            for opening, ids, count in zip(openings, encoded, expected, strict=True)
        ]

    def steps(self, steps: Sequence[str]) -> list[tuple[list[int], int]]:
        """Returns the tokens of each step and its separator, and how many of them overlap the step itself."""
        ended = [self.layout.ended(step) for step in steps]
        encodings = self.plain.encode_batch([text for text, _ in ended], add_special_tokens=False)
        return [
            (encoding.ids, sum(start < length for start, _ in encoding.offsets))
            for (_, length), encoding in zip(ended, encodings, strict=True)
        ]

    def pieces(self, trace: Trace) -> list[tuple[str, list[int]]]:
        """Returns the text and the tokens of what comes before a trace's steps, and then of each step."""
        self.require_usable(opening := self.layout.opening(trace))
        (opened,), text, steps = self.openings([opening]), self._template.render(opening), self.layout.steps(trace)
        start = "".join(str(self._full.id_to_token(index)) for index in self._start)
        is_there = self.layout.template == "ready_made" and text.startswith(start)
        rest = [(self.layout.ended(step)[0], ids) for step, (ids, _) in zip(steps, self.steps(steps), strict=True)]
        return [(text if is_there else start + text, opened), *rest]

    def _ids(self, text: str) -> list[int]:
        return self._full.encode(text, add_special_tokens=False).ids

    def _control_places(self, ids: Sequence[int]) -> list[int]:
        return [place for place, index in enumerate(ids) if index in self._controls]

    def _with_controls_as_text(self, opening: Opening) -> list[int]:
        """Keeps the control tokens that the template writes, and reads any in the turns as ordinary text.

        A character that no turn holds is wedged into each control token in a turn, so that the tokenizer misses it.
        """
        held = set("".join(content for _, content in opening.turns))
        wedge = next(chr(code) for code in _PRIVATE_USE if chr(code) not in held)

        def wedged(content: str) -> str:
            encoding = self._full.encode(content, add_special_tokens=False)
            spans = (encoding.offsets[place] for place in self._control_places(encoding.ids))
            cuts = [0, *(end - len(content[start:end].lstrip()) + 1 for start, end in spans), len(content)]
            return wedge.join(content[start:end] for start, end in itertools.pairwise(cuts))

        text = self._template.render(Opening(tuple((role, wedged(c)) for role, c in opening.turns), opening.thought))
        encoding, ids = self._full.encode(text, add_special_tokens=False), []
        whole, offsets = encoding.ids, encoding.offsets
        for before, after in itertools.pairwise([-1, *self._control_places(whole), len(whole)]):
            between = text[offsets[before][1] if before >= 0 else 0 : offsets[after][0] if after < len(whole) else None]
            if wedge in between:
                ids += self.plain.encode(between.replace(wedge, ""), add_special_tokens=False).ids
            else:
                ids += whole[before + 1 : after]
            ids += whole[after : after + 1]
        return ids


def _opened(folder: Path, as_its_file_says: bool) -> tuple[Any, tokenizers.Tokenizer]:
    """Returns Hugging Face's tokenizer, which has the template, and the tokenizer that makes the ids.

    AutoTokenizer rebuilds a tokenizer's rules from the class or the model type that the checkpoint declares, and they
    may then differ from those in tokenizer.json, which the model was trained with.
    """
    import transformers

    if not any((folder / name).exists() for name in ("tokenizer.json", "vocab.json", "tokenizer.model")):
        raise InputError(f"{folder} has no tokenizer. Add the checkpoint's tokenizer.json.")
    try:
        if as_its_file_says and (folder / "tokenizer.json").exists():
            named: Any = transformers.PreTrainedTokenizerFast.from_pretrained(folder, trust_remote_code=False)
            backend = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
            listed = named.added_tokens_decoder  # tokenizer_config.json may add to the file's own
            backend.add_tokens([listed[index] for index in sorted(listed) if backend.id_to_token(index) is None])
        else:
            named = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            backend = named.backend_tokenizer
    except Exception as error:  # the tokenizers library raises the bare class
        raise InputError(f"{folder}: the tokenizer can't be loaded ({' '.join(str(error).split())}).") from None
    backend.no_truncation()
    backend.no_padding()
    return named, backend


def _plain_copy(tokenizer: tokenizers.Tokenizer, controls: set[int]) -> tokenizers.Tokenizer:
    """Copies a tokenizer for text that continues other text. The copy adds no space and finds no control token."""
    spec = json.loads(tokenizer.to_str())
    for token in spec["added_tokens"]:
        token["special"] = token["id"] in controls
    for part in ("normalizer", "pre_tokenizer"):
        spec[part] = json.loads(json.dumps(spec[part]), object_hook=_without_prefix)
    plain = tokenizers.Tokenizer.from_str(json.dumps(spec | {"post_processor": None}))
    plain.encode_special_tokens = True  # that is, as ordinary text
    return plain


def _without_prefix(rule: dict[str, Any]) -> dict[str, Any]:
    off = {key: value for key, value in (("add_prefix_space", False), ("prepend_scheme", "never")) if key in rule}
    return {"type": "Sequence", "normalizers": []} if rule.get("type") == "Prepend" else rule | off
