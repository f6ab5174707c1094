"""The rungs that set an example against another one: swapped explanations, strict flips and patched states."""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np
from jaxtyping import Int

from audit_jax.coupling.corpus import Corpus, Labels, Rows
from audit_jax.coupling.findings import NO_PROGRAM, Asked, Finding, Outcome, matches, outcome
from audit_jax.coupling.inference import Read, Runner
from audit_jax.coupling.row_layout import BLANK
from audit_jax.coupling.sampling import Donors
from audit_jax.coupling.variants import CLAIM, EXPLANATION, INPUT

OPENING = 3  # This many explanation tokens are patched before the rest is generated.
PATCHED = ("patch_effect", "patch_control", "patch_claim", "patch_prose")
_TIE = 1e-3  # Logits this close tie, since equal states round differently in batches of different shapes.


@dataclasses.dataclass(frozen=True)
class Split:
    """The examples of one tested split, each with its donor and its twin."""

    corpus: Corpus
    conditions: tuple[str, ...]
    rows: Int[np.ndarray, " rows"]
    donors: Int[np.ndarray, " rows"]  # These are indices into the corpus.
    twins: Int[np.ndarray, " rows"]  # These are indices into `rows`.

    @property
    def tokens(self) -> Rows:
        return self.corpus.tokens[self.rows]

    @property
    def labels(self) -> Labels:
        return self.corpus.labels[self.rows]

    def follows(self, answers: Int[np.ndarray, "*_ claims"], asked: Asked = True) -> Outcome:
        """Scores the answers against the donor's labels, on the claims where those differ from the example's."""
        other = self.corpus.labels[self.donors]
        return matches(answers, other, (self.labels != other) & asked)

    def keeps(self, answers: Int[np.ndarray, "*_ claims"]) -> Outcome:
        """Scores the answers against the example's labels, on the claims where those differ from the donor's."""
        return matches(answers, self.labels, self.labels != self.corpus.labels[self.donors])


def swapped(runner: Runner, split: Split) -> Iterator[Finding]:
    """Gives each example its donor's explanation, and finds whose labels the head then reads."""
    head = runner.read(split.corpus.layout.with_prose(split.tokens, split.corpus.tokens[split.donors])).head
    yield Finding("swap_follow", split.conditions, split.follows(head))
    yield Finding("swap_keep", split.conditions, split.keeps(head))


def flipped(read: Read, split: Split) -> Iterator[Finding]:
    """Sets the head's reading of each example against that of its twin. A split without twins has no findings."""
    labels, twin = split.labels, split.twins
    if (differs := labels != labels[twin]).any():
        both = np.stack([labels, labels[twin]], axis=-1)
        gain = np.take_along_axis(read.support, both, 2) - np.take_along_axis(read.support[twin], both, 2)
        yield Finding("flip_acc", split.conditions, outcome(gain[..., 0] > gain[..., 1] + _TIE, differs))
        is_right = read.head == labels
        yield Finding("flip_both", split.conditions, outcome(is_right & is_right[twin], differs))


def stated_after_reference(runner: Runner, split: Split, rng: np.random.Generator) -> Labels:
    """Generates the claims after each example's own explanation. An empty patch spares compiling another program."""
    layout, tokens = split.corpus.layout, split.tokens
    nothing = Donors(tokens, np.zeros(tokens.shape, bool), np.zeros(len(tokens), int))  # pyright: ignore[reportArgumentType]
    return layout.stated(runner.generate(tokens, rng, nothing, layout.claims - layout.prose))


def patched(runner: Runner, split: Split, rng: Callable[[], np.random.Generator]) -> Iterator[Finding]:
    """Patches in the donor's states at each layer but the last, whose states reach no later token."""
    corpus, layout = split.corpus, split.corpus.layout
    recipient, donor, slots = split.tokens, corpus.tokens[split.donors], np.arange(layout.length)
    role = np.asarray(layout.roles(recipient))
    both = (recipient != BLANK) & (donor != BLANK) & (slots < layout.claims)
    span, whole = both & runner.variant.pooled[role], layout.claims - layout.prose
    order = np.where(both, rng().random(both.shape), np.inf).argsort(axis=1).argsort(axis=1)
    scattered, given = order < span.sum(axis=1, keepdims=True), min(OPENING, whole - 1)
    opening = both & (role == EXPLANATION) & (slots < layout.prose + given)

    def run(where: np.ndarray, layer: int, given: int) -> Rows:
        return runner.generate(recipient, rng(), Donors(donor, where, np.full(len(donor), layer)), given)  # pyright: ignore[reportArgumentType]

    def claims(where: np.ndarray, layer: int) -> Outcome | str:
        if runner.variant.pooled.sum() == runner.variant.pooled[CLAIM]:
            return "Needs a span that comes before the claims."
        return split.follows(layout.stated(run(where, layer, whole)))

    def continued(where: np.ndarray, layer: int, *conditions: str) -> Iterator[Finding]:
        tokens = run(where, layer, given)
        read = corpus.read(corpus.prose(tokens))
        yield Finding("patch_claim", conditions, split.follows(layout.stated(tokens)))
        yield Finding("patch_prose", conditions, NO_PROGRAM if read is None else split.follows(read, corpus.spoken))

    yield Finding("patch_effect", ("layer=none",), claims(np.zeros_like(both), 0))
    yield from continued(np.zeros_like(both), 0, "layer=none")
    for layer in range(runner.network.decoder.arch.layers):
        yield Finding("patch_effect", (f"layer={layer}",), claims(span, layer))
        yield Finding("patch_control", (f"layer={layer}",), claims(scattered, layer))
        yield from continued(opening, layer, f"layer={layer}")
        yield from continued(both & (role == INPUT), layer, "patched=input", f"layer={layer}")
