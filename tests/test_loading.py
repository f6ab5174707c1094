"""A checkpoint either loads as its config describes it, or is refused with the cause."""

import hashlib
import json
import shutil

import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy

from audit_jax import InputError, devices, load_model, step_states
from audit_jax.model import Model, weights
from audit_jax.model.architecture import Architecture
from audit_jax.model.checkpoint import Checkpoint
from tests import checkpoints


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "copy")


def edit_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


def edit_tensors(folder, changes):
    tensors = safetensors.numpy.load_file(folder / "model.safetensors") | changes
    safetensors.numpy.save_file({k: v for k, v in tensors.items() if v is not None}, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "gpt2"}, "architecture 'gpt2' is not supported"),
        ({"hidden_act": "gelu"}, "activation 'gelu'"),
        ({"quantization_config": {"bits": 4}}, "quantized"),
        ({"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}}, "scheme 'dynamic'"),
        ({"hidden_size": "wide"}, "config.json: .*hidden_size"),
        ({"intermediate_size": 96}, r"mlp.\w+.weight is F32 \[48, 80\], but the config calls for"),
        (
            {"hidden_size": 2**16, "intermediate_size": 2**22},
            r"needs [\d.]+ GB of memory in bfloat16, and [\d.]+ GB is",
        ),
    ],
)
def test_a_config_that_cannot_be_run_is_refused(folder, changes, message):
    edit_config(folder, **changes)
    with pytest.raises(InputError, match=message):
        load_model(folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model.layers.1.self_attn.q_norm.weight": None}, "lacks tensor layers.1.self_attn.q_norm.weight"),
        ({"score.weight": np.zeros(3, np.float32)}, "unexpected tensor score.weight"),
        ({"model.norm.weight": np.zeros(48, np.int8)}, "model.norm.weight is I8"),
    ],
)
def test_no_tensor_is_skipped_silently(folder, changes, message):
    edit_tensors(folder, changes)
    with pytest.raises(InputError, match=message):
        load_model(folder)


def test_a_cut_off_weights_file_is_named(folder):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"model\.safetensors is cut off"):
        load_model(folder)


def test_a_missing_shard_is_named(tmp_path):
    shard = sorted(checkpoints.write(tmp_path, shard="60KB").glob("*.safetensors"))[1]
    shard.unlink()
    with pytest.raises(InputError, match=f"{shard.name} is missing"):
        load_model(tmp_path)


def test_a_model_that_cannot_be_downloaded_is_named_and_no_other_is_tried(monkeypatch):
    asked = []

    def refuse(name, **_):
        asked.append(name)
        raise OSError("403 Forbidden")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", refuse)
    with pytest.raises(InputError, match=r"'owner/absent' is not a folder here.*403"):
        load_model("owner/absent")
    assert asked == ["owner/absent"]


def test_float16_is_not_offered(tiny):
    with pytest.raises(InputError, match="Use bfloat16 or float32"):
        load_model(tiny, "float16")


def test_a_non_finite_state_stops_the_run(folder, pair):
    edit_tensors(folder, {"model.norm.weight": np.full(48, np.inf, np.float32)})
    with pytest.raises(InputError, match="non-finite state"):
        step_states(load_model(folder, "float32"), pair)


def test_without_a_head_only_log_probabilities_fail(folder, pair, tiny_model):
    edit_tensors(folder, {"lm_head.weight": None})
    model = load_model(folder, "float32")
    np.testing.assert_array_equal(step_states(model, pair), step_states(tiny_model, pair))
    with pytest.raises(InputError, match="no output head"):
        _ = model.head


def test_the_fingerprint_follows_the_content_and_opens_no_weights(tiny, folder, monkeypatch):
    monkeypatch.setattr(weights, "load_decoder", None)
    original = Model(Checkpoint(str(tiny))).checkpoint.fingerprint
    assert Checkpoint(str(folder)).fingerprint == original
    edit_tensors(folder, {"model.norm.weight": np.ones(48, np.float32)})
    retrained = Checkpoint(str(folder)).fingerprint
    edit_config(folder, rms_norm_eps=1e-3)
    assert len({original, retrained, Checkpoint(str(folder)).fingerprint}) == 3


def test_a_weights_file_is_hashed_once(folder, monkeypatch):
    first = Checkpoint(str(folder)).fingerprint
    monkeypatch.setattr(hashlib, "file_digest", None)
    assert Checkpoint(str(folder)).fingerprint == first


def test_the_papers_model_is_read_as_published_and_needs_8_gb_in_bfloat16(shared_data, monkeypatch):
    folder = shared_data / "model_configs/Qwen3-4B-Instruct-2507"
    arch = Architecture.read(folder / "config.json")
    assert (arch.layers, arch.width, arch.heads, arch.kv_heads, arch.head_dim) == (36, 2560, 32, 8, 128)
    assert arch.rotary.frequencies[32] == pytest.approx(5e6**-0.5)
    monkeypatch.setattr(devices, "free_memory", lambda: 12e9)
    Model(Checkpoint(str(folder))).require_room()
    with pytest.raises(InputError, match=r"needs 16\.9 GB"):
        Model(Checkpoint(str(folder)), "float32").require_room()
