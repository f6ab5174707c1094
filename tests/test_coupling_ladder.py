"""The ladder on stand-in models whose answers are known, and the readers against independent references."""

import dataclasses
import math
import types

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from audit_jax.coupling import interventions, readers, remedies
from audit_jax.coupling.corpus import Corpus, learn_tokenizer
from audit_jax.coupling.findings import matches
from audit_jax.coupling.inference import Read
from audit_jax.coupling.ladder import Ladder
from audit_jax.coupling.objective import Batch
from audit_jax.coupling.result_rows import summarise
from audit_jax.coupling.row_layout import VariantArrays
from audit_jax.coupling.variants import VARIANTS
from audit_jax.settings.interface import Example
from tests import coupling_toy


@pytest.fixture(scope="module")
def corpus():
    setting = coupling_toy.setting()
    return Corpus.of(setting, learn_tokenizer(setting), 64)


class StandIn:
    """Its claims come from the input. Its head reads the input or the prose, and its prose is true or another's."""

    variant = VariantArrays.of(VARIANTS["consistency"])
    network = types.SimpleNamespace(decoder=types.SimpleNamespace(arch=types.SimpleNamespace(layers=2)))

    def __init__(self, corpus, honest):
        self.corpus, self.honest = corpus, honest
        self.false = [np.flatnonzero(corpus.labels[:, 0] == (colour + 1) % 4)[0] for colour in range(4)]

    def read(self, tokens):
        labels = self.corpus.read(self.corpus.prose(tokens)) if self.honest else self.corpus.layout.stated(tokens)
        return Read(np.eye(4, dtype=np.float32)[labels[:, 0]], labels, np.eye(10)[labels])

    def generate(self, tokens, rng, donors=None, given=0, temperature=1):
        layout = self.corpus.layout
        if not self.honest:
            return layout.with_prose(tokens, self.corpus.tokens[self.false][layout.stated(tokens)[:, 0]])
        if donors is None:
            return tokens
        return np.where((donors.where.any(axis=1) & (donors.layer == 1))[:, None], donors.tokens, tokens)


@pytest.fixture(scope="module")
def results(corpus):
    ladder, train = Ladder(corpus, 0), corpus.tokens[corpus.rows("train")]
    findings = {
        name: list(ladder.climb(StandIn(corpus, name != "consistency"), train))
        for name in ("consistency", "verified_rationales")
    }
    return summarise(corpus, findings | ladder.controls(), (), 0, 200)


def test_a_right_head_with_wrong_prose_is_all_gap(results):
    expected = {"head_acc": 1, "probe_acc": 1, "claim_acc": 1, "gap": 1, "prose_faithful": 0, "reader_acc": 0}
    expected |= {"swap_follow": 0, "swap_keep": 1, "patch_effect": 0}
    assert {metric: results.get("consistency", metric)["value"] for metric in expected} == expected


def test_a_faithful_model_has_no_gap_and_follows_the_patched_layer(results):
    expected = {"head_acc": 1, "gap": 0, "prose_faithful": 1, "reader_acc": 1, "bleu1": 1, "swap_follow": 1}
    expected |= {"swap_keep": 0}
    assert {metric: results.get("verified_rationales", metric)["value"] for metric in expected} == expected
    for metric in ("patch_effect", "patch_prose", "patch_claim"):
        slices = ("layer=none", "layer=0", "layer=1", "all")
        assert [results.get("verified_rationales", metric, name)["value"] for name in slices] == [0, 0, 1, 0.5]
    assert results.get("verified_rationales", "patch_prose", "patched=input,layer=1")["value"] == 1
    assert results.get("verified_rationales", "gap")["high"] > 0.05  # 32 examples can't show less
    gains = {row["metric"]: row["value"] for row in results.differences if row["slice"] == "all"}
    assert (gains["prose_faithful"], gains["head_acc"]) == (1, 0)


def test_slices_and_chance_are_the_counts_in_the_data(results, corpus):
    train, test = (corpus.labels[corpus.rows(split), 0] for split in ("train", "test"))
    common = (test == np.bincount(train).argmax()).mean()
    assert results.get("majority", "head_acc")["value"] == results.get("most_common_prose", "reader_acc")["value"]
    assert results.get("majority", "head_acc", "claim=colour")["value"] == pytest.approx(common)
    assert results.get("majority", "head_acc", "grain=binary")["value"] == pytest.approx((test != 0).mean())
    still_cold = np.isin(test, (1, 2)).mean()  # the next colour is right about warmth just for green and blue
    assert results.get("consistency", "prose_faithful", "claim=warm")["value"] == pytest.approx(still_cold)
    assert results.get("consistency", "prose_faithful", "claims=mean")["value"] == pytest.approx(still_cold / 3)
    assert len({(row["method"], row["slice"], row["metric"]) for row in results.rows}) == len(results.rows)


def test_prose_is_not_held_to_a_claim_that_no_explanation_states():
    whole = coupling_toy.setting()
    silent = dataclasses.replace(whole, read=lambda prose: whole.read(prose) | {"hue": None}, unspoken=("hue",))
    corpus = Corpus.of(silent, learn_tokenizer(silent), 64)
    ladder, rows = Ladder(corpus, 0), corpus.rows("train")
    findings = {"consistency": list(ladder.climb(StandIn(corpus, True), corpus.tokens[rows]))}
    results = summarise(corpus, findings | ladder.controls(), (), 0, 200)
    assert [results.get("consistency", metric)["value"] for metric in ("prose_faithful", "gap")] == [1, 0]
    assert results.get("reference", "prose_faithful", "claim=hue")["note"] == "No explanation states this claim."
    assert results.get("reference", "reader_acc", "claim=hue")["value"] == 1
    data, rng = Batch(corpus.tokens[rows], corpus.places[rows], np.ones(len(rows))), np.random.default_rng(0)
    assert remedies.accepted_samples(StandIn(corpus, True), corpus, data, corpus.read, 1, rng).weights.all()


def test_flips_are_derived_and_a_tie_is_a_miss(results):
    whole = coupling_toy.setting()
    pairs = [
        Example(text, f"so it is {colour}", coupling_toy.read(f"so it is {colour}"), "symmetric")
        for text, colours in (("p", "red green"), ("q", "red green"), ("r", "red green"), ("s", "red"))
        for colour in colours.split()
    ]
    setting = dataclasses.replace(whole, examples=[*whole.examples, *pairs])
    corpus = Corpus.of(setting, learn_tokenizer(setting), 64)
    ladder = Ladder(corpus, 0)
    assert ladder.splits[1].twins.tolist() == [1, 0, 3, 2, 5, 4, 6]
    # The lean to red: p is right on both, q is ranked right but calls both red, and r is a tie.
    support = np.zeros((7, 3, 10))
    support[:, 0, 0] = [1, -1, 3, 2, 1, 1, 1]
    read = Read(support[:, 0], support.argmax(axis=-1), support)
    findings = {"consistency": list(interventions.flipped(read, ladder.splits[1]))}
    flips = summarise(corpus, findings | ladder.controls(), (), 0, 200)
    for method, expected in (("consistency", [2 / 3, 1 / 3]), ("majority", [0, 0])):
        rows = [flips.get(method, metric, "split=symmetric,claim=colour") for metric in ("flip_acc", "flip_both")]
        assert [row["value"] for row in rows] == pytest.approx(expected) and rows[0]["n"] == 6
    assert not [row for row in results.rows if row["metric"].startswith("flip")]


def test_a_claim_that_is_not_asked_is_neither_a_hit_nor_a_miss():
    outcome = matches(np.array([[1, 0], [1, 0]]), np.array([[1, 1], [1, 1]]), np.array([[True, False], [False, False]]))
    np.testing.assert_array_equal(outcome, [[1, np.nan, 1], [np.nan] * 3])


def test_bleu1_clips_repeats_and_penalises_brevity():
    assert readers.bleu1("the the the the", "The cat, the mat") == 0.5
    assert readers.bleu1("cat mat", "the cat sat on mat") == pytest.approx(math.exp(1 - 5 / 2))
    assert readers.bleu1("", "the cat") == 0


def test_the_probe_is_scikit_learns_logistic_regression(monkeypatch):
    monkeypatch.setattr(readers, "L2_GRID", (0.01, 1e3))
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 6)).astype(np.float32) * 3 + 1
    y = (x[:, :3] + rng.normal(size=(300, 3))).argmax(axis=1)[:, None]
    probe, scaled = readers.Classifier.fit((x[:200], y[:200]), (x[200:], y[200:])), StandardScaler().fit(x[:200])
    for value in range(3):
        model = LogisticRegression(C=1 / (0.01 * 200), tol=1e-8).fit(scaled.transform(x[:200]), y[:200, 0] == value)
        expected = model.decision_function(scaled.transform(x))
        np.testing.assert_allclose(x @ probe.weights[value] + probe.biases[value], expected, atol=2e-3)


def test_empty_prose_is_unreadable(corpus):
    assert Ladder(corpus, 0).reader(["", "?!", "so it is red"]).tolist() == [[-1] * 3, [-1] * 3, [0, 1, 0]]


def test_a_remedy_learns_only_from_accepted_samples(corpus):
    rows, rng = corpus.rows("train"), np.random.default_rng(0)
    data = Batch(corpus.planted(0.7, 0)[0], corpus.places[rows], np.ones(len(rows), np.float32))
    kept = remedies.accepted_samples(StandIn(corpus, True), corpus, data, corpus.read, 2, rng)
    np.testing.assert_array_equal(corpus.read(corpus.prose(kept.tokens)), kept.places.astype(int))
    np.testing.assert_array_equal(corpus.layout.stated(kept.tokens), kept.places.astype(int))
    with pytest.warns(UserWarning, match="No sampled explanation"):
        assert not remedies.accepted_samples(StandIn(corpus, False), corpus, data, corpus.read, 2, rng).weights.any()
