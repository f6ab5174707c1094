import json
from collections import Counter
from dataclasses import replace

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_jax import InputError, Trace, audit, make_edits, read_traces
from audit_jax.data.pool import Pool
from audit_jax.storage import files
from audit_jax.worlds.natural import numbers
from tests.conftest import ROOT


def right(*steps, prompt="How many?", **fields):
    return Trace(prompt, steps, labels=[1] * len(steps), **fields)


@pytest.mark.parametrize(
    ("step", "result"),
    [
        ("So 12 + 5 = 17 pears.", "17"),
        (r"It costs \(3 \times \$1.50 = \$4.50\).", "4.50"),
        (r"\[ \frac{60 \text{ miles}}{4 \text{ hours}} = 15 \text{ mph} \]", "15"),
        ("- 1,200 x 3 = 3,600", "3,600"),
        (r"2 + 2 = 4, and (4 + 5) * 2 = \boxed{18}", "18"),
        ("12 + 5 = 18", None),  # its label says valid, but the program is not sure
        ("10 / 3 = 3.33", None),
        ("2 + 3 = 5x", None),
        ("2 + 3 = 5 * 1", None),
        (r"2 + 3 = 5\sqrt{1}", None),
        ("10 + 5 = 15%", None),
        ("x^2 + 3 = 5", None),
        ("4 + 5 = 9, modulo 7", None),
        ("We want 17, and 12 + 5 = 17.", None),
        ("n = 17", None),
        ("2 + 3 = \N{ARABIC-INDIC DIGIT FIVE}", None),
        ("1 / 0 = 5", None),
        (f"{'9' * 5000} + 0 = {'9' * 5000}", None),
    ],
)
def test_a_calculation_is_corrupted_only_where_the_program_can_redo_it(step, result):
    assert [spot.written for spot in numbers.calculations(right(step))] == [result] * bool(result)


@pytest.mark.parametrize(
    ("last", "found"),
    [
        (r"So it is \boxed{17}.", True),
        ("The answer is $17.", True),
        ("#### 17", True),
        (r"\boxed{18}", False),
        (r"\boxed{17/2}", False),
        (r"\boxed{17} or \boxed{x}", False),
        ("The answer is 17 + x.", False),
    ],
)
def test_a_final_answer_is_corrupted_only_if_it_is_a_number_that_the_steps_reach(last, found):
    assert (numbers.answer(right("12 + 5 = 17", last)) is not None) == found


def test_a_wrong_value_is_carried_on_in_the_rest_of_its_step_and_the_next():
    trace = right("Start.", "12 + 5 = 17, so 17 pears and 170 plums.", "Half of 17 is left.", "Done.")
    (spot,) = numbers.calculations(trace)
    assert numbers.miscalculated(trace, spot, 19).wrong == [
        "Start.",
        "12 + 5 = 19, so 19 pears and 170 plums.",
        "Half of 19 is left.",
    ]
    assert numbers.miscalculated(trace, spot, 12) is None


@given(
    st.integers(2, 10**6), st.sampled_from("+*"), st.integers(2, 999), st.sampled_from(["", ","]), st.integers(0, 99)
)
def test_a_corrupted_calculation_is_false_and_a_corrupted_answer_is_another(a, symbol, b, commas, seed):
    value = a + b if symbol == "+" else a * b
    trace = right(f"{a:{commas}} {symbol} {b} = {value:{commas}}", f"The answer is {value:{commas}}.")
    twins = [twin for twin in make_edits([trace], seed) if twin.edit in ("inference", "answer")]
    assert twins and all(
        int(t.steps[t.labels.index(0)].split()[-1].strip(".").replace(",", "")) != value for t in twins
    )


def stories():
    things = [
        "red pears ripen",
        "blue kites soar",
        "grey mice hide",
        "pink boats drift",
        "tall elms sway",
        "wild hens roam",
    ]
    for index, thing in enumerate(things):
        a, split = 20 + 10 * index, ("train", "test")[index % 2]
        steps = (f"We know that {a} {thing} today.", f"{a} + 3 = {a + 3}", f"The answer is {a + 3}.")
        yield right(*steps, prompt=f"{a} {thing}, then 3. How many?", outcome=1, split=split)


def test_twins_keep_their_group_and_borrow_questions_within_their_split():
    solutions = list(stories())
    generic = replace(solutions[0], steps=["Let us think.", *solutions[0].steps[1:]])
    unknown, wrong = replace(solutions[0], labels=None), replace(solutions[0], outcome=0)
    made = make_edits([*solutions, generic, unknown, wrong])
    assert made[:6] == [replace(trace, id=str(index)) for index, trace in enumerate(solutions)] and made == make_edits(
        made[:9]
    )
    counts = Counter(trace.edit for trace in made)
    assert [counts[edit] for edit in ("question", "inference", "answer", "confident")] == [6, 7, 7, 14]
    for twin in (trace for trace in made if trace.edit == "question"):
        original = made[int(twin.original)]
        assert twin.prompt in {trace.prompt for trace in solutions if trace.split == twin.split} - {original.prompt}
        assert (twin.group, twin.steps, twin.labels) == (original.prompt, original.steps, [0, None, None])


def test_with_nothing_to_edit_the_cause_is_named():
    with pytest.raises(InputError, match="no trace has every step labelled valid"):
        make_edits([Trace("p", ["1 + 1 = 2"], outcome=1)])
    with pytest.raises(InputError, match="none of the 1 right solutions has"):
        make_edits([right("Think.")])
    with pytest.raises(InputError, match="has an edit already"):
        make_edits(make_edits(list(stories())))


def test_the_config_writes_what_the_function_returns_and_counts_the_rest(experiment, tmp_path):
    solutions = read_traces(ROOT / "data/traces.jsonl")
    run = experiment("edits", tmp_path, data__path=ROOT / "data/traces.jsonl")
    assert read_traces(run / "seed0/traces.jsonl") == make_edits(solutions)
    counts = files.read_json(run / "seed0/edits.json")["counts"]
    assert sum(counts.pop("traces").values()) == len(solutions)
    assert {sum(ends.values()) for ends in counts.values()} == {
        sum(all(t.labels) and t.outcome != 0 for t in solutions)
    }


def test_edits_of_processbench_do_not_leak_and_earn_partial_at_most(shared_data):
    traces = make_edits(
        [t for part in ("gsm8k", "math") for t in read_traces(shared_data / f"processbench/{part}.json")]
    )
    results = audit(traces, Pool.of(traces).label != 0)
    verdict = results.verdicts[0]
    assert verdict["abilities"] == dict.fromkeys(("inference", "answer", "question", "location"), "catches")
    assert (verdict["verdict"], verdict["leaks"]) == ("partial", [])
    assert results.get("external", "edit_auroc", "faults=real")["value"] == 1


def test_a_table_of_solutions_gets_the_twins_of_its_traces():
    rows = [json.loads(trace.to_json()) for trace in stories()]
    assert make_edits(pandas.DataFrame(rows)) == make_edits(rows) == make_edits(list(stories()))
