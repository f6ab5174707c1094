import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.optimize
import torch
from scipy.special import expit, log_expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from audit_jax import InputError, Scorer, fit, load_scorer
from audit_jax.data.pool import Pool
from audit_jax.runtime import devices
from audit_jax.scorers import design, kinds
from audit_jax.scorers.fit import L2_GRID, METHODS, SHUFFLED, fit_all
from audit_jax.scorers.losses import Targets, loss
from audit_jax.states.store import StoredStates
from audit_jax.worlds.synthetic import generate


@pytest.fixture(scope="module")
def pool():
    return Pool.of(generate("logic", (40, 12, 12), ("AB",) * 3, 0).traces)


@pytest.fixture(scope="module")
def states(pool):
    """Correlated, of very unequal scales, far from zero, and with one constant column, as hidden states can be."""
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(len(pool.label), 40))
    latent[:, 0] += 1.5 * pool.label
    latent[:, 1] += pool.outcome[pool.trace]
    mixed = (latent * np.geomspace(1, 0.02, 40)) @ rng.normal(size=(40, 40)) * np.geomspace(0.01, 100, 40) + 30
    return np.column_stack([mixed, np.full(len(mixed), 0.1)]).astype(np.float32)


def examples(pool, method):
    labels = pool.label if method == "local_validity" else pool.outcome[pool.trace]
    return labels, pool.is_last if method == "trace_outcome" else np.ones(len(labels), bool)


def scikit_learn(pool, states, method, l2):
    labels, used = examples(pool, method)
    train = used & pool.steps_in("train")
    features = StandardScaler().fit(states[train].astype(float)).transform(states.astype(float))
    model = LogisticRegression(C=1 / (l2 * train.sum()), solver="newton-cholesky", tol=1e-10)
    return model.fit(features[train], labels[train]).predict_proba(features)[:, 1]


def test_the_loss_and_its_gradient_on_a_case_worked_on_paper():
    logits, flips = np.log(np.array([3, 1], np.float32)), jnp.array([[0, 1]])
    targets = Targets(np.array([1.0, 0.0]), np.array([0.5, 0.5]), np.array([2.0]))
    value, slope = jax.value_and_grad(loss)(logits, targets, flips)
    assert value == pytest.approx(-0.5 * np.log(3 / 4) - 0.5 * np.log(1 / 2) - 2 * np.log(3 / 4))
    np.testing.assert_allclose(slope, [-0.125 - 0.5, 0.25 + 0.5], rtol=1e-6)


@pytest.mark.parametrize("l2", [1e-4, 1e-1])
@pytest.mark.parametrize("method", METHODS[:3])
def test_probabilities_agree_with_scikit_learn(pool, states, method, l2):
    found = fit(pool.traces, states, method, l2)(states)
    np.testing.assert_allclose(found, scikit_learn(pool, states, method, l2), atol=1e-3)


def test_flip_rank_agrees_with_a_general_minimiser(pool, states):
    train = pool.steps_in("train")
    x = StandardScaler().fit(states[train].astype(float)).transform(states.astype(float))
    valid, invalid = pool.flips[train[pool.flips[:, 0]]].T

    def objective(theta):
        z = x @ theta[:-1] + theta[-1]
        steps, flips = log_expit((2 * pool.label - 1) * z)[train], log_expit(z[valid] - z[invalid])
        return -steps.mean() - 2 * flips.mean() + 0.01 / 2 * theta[:-1] @ theta[:-1]

    theta = scipy.optimize.minimize(objective, np.zeros(x.shape[1] + 1), tol=1e-8).x
    found = fit(pool.traces, states, "flip_rank", 0.01, flip_weight=2)(states)
    np.testing.assert_allclose(found, expit(x @ theta[:-1] + theta[-1]), atol=1e-3)


def test_each_scorer_takes_an_l2_with_about_the_best_validation_auroc_on_its_own_labels(pool, states):
    scorers = fit_all(pool, states, [*METHODS, SHUFFLED], pool.steps_in("train"), pool.steps_in("val"))
    for method in METHODS[:3]:
        labels, used = examples(pool, method)
        val = used & pool.steps_in("val")
        references = {l2: scikit_learn(pool, states, method, l2) for l2 in L2_GRID}
        aurocs = {l2: roc_auc_score(labels[val], scores[val]) for l2, scores in references.items()}
        assert aurocs[scorers[method].l2] >= max(aurocs.values()) - 0.02
        np.testing.assert_allclose(scorers[method](states), references[scorers[method].l2], atol=1e-3)
    assert np.std(scorers[SHUFFLED](states)) < 0.3 * np.std(scorers["local_validity"](states))


@pytest.mark.parametrize("val", ["val", "train"])
def test_the_test_split_is_never_read(pool, states, val):
    traces = [dataclasses.replace(t, split=val) if t.split == "val" else t for t in pool.traces]
    spoiled = np.where(pool.steps_in("test")[:, None], np.nan, states)
    np.testing.assert_array_equal(fit(traces, spoiled).weights, fit(traces, states).weights)


def test_unsplit_traces_are_all_fitted_on_and_unknown_labels_are_left_out(pool, states):
    unsplit = [dataclasses.replace(t, split=None, labels=t.labels if t.split == "train" else None) for t in pool.traces]
    scorer = fit(unsplit, states)
    found = 1 / (1 + np.exp(-states @ scorer.weights - scorer.bias))
    np.testing.assert_allclose(found, scikit_learn(pool, states, "local_validity", scorer.l2), atol=1e-3)


def test_states_larger_than_memory_are_streamed_from_the_store_to_the_same_fit(pool, states, tmp_path, monkeypatch):
    stored, reads = StoredStates(tmp_path, states.shape, 500), []
    stored.write(0, states).result()
    monkeypatch.setattr(design, "BLOCK", 500)
    resident = fit(pool.traces, states, l2=0.01)
    monkeypatch.setattr(devices, "free_memory", lambda: 0)
    read = StoredStates.__getitem__
    monkeypatch.setattr(StoredStates, "__getitem__", lambda self, steps: reads.append(steps) or read(self, steps))
    np.testing.assert_array_equal(fit(pool.traces, stored, l2=0.01).weights, resident.weights)
    assert len(reads) > 30 and max(steps.stop - steps.start for steps in reads) == 500
    np.testing.assert_allclose(resident(states), scikit_learn(pool, states, "local_validity", 0.01), atol=1e-3)


@pytest.mark.parametrize("kept", [0, 1, 2, 3])
def test_only_the_blocks_that_do_not_fit_are_read_again(kept, monkeypatch):
    rng, reads = np.random.default_rng(0), []
    states, weights = rng.normal(3, 2, size=(30, 5)).astype(np.float32), rng.normal(size=(5, 2)).astype(np.float32)
    wanted = np.arange(30) > 0  # 29 rows: three blocks of ten, each cut from two slices, and one row of padding
    monkeypatch.setattr(design, "BLOCK", 10)
    monkeypatch.setattr(devices, "free_memory", lambda: kept * 2 * states[:10].nbytes)
    matrix, read = design.Design(states, wanted), design.slices
    monkeypatch.setattr(design, "slices", lambda states, rows: reads.extend(np.flatnonzero(rows)) or read(states, rows))
    expected = np.vstack([StandardScaler().fit_transform(states[wanted]), np.zeros(5)])
    np.testing.assert_allclose(matrix.times(jnp.array(weights)), expected @ weights, atol=1e-5)
    assert reads == list(range(1 + 10 * kept, 30))
    residuals = jnp.array(expected @ weights)
    np.testing.assert_allclose(matrix.transposed_times(residuals), expected.T @ expected @ weights, atol=1e-3)


def test_a_pytorch_tensor_is_taken_as_it_is(pool, states):
    tensor = torch.tensor(states, requires_grad=True)
    np.testing.assert_array_equal(fit(pool.traces, tensor, l2=0.1)(tensor), fit(pool.traces, states, l2=0.1)(states))


def test_separable_data_with_more_features_than_steps_converge(pool):
    traces = pool.traces[:24]
    wide = np.random.default_rng(0).normal(size=(144, 300)).astype(np.float32)
    expected = scikit_learn(Pool.of(traces), wide, "local_validity", 1e-4)
    np.testing.assert_allclose(fit(traces, wide, l2=1e-4)(wide), expected, atol=1e-3)


def test_confident_scores_keep_their_order():
    scorer = Scorer(kinds.named("local_validity"), {"weights": np.ones(1), "bias": 0}, 1, 1)
    scores = scorer(np.array([[-900], [-800], [0], [30], [40], [41], [900]]))
    assert (np.diff(scores) > 0).all() and scores[2] == 0.5 and scores[3] == pytest.approx(expit(30), abs=3e-9)


def test_bad_input_is_named(pool, states):
    broken = states.copy()
    broken[7, 3] = np.inf
    all_valid = [dataclasses.replace(trace, labels=[1] * 6) for trace in pool.traces]
    for arguments, message in [
        ((pool.traces, states[1:]), "2304 steps, but the states have 2303 rows"),
        ((pool.traces, states[None]), "one row per step"),
        ((pool.traces, broken), "Row 7 of the states is not finite"),
        ((pool.traces, states, "magic"), "Use one of"),
        ((pool.traces, states, "flip_rank", -1), "L2 must be positive"),
        ((all_valid, states), "step labels of both 0 and 1"),
    ]:
        with pytest.raises(InputError, match=message):
            fit(*arguments)


def test_saved_scorers_come_back_exactly_from_a_relative_path_and_damage_is_noticed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder, params = tmp_path.relative_to(tmp_path) / "s", {"weights": np.array([0.1, 1 / 3]), "bias": np.array(1e-9)}
    Scorer(kinds.named("flip_rank"), params, 0.01, 2).save(folder)
    loaded = load_scorer(folder)
    assert (loaded.method, loaded.weights.tolist(), loaded.bias, loaded.l2) == ("flip_rank", [0.1, 1 / 3], 1e-9, 0.01)
    for path in folder.rglob("*"):
        if path.is_file() and path.parent.name == "d":
            path.write_bytes(b"")
    with pytest.raises(InputError, match="damaged"):
        load_scorer(folder)
