"""Mistral, Gemma 3 and Phi-3 against Hugging Face. The configs are spelt as the published ones are, at a small size."""

import dataclasses
import json

import jax
import numpy as np
import pytest
import safetensors.numpy
import torch
import transformers

from audit_jax import InputError, Trace, load_model, step_states
from audit_jax.coupling import network
from audit_jax.coupling.row_layout import RowLayout
from audit_jax.model.architecture import Architecture
from audit_jax.model.attention import Mask
from audit_jax.model.checkpoint import Checkpoint
from audit_jax.states.extract import extract
from audit_jax.states.features import LOG_PROB, Feature
from audit_jax.states.tokens import Tokens
from tests import checkpoints
from tests.checkpoints import error, reference_states

GEMMA = {
    "head_dim": 16,
    "query_pre_attn_scalar": 9,
    "sliding_window": 24,
    "sliding_window_pattern": 2,
    "rope_theta": 1e6,
    "rope_local_base_freq": 1e3,
    "rope_scaling": {"rope_type": "linear", "factor": 8.0},
}
PHI = {"pad_token_id": 0, "eos_token_id": 2, "sliding_window": 24}
LONGROPE = {
    "partial_rotary_factor": 0.5,
    "original_max_position_embeddings": 512,
    "rope_scaling": {"type": "longrope", "short_factor": [1.0, 1.5, 3.0], "long_factor": [2.0, 9.0, 30.0]},
}
MISTRAL = {"sliding_window": 24, "head_dim": 16}
CASES = {
    "mistral": ("mistral", MISTRAL),
    "mistral with layer types": ("mistral", MISTRAL | {"layer_types": ["full_attention", "sliding_attention"]}),
    "gemma3 text": ("gemma3_text", GEMMA),
    "gemma3 multimodal": ("gemma3", GEMMA),
    "phi3": ("phi3", PHI),
    "phi3 with longrope": ("phi3", PHI | LONGROPE | {"tie_word_embeddings": True}),
}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {
        case: checkpoints.write(tmp_path_factory.mktemp(kind), kind, num_hidden_layers=2, **settings)
        for case, (kind, settings) in CASES.items()
    }


def assert_parity(model, reference, folder, traces):
    """Every layer's states and the log-probabilities, from one prefix tree in several rows."""
    features = [*(Feature((layer,)) for layer in range(3)), LOG_PROB]
    ((_, (*states, log_probs)),) = extract(model, Tokens.of(model, traces), features, row_tokens=128)
    assert error(np.stack(states), reference_states(folder, traces, model=reference)) < 1e-4
    tokenizer, expected = transformers.PreTrainedTokenizerFast.from_pretrained(folder), []
    for trace in traces:
        ids, spans = checkpoints.tokenize(tokenizer, trace)
        logs = reference(torch.tensor([ids])).logits[0].log_softmax(-1).detach().numpy()
        expected += [np.mean([logs[at - 1, ids[at]] for at in span]) for span in spans]
    np.testing.assert_allclose(log_probs[:, 0], expected, rtol=1e-4)


@pytest.mark.filterwarnings("error:.*not read")
@pytest.mark.parametrize("case", CASES)
def test_every_layer_and_the_log_probabilities_match(folders, case, pair):
    reference = transformers.AutoModelForCausalLM.from_pretrained(folders[case])
    assert_parity(load_model(folders[case], "float32"), reference, folders[case], pair)


@pytest.mark.parametrize(
    ("case", "settings"),
    [
        ("mistral", {"target_modules": "all-linear"}),
        ("phi3", {"target_modules": "all-linear", "use_dora": True}),
        ("gemma3 text", {"target_modules": ["embed_tokens", "q_proj"], "modules_to_save": ["norm"]}),
        ("gemma3 text", {"target_modules": ["embed_tokens", "lm_head"], "use_dora": True}),
        ("gemma3 multimodal", {"target_modules": "all-linear", "rank_pattern": {"language_model.*up_proj": 2}}),
    ],
)
def test_an_adapter_gives_the_model_as_it_was_trained(folders, case, settings, tmp_path, pair):
    trained = checkpoints.adapt(folders[case], tmp_path, **settings)
    assert_parity(load_model(tmp_path, "float32"), trained, folders[case], pair)


@pytest.mark.parametrize("case", ["gemma3 multimodal", "phi3 with longrope"])
def test_the_published_spelling_of_a_config_means_the_same(folders, case, tmp_path):
    kind, settings = CASES[case]
    stated = checkpoints.SHAPE | settings | {"num_hidden_layers": 2}
    stated = {"text_config": stated} if kind == "gemma3" else stated
    (tmp_path / "config.json").write_text(json.dumps({"model_type": kind, **stated}))
    arch = Architecture.read(tmp_path / "config.json")
    assert arch == Checkpoint(str(folders[case])).architecture
    assert arch.context == (2048 if kind == "gemma3" else 512)


def test_the_multimodal_checkpoint_has_the_published_names_and_a_vision_tower_with_layers(folders):
    names = safetensors.numpy.load_file(folders["gemma3 multimodal"] / "model.safetensors")
    assert any(name.startswith("vision_tower.") and ".layers.0.self_attn." in name for name in names)
    tensors = Checkpoint(str(folders["gemma3 multimodal"])).tensors
    assert tensors["norm.weight"].name == "language_model.model.norm.weight"


def test_a_trace_that_would_need_longropes_long_factors_is_refused(folders):
    model = load_model(folders["phi3 with longrope"], "float32")
    with pytest.raises(InputError, match="context of 512 tokens, beyond which its rotary scheme, longrope"):
        step_states(model, [Trace("Count.", [f"{i} plus {i} is {2 * i}." for i in range(140)])], -1)


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"model_type": "gemma3_text", "attn_logit_softcapping": 50.0}, "attn_logit_softcapping"),
        ({"model_type": "gemma3", "text_config": {"final_logit_softcapping": 30.0}}, "final_logit_softcapping"),
        ({"model_type": "gemma3_text", "use_bidirectional_attention": True}, "use_bidirectional_attention"),
        ({"model_type": "gemma3", "quantization_config": {"bits": 4}}, "quantized"),
        ({"model_type": "mistral", "partial_rotary_factor": 0.5}, "partial_rotary_factor"),
    ],
)
def test_a_setting_that_the_decoder_lacks_is_refused_by_name(stated, message, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(stated))
    with pytest.raises(InputError, match=f"{message} .*not supported"):
        Architecture.read(tmp_path / "config.json")


def test_a_setting_of_a_new_family_changes_the_fingerprint(tmp_path):
    original = Checkpoint(str(checkpoints.write(tmp_path, "gemma3_text", **GEMMA))).fingerprint
    checkpoints.edit_json(tmp_path / "config.json", query_pre_attn_scalar=10)
    assert Checkpoint(str(tmp_path)).fingerprint != original


@pytest.mark.parametrize("case", ["mistral", "gemma3 multimodal", "phi3 with longrope"])
def test_a_pretrained_coupling_network_starts_as_the_checkpoint(folders, case):
    checkpoint, words = Checkpoint(str(folders[case])), np.arange(100, 140)
    layout = RowLayout(prose=8, claims=16, sizes=(2,), scalar=(False,))
    arch = dataclasses.replace(checkpoint.architecture, vocabulary=layout.first_word + len(words))
    made = network.initial(arch, layout, False, "float32", 0)
    network.take_pretrained(made, checkpoint, words, 0)
    slots, decoder = jax.numpy.arange(len(words)), made.decoder
    mask = Mask(slots, jax.numpy.full(len(words), len(words)))
    states, _ = decoder(layout.first_word + slots, mask, decoder.empty_cache(0), None, {2})
    expected = transformers.AutoModelForCausalLM.from_pretrained(folders[case])(torch.tensor(words[None])).logits[0]
    np.testing.assert_allclose(made.output(states[2])[:, layout.first_word :], expected.detach()[:, words], atol=1e-4)
