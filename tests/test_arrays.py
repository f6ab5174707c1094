import os
import signal

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from audit_jax import InputError
from audit_jax.runtime import stopping
from audit_jax.storage import checkpoints, files


def test_a_training_state_comes_back_exactly(tmp_path):
    def state(seed):
        weights = nnx.state(nnx.Linear(2, 3, param_dtype=jnp.bfloat16, rngs=nnx.Rngs(seed)))
        rest = {"step": seed, "none": np.zeros((0, 2)), "exact": np.full(2, seed / 3)}
        return jax.tree.map(np.asarray, {"weights": weights, "optimizer": optax.adam(1).init(weights), **rest})

    checkpoints.save(tmp_path / "a", state(7))
    found = checkpoints.load(tmp_path / "a", state(0))
    assert jax.tree.all(jax.tree.map(lambda a, b: type(a) is type(b) and bool(np.all(a == b)), found, state(7)))
    with pytest.raises(InputError, match="holds other arrays"):
        checkpoints.load(tmp_path / "a", state(0) | {"exact": np.zeros(3)})


def test_a_save_that_is_cut_short_leaves_the_old_tree_and_the_next_clears_up(tmp_path):
    checkpoints.save(tmp_path, [np.ones(2)])
    with pytest.MonkeyPatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(files, "write_json", None)
        checkpoints.save(tmp_path, [np.full(2, 2.0)])
    assert checkpoints.load(tmp_path, [np.zeros(2)])[0].tolist() == [1, 1] and len(list(tmp_path.iterdir())) == 3
    checkpoints.save(tmp_path, [np.full(2, 3.0)])
    assert checkpoints.load(tmp_path, [np.zeros(2)])[0].tolist() == [3, 3] and len(list(tmp_path.iterdir())) == 2


def test_damage_to_any_file_is_an_error_or_harmless(tmp_path):
    tree, errors = [np.random.default_rng(0).random(500)], 0
    checkpoints.save(tmp_path, tree, {"threshold": 0.25})
    for path in files.under(tmp_path):
        whole = path.read_bytes()
        middle = len(whole) // 2
        flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
        for content in (whole[:middle], flipped, whole.replace(b"0.25", b"0.75")):
            path.write_bytes(content)
            try:
                assert (checkpoints.load(tmp_path, [np.zeros(500)])[0] == tree[0]).all()
                assert checkpoints.about(tmp_path) == {"threshold": 0.25}
            except files.Damaged as error:
                errors += str(tmp_path) in str(error)
        path.write_bytes(whole)
    assert errors >= 5


def test_a_full_disk_is_a_message_and_keeps_what_was_saved(tmp_path, full_disk):
    checkpoints.save(tmp_path / "a", [np.ones(9000)])
    files.write_json(tmp_path / "b.json", {"old": 1})
    with full_disk(20_000):
        with pytest.raises(InputError, match="a could not be written"):
            checkpoints.save(tmp_path / "a", [np.random.default_rng(0).random(9000)])
        with pytest.raises(InputError, match=r"b\.json could not be written"):
            files.write_json(tmp_path / "b.json", {"new": "x" * 30_000})
    assert checkpoints.load(tmp_path / "a", [np.zeros(9000)])[0].all() and files.read_json(tmp_path / "b.json") == {
        "old": 1
    }
    assert len([*tmp_path.glob("*"), *tmp_path.glob("a/*")]) == 4


def test_a_deferred_stop_waits_for_the_outermost_block():
    seen = []
    with pytest.raises(stopping.Stopped), stopping.deferred() as outer:
        with stopping.deferred() as inner:
            seen.append(inner())
            os.kill(os.getpid(), signal.SIGTERM)
            seen.append(inner())
        seen.append(outer())
    assert seen == [False, True, True]
