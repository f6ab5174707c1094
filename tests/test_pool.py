import numpy as np
import pytest

from audit_jax import Trace
from audit_jax.data import splits
from audit_jax.data.pool import Pool, folds_of


def one(prompt, label, step="x = 1", **fields):
    return Trace(prompt=prompt, steps=[step], labels=[label], **({"group": "g"} | fields))


def unsplit(groups, prefix="p"):
    return [Trace(prompt=f"{prefix}{i // 2}", steps=["s"], id=str(i)) for i in range(2 * groups)]


def test_a_flip_lists_the_valid_step_and_then_its_invalid_twin():
    assert Pool.of([one("p", 0), one("q", 1)]).flips.tolist() == [[1, 0]]


@pytest.mark.parametrize(
    "other",
    [
        one("p", 0),
        one("q", 1),
        one("q", None),
        one("q", 0, "x = 2"),
        one("q", 0, group="h"),
        one("q", 0, renderer="B"),
        one("q", 0, slots=["C1"]),
    ],
)
def test_a_flip_needs_the_same_group_renderer_slot_and_text_another_prompt_and_the_opposite_label(other):
    assert len(Pool.of([one("p", 1), other]).flips) == 0


def test_first_error_semantics_forget_later_labels_and_their_flips():
    pool = Pool.of([Trace(p, ["a", "b", "c"], labels=y, group="g") for p, y in (("p", [1, 1, 1]), ("q", [1, 0, 0]))])
    assert pool.flips.tolist() == [[1, 4], [2, 5]]
    assert pool.up_to_first_error().label.tolist() == [1, 1, 1, 1, 0, -1]
    assert pool.up_to_first_error().flips.tolist() == [[1, 4]]


def test_folds_do_not_depend_on_the_order_of_the_traces():
    traces = unsplit(11)
    assert folds_of(traces, 5).tolist() == folds_of(traces[::-1], 5)[::-1].tolist() != folds_of(traces, 5, 1).tolist()


def test_unsplit_traces_are_split_by_group():
    found = {(trace.in_group, trace.split) for trace in splits.completed(unsplit(20), 0)}
    assert sorted(split for _, split in found) == ["test"] * 4 + ["train"] * 12 + ["val"] * 4


def test_with_a_test_file_validation_comes_from_the_training_file():
    traces = splits.completed(splits.with_test(unsplit(10), unsplit(3, "t")), 0)
    assert [trace.split == "test" for trace in traces] == [False] * 20 + [True] * 6
    assert sum(trace.split == "val" for trace in traces) == 4 and len({trace.id for trace in traces}) == 26


def test_cross_fitting_tests_each_trace_once_and_never_trains_on_it_then():
    rounds = np.array(splits.rotations(unsplit(10), 5, 0))
    assert (rounds.sum(axis=1) == 1).all() and (rounds[:, 2].sum(axis=0) == 1).all()
    assert (rounds[..., ::2] == rounds[..., 1::2]).all()
