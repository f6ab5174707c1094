from dataclasses import replace

import pytest

from audit_jax import InputError
from audit_jax.data.pool import Pool
from audit_jax.data.trace import digest
from audit_jax.worlds import integrity, synthetic


@pytest.fixture(scope="module")
def sound():
    return synthetic.generate("arithmetic", (200, 50, 50), ("AB", "AB", "ABC"), 0)


def with_traces(dataset, traces):
    traces = list(traces)
    return replace(dataset, traces=traces, version=digest(traces))


def reordered(dataset, key):
    """Sorts each trace's steps, in the same way throughout its group. The answer stays last."""
    outcomes = {trace.group: trace.outcome for trace in dataset.traces if trace.kind == "splice"}

    def one(t):
        order = [*sorted(range(6), key=lambda i: key(t.slots[i][0] == "D", outcomes[t.group])), 6]
        return replace(t, **{name: [getattr(t, name)[i] for i in order] for name in ("steps", "labels", "slots")})

    return with_traces(dataset, map(one, dataset.traces))


def a_training_schema_in_test(data):
    return replace(data, schemas=data.schemas | {"test0": data.schemas["train0"]})


def an_invalid_step_with_no_valid_twin(data):
    return with_traces(data, data.traces[1:])


def a_word_that_marks_the_source(data):
    def marked(t):
        return t if t.kind == "target_gold" else replace(t, steps=[f"{step} surely" for step in t.steps])

    return with_traces(data, map(marked, data.traces))


def the_changed_branch_always_last(data):
    return reordered(data, lambda distractor, outcome: distractor == outcome)


def the_core_always_first(data):
    return reordered(data, lambda distractor, _: distractor)


def no_doomed_splice_in_val(data):
    return with_traces(data, (t for t in data.traces if t.split != "val" or t.outcome))


def no_flips_for_renderer_c(data):
    return with_traces(data, (t for t in data.traces if (t.renderer, t.kind) != ("C", "splice")))


def renderer_c_in_training(data):
    return with_traces(data, (replace(t, renderer="C") if t.id.startswith("train0-A") else t for t in data.traces))


BROKEN = [
    ("schema_splits", a_training_schema_in_test),
    ("exact_string_balance", an_invalid_step_with_no_valid_twin),
    ("text_leakage", a_word_that_marks_the_source),
    ("position_leakage", the_changed_branch_always_last),
    ("interleaving_balance", the_core_always_first),
    ("conditioning_sets", no_doomed_splice_in_val),
    ("renderer_flip_support", no_flips_for_renderer_c),
    ("renderer_flip_support", renderer_c_in_training),
]


def test_generated_data_pass_all_seven_checks_and_each_has_a_breaker(sound):
    checks = integrity.run(sound, Pool.of(sound.traces))
    integrity.require(checks)
    assert len(checks) == 7 and {check.name for check in checks} == {name for name, _ in BROKEN}


@pytest.mark.parametrize(("name", "breaker"), BROKEN)
def test_a_broken_data_set_stops_the_run_with_the_check_and_its_figure(sound, name, breaker):
    broken = breaker(sound)
    with pytest.raises(InputError, match=rf"check {name} failed: [^:]* is [\d.]+, and the limit is [\d.]+"):
        integrity.require(integrity.run(broken, Pool.of(broken.traces)))


@pytest.mark.parametrize("domain", ["arithmetic", "logic"])
@pytest.mark.parametrize("pairs", [(2, 2, 2), (5, 3, 3), (40, 10, 10)])
def test_small_sound_data_sets_raise_no_false_alarm(domain, pairs):
    for seed in range(10):
        dataset = synthetic.generate(domain, pairs, ("AB", "ABC", "ABC"), seed)
        assert [check for check in integrity.run(dataset, Pool.of(dataset.traces)) if not check.passed] == []


def test_a_failed_check_stops_the_run_before_the_model_is_looked_for(sound, experiment, tmp_path, monkeypatch):
    monkeypatch.setattr(synthetic, "generate", lambda *_, **__: a_training_schema_in_test(sound))
    with pytest.raises(InputError, match="schema_splits"):
        experiment("arith_mini", tmp_path, model__name=tmp_path)
