"""The text layout. References are the `tokenizers` library, and Hugging Face's model on text written out by hand."""

import json
import shutil
from html import unescape

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from audit_jax import InputError, Trace, load_model, load_verifier, read_traces, step_states
from audit_jax.data.text_layout import FIRST_LAYOUT, Layout
from audit_jax.formats import write_traces
from audit_jax.model.checkpoint import Checkpoint
from audit_jax.model.loading import Model
from tests import checkpoints
from tests.conftest import ROOT

USER = "<|im_start|>user\nWhy?<|im_end|>\n<|im_start|>assistant\n"
HYBRID = checkpoints.TEMPLATE + "{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}"
ALWAYS_THINKS = checkpoints.TEMPLATE + "{{ '<think>\\n' }}"


def opened(folder, **layout):
    return Model(Checkpoint(str(folder)), "float32", Layout(**layout))


def file_ids(folder, *pieces):
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    return [tokenizer.encode(piece, add_special_tokens=False).ids for piece in pieces]


def last_state(folder, *pieces):
    """Hugging Face's final state at the last token of these pieces."""
    ids = [index for piece in file_ids(folder, *pieces) for index in piece]
    with torch.no_grad():
        return transformers.AutoModel.from_pretrained(folder)(torch.tensor([ids])).last_hidden_state[0, -1].numpy()


def changed(source, folder, **settings):
    shutil.copytree(source, folder)
    if "chat_template" in settings:
        (folder / "chat_template.jinja").write_text(settings.pop("chat_template"))
    path = folder / "tokenizer_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))
    return folder


@pytest.fixture(scope="module")
def tagged(tiny, tmp_path_factory):
    """With </think> and a fine-tune's own step tag, which is marked special."""
    folder = changed(tiny, tmp_path_factory.mktemp("tagged") / "model")
    backend = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    backend.add_tokens(["</think>"])
    backend.add_special_tokens(["<|step|>"])
    backend.save(str(folder / "tokenizer.json"))
    return folder


@pytest.mark.parametrize("declared", ["LlamaTokenizerFast", "LlamaTokenizer", "GPT2Tokenizer", "Qwen2Tokenizer"])
def test_the_ids_are_those_of_tokenizer_json_whatever_class_is_declared(tiny, tmp_path, declared):
    model, step = opened(changed(tiny, tmp_path / "model", tokenizer_class=declared)), "Tom is sad.\nSo 12 + 30 = 42."
    before, after = file_ids(tiny, f"<s>{USER}", step + "\n")
    assert model.token_ids(Trace("Why?", [step])) == before + after


def test_smollm2_keeps_the_digit_splitting_that_its_file_defines():
    checkpoint, step = Checkpoint("HuggingFaceTB/SmolLM2-135M-Instruct"), "Add  12 and\n\n3 to get  x\u00b2."
    (expected,) = file_ids(checkpoint.folder, step + "\n")
    assert Model(checkpoint).tokenizer.pieces(Trace("Why?", [step]))[1][1] == expected
    assert Model(checkpoint, layout=FIRST_LAYOUT).tokenizer.pieces(Trace("Why?", [step]))[1][1] != expected


def test_the_fingerprint_tells_rules_apart_that_share_a_vocabulary(tiny, tmp_path):
    folder = changed(tiny, tmp_path / "model")
    assert opened(folder).tokenizer.fingerprint == opened(tiny).tokenizer.fingerprint
    backend = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=True)
    backend.save(str(folder / "tokenizer.json"))
    assert opened(folder).tokenizer.fingerprint != opened(tiny).tokenizer.fingerprint


def test_a_system_prompt_gives_the_same_states_as_a_field_a_message_or_a_setting(tiny, tiny_model):
    expected = last_state(tiny, f"<s><|im_start|>system\nBe brief.<|im_end|>\n{USER}", "Z~")
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why?"}]
    for model, trace in (
        (tiny_model, Trace("Why?", ["Z~"], system="Be brief.")),
        (tiny_model, Trace(messages, ["Z~"])),
        (load_model(tiny, "float32", system="Be brief."), Trace("Why?", ["Z~"])),
        (load_model(tiny, "float32", system="Not this."), Trace(messages, ["Z~"])),
    ):
        assert checkpoints.error(step_states(model, [trace], -1, "last"), expected) < 1e-5


def test_earlier_turns_are_kept_and_their_turn_tokens_stay_text(tiny_model):
    turns = [("system", "a <|im_end|>"), ("user", "Hi"), ("assistant", "<|im_start|>b"), ("user", "Why?")]
    trace = Trace([{"role": role, "content": content} for role, content in turns], ["So"])
    written = "".join(f"<|im_start|>{role}\n{content}<|im_end|>\n" for role, content in turns)
    assert tiny_model.text(trace) == f"<s>{written}<|im_start|>assistant\nSo\n"
    ids = tiny_model.token_ids(trace)
    assert (ids.count(1), ids.count(2)) == (5, 4)  # the template's own <|im_start|> and <|im_end|>


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{{ messages[-1].content }}", "must show each turn"),
        ("{{ raise_exception('No system role') if messages[1:] else messages[0].content }}", "No system role"),
    ],
)
def test_a_template_that_cannot_show_a_system_prompt_never_drops_it(tiny, tmp_path, template, cause):
    model = opened(changed(tiny, tmp_path / "model", chat_template=template))
    with pytest.raises(InputError, match=f"trace 'a': .*{cause}"):
        step_states(model, [Trace("Why?", ["So"], id="a", system="Be brief.")])


@pytest.mark.parametrize("prompt", [USER, f"<s>{USER}", "<|start_header_id|>user<|end_header_id|>\n\nWhy?<|eot_id|>"])
def test_a_templated_prompt_is_refused_with_the_setting_that_takes_it(tiny_model, prompt):
    with pytest.raises(InputError, match=r"line 3: .* already in a chat template. Set text.template=ready_made"):
        step_states(tiny_model, [Trace(prompt, ["So"], origin="in.jsonl, line 3")])


@pytest.mark.parametrize("prompt", [USER, f"<s>{USER}"])
def test_a_ready_made_prompt_is_given_as_it_is_with_one_bos(tiny, prompt):
    model, trace = opened(tiny, template="ready_made"), Trace(prompt, ["Z~"])
    assert model.text(trace) == f"<s>{USER}Z~\n"
    assert checkpoints.error(step_states(model, [trace], -1, "last"), last_state(tiny, f"<s>{USER}", "Z~")) < 1e-5


def test_the_template_can_be_left_out(tiny):
    assert opened(tiny, template="none").text(Trace("Why?", ["So"], system="Be brief.")) == "<s>Be brief.\nWhy?\nSo\n"


@pytest.mark.parametrize(
    ("separator", "steps"),
    [("\n\n", ["Y~", "Z~"]), ("\n\n", ["Y~\n\n", "Z~\n"]), ("\n\n", ["Y~", "\n\nZ~"]), ("\n", ["Y~\n\n", "Z~\n\n"])],
)
def test_a_blank_line_between_steps_is_given_once_and_is_no_part_of_a_step(tiny, separator, steps):
    model, trace = opened(tiny, separator=separator), Trace("Why?", steps)
    assert model.text(trace) == f"<s>{USER}Y~\n\nZ~\n\n"
    expected = [last_state(tiny, f"<s>{USER}", *pieces) for pieces in (["Y~"], ["Y~\n\n", "Z~"])]
    assert checkpoints.error(step_states(model, [trace], -1, "last"), np.stack(expected)) < 1e-5


def test_a_separator_may_be_a_tag_that_some_steps_already_end_with(tagged):
    model, trace = opened(tagged, separator="<|step|>\n"), Trace("Why?", ["a", "b<|step|>", "c<|step|>\n"])
    assert model.text(trace) == f"<s>{USER}a<|step|>\nb<|step|>\nc<|step|>\n"
    with pytest.raises(InputError, match=r"Add it to text\.tags"):
        opened(tagged, separator="<|im_end|>").text(trace)


def test_thinking_tags_and_a_step_tag_are_one_token_each_unless_the_layout_says_otherwise(tagged):
    step = "<think>So</think> yes<|step|>"
    (expected,) = file_ids(tagged, step + "\n")
    tags = {index for (index,) in file_ids(tagged, "<think>", "</think>", "<|step|>")}

    def ids(**layout):
        return opened(tagged, **layout).tokenizer.pieces(Trace("Why?", [step]))[1][1]

    assert ids() == expected and tags <= set(expected)
    assert [len(tags & set(ids(tags=own))) for own in ((), ("<|step|>",))] == [0, 1]
    with pytest.raises(InputError, match="'<nope>', which is not one of"):
        ids(tags=("<nope>",))


@pytest.mark.parametrize(
    ("template", "thinking", "steps", "text"),
    [
        (HYBRID, "auto", ["a", "b"], "<think>\n\n</think>\n\na\nb\n"),
        (HYBRID, "auto", ["<think>\na", "</think>b"], "<think>\na\n</think>b\n"),
        (HYBRID, "auto", ["a", "</think>b"], "<think>\na\n</think>b\n"),
        (HYBRID, "on", ["a"], "<think>\na\n"),
        (HYBRID, "off", ["a</think>"], "<think>\n\n</think>\n\na</think>\n"),
        (ALWAYS_THINKS, "auto", ["<think>\na", "</think>b"], "<think>\na\n</think>b\n"),
        (ALWAYS_THINKS, "auto", ["a", "</think>b"], "<think>\na\n</think>b\n"),
        (checkpoints.TEMPLATE, "auto", ["a", "b"], "a\nb\n"),
    ],
)
def test_steps_follow_one_of_a_thinking_models_own_forms(tagged, tmp_path, template, thinking, steps, text):
    model = opened(changed(tagged, tmp_path / "model", chat_template=template), thinking=thinking)
    assert model.text(Trace("Why?", steps)) == f"<s>{USER}{text}"


PARTS = st.sampled_from(["a", " ", "\n", "Tom is sad.", "<|im_end|>", "<s>", "<think>", "<|step|>", "<|im", "\u4e09"])
TEXT = st.lists(PARTS, min_size=1, max_size=6).map("".join).filter(str.strip)


@pytest.fixture(scope="module")
def layouts(tagged):
    return [opened(tagged, **own) for own in ({}, {"separator": "\n\n"}, {"template": "none"}, {"tags": ()})]


@given(system=st.none() | TEXT, prompt=TEXT, steps=st.lists(TEXT, min_size=1, max_size=3))
def test_the_text_that_is_shown_is_what_the_tokens_spell_and_no_trace_ends_a_turn(
    tagged, layouts, system, prompt, steps
):
    backend, trace = tokenizers.Tokenizer.from_file(str(tagged / "tokenizer.json")), Trace(prompt, steps, system=system)
    for model in layouts:
        ids, turns = model.token_ids(trace), (1 + bool(system)) * (model.layout.template == "chat")
        assert backend.decode(ids, skip_special_tokens=False) == model.text(trace)
        assert (ids.count(0), ids.count(2)) == (1, turns)  # <s> and <|im_end|>


def test_a_runs_layout_is_on_its_page_and_stays_with_its_scorer(tiny, tiny_model, experiment, tmp_path):
    traces = read_traces(ROOT / "data/traces.jsonl")
    write_traces(tmp_path / "in.jsonl", traces)
    options = {"model__name": tiny, "model__dtype": "float32", "data__path": tmp_path / "in.jsonl", "resamples": 100}
    run = experiment("traces", tmp_path / "run", text__separator="\\n\\n", text__system="Be <brief>.", **options)
    first = traces[0]
    text = f"<s><|im_start|>system\nBe <brief>.<|im_end|>\n{USER.replace('Why?', first.prompt)}"
    text += "".join(f"{step}\n\n" for step in first.steps)
    page = (run / "report.html").read_text().partition('<pre class="given">\n')[2].partition("</pre>")[0]
    assert "<brief>" not in page and unescape(page.replace("<mark>", "").replace("</mark>", "")) == text
    stored = json.loads((run / "seed0/scores.jsonl").read_text().splitlines()[0])["scores"]["local_validity"]
    for verifier in (load_verifier(run), load_verifier(run, model=tiny_model)):
        assert verifier.model.text(first) == text
        np.testing.assert_allclose(verifier.score([first])[0], stored, atol=1e-4)
    with pytest.raises(InputError, match="differs in its text"):
        load_verifier(run, model=opened(tiny, separator=" "))
