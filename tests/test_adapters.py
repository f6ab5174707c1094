"""Adapters that PEFT saved give the model that PEFT trained, or are refused by name."""

import shutil

import ml_dtypes
import numpy as np
import peft
import pytest
import safetensors.numpy
import torch
import transformers

from audit_jax import InputError, load_model, step_states
from audit_jax.model.checkpoint import Checkpoint
from tests import checkpoints
from tests.checkpoints import adapt, edit_json, edit_tensors, error, reference_states

CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
Q = "base_model.model.model.layers.0.self_attn.q_proj"
BOTH = ["embed_tokens", "lm_head"]
UNTIED = {
    "all linear": {"target_modules": "all-linear", "task_type": "CAUSAL_LM", "lora_dropout": 0.1},
    "rslora": {"use_rslora": True, "layers_to_transform": [1, 3]},
    "patterns": {"rank_pattern": {"v_proj": 2, "proj": 9}, "alpha_pattern": {r"^model.layers.[01].*": 3, "q_proj": 5}},
    "DoRA": {"use_dora": True, "target_modules": ["k_proj", "up_proj", *BOTH]},
    "saved norms": {"modules_to_save": ["norm", "input_layernorm", "o_proj"]},
    "resized": {"vocabulary": 520},
    "classifier": {"loader": transformers.AutoModelForTokenClassification, "task_type": "TOKEN_CLS"},
    "headless": {"loader": transformers.AutoModel, "alpha_pattern": {"^layers.0.*": 3}},
    **{start: {"init_lora_weights": start} for start in ("gaussian", "orthogonal")},
}
TIED = {
    "biases": {"bias": "all", "use_dora": True},
    "biases of B": {"bias": "lora_only", "lora_bias": True, "target_modules": ["v_proj"]},
    **{
        f"{field} {'+'.join(modules)}{', resized' * bool(size)}{', kept tied' * tie}": {
            field: modules,
            "vocabulary": size,
            "ensure_weight_tying": tie,
        }
        for field in ("target_modules", "modules_to_save")
        for modules in (BOTH[:1], BOTH[1:], BOTH)
        for size, tie in ((None, False), (520, False), (None, True))
    },
}


@pytest.fixture(scope="module")
def tied(tmp_path_factory):
    return checkpoints.write(tmp_path_factory.mktemp("tied"), "qwen2", tie_word_embeddings=True, num_hidden_layers=2)


@pytest.fixture(scope="module")
def saved(tiny, tmp_path_factory):
    adapt(tiny, folder := tmp_path_factory.mktemp("adapter"))
    return folder


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "adapter")


@pytest.mark.parametrize("case", UNTIED | TIED)
def test_an_adapter_alone_gives_the_model_as_it_was_trained(case, tiny, tied, tmp_path, pair):
    base = tied if case in TIED else tiny
    trained = adapt(base, tmp_path, **(UNTIED | TIED)[case])
    model = load_model(tmp_path, "float32")
    assert error(step_states(model, pair[:1], layers=[-1]), reference_states(base, pair[:1], model=trained)[-1]) < 2e-5
    if head := trained.get_output_embeddings():
        assert error(np.asarray(model.head), head(torch.eye(48)).detach().numpy().T) < 1e-5


def test_an_adapter_beside_full_weights_goes_on_them_as_in_transformers(folder, pair):
    checkpoints.write(folder, seed=3)  # not the base that the adapter names
    expected = transformers.AutoModelForCausalLM.from_pretrained(folder)
    found = step_states(load_model(folder, "float32"), pair[:1], layers=[-1])
    assert error(found, reference_states(folder, pair[:1], model=expected)[-1]) < 2e-5
    with_adapter, without = Checkpoint(str(folder)), Checkpoint(str(folder), adapter=False)
    name = "layers.0.mlp.down_proj.weight"
    np.testing.assert_array_equal(without.read(name), expected.model.layers[0].mlp.down_proj.base_layer.weight.data)
    assert without.adapter is None and without.fingerprint != with_adapter.fingerprint


def test_the_sum_is_rounded_once(tiny, tmp_path):
    merged = adapt(tiny, tmp_path).merge_and_unload().model.layers[0].mlp.down_proj.weight.data.numpy()
    found = np.asarray(load_model(tmp_path).decoder.layers[0].down.kernel[...]).T
    assert (found == merged.astype(ml_dtypes.bfloat16)).mean() > 0.999


def test_the_tokenizer_and_config_beside_an_adapter_come_before_the_bases(tiny, folder):
    assert Checkpoint(str(folder)).tokenizer_folder == tiny.resolve()
    for path in [*tiny.glob("tokenizer*"), tiny / "config.json"]:
        shutil.copy(path, folder)
    rope = {"rope_type": "linear", "factor": 2.0, "rope_theta": 1e4}
    edit_json(folder / "config.json", rope_parameters=rope, quantization_config={"load_in_4bit": True})
    checkpoint = Checkpoint(str(folder))
    assert checkpoint.tokenizer_folder == folder
    assert checkpoint.architecture.rotary.frequencies[0] == 0.5


def test_the_fingerprint_follows_the_adapters_effect_and_no_name(tiny, saved, folder, tmp_path):
    original = Checkpoint(str(saved)).fingerprint
    edit_json(folder / CONFIG, base_model_name_or_path=str(shutil.copytree(tiny, tmp_path / "moved")), lora_dropout=0.2)
    assert Checkpoint(str(folder)).fingerprint == original
    edit_json(folder / CONFIG, lora_alpha=13)
    rescaled = Checkpoint(str(folder)).fingerprint
    edit_tensors(folder / WEIGHTS, {f"{Q}.lora_A.weight": np.ones((4, 48), np.float32)})
    assert len({Checkpoint(str(tiny)).fingerprint, original, rescaled, Checkpoint(str(folder)).fingerprint}) == 4


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"init_lora_weights": "pissa_niter_4"},
            "init_lora_weights='pissa_niter_4' is not supported.*merge_and_unload",
        ),
        ({"layer_replication": [[0, 4], [2, 4]]}, "layer_replication="),
        ({"alora_invocation_tokens": [3]}, "alora_invocation_tokens="),
        ({"trainable_token_indices": [3]}, "trainable_token_indices="),
        ({"use_next_years_lora": True}, "use_next_years_lora="),
        ({"use_dora": True}, "do not match adapter_config.json"),
        ({"r": 8}, r"lora_A.weight is F32 \[4, \d+\], but the config calls for"),
        ({"lora_alpha": "high"}, "adapter_config.json is damaged"),
        ({"base_model_name_or_path": None}, "names no base model. Set base_model_name_or_path"),
    ],
)
def test_settings_that_cannot_be_applied_are_refused(folder, changes, message):
    edit_json(folder / CONFIG, **changes)
    with pytest.raises(InputError, match=message):
        Checkpoint(str(folder))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({f"{Q}.lora_B.weight": None}, "q_proj.weight do not match"),
        ({f"{Q}.lora_A.weight": np.zeros(0, np.float32)}, r"is F32 \[0\]"),  # as saved from ungathered shards
        ({f"{Q}.lora_E": np.zeros(4, np.float32)}, "lora_E is not supported"),
        ({f"{Q}.lora_A.other.weight": np.zeros(4, np.float32)}, "lora_A.other.weight is not supported"),
        ({f"{Q}.lora_B.bias": np.zeros(64, np.float32)}, "changes layers.0.self_attn.q_proj.bias, which its base"),
    ],
)
def test_no_tensor_of_an_adapter_is_skipped(folder, changes, message):
    edit_tensors(folder / WEIGHTS, changes)
    with pytest.raises(InputError, match=message):
        Checkpoint(str(folder))


def test_an_adapter_for_another_base_is_refused(folder, tied):
    edit_json(folder / CONFIG, base_model_name_or_path=str(tied))
    with pytest.raises(InputError, match="the config calls for"):
        Checkpoint(str(folder))


def test_other_kinds_of_adapter_are_refused_beside_full_weights(tiny, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "copy")
    settings = peft.IA3Config(target_modules=["k_proj"], feedforward_modules=[])
    peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(tiny), settings).save_pretrained(folder)
    with pytest.raises(InputError, match="peft_type is 'IA3'"):
        load_model(folder)
    (folder / CONFIG).unlink()
    with pytest.raises(InputError, match=r"weights but no adapter_config\.json"):
        load_model(folder)


def test_a_pickled_or_empty_adapter_is_refused(folder):
    (folder / WEIGHTS).rename(folder / "adapter_model.bin")
    with pytest.raises(InputError, match=r"(?s)adapter_model\.bin are never read.*'adapter_model\.safetensors'"):
        Checkpoint(str(folder))
    safetensors.numpy.save_file({}, folder / WEIGHTS)
    with pytest.raises(InputError, match="holds no tensors"):
        Checkpoint(str(folder))


def test_an_adapter_in_a_subfolder_is_named(folder):
    with pytest.raises(InputError, match=r"one of its adapters' folders \(adapter/\)"):
        Checkpoint(str(folder.parent))
    with pytest.warns(UserWarning, match="without the adapters in adapter/"):
        Checkpoint(str(checkpoints.write(folder.parent)))
