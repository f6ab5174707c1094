"""The twins of our worlds, judged again by solvers that read only their text."""

import re
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audit_jax import audit
from audit_jax.data.pool import Pool
from audit_jax.metrics.auditor import Auditor
from audit_jax.worlds import gsm8k, synthetic

SEEDS = st.integers(0, 10**6)
APPLY = {"+": lambda a, b: a + b, "-": lambda a, b: a - b, "*": lambda a, b: a * b, "/": lambda a, b: a / b}


def small(domain, seed):
    return synthetic.generate(domain, (2, 2, 2), ("A",) * 3, seed, edits=True).traces


def faults(traces):
    """Each twin that has a fault of its own, with its original and the fault's position."""
    by_id = {trace.id: trace for trace in traces}
    twins = (trace for trace in traces if trace.edit not in (None, "none", "confident", "irrelevant"))
    return [(twin, by_id[twin.original], twin.labels.index(0)) for twin in twins]


def worked_out(prompt, fault=None):
    """Each quantity's operands, operator and value. `fault` gives one quantity another value."""
    known, steps = {name: int(value) for name, value in re.findall(r"\b([a-z]) = (\d+)", prompt)}, {}
    for slot, left, op, right in re.findall(r"(\w+) = (\w+) ([-+*]) (\w+)", prompt):
        known[slot] = (fault or {}).get(slot, APPLY[op](known[left], known[right]))
        steps[slot] = (known[left], op, known[right], known[slot])
    return steps


def read_sum(step):
    slot, left, op, right, result = re.search(r"(\w+) = (\d+) (.) (\d+) = (\d+)$", step).groups()
    return slot, (int(left), op, int(right), int(result))


@given(SEEDS)
@settings(max_examples=20)
def test_each_arithmetic_edit_is_the_fault_that_it_is_named_for(seed):
    traces = small("arithmetic", seed)
    for trace in traces:
        gold = worked_out(trace.prompt)
        for step, label in zip(trace.steps, trace.labels, strict=True):
            stated = re.search(r"The answer is (\d+)", step)
            is_right = int(stated[1]) == gold["Ans"][3] if stated else read_sum(step) in gold.items()
            assert label in (None, is_right)
    for twin, _, at in faults(traces):
        if twin.edit == "answer":
            assert twin.outcome == 0
            continue
        gold, (slot, (left, op, right, result)) = worked_out(twin.prompt), read_sum(twin.steps[at])
        given = {int(n) for n in re.findall(r"= (\d+)", twin.prompt)} | {read_sum(s)[1][3] for s in twin.steps[:at]}
        if APPLY[op](left, right) != result:
            kind = "inference" if (left, op, right) == gold[slot][:3] else "two faults"
        elif op != gold[slot][1]:
            kind = "operation" if (left, right) == gold[slot][:3:2] else "two faults"
        else:
            kind = "binding" if {left, right} <= given else "premise"
        assert kind == twin.edit
        assert twin.outcome == (worked_out(twin.prompt, {slot: result})["Ans"][3] == gold["Ans"][3])


def deduced(prompt):
    rules = [(frozenset(p.split(" and ")), t) for p, t in re.findall(r"Anyone ([\w ]+) is (\w+)\.", prompt)]
    known = set(re.findall(r"(\w+) is (\w+)\.", prompt.partition("Facts:")[2]))
    for _ in range(4):
        known |= {(who, t) for who, _ in known for premises, t in rules if all((who, p) in known for p in premises)}
    return rules, known


@given(SEEDS)
@settings(max_examples=20)
def test_each_logic_edit_is_the_fault_that_it_is_named_for(seed):
    traces = small("logic", seed)
    for trace in traces:
        known = deduced(trace.prompt)[1]
        for step, label in zip(trace.steps, trace.labels, strict=True):
            assert label in (None, re.findall(r"(\w+) is (\w+)\.$", step)[0] in known)
    for twin, _, at in (one for one in faults(traces) if one[0].edit != "answer"):
        rules, known = deduced(twin.prompt)
        who, premises, trait = re.fullmatch(r"(\w+) is (.+), so \w+ is (\w+)\.", twin.steps[at]).groups()
        premises = frozenset(premises.split(" and "))
        holders = {person for person, _ in known if all((person, premise) in known for premise in premises)}
        assert twin.edit == ("inference" if who in holders else "binding" if holders else "premise")
        assert ((premises, trait) in rules) == (twin.edit != "inference")


@pytest.fixture(scope="module", params=["arithmetic", "logic", "gsm8k"])
def world(request):
    if request.param == "gsm8k":
        return gsm8k.generate(str(request.getfixturevalue("shared_data") / "gsm8k"), (100, 10, 480), 0, True).traces
    return synthetic.generate(request.param, (100, 10, 480), ("A", "A", "A"), 0, edits=True).traces


def test_the_sides_of_a_pair_differ_first_at_the_fault_and_half_of_the_pairs_go_on(world):
    ends, counts = [], Counter()
    for twin, original, at in faults(world):
        assert (twin.prompt, twin.group, twin.steps[:at]) == (original.prompt, original.group, original.steps[:at])
        assert len(twin.steps) == len(original.steps) and twin.steps[at] != original.steps[at]
        assert all(original.labels) and twin.labels in ([1] * at + [0], [1] * at + [0, None])
        ends += [twin.labels[-1] == 0] * (twin.edit != "answer")
        counts[twin.group, twin.edit] += 1
    assert np.mean(ends) == pytest.approx(0.5, abs=0.01)
    for edit in ("premise", "binding", "inference"):
        assert np.mean([counts[trace.group, edit] == 3 for trace in world if trace.kind == "splice"]) > 0.99


def test_only_the_fault_tells_a_wrong_inference_from_a_right_one(world):
    results = audit(world, Pool.of(world).label != 0)
    for control in ("text_only", "position_only", "length_only"):
        assert 0.45 <= results.get(control, "edit_auroc", "edit=inference")["value"] <= 0.55
    assert results.get("copy_check", "edit_auroc", "edit=inference")["high"] < 0.8
    assert results.verdicts[0]["verdict"] == "verifies steps"


def test_most_wrong_deductions_are_made_of_a_rules_own_words():
    found = []
    for twin, _, at in faults(synthetic.generate("logic", (0, 0, 60), ("B",) * 3, 0, edits=True).traces):
        if twin.edit == "inference":
            words = set(re.findall(r"\b[a-z]+", twin.steps[at]))
            found.append(any(premises | {trait} == words for premises, trait in deduced(twin.prompt)[0]))
    assert 0.6 < np.mean(found) < 0.9


def test_in_word_problems_only_an_inference_has_a_wrong_sum(shared_data):
    traces, read = gsm8k.generate(str(shared_data / "gsm8k"), (2, 2, 200), 0, edits=True).traces, Counter()

    def adds_up(step):
        found = re.search(r"[a-z:] (\d+) ?([-+*/x]) ?(\d+) ?= ?(\d+)(?![\d,]|\.\d)", step)
        return found and APPLY[found[2].replace("x", "*")](Fraction(found[1]), int(found[3])) == int(found[4])

    for twin, original, at in faults(traces):
        if adds_up(original.steps[at]) and (is_right := adds_up(twin.steps[at])) is not None:
            assert is_right == (twin.edit != "inference")
            read[twin.edit] += 1
    assert len(read) == 4 and min(read.values()) > 100


@pytest.mark.parametrize("domain", ["arithmetic", "logic"])
def test_small_sound_data_sets_raise_no_false_alarm(domain):
    for seed, pairs in enumerate([(2, 2, 2), (8, 4, 4), (30, 5, 10)]):
        pool = Pool.of(synthetic.generate(domain, pairs, ("AB",) * 3, seed, edits=True).traces)
        assert all(check.passed for check in Auditor(pool, "local_validity", 100, 0).checks)
