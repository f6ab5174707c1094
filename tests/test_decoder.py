"""Parity with Hugging Face."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import transformers

from audit_jax import InputError, Trace, load_model, step_states
from audit_jax.config import SMALL_MODEL
from audit_jax.model import attention
from audit_jax.states.extract import extract
from audit_jax.states.features import LOG_PROB, Feature
from audit_jax.states.tokens import Tokens
from tests import checkpoints
from tests.checkpoints import error, reference_states

LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512, "rope_theta": 1e4}
RANDOM = {
    "qwen3": {"kind": "qwen3", "tie_word_embeddings": True},
    "qwen3 sharded, yarn": {"kind": "qwen3", "shard": "60KB", "rope_parameters": YARN, "attention_bias": True},
    "qwen2": {"kind": "qwen2"},
    "qwen2 with windows": {"kind": "qwen2", "use_sliding_window": True, "sliding_window": 24, "max_window_layers": 2},
    "llama without prefix or head": {"kind": "llama", "headless": True, "num_key_value_heads": 4},
    "llama3 with biases": {
        "kind": "llama",
        "attention_bias": True,
        "mlp_bias": True,
        "rope_parameters": LLAMA3 | {"original_max_position_embeddings": 64, "rope_theta": 5e4},
    },
}


def every_layer(model, traces, row_tokens=0):
    features = [Feature((layer,)) for layer in range(model.checkpoint.architecture.layers + 1)]
    ((_, pooled),) = extract(model, Tokens.of(model, traces), features, row_tokens=row_tokens)
    return np.stack(pooled)


@pytest.mark.parametrize("name", RANDOM)
def test_float32_states_match_at_every_layer(name, tmp_path, pair):
    folder = checkpoints.write(tmp_path, **RANDOM[name])
    assert error(every_layer(load_model(folder, "float32"), pair, 128), reference_states(folder, pair)) < 1e-4


def test_real_weights_match_in_float32_and_in_bfloat16_err_no_more_than_hugging_face(pair):
    try:
        model = load_model(SMALL_MODEL, "float32")
    except InputError as refusal:
        if "could not be downloaded" not in str(refusal):
            raise
        pytest.skip("the hub can't be reached")
    traces = pair[2::2]
    exact = reference_states(SMALL_MODEL, traces)
    assert error(every_layer(model, traces), exact) < 1e-4
    ours, theirs = every_layer(load_model(SMALL_MODEL), traces), reference_states(SMALL_MODEL, traces, torch.bfloat16)
    for layer in range(1, len(exact)):
        assert error(ours[layer], exact[layer]) <= error(theirs[layer], exact[layer])


def test_bfloat16_errs_no_more_than_hugging_face_on_random_weights(tiny, pair):
    exact = reference_states(tiny, pair)
    ours, theirs = every_layer(load_model(tiny), pair), reference_states(tiny, pair, torch.bfloat16)
    assert 0 < np.linalg.norm(ours - exact) <= np.linalg.norm(theirs - exact)


def test_the_default_feature_averages_the_last_four_layers_and_last_token_pooling_takes_one(tiny, tiny_model, pair):
    states = step_states(tiny_model, pair)
    assert states.dtype == np.float32 and error(states, reference_states(tiny, pair)[-4:].mean(axis=0)) < 1e-4
    last = step_states(tiny_model, pair, layers=2, pooling="last", row_tokens=64)
    assert error(last, reference_states(tiny, pair, pooling="last")[2]) < 1e-4


def test_the_older_spelling_of_the_rotary_settings_gives_the_same_states(tmp_path, pair):
    folder = checkpoints.write(tmp_path, rope_parameters=YARN | {"rope_theta": 300.0})
    expected = reference_states(folder, pair)[-1]
    config = json.loads((folder / "config.json").read_text())
    del config["rope_parameters"]
    old = {
        "rope_theta": 300.0,
        "rope_scaling": {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512},
    }
    (folder / "config.json").write_text(json.dumps(config | old))
    assert error(step_states(load_model(folder, "float32"), pair, -1), expected) < 1e-4


def test_a_trace_much_longer_than_a_row_matches(tiny, tiny_model):
    traces = [Trace("Count.", [f"{i} plus {i} is {2 * i}." for i in range(140)])]
    assert len(next(Tokens.of(tiny_model, traces).between(0, 140)).ids) > 1100
    assert error(step_states(tiny_model, traces, -1), reference_states(tiny, traces)[-1]) < 1e-4


@pytest.mark.parametrize("tied", [True, False])
def test_log_probabilities_match(tied, tmp_path, pair):
    folder = checkpoints.write(tmp_path, tie_word_embeddings=tied)
    reference, expected = transformers.AutoModelForCausalLM.from_pretrained(folder), []
    for trace in pair:
        ids, spans = checkpoints.tokenize(transformers.AutoTokenizer.from_pretrained(folder), trace)
        logs = reference(torch.tensor([ids])).logits[0].log_softmax(-1).detach().numpy()
        expected += [np.mean([logs[at - 1, ids[at]] for at in span]) for span in spans]
    model = load_model(folder, "float32")
    ((_, (found,)),) = extract(model, Tokens.of(model, pair), [LOG_PROB], row_tokens=64)
    np.testing.assert_allclose(found[:, 0], expected, rtol=1e-4)


def test_the_fused_attention_kernel_has_the_reference_paths_arithmetic():
    rng = np.random.default_rng(0)
    q, k, v = (jnp.asarray(rng.normal(size=(3, *shape, 16)), jnp.float32) for shape in ((8, 6), (20, 2), (20, 2)))
    visible = jnp.asarray(rng.random((3, 8, 20)) < 0.4).at[..., 0].set(True)
    with jax.default_device(jax.devices("cpu")[0]):
        expected = attention.grouped(q, k, v, visible)
    dtype, tolerance = (jnp.bfloat16, 0.1) if jax.default_backend() == "gpu" else (jnp.float32, 1e-5)
    found = attention.fused(*(x.astype(dtype) for x in (q, k, v)), visible)
    np.testing.assert_allclose(found.astype(jnp.float32), expected, atol=tolerance)


def test_extraction_through_the_fused_kernel_gives_the_same_states(tmp_path, pair, monkeypatch):
    if jax.default_backend() != "cpu":
        pytest.skip("on an accelerator the other tests take this path")
    folder, calls = checkpoints.write(tmp_path, rms_norm_eps=2e-6), []  # an architecture that is not compiled yet
    monkeypatch.setattr(attention, "_cudnn_suits", lambda q: not calls.append(q))
    assert error(step_states(load_model(folder, "float32"), pair, -1), reference_states(folder, pair)[-1]) < 1e-4
    assert calls


def test_float32_asks_for_the_highest_precision_in_every_product(tiny_model):
    decoder = tiny_model.decoder
    mask = attention.Mask(jnp.arange(128), jnp.full(128, 128), jnp.arange(128)[None])
    program = jax.jit(lambda: decoder(jnp.arange(64), mask, decoder.empty_cache(64), jnp.arange(64), {1})).lower()
    products = [line for line in program.as_text().splitlines() if "dot_general" in line]
    assert len(products) >= 7 and all("HIGHEST" in line for line in products)
