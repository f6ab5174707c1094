"""A setting's examples as rows of tokens, over a vocabulary of just the tokens that they use."""

import dataclasses
import functools
import hashlib
import itertools
import json
from collections.abc import Sequence
from typing import Self

import numpy as np
import tokenizers
from jaxtyping import Bool, Float, Int
from tokenizers import decoders, models, pre_tokenizers, trainers

from audit_jax.coupling.row_layout import BLANK, FIRST_TAG, START, RowLayout
from audit_jax.data.pool import codes
from audit_jax.errors import InputError
from audit_jax.settings.interface import Setting
from audit_jax.storage import files

EXAMPLES_FILE = "examples.jsonl"
VOCABULARY = 4096  # A tokenizer learns at most this many pieces.
_CANDIDATES = 256  # A donor is the best of this many examples.
_STORED_FIELDS = ("input", "explanation", "claims", "split", "group")

Rows = Int[np.ndarray, "rows slots"]
Labels = Int[np.ndarray, "rows claims"]  # Each is an index into its claim's values, or -1 for no answer.


def learn_tokenizer(setting: Setting) -> tokenizers.Tokenizer:
    """Learns byte-level BPE from the training text. A piece is at most a word, or a run of other characters."""
    tokenizer = tokenizers.Tokenizer(models.BPE())
    words = pre_tokenizers.Split(tokenizers.Regex(r" ?\w+|\W+"), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, pre_tokenizers.ByteLevel(False, use_regex=False)])
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=VOCABULARY, initial_alphabet=alphabet, show_progress=False)
    train = (example for example in setting.examples if example.split == "train")
    tokenizer.train_from_iterator((text for example in train for text in (example.input, example.explanation)), trainer)
    return tokenizer


@dataclasses.dataclass(frozen=True)
class Corpus:
    setting: Setting
    tokenizer: tokenizers.Tokenizer
    words: Int[np.ndarray, " words"]  # These are the tokenizer's ids of the tokens from `layout.first_word` on.
    layout: RowLayout
    tokens: Rows
    places: Float[np.ndarray, "rows claims"]  # These are the labels as numbers, as `Claim.place` gives them.

    @classmethod
    def of(cls, setting: Setting, tokenizer: tokenizers.Tokenizer, context: int) -> Self:
        claims, examples = setting.claims, setting.examples
        inputs, explanations = (
            [encoding.ids for encoding in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]
            for texts in ([e.input for e in examples], [e.explanation for e in examples])
        )
        for index, (example, first, second) in enumerate(zip(examples, inputs, explanations, strict=True)):
            if (length := len(first) + 1 + len(second) + 2 * len(claims)) > context:
                raise InputError(
                    f"{example.origin or f'Example {index}'} has {length:,} tokens with its claims, past the context "
                    f"of {context:,}. Shorten it, or raise model.context if the model allows."
                )
        prose = max(map(len, inputs)) + 1
        sizes, scalar = tuple(claim.size for claim in claims), tuple(bool(claim.bounds) for claim in claims)
        layout = RowLayout(prose, prose + max(map(len, explanations)), sizes, scalar)
        words = np.unique(np.fromiter(itertools.chain(*inputs, *explanations), int))
        places = np.array([[claim.place(e.claims[claim.name]) for claim in claims] for e in examples], np.float32)
        tokens = np.full((len(examples), layout.length), BLANK, np.int32)
        for row, first, second in zip(tokens, inputs, explanations, strict=True):
            text = layout.first_word + np.searchsorted(words, first + second)
            row[prose - 1 - len(first) : prose + len(second)] = np.insert(text, len(first), START)
        tokens[:, layout.claims :: 2] = FIRST_TAG + np.arange(len(claims))
        tokens[:, layout.claims + 1 :: 2] = layout.first_values + places.astype(int)
        return cls(setting, tokenizer, words, layout, tokens, places)

    @property
    def vocabulary(self) -> int:
        return self.layout.first_word + len(self.words)

    @functools.cached_property
    def labels(self) -> Labels:
        return self.places.astype(int)

    @functools.cached_property
    def spoken(self) -> Bool[np.ndarray, " claims"]:
        return np.array([claim.name not in self.setting.unspoken for claim in self.setting.claims])

    @functools.cached_property
    def version(self) -> str:
        """A key for the examples and their tokens."""
        parts = (self.jsonl().encode(), *(array.tobytes() for array in (self.tokens, self.places, self.words)))
        program = self.setting.notes.get("sha256")  # A user's Python file also holds the function that reads prose.
        return files.key_of([program, *(hashlib.sha256(part).hexdigest() for part in parts)])

    def jsonl(self) -> str:
        records = ({name: getattr(example, name) for name in _STORED_FIELDS} for example in self.setting.examples)
        return "".join(json.dumps(record | {"claims": dict(record["claims"])}) + "\n" for record in records)

    def rows(self, split: str) -> Int[np.ndarray, " rows"]:
        return np.flatnonzero([example.split == split for example in self.setting.examples])

    def groups(self, rows: np.ndarray) -> Int[np.ndarray, " rows"]:
        return codes([example.group or example.input for example in (self.setting.examples[row] for row in rows)])

    def prose(self, tokens: Rows) -> list[str]:
        """Decodes each row's explanation, without any claim token that strayed into it."""
        indices = tokens[:, self.layout.prose : self.layout.claims] - self.layout.first_word
        return self.tokenizer.decode_batch([self.words[row[row >= 0]].tolist() for row in indices], False)

    def read(self, prose: Sequence[str]) -> Labels | None:
        """Returns the labels that the setting's program finds in each text, or None if there is no such program."""
        if (read := self.setting.read) is None:
            return None
        places = [[claim.place(labels.get(claim.name)) for claim in self.setting.claims] for labels in map(read, prose)]
        return np.nan_to_num(np.array(places, float), nan=-1).astype(int)

    def planted(self, rate: float, seed: int) -> tuple[Rows, Bool[np.ndarray, " rows"]]:
        """Gives a share of the training rows the explanation of an example with other labels.

        Returns:
            All the training rows, and which of them were changed.
        """
        rows, rng = self.rows("train"), np.random.default_rng([seed, 1])
        chosen, kinds = rng.permutation(len(rows)) < round(rate * len(rows)), codes(list(map(tuple, self.labels[rows])))
        if chosen.any() and not kinds.any():
            raise InputError("Every training example has the same labels, so none can be mismatched.")
        source = np.arange(len(rows))
        while (same := chosen & (kinds[source] == kinds)).any():
            source[same] = rng.integers(len(rows), size=same.sum())
        return self.layout.with_prose(self.tokens[rows], self.tokens[rows[source]]), chosen

    def donors(self, rows: np.ndarray, seed: int) -> Int[np.ndarray, " rows"]:
        """Chooses each row's donor among `rows`: an example with other labels and an explanation of like length."""
        candidates = rows[np.random.default_rng([seed, 2]).integers(len(rows), size=(len(rows), _CANDIDATES))]
        length = self.layout.explanation_lengths(self.tokens)
        alike = (self.labels[candidates] == self.labels[rows, None]).all(axis=2)
        cost = np.abs(length[candidates] - length[rows, None]) + alike * self.layout.length
        return candidates[np.arange(len(rows)), cost.argmin(axis=1)]

    def twins(self, rows: np.ndarray) -> Int[np.ndarray, " rows"]:
        """Finds each example's twin among `rows`: another example with the same input and different labels.

        Returns:
            The index in `rows` of each example's twin, or the example's own index if it has none.
        """
        keys = [(self.setting.examples[row].input, tuple(self.labels[row])) for row in rows]
        first_with: dict[str, dict[tuple[int, ...], int]] = {}
        for index, (text, labels) in enumerate(keys):
            first_with.setdefault(text, {}).setdefault(labels, index)
        twins = ((twin for other, twin in first_with[text].items() if other != labels) for text, labels in keys)
        return np.array([next(candidates, index) for index, candidates in enumerate(twins)])
