"""Choices made on validation, the L2 strength and the thresholds, survive slight noise, and cost little."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from audit_jax import Trace
from audit_jax.data.pool import Pool
from audit_jax.metrics.held_out import HeldOut
from audit_jax.metrics.localization import Localization
from audit_jax.metrics.paper_metrics import PaperMetrics
from audit_jax.metrics.result_rows import row_of
from audit_jax.scorers.fit import L2_GRID, fit_all
from audit_jax.worlds.synthetic import generate

NEAR_TIE = 0  # a seed whose states give two strengths almost the same validation AUROC


@pytest.fixture(scope="module")
def pool():
    return Pool.of(generate("logic", (40, 30, 40), ("A",) * 3, 0).traces)


def states_of(pool, seed, signal=0.5):
    """Correlated, with the label spread over strong and weak directions."""
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(len(pool.label), 60))
    latent[:, ::6] += signal * pool.label[:, None] * np.geomspace(1.5, 0.3, 10)
    return ((latent * np.geomspace(1, 0.01, 60)) @ rng.normal(size=(60, 60)) + 5).astype(np.float32)


def fitted(pool, states):
    return fit_all(pool, states, ["local_validity"], pool.steps_in("train"), pool.steps_in("val"))["local_validity"]


def scikit_learn(pool, states, split):
    """The AUROC on a split for each strength of the grid."""
    train, steps = pool.steps_in("train"), pool.steps_in(split)
    features = StandardScaler().fit(states[train].astype(float)).transform(states.astype(float))
    models = (LogisticRegression(C=1 / (l2 * train.sum()), solver="newton-cholesky") for l2 in L2_GRID)
    logits = (model.fit(features[train], pool.label[train]).decision_function(features[steps]) for model in models)
    return np.array([roc_auc_score(pool.label[steps], values) for values in logits])


def test_noisy_copies_of_the_states_get_the_same_strength_and_fall_inside_the_interval(pool):
    states, rng, paper = states_of(pool, NEAR_TIE), np.random.default_rng(0), PaperMetrics(HeldOut(pool, 500, 0))
    copies = [states, *(states * (1 + 0.003 * rng.standard_normal(states.shape, np.float32)) for _ in range(20))]
    assert len({scikit_learn(pool, copy, "val").argmax() for copy in copies[:8]}) > 1  # the best itself is unstable
    scorers = [fitted(pool, copy) for copy in copies]
    assert len({scorer.l2 for scorer in scorers}) == 1
    first, *others = (paper.measure(scorer(copy), None) for scorer, copy in zip(scorers, copies, strict=True))
    for metric in ("pvs", "flip_acc", "localization", "localization_f1"):
        row = row_of(0, "", "all", metric, first["all", metric])
        assert all(row["low"] <= other["all", metric].value <= row["high"] for other in others)


def test_the_chosen_strength_is_about_as_good_on_test_as_the_best_on_validation(pool):
    chosen, best, strongest = [], [], []
    for seed in range(6):
        states = states_of(pool, seed)
        tested = scikit_learn(pool, states, "test")
        chosen.append(tested[L2_GRID.index(fitted(pool, states).l2)])
        best.append(tested[scikit_learn(pool, states, "val").argmax()])
        strongest.append(tested[-1])
    assert np.mean(chosen) > np.mean(best) - 0.01 and np.mean(chosen) > np.mean(strongest) + 0.03


def test_where_every_strength_ranks_perfectly_the_probabilities_are_not_flattened(pool):
    states = states_of(pool, 0, signal=20)
    assert scikit_learn(pool, states, "val").min() == 1
    np.testing.assert_allclose(fitted(pool, states)(states), pool.label, atol=0.05)


@pytest.mark.parametrize("leader", [0, 1])
def test_a_threshold_lies_in_the_middle_of_a_plateau_whichever_end_leads_by_a_trace(leader):
    """Between 100 and 120, clean and erring traces alternate, so every threshold there is within one of the best."""
    erring, clean = [*range(-20, 20), *range(101, 120, 2)], [*range(100, 120, 2), *range(200, 240)]
    (erring, clean)[leader].append((99, 121)[leader])
    (clean, erring)[leader].append((102.5, 117.5)[leader])
    traces = [Trace(str(i), ["a"], labels=[i >= len(erring)]) for i in range(len(erring) + len(clean))]
    found = Localization.of(Pool.of(traces), np.array([*erring, *clean], float))
    for metric in ("localization", "localization_f1"):
        assert 105 < found.choose(metric, np.ones(len(traces), bool)) < 115
