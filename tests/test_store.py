import dataclasses
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_jax import InputError, load_model, step_states
from audit_jax.model.loading import Model
from audit_jax.runtime import hosts
from audit_jax.states import extract, partition
from audit_jax.states.features import Feature
from audit_jax.states.store import StoredStates, stored_states
from audit_jax.states.tokens import Spanned, Tokens
from tests import checkpoints

LAST = Feature((4,))


@pytest.fixture
def passes(monkeypatch):
    """One entry for each chunk that went through the model."""
    seen, run = [], extract._run
    monkeypatch.setattr(extract, "_run", lambda *arguments: seen.append(1) or run(*arguments))
    return seen


def store(model, traces, root, *features):
    found = stored_states(model, Tokens.of(model, traces), features or [LAST], root, chunk_steps=12)
    return next(iter(found.values()))


def test_a_rerun_reads_the_states_without_loading_the_weights(tiny_model, pair, tmp_path, passes):
    first, unloaded = store(tiny_model, pair, tmp_path)[:], Model(tiny_model.checkpoint, "float32")
    np.testing.assert_array_equal(store(unloaded, pair, tmp_path)[:], first)
    assert len(passes) == 3 and "decoder" not in vars(unloaded)
    np.testing.assert_allclose(first, step_states(tiny_model, pair, -1), atol=1e-4)


def test_a_sweep_takes_one_forward_pass(tiny_model, pair, tmp_path, passes):
    store(tiny_model, pair, tmp_path, *(Feature((layer,)) for layer in range(5)))
    assert len(passes) == 3 and len(list(tmp_path.iterdir())) == 5


def test_the_key_follows_weights_tokens_layers_pooling_and_dtype_but_not_labels(tiny_model, pair, tmp_path):
    def key(model=tiny_model, traces=pair, feature=LAST):
        return store(model, traces, tmp_path / "states", feature).folder

    same_name = tmp_path / "model"
    keys = [key(load_model(checkpoints.write(same_name, seed=seed), "float32")) for seed in (0, 1)]
    assert keys[0] == key() == key(traces=[dataclasses.replace(trace, labels=None) for trace in pair])
    keys += [key(traces=pair[::-1]), key(feature=Feature((3,))), key(feature=Feature((4,), "last"))]
    keys += [key(Model(tiny_model.checkpoint, "bfloat16"))]
    assert len(set(keys)) == 6


def test_an_unwritten_chunk_is_an_error_and_a_chunk_of_zeros_is_not(tmp_path):
    states = StoredStates(tmp_path, (4, 3), 2)
    states.write(0, np.zeros((2, 3), np.float32)).result()
    assert states[0:2].tolist() == [[0, 0, 0]] * 2 and states.missing() == {2}
    with pytest.raises(InputError, match="missing or damaged"):
        states[2:4]


def test_only_missing_and_damaged_chunks_are_computed_again(tiny_model, pair, tmp_path, passes):
    states = store(tiny_model, pair, tmp_path)
    whole, damaged = states[:], states.folder / "c/2/0"
    (states.folder / "c/0/0").unlink()
    damaged.write_bytes(b"\1\2\3\4" + damaged.read_bytes()[4:])
    np.testing.assert_array_equal(store(tiny_model, pair, tmp_path)[:], whole)
    assert len(passes) == 3 + 2


def test_finished_chunks_outlive_a_failure_and_the_manifest_comes_last(tiny_model, pair, tmp_path, passes):
    counted = extract._run

    def failing(*arguments):
        if len(passes) == 2:
            raise MemoryError
        return counted(*arguments)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError, match="Finished chunks are kept"):
        patch.setattr(extract, "_run", failing)
        store(tiny_model, pair, tmp_path)
    assert not list(tmp_path.glob("*/manifest.json"))
    store(tiny_model, pair, tmp_path)
    assert len(passes) == 3 and list(tmp_path.glob("*/manifest.json"))


def test_states_that_would_not_fit_on_the_disk_are_refused_before_extraction(tiny_model, pair, tmp_path, passes):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError, match="Sweep fewer layers"):
        patch.setattr(shutil, "disk_usage", lambda _, usage=shutil.disk_usage(tmp_path): usage._replace(free=1000))  # noqa: B008
        store(tiny_model, pair, tmp_path)
    assert not passes


@pytest.mark.parametrize("name", ["zarr.json", "manifest.json"])
def test_a_damaged_description_is_written_again_and_costs_no_chunk(tiny_model, pair, tmp_path, passes, name):
    path = store(tiny_model, pair, tmp_path).folder / name
    whole = path.read_bytes()
    for content in (whole[:20], whole.replace(b"12", b"13")):
        path.write_bytes(content)
        store(tiny_model, pair, tmp_path)
        assert path.read_bytes() == whole and len(passes) == 3


def test_a_disk_that_fills_is_a_message_and_finished_chunks_stay(tiny_model, pair, tmp_path, passes, full_disk):
    states = store(tiny_model, pair, tmp_path)
    whole = states[:]
    (states.folder / "c/1/0").write_bytes(b"")
    with full_disk(1000), pytest.raises(InputError, match=r"could not be written \(.*\)\. Finished work is kept"):
        store(tiny_model, pair, tmp_path)
    assert states.missing() == {12}
    np.testing.assert_array_equal(store(tiny_model, pair, tmp_path)[:], whole)


def test_a_host_extracts_only_its_share_and_notices_an_unshared_folder(tiny_model, pair, tmp_path, monkeypatch):
    monkeypatch.setattr(hosts, "team", hosts.Team(count=2))
    with pytest.raises(InputError, match="that all hosts share"):
        store(tiny_model, pair, tmp_path)
    assert sorted(path.name for path in tmp_path.glob("*/c/*")) == ["0", "2"] and not list(tmp_path.glob("*/*.json"))


@given(st.lists(st.lists(st.integers(1, 3), min_size=1, max_size=9), min_size=1, max_size=12), st.integers(1, 5))
def test_on_any_number_of_devices_each_step_has_its_own_text_and_equal_steps_share_a_span(sequences, count):
    spanned = [Spanned(np.array(ids, np.int32), np.arange(len(ids))[:, None] + [0, 1]) for ids in sequences]
    trees, span_of_step = partition.split(spanned, count)

    def text(tree, node):
        return () if node < 0 else (*text(tree, tree.parent[node]), tree.token[node])

    texts = [text(tree, last) for tree in trees for last in tree.last]
    steps = [tuple(ids[: n + 1]) for ids in sequences for n in range(len(ids))]
    assert [texts[span] for span in span_of_step] == steps
    assert len(set(span_of_step)) == len(set(steps)) and len(trees) <= count
