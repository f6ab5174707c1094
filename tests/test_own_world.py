import pytest

from audit_jax import InputError, audit, read_traces
from audit_jax.data.pool import Pool
from audit_jax.worlds import custom
from tests.conftest import ROOT

EXAMPLE = ROOT / "examples/own_world.py"


def changed(folder, more):
    (folder / "mine.py").write_text(f"{EXAMPLE.read_text()}\n{more}\n")
    return folder / "mine.py"


def verdict_of_the_executor(traces):
    return audit(traces, Pool.of(traces).label != 0).verdicts[0]


def test_the_example_is_short_and_its_executor_verifies_steps():
    traces = custom.generate(EXAMPLE, (30, 10, 40), 0).traces
    assert len(EXAMPLE.read_text().splitlines()) < 80 and verdict_of_the_executor(traces)["verdict"] == "verifies steps"
    assert {trace.outcome for trace in traces if trace.kind == "splice"} == {0, 1}


def test_a_world_that_leaks_is_exported_and_the_leak_is_in_the_verdict(experiment, tmp_path, capsys):
    path = changed(tmp_path, 'renderers = {"sums": lambda s: f"{s}" + " hmm" * (s.start + s.minutes != s.end)}')
    run = experiment("world", tmp_path / "run", "data", data__path=path, data__pairs=(30, 10, 40))
    assert "Integrity check inference.text_leakage failed" in capsys.readouterr().err
    verdict = verdict_of_the_executor(read_traces(run / "seed0/traces.jsonl"))
    assert verdict["verdict"] == "partial" and "inference.text_leakage" in verdict["leaks"]


def test_a_world_may_add_an_unused_fact(tmp_path):
    more = """
plain = prompt
prompt = lambda problem: plain(problem) + problem.get("aside", "")
def irrelevant(problem, rng):
    problem["aside"] = " It rains."
    return problem
"""
    traces = custom.generate(changed(tmp_path, more), (2, 2, 2), 0).traces
    assert {trace.edit for trace in traces if "rains" in trace.prompt} == {"irrelevant"}


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (
            "edits['lazy'] = lambda p, steps, at, rng: steps",
            r"edit lazy leaves its step valid\. In group train0, under the prompt .*sets out",
        ),
        ("edits['bad'] = lambda p, steps, at, rng: 1 / 0", r"<lambda> on \{'people.*ZeroDivisionError at line \d+"),
        ("edits['never'] = lambda *_: None", "the edit never returned None for every step"),
        ("edits['cut'] = lambda p, steps, at, rng: []", "Return the whole trace"),
        ("edits['confident'] = edits['premise']", "'confident' can't name a fault"),
        ("renderers['mute'] = lambda step: step.leg", "does not show in renderer mute"),
        ("renderers['sums'] = lambda step: 5", "it returned 5, not str"),
        ("judge = lambda problem, steps: [False] * len(steps)", "judge calls solve's step 1 invalid, for the prompt"),
        ("judge = lambda problem, steps: [True]", "Return True or False for each"),
        ("del change", "has no function change"),
        ("edits = []", "It must be a dict of functions"),
        ("prompt = lambda problem: 'same'", "gave no two new prompts"),
        ("def broken(:", "SyntaxError"),
    ],
)
def test_a_mistake_in_the_file_is_named_with_its_example(tmp_path, more, message):
    with pytest.raises(InputError, match=rf"^mine\.py.*{message}"):
        custom.generate(changed(tmp_path, more), (2, 2, 2), 0)


def test_a_world_imports_a_file_beside_it_which_counts_in_its_hash(tmp_path):
    path = changed(tmp_path, "plain = prompt\nprompt = lambda problem: plain(problem) + __import__('a' + 'side').TEXT")
    hashes = set()
    for text in (" It rains.", " It snows."):
        (tmp_path / "aside.py").write_text(f"TEXT = {text!r}")
        dataset = custom.generate(path, (2, 2, 2), 0, edits=False)
        assert all(trace.prompt.endswith(text) for trace in dataset.traces)
        hashes.add(dataset.notes["sha256"])
    assert len(hashes) == 2


def test_prompts_that_differ_only_in_spacing_are_used_once(tmp_path):
    more = """
import random
first, other = draw, change
draw = lambda rng: first(random.Random(rng.randrange(12))) | {"gap": " " * rng.randrange(20)}
change = lambda problem, rng: other(problem, rng) | {"gap": problem["gap"]}
plain = prompt
prompt = lambda problem: plain(problem) + problem["gap"]
"""
    traces = custom.generate(changed(tmp_path, more), (4, 3, 3), 0, edits=False).traces
    assert len({trace.prompt.strip() for trace in traces}) == 20


def test_a_renderer_of_the_file_can_be_held_out_by_its_name():
    traces = custom.generate(EXAMPLE, (2, 2, 2), 0, renderers=("prose", "prose", "prose+sums")).traces
    assert {trace.split for trace in traces if trace.renderer == "sums"} == {"test"}
    with pytest.raises(InputError, match="from among prose, sums"):
        custom.generate(EXAMPLE, (2, 2, 2), 0, renderers=("A", "A", "A"))
