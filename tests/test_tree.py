import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_jax import InputError, Trace, step_states
from audit_jax.model import attention
from audit_jax.model.attention import Mask
from audit_jax.runtime import devices
from audit_jax.states import partition
from audit_jax.states.extract import extract
from audit_jax.states.features import Feature
from audit_jax.states.tokens import Spanned, Tokens
from audit_jax.states.tree import Tree
from tests.checkpoints import error


def tree_of(sequences):
    return Tree.of([Spanned(np.array(ids, np.int32), np.array([[0, len(ids)]])) for ids in sequences])


def mask_of(row):
    return Mask(*map(jnp.asarray, (row.position, row.end, row.keys)))


def test_branches_see_their_shared_prefix_but_not_each_other():
    tree = tree_of([[5, 6, 7], [5, 6, 8]])
    (row,) = tree.rows(4, 4)
    entries = jnp.arange(4) + tree.cache_size
    assert (row.tokens.tolist(), row.position[entries].tolist()) == ([5, 6, 7, 8], [0, 1, 2, 2])
    assert mask_of(row).visible(entries, entries).tolist() == [
        [1, 0, 0, 0],
        [1, 1, 0, 0],
        [1, 1, 1, 0],
        [1, 1, 0, 1],
    ]


@given(st.lists(st.lists(st.integers(1, 3), min_size=1, max_size=12), min_size=1, max_size=10), st.integers(1, 3))
def test_wherever_the_tree_is_cut_each_distinct_prefix_is_run_once_and_sees_exactly_itself(sequences, tiles):
    tree = tree_of(sequences)
    cache, prefixes = np.zeros(tree.cache_size, int), []
    for row in tree.rows(2 * tiles, 2):
        entries, mask = np.concatenate([cache, row.tokens]), mask_of(row)
        for place, token in enumerate(row.tokens):
            keys = row.keys[place // 2]
            seen = keys[np.asarray(mask.visible(jnp.array([len(cache) + place]), jnp.asarray(keys)))[0]]
            assert len(seen) > 0  # a row of the mask that is all false would attend to everything
            if token:
                assert row.position[seen].tolist() == list(range(len(seen)))
                assert len(seen) == 1 or row.parent[place] == seen[-2]
                prefixes.append(tuple(entries[seen]))
        cache = entries[row.keep]
    assert sorted(prefixes) == sorted({tuple(ids[: n + 1]) for ids in sequences for n in range(len(ids))})


@pytest.mark.parametrize("row_tokens", [0, 64])
def test_a_steps_state_is_the_same_alone_and_in_any_batch(tiny_model, pair, row_tokens):
    # One trace is a prefix of another, one is repeated, and two have the same tokens cut into other steps.
    odd = [Trace("p", ["a", "b"]), Trace("p", ["a"]), Trace("p", ["a\nb"]), Trace("p", ["a", "b"])]
    traces = [*pair[::-1], *odd]
    alone = np.concatenate([step_states(tiny_model, [trace]) for trace in traces])
    assert error(step_states(tiny_model, traces, row_tokens=row_tokens), alone) < 1e-5


def test_a_chunk_may_end_in_the_middle_of_a_trace(tiny_model, pair):
    chunks = extract(tiny_model, Tokens.of(tiny_model, pair), [Feature((4,))], chunk_steps=5)
    assert error(np.concatenate([pooled for _, (pooled,) in chunks]), step_states(tiny_model, pair, -1)) < 1e-5


def test_no_traces_give_no_states(tiny_model):
    assert step_states(tiny_model, []).shape == (0, 48)


@pytest.mark.parametrize("layers", [(5,), (-6,), (), (4, -1), (1.5,)])
def test_impossible_layers_are_refused(tiny_model, pair, layers):
    with pytest.raises(InputError, match="The layers"):
        step_states(tiny_model, pair, layers)


def test_running_out_of_device_memory_names_the_setting_to_lower(tiny_model, pair, monkeypatch):
    def exhausted(*_, **__):
        raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory allocating 1 bytes.")

    monkeypatch.setattr(type(tiny_model.decoder), "__call__", exhausted)
    with pytest.raises(InputError, match=r"Lower features\.row_tokens .* from 128"):
        step_states(tiny_model, pair, row_tokens=128)


def test_tiles_that_take_only_the_keys_they_need_give_the_same_states(tiny_model, pair, monkeypatch):
    expected = step_states(tiny_model, pair, row_tokens=256)
    monkeypatch.setattr(attention, "_CPU_LOGITS", 1)
    jax.clear_caches()
    assert error(step_states(tiny_model, pair, row_tokens=256), expected) < 1e-5
    jax.clear_caches()


def test_a_tree_is_cut_between_its_branches_and_stays_whole_if_they_are_short():
    def sizes(sequences):
        spanned = [Spanned(np.array(ids, np.int32), np.array([[len(ids) - 1, len(ids)]])) for ids in sequences]
        return [len(tree.token) for tree in partition.split(spanned, 2, most_repeated=0.1)[0]]

    assert sizes([[1] * 50 + [2] * 10, [1] * 50 + [3] * 10, [4] * 50]) == [70, 50]
    assert sizes([[1] * 50 + [2] * 10, [1] * 50 + [3] * 10]) == [70]


@pytest.mark.parametrize("order", [1, -1])
def test_a_stream_that_fails_stops_the_other(order):
    with pytest.raises(ZeroDivisionError):
        devices.side_by_side([itertools.count(), (1 / n for n in range(1))][::order])
