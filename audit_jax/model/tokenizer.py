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
        self._own_controls: dict[tuple[tuple[str, ...], Thought], int] = {}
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
        if (shape := _shape(opening)) not in self._own_controls:
            self._own_controls[shape] = self._count_controls(self._ids(self._template.frame(*shape)))

    def openings(self, openings: Sequence[Opening]) -> list[list[int]]:
        """The tokens that come before the first step. Each opening has passed `require_usable`."""
        texts = [self._template.render(opening) for opening in openings]
        encoded = [encoding.ids for encoding in self._full.encode_batch_fast(texts, add_special_tokens=False)]
        if self.layout.template == "ready_made":
            return [ids if ids[: len(self._start)] == self._start else self._start + ids for ids in encoded]
        own = (self._own_controls[_shape(opening)] for opening in openings)
        return [
            self._start + (ids if self._count_controls(ids) == count else self._with_controls_as_text(opening))
            for opening, ids, count in zip(openings, encoded, own, strict=True)
        ]

    def steps(self, steps: Sequence[str]) -> list[tuple[list[int], int]]:
        """Each step's tokens with its separator, and how many of them overlap the step's own characters."""
        ended = [self.layout.ended(step) for step in steps]
        encodings = self.plain.encode_batch([text for text, _ in ended], add_special_tokens=False)
        return [
            (encoding.ids, sum(start < own for start, _ in encoding.offsets))
            for (_, own), encoding in zip(ended, encodings, strict=True)
        ]

    def pieces(self, trace: Trace) -> list[tuple[str, list[int]]]:
        """The text and the tokens of what comes before a trace's steps, and then of each step."""
        self.require_usable(opening := self.layout.opening(trace))
        (ids,), text, steps = self.openings([opening]), self._template.render(opening), self.layout.steps(trace)
        start = "".join(str(self._full.id_to_token(index)) for index in self._start)
        is_there = self.layout.template == "ready_made" and text.startswith(start)
        rest = [(self.layout.ended(step)[0], own) for step, (own, _) in zip(steps, self.steps(steps), strict=True)]
        return [(text if is_there else start + text, ids), *rest]

    def _ids(self, text: str) -> list[int]:
        return self._full.encode(text, add_special_tokens=False).ids

    def _count_controls(self, ids: Sequence[int]) -> int:
        return sum(index in self._controls for index in ids)

    def _control_places(self, encoding: tokenizers.Encoding) -> list[int]:
        return [place for place, index in enumerate(encoding.ids) if index in self._controls]

    def _with_controls_as_text(self, opening: Opening) -> list[int]:
        """Keeps the template's own control tokens, and reads those in the turns as ordinary text.

        A character that no turn holds is put inside each of the latter, so that only the former are found.
        """
        held = set("".join(content for _, content in opening.turns))
        wedge = next(chr(code) for code in _PRIVATE_USE if chr(code) not in held)

        def wedged(content: str) -> str:
            encoding = self._full.encode(content, add_special_tokens=False)
            spans = (encoding.offsets[place] for place in self._control_places(encoding))
            cuts = [0, *(end - len(content[start:end].lstrip()) + 1 for start, end in spans), len(content)]
            return wedge.join(content[start:end] for start, end in itertools.pairwise(cuts))

        text = self._template.render(opening._replace(turns=tuple((role, wedged(own)) for role, own in opening.turns)))
        encoding, ids = self._full.encode(text, add_special_tokens=False), []
        found, offsets = encoding.ids, encoding.offsets
        for before, after in itertools.pairwise([-1, *self._control_places(encoding), len(found)]):
            between = text[offsets[before][1] if before >= 0 else 0 : offsets[after][0] if after < len(found) else None]
            if wedge in between:
                ids += self.plain.encode(between.replace(wedge, ""), add_special_tokens=False).ids
            else:
                ids += found[before + 1 : after]
            ids += found[after : after + 1]
        return ids


def _shape(opening: Opening) -> tuple[tuple[str, ...], Thought]:
    return tuple(role for role, _ in opening.turns), opening.thought


def _opened(folder: Path, as_its_file_says: bool) -> tuple[Any, tokenizers.Tokenizer]:
    """Hugging Face's tokenizer, and the one that makes the ids.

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
