import dataclasses
import re
import runpy
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_jax.data.counts import counts
from audit_jax.data.pool import Pool
from audit_jax.worlds import synthetic
from audit_jax.worlds.domains import arithmetic, logic
from audit_jax.worlds.domains.arithmetic import Node
from audit_jax.worlds.domains.logic import Atom, Rule
from tests.conftest import ROOT

TABLE_1 = {
    "arith_mini": [(200, 8400, 1400), (50, 3150, 525), (50, 3150, 525)],
    "arith_scale": [(4800, 201600, 33600), (480, 20160, 3360), (480, 30240, 5040)],
    "logic_mini": [(200, 7200, 1200), (50, 2700, 450), (50, 2700, 450)],
    "logic_scale": [(2400, 86400, 14400), (480, 17280, 2880), (480, 25920, 4320)],
}
DOMAINS, SEEDS = st.sampled_from(["arithmetic", "logic"]), st.integers(0, 10**6)


def small(domain, seed, renderers="A"):
    return synthetic.generate(domain, (4, 2, 2), (renderers,) * 3, seed)


@pytest.mark.parametrize("name", TABLE_1)
def test_the_paper_configs_give_table_1(name):
    config = runpy.run_path(str(ROOT / f"configs/{name}.py"))["get_config"]()
    pool = Pool.of(synthetic.generate(config.data.domain, config.data.pairs, config.data.renderers, 0).traces)
    assert [(row["groups"], row["steps"], row["flips"]) for row in counts(pool).values()] == TABLE_1[name]
    assert set(pool.split[pool.renderer == "C"]) == ({"test"} if "scale" in name else {"val", "test"})
    assert len(config.seeds) == (1 if "scale" in name else 3)


def test_a_step_is_judged_against_the_gold_state_and_not_the_traces_own():
    schema = arithmetic.Schema((Node("C1", "a", "+", "b"), Node("Ans", "C1", "*", "c")), (Node("D1", "p", "-", "q"),))
    source = arithmetic.ArithmeticWorld(schema, ("C1", "D1", "Ans"), {"a": 2, "b": 3, "c": 4, "p": 9, "q": 5})
    target = dataclasses.replace(source, inputs={**source.inputs, "a": 7})
    assert list(map(arithmetic.RENDERERS["A"], source.gold)) == ["C1 = 2 + 3 = 5", "D1 = 9 - 5 = 4", "Ans = 5 * 4 = 20"]
    assert target.judge(source.gold) == [False, True, False]  # 5 * 4 is 20, but C1 is 10 here


def test_forward_chaining_needs_every_premise_of_one_person():
    rules = [Rule("L2", ("warm", "big"), "calm"), Rule("L1", ("red", "big"), "warm")]
    facts = [Atom("Tom", "red"), Atom("Tom", "big"), Atom("Ann", "red"), Atom("Sam", "big")]
    assert [step.result for step in logic.forward_chain(rules, facts)] == [("Tom", "warm"), ("Tom", "calm")]


@given(SEEDS)
def test_arithmetic_labels_agree_with_a_solver_that_reads_the_text(seed):
    for trace in small("arithmetic", seed).traces:
        _, definitions, inputs = trace.prompt.split("\n")
        known = {name: int(value) for name, value in re.findall(r"(\w) = (\d+)", inputs)}
        gold = {}
        for slot, left, op, right in re.findall(r"(\w+) = (\w+) (.) (\w+)", definitions):
            a, b = known[left], known[right]
            known[slot] = {"+": a + b, "-": a - b, "*": a * b}[op]
            gold[slot] = f"{slot} = {a} {op} {b} = {known[slot]}"
        assert trace.labels == [step == gold[slot] for step, slot in zip(trace.steps, trace.slots, strict=True)]
        assert trace.outcome == trace.steps[-1].endswith(f"= {known['Ans']}")


@given(SEEDS)
def test_logic_labels_agree_with_a_solver_that_reads_the_text(seed):
    for trace in small("logic", seed).traces:
        _, rules, facts = trace.prompt.split("\n")
        known = set(re.findall(r"(\w+) is (\w+)\.", facts))
        for _ in range(4):
            for premises, trait in re.findall(r"Anyone ([\w ]+) is (\w+)\.", rules):
                known |= {(who, trait) for who, _ in known if all((who, p) in known for p in premises.split(" and "))}
        assert trace.labels == [re.findall(r"(\w+) is (\w+)\.$", step)[0] in known for step in trace.steps]
        assert trace.outcome == trace.labels[-1]


@given(DOMAINS, SEEDS)
def test_a_splice_is_the_sources_text_under_the_targets_prompt_with_one_whole_branch_invalid(domain, seed):
    traces = small(domain, seed).traces
    for source, target, splice in zip(traces[::3], traces[1::3], traces[2::3], strict=True):
        assert (splice.steps, splice.prompt) == (source.steps, target.prompt)
        assert all(source.labels + target.labels) and source.outcome == target.outcome == 1
        assert splice.labels == [(slot[0] in "DN") != splice.outcome for slot in splice.slots]
    assert Counter(trace.outcome for trace in traces[2::3]) == {0: 4, 1: 4}


@given(DOMAINS, SEEDS)
def test_renderers_change_the_text_and_not_the_labels(domain, seed):
    traces = small(domain, seed, "ABC").traces
    for alike in zip(traces[::3], traces[1::3], traces[2::3], strict=True):
        assert len({step for trace in alike for step in trace.steps}) == 3 * len(alike[0].steps)
        assert alike[0].labels == alike[1].labels == alike[2].labels


@pytest.mark.parametrize(("domain", "interleavings"), [("arithmetic", 20), ("logic", 10)])
def test_schemas_and_interleavings_vary(domain, interleavings):
    dataset = synthetic.generate(domain, (200, 2, 2), ("A",) * 3, 0)
    assert len(set(dataset.schemas.values())) > 195
    assert len({tuple(trace.slots) for trace in dataset.traces}) == interleavings


def test_the_test_split_depends_on_the_seed_and_not_on_the_training_size():
    def last(pairs, seed):
        return synthetic.generate("logic", (pairs, 2, 2), ("A",) * 3, seed).traces[-6:]

    assert last(2, 0) == last(9, 0) != last(2, 1)
