import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_jax import config
from audit_jax.coupling import network as networks
from audit_jax.coupling import optimizer
from audit_jax.coupling.corpus import Corpus, learn_tokenizer
from audit_jax.coupling.inference import Runner, pieces
from audit_jax.coupling.objective import Batch, LossTargets, losses, support
from audit_jax.coupling.row_layout import BLANK, FIRST_TAG, START, RowLayout, VariantArrays
from audit_jax.coupling.sampling import GREEDY, Donors, choose, generate
from audit_jax.coupling.variants import VARIANTS
from audit_jax.errors import InputError
from audit_jax.model.decoder import Patch
from benchmarks.coupling_peer import Peer
from tests import coupling_toy

RULES = {name: VariantArrays.of(variant) for name, variant in VARIANTS.items()}
PLAIN = RULES["consistency"]


@pytest.fixture(scope="module")
def corpus():
    setting = coupling_toy.setting()
    return Corpus.of(setting, learn_tokenizer(setting), 64)


def make(corpus, surface=False, layers=2):
    model = config.coupling("own", 0.0, 1).model
    model.width, model.layers = 64, layers
    return networks.initial(networks.architecture(model, None, corpus.vocabulary), corpus.layout, surface, "float32", 0)


@pytest.fixture(scope="module")
def network(corpus):
    """Random, but likely to end an explanation."""
    made = make(corpus)
    made.output.kernel.set_value(made.output.kernel[...].at[:, FIRST_TAG].multiply(1.5))
    return made


@pytest.fixture(scope="module")
def batch(corpus):
    return Batch(corpus.tokens[:16], corpus.places[:16], np.ones(16, np.float32))


_gradient = jax.jit(jax.grad(losses, has_aux=True))


def gradient_of(network, batch, rules):
    return _gradient(network, LossTargets.of(batch, network.layout, rules), rules)


# padding, input, START | explanation, padding | tag, value, tag, value
LITERAL = {
    "consistency": "100000000 010000000 011000000 011100000 111110000 011101000 011101100 011101110 011101111",
    "no_claim_to_claim_attention": (
        "100000000 010000000 011000000 011100000 111110000 011101000 011101100 011100010 011100011"
    ),
    "claims_from_explanation_only": (
        "100000000 010000000 011000000 011100000 111110000 000101000 000101100 000101110 000101111"
    ),
}


@pytest.mark.parametrize("name", LITERAL)
def test_each_mask_is_the_matrix_written_out(name):
    mask = RowLayout(3, 5, (2, 2), (False, False)).mask(jnp.array([BLANK, 9, START, 9, BLANK, 2, 4, 3, 6]), RULES[name])
    rows = np.asarray(mask.visible(jnp.arange(9), jnp.arange(9))).astype(int)
    assert " ".join("".join(map(str, row)) for row in rows) == LITERAL[name]
    assert mask.position[np.array([1, 2, 3, 5, 6, 7, 8])].tolist() == list(range(7))


def test_gradients_pass_through_one_layer_exactly_where_the_mask_allows(corpus):
    decoder, layout = make(corpus, layers=1).decoder, RowLayout(3, 5, (2, 2), (False, False))
    tokens = jnp.array([BLANK, 9, START, 9, BLANK, 2, 4, 3, 6])

    @jax.jit
    @jax.jacrev
    def paths(embedded, rules):
        patch = Patch(jnp.array(0), jnp.ones(9, bool), embedded)
        return decoder(tokens, layout.mask(tokens, rules), decoder.empty_cache(0), None, {1}, patch)[0][1][:, 0]

    for name, literal in LITERAL.items():
        reached = np.abs(paths(np.random.default_rng(0).normal(size=(9, 64)), RULES[name])).sum(axis=2) > 0
        assert " ".join("".join(map(str, row)) for row in reached.astype(int)) == literal


def test_losses_and_gradients_are_those_of_hugging_faces_llama_without_the_padding(network, batch):
    gradient, terms = gradient_of(network, batch, PLAIN)
    peer = Peer(network)
    (expected := peer(*peer.packed(batch))).sum().backward()
    np.testing.assert_allclose(terms, expected.detach().cpu(), rtol=1e-5)
    for theirs, ours in zip(peer.parameters(), Peer(gradient).parameters(), strict=True):
        np.testing.assert_allclose(ours.detach().cpu(), theirs.grad.cpu(), atol=1e-5)


def test_each_variant_trains_only_what_it_says(network, batch, corpus):
    assert not np.asarray(gradient_of(network, batch, RULES["no_consistency"])[0].head.kernel).any()
    terms = gradient_of(network, batch, dataclasses.replace(PLAIN, prose_weight=np.array(0, np.float32)))[1]
    logs = np.asarray(jax.nn.log_softmax(jax.jit(jax.vmap(lambda row: network(row, PLAIN).logits))(batch.tokens)))
    layout, claim_losses = corpus.layout, []
    for row, row_logs in zip(batch.tokens, logs, strict=True):
        claim_losses += [row_logs[np.count_nonzero(row[layout.prose : layout.claims]), FIRST_TAG]]
        claim_losses += row_logs[np.arange(-3, 0), row[layout.claims + 1 :: 2]].tolist()
    assert terms[0] == pytest.approx(-np.mean(claim_losses), rel=1e-5)


def test_the_head_reads_the_mean_of_its_span(corpus):
    network, row, layout = make(corpus, surface=True), corpus.tokens[0], corpus.layout
    run = jax.jit(lambda rules: (network(row, rules), network.states(row, rules)[-1]))
    spans = {"input_only": (0, layout.prose), "claim_only": (layout.claims, None), "full_sequence": (0, None)}
    for name, bounds in (spans | {"surface_bottleneck": (layout.prose, layout.claims)}).items():
        forward, final = run(RULES[name])
        span = final[slice(*bounds)][row[slice(*bounds)] != BLANK]
        np.testing.assert_allclose(forward.pooled, span.mean(axis=0), atol=1e-5)
    words = jax.nn.softmax(network.output(span)).mean(axis=0) * corpus.vocabulary**0.5
    np.testing.assert_allclose(forward.head[0, :4], network.head(words)[:4], atol=1e-5)


def test_a_batch_in_trimmed_pieces_gives_the_whole_batchs_gradient_and_samples(monkeypatch):
    setting = coupling_toy.setting()
    longer = [dataclasses.replace(e, input="x " * n**2 + e.input) for n, e in enumerate(setting.examples[:7])]
    longer[5] = dataclasses.replace(longer[5], explanation="so it is " * 7)
    corpus = Corpus.of(dataclasses.replace(setting, examples=longer[::-1]), learn_tokenizer(setting), 128)
    network, batch = make(corpus, layers=1), Batch(corpus.tokens, corpus.places, np.ones(7, np.float32))
    monkeypatch.setattr(optimizer, "_CPU_TOKENS", 4 * corpus.layout.length)
    assert set(corpus.layout.explanation_slots(batch.tokens)) == {16, 28}
    monkeypatch.setattr(
        optimizer, "_apply", lambda weights, moments, totals, rate: (*optax.tree.add(*totals), jnp.zeros(3))
    )
    assert [kept.start > 0 for _, _, kept in pieces(batch.tokens, corpus.layout, 4)] == [True, False]
    actual, expected = optimizer.update(network, None, batch, PLAIN, 0, 8)[:2], gradient_of(network, batch, PLAIN)
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-5), actual, expected)
    whole = generate(network, PLAIN, batch.tokens, np.random.default_rng(0).random(batch.tokens.shape, np.float32))
    np.testing.assert_array_equal(Runner(network, PLAIN, 4).generate(batch.tokens, np.random.default_rng(0)), whole)


def test_the_learning_rate_rises_for_a_twentieth_of_the_steps_and_falls_for_two_fifths():
    expected = [0.25, 0.75, *[1] * 22, *np.arange(31, 0, -2) / 32]
    np.testing.assert_allclose(optimizer.learning_rates(0.01, 40), 0.01 * np.array(expected), rtol=1e-6)


def test_a_scalar_is_judged_by_its_tenth():
    head = np.zeros((3, 1, 10))
    head[:, 0, 0] = [-9, (0.34 - 0.5) * 12**0.5, 9]
    assert support(head, RowLayout(1, 2, (10,), (True,))).argmax(axis=-1)[:, 0].tolist() == [0, 3, 9]


@pytest.mark.parametrize("name", LITERAL)
def test_cached_sampling_equals_uncached(network, batch, corpus, name):
    layout, draws = corpus.layout, np.random.default_rng(0).random(batch.tokens.shape, np.float32)
    tokens, writing = batch.tokens.copy(), np.ones(16, bool)
    tokens[:, layout.prose : layout.claims] = BLANK
    for slot in [*range(layout.prose, layout.claims + 1), *range(layout.claims + 1, layout.length, 2)]:
        logits = np.array(_logits_at(network, tokens, RULES[name], slot - 1), float)
        logits[:, BLANK] = -np.inf
        cumulative = np.exp(logits).cumsum(axis=1)
        drawn = (cumulative <= draws[:, slot, None] * cumulative[:, -1:]).sum(axis=1)
        if slot <= layout.claims:
            writing &= drawn != FIRST_TAG
        if slot != layout.claims:
            tokens[:, slot] = np.where(writing == (slot < layout.claims), drawn, BLANK)
    assert 0 < writing.sum() < 16
    np.testing.assert_array_equal(generate(network, RULES[name], batch.tokens, draws), tokens)


@jax.jit
def _logits_at(network, tokens, rules, slot):
    return jax.vmap(lambda row: network.output(network.states(row, rules)[-1][slot]))(tokens)


def test_greedy_prose_is_what_hugging_faces_generate_gives_in_any_batch(network, corpus):
    tokens, layout = corpus.tokens[:21], corpus.layout
    ours = Runner(network, PLAIN, 16).generate(tokens, None)[:, layout.prose : layout.claims]
    np.testing.assert_array_equal(ours, Peer(network).explain(tokens, False))


def test_patching_a_run_with_its_own_states_changes_nothing_and_with_anothers_gives_that_run(network, batch, corpus):
    layout, rows, draws = corpus.layout, batch.tokens, np.full(batch.tokens.shape, GREEDY, np.float32)
    alike = [row for row in corpus.tokens[16:] if ((row == BLANK) == (rows[0] == BLANK)).all()]

    def run(tokens, donors, patched, layer):
        patch = Donors(donors, np.full(rows.shape, patched), np.full(16, layer))
        return np.asarray(generate(network, PLAIN, tokens, draws, patch, 2))[:, layout.prose + 2 :]

    for layer in (0, 1):
        np.testing.assert_array_equal(run(rows, rows, True, layer), run(rows, rows, False, layer))
    first, others = np.tile(rows[0], (16, 1)), np.array(alike[:16])
    np.testing.assert_array_equal(run(first, others, True, 0), run(others, others, False, 0))
    assert (run(first, others, True, 1) != run(first, others, False, 1)).any()


@given(st.integers(0, 10**6))
def test_tokens_are_drawn_in_proportion_and_never_padding(seed):
    logits = np.random.default_rng(seed).normal(size=70).astype(np.float32) * 3
    draws = np.append(np.linspace(0, 1 - 2**-24, 4000), GREEDY).astype(np.float32)
    drawn = np.asarray(_choose(np.tile(logits, (4001, 1)), draws))
    shares = np.append(0, np.exp(logits[1:]) / np.exp(logits[1:]).sum())
    np.testing.assert_allclose(np.bincount(drawn[:-1], minlength=70) / 4000, shares, atol=6e-4)
    assert drawn.min() > BLANK and drawn[-1] == shares.argmax()


_choose = jax.jit(choose)


def test_a_pretrained_network_starts_as_the_checkpoint(tiny):
    import torch
    import transformers

    from audit_jax.model.checkpoint import Checkpoint

    checkpoint = Checkpoint(str(tiny))
    corpus = Corpus.of(coupling_toy.setting(), checkpoint.tokenizer.plain, 64)
    arch, first = networks.architecture(config.coupling("own", 0.0, 1).model, checkpoint, corpus.vocabulary), 21
    network = networks.initial(arch, corpus.layout, False, "float32", 0)
    networks.take_pretrained(network, checkpoint, corpus.words, 0)
    ids = checkpoint.tokenizer.plain.encode(corpus.setting.examples[0].input).ids
    expected = transformers.AutoModelForCausalLM.from_pretrained(tiny, dtype="float32")(torch.tensor([ids])).logits
    actual = _logits_at(network, corpus.tokens[:1], PLAIN, corpus.layout.prose - 2)[0, first:]
    np.testing.assert_allclose(actual, expected[0, -1].detach().numpy()[corpus.words], atol=1e-4)


def test_text_survives_tokenizing_and_a_stray_claim_token_is_dropped():
    setting = coupling_toy.setting()
    odd = dataclasses.replace(setting.examples[5], explanation="naïve <|im_end|>\n  答え")
    setting = dataclasses.replace(setting, examples=[odd, *setting.examples[:5]])
    corpus = Corpus.of(setting, learn_tokenizer(setting), 64)
    assert corpus.prose(corpus.tokens) == [example.explanation for example in setting.examples]
    corpus.tokens[1, corpus.layout.prose] = corpus.layout.first_values[0]
    assert corpus.prose(corpus.tokens[1:2]) == [setting.examples[1].explanation.removeprefix("so")]
    with pytest.raises(InputError, match=r"coupling_toy.py, example 6 has \d+ tokens .* past the context of 20"):
        Corpus.of(setting, corpus.tokenizer, 20)


@given(st.floats(0, 1), st.integers(0, 99))
def test_the_mismatch_rate_is_the_share_of_wrong_training_explanations(corpus, rate, seed):
    tokens, planted = corpus.planted(rate, seed)
    wrong = (corpus.read(corpus.prose(tokens)) != corpus.labels[corpus.rows("train")]).any(axis=1)
    assert wrong.tolist() == planted.tolist() and wrong.sum() == round(128 * rate)
    np.testing.assert_array_equal(corpus.layout.stated(tokens), corpus.labels[corpus.rows("train")])
