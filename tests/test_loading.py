"""A checkpoint either loads as its config describes it, or is refused with the cause."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import hypothesis
import jax
import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
import transformers
from hypothesis import strategies as st

from audit_jax import InputError, load_model, step_states
from audit_jax.model import naming, weights
from audit_jax.model.architecture import Architecture
from audit_jax.model.checkpoint import Checkpoint
from audit_jax.model.loading import Model
from audit_jax.runtime import devices
from tests import checkpoints
from tests.checkpoints import error, reference_states

ZEROS = np.zeros(48, np.float32)


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "copy")


def edit_config(folder, **changes):
    checkpoints.edit_json(folder / "config.json", **changes)


def edit_tensors(folder, changes):
    checkpoints.edit_tensors(folder / "model.safetensors", changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "gpt2"}, "architecture 'gpt2' is not supported"),
        ({"hidden_act": "gelu"}, "activation 'gelu'"),
        ({"quantization_config": {"bits": 4}}, "quantized"),
        ({"rope_parameters": {"rope_type": "proportional", "rope_theta": 1e4}}, "scheme 'proportional'"),
        ({"hidden_size": "wide"}, "config.json: .*hidden_size"),
        ({"intermediate_size": 96}, r"mlp.\w+.weight is F32 \[80, 48\], but the config calls for"),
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
        ({"model.gate.weight": ZEROS}, "unexpected tensor gate.weight"),
        ({"model.layers.0.mlp.up_proj.bias": ZEROS}, "unexpected tensor layers.0.mlp.up_proj.bias"),
        ({"model.layers.4.mlp.up_proj.weight": ZEROS}, "unexpected tensor layers.4"),
        ({"lm_head.bias": ZEROS}, "unexpected tensor lm_head.bias"),
        ({"model.embed_tokens.weight": None}, "lacks tensor embed_tokens.weight"),  # the head is not tied to it
        ({"module.model.norm.weight": ZEROS}, "norm.weight twice"),
        ({"critic.layers.0.mlp.up_proj.weight": ZEROS}, "several models, under critic. and model."),
        ({"model.layers.0.mlp.up_proj.lora_A.default.weight": ZEROS}, "adapter's tensors.*merge_and_unload"),
        ({"prompt_encoder.default.embedding.weight": ZEROS}, "learnt prompt"),
        ({"model.norm.weight": np.zeros(48, np.int8)}, "model.norm.weight is I8"),
    ],
)
def test_no_tensor_is_skipped_silently(folder, changes, message):
    edit_tensors(folder, changes)
    with pytest.raises(InputError, match=message):
        load_model(folder)


class Holder(torch.nn.Module):
    def __init__(self, **parts):
        super().__init__()
        for name, part in parts.items():
            self.add_module(name, part)


def checkpointed(model):
    from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper

    model.model.layers = torch.nn.ModuleList(map(checkpoint_wrapper, model.model.layers))
    return model


WRAPPERS = {
    "data parallel": torch.nn.DataParallel,
    "compiled": lambda model: torch.compile(torch.nn.DataParallel(model), backend="eager"),
    "each layer wrapped": checkpointed,
    "Lightning": lambda model: Holder(model=model),
    "value head": lambda model: Holder(pretrained_model=model, v_head=Holder(summary=torch.nn.Linear(48, 1))),
    "renamed backbone": lambda model: Holder(trunk=model.model, lm_head=model.lm_head, score=torch.nn.Linear(48, 2)),
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_tensors_under_a_training_wrapper_load(tiny, folder, pair, wrap):
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny)
    parameters = torch.nn.Module.named_parameters(wrap(model))
    safetensors.torch.save_file({name: tensor.data for name, tensor in parameters}, folder / "model.safetensors")
    loaded = load_model(folder, "float32")
    assert error(step_states(loaded, pair[:1], layers=[-1]), reference_states(tiny, pair[:1])[-1]) < 1e-5
    np.testing.assert_array_equal(loaded.head, model.lm_head.weight.data)


@hypothesis.given(st.lists(st.sampled_from(["module", "_orig_mod", "_fsdp_wrapped_module", "model", "llm", "policy"])))
def test_any_stack_of_wrappers_is_seen_through(tiny, wrappers):
    names = safetensors.numpy.load_file(tiny / "model.safetensors")
    stored = {name.removeprefix("model."): ".".join([*wrappers, name]) for name in names}
    arch = Architecture.read(tiny / "config.json")
    assert naming.backbone("tiny", arch, [*stored.values(), "v_head.layers.0.weight"]) == stored


def test_a_classifier_loads_as_its_backbone(tiny, folder, pair):
    transformers.AutoModelForTokenClassification.from_pretrained(tiny).save_pretrained(folder)
    assert "score.bias" in safetensors.numpy.load_file(folder / "model.safetensors")
    assert (
        error(step_states(load_model(folder, "float32"), pair[:1], layers=[-1]), reference_states(folder, pair[:1])[-1])
        < 1e-5
    )


def test_what_lies_beside_the_backbone_and_is_no_head_is_named(folder):
    edit_tensors(folder, {"projector.weight": ZEROS})
    with pytest.warns(UserWarning, match="not read.*projector.weight"):
        load_model(folder)


def test_tied_weights_may_be_stored_as_the_head_alone(tmp_path, pair):
    checkpoints.write(tmp_path, tie_word_embeddings=True)
    expected = reference_states(tmp_path, pair[:1])[-1]
    embedding = safetensors.numpy.load_file(tmp_path / "model.safetensors")["model.embed_tokens.weight"]
    edit_tensors(tmp_path, {"model.embed_tokens.weight": None, "lm_head.weight": embedding})
    model = load_model(tmp_path, "float32")
    assert error(step_states(model, pair[:1], layers=[-1]), expected) < 1e-5
    np.testing.assert_array_equal(model.head, embedding)


@pytest.mark.parametrize(("scheme", "context"), [("linear", 8192), ("dynamic", 2048)])
def test_rotary_scaling_in_the_older_spelling_loads(folder, pair, scheme, context):
    edit_config(folder, rope_parameters=None, rope_scaling={"type": scheme, "factor": 4.0}, rope_theta=5e3)
    model = load_model(folder, "float32")
    assert error(step_states(model, pair[:1], layers=[-1]), reference_states(folder, pair[:1])[-1]) < 1e-5
    assert model.checkpoint.architecture.context == context


def test_the_command_in_the_refusal_of_pickled_weights_converts_them(tmp_path):
    folder = checkpoints.write(tmp_path / "it's mine", tie_word_embeddings=True)
    tensors = transformers.AutoModelForCausalLM.from_pretrained(folder).state_dict()  # two of them share memory
    for shard in (0, 1):
        torch.save(dict(list(tensors.items())[shard::2]), folder / f"pytorch_model-0000{shard + 1}-of-00002.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(InputError, match=r"pytorch_model\.bin are never read") as refusal:
        load_model(folder)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(str(refusal.value).splitlines()[-1], shell=True, check=True, env=os.environ | {"PATH": path})
    np.testing.assert_array_equal(load_model(folder, "float32").head, tensors["lm_head.weight"])


def test_a_folder_has_no_revision(tiny):
    assert Checkpoint(str(tiny)).commit is None
    with pytest.raises(InputError, match="is a folder, so it has no revision 'v1'"):
        Checkpoint(str(tiny), "v1")


@pytest.mark.parametrize("variable", ["XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"])
def test_on_a_gpu_the_refusal_says_how_to_use_more_of_it(tiny, monkeypatch, variable):
    monkeypatch.setattr(devices, "free_memory", lambda: 1000)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setenv(variable, "0.5")
    with pytest.raises(InputError, match=rf"\(0\.5\): set {variable}=0\.95"):
        load_model(tiny)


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


def write_by_hand(folder):
    """A tied Llama in two shards whose bytes depend on no random numbers."""
    shape = {"vocab_size": 4, "hidden_size": 2, "intermediate_size": 2, "num_attention_heads": 1, "rope_theta": 1e4}
    config = {"model_type": "llama", "num_hidden_layers": 1, "tie_word_embeddings": True, **shape}
    matrices = [f"self_attn.{part}_proj" for part in "qkvo"] + [f"mlp.{part}_proj" for part in ("gate", "up", "down")]
    layer = dict.fromkeys(matrices, (2, 2)) | dict.fromkeys(["input_layernorm", "post_attention_layernorm"], (2,))
    shards = {"b": {"embed_tokens": (4, 2), "norm": (2,)}, "a": {f"layers.0.{k}": v for k, v in layer.items()}}
    index = {}
    for shard, shapes in shards.items():
        tensors = {f"model.{name}.weight": np.ones(size, np.float32) for name, size in shapes.items()}
        safetensors.numpy.save_file(tensors, folder / f"{shard}.safetensors")
        index |= dict.fromkeys(tensors, f"{shard}.safetensors")
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": index}))
    (folder / "config.json").write_text(json.dumps(config))


def test_the_fingerprint_is_that_by_which_version_0_1_0_keyed_states_and_scorers(tmp_path):
    write_by_hand(tmp_path)
    assert Checkpoint(str(tmp_path)).fingerprint == "d3f39a62cb1a8126ba590ca7"
    (tmp_path / "adapter_config.json").write_text("{}")
    assert Checkpoint(str(tmp_path), adapter=False).fingerprint == "d3f39a62cb1a8126ba590ca7"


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
