"""A built-in world is one file. The file here is the one in docs/extending/world.md."""

import re
import sys

import pytest

from audit_jax import InputError, read_traces
from audit_jax.data.pool import Pool
from audit_jax.worlds import domains, integrity, synthetic
from tests.conftest import ROOT

JARS = re.search(r"<<'END'\n(.*?)END\n", (ROOT / "docs/extending/world.md").read_text(), re.DOTALL)[1]


@pytest.fixture
def jars(tmp_path, monkeypatch):
    (file := tmp_path / "jars.py").write_text(JARS)
    monkeypatch.setattr(domains, "__path__", [*domains.__path__, str(tmp_path)])
    yield file
    sys.modules.pop(f"{domains.__name__}.jars", None)


def test_a_new_file_is_a_domain_with_its_own_renderers_and_slots(jars, experiment, tmp_path):
    data = {"data__domain": "jars", "data__pairs": (40, 20, 20), "data__renderers": ("prose", "prose", "prose+terse")}
    traces = read_traces(experiment("quickstart", tmp_path / "run", "data", **data) / "seed0/traces.jsonl")
    cells = {(trace.split, trace.renderer) for trace in traces}
    assert cells == {("train", "prose"), ("val", "prose"), ("test", "prose"), ("test", "terse")}
    for trace in (trace for trace in traces if trace.edit is None):
        red, blue, red1, red2, blue1, blue2 = map(int, re.findall(r"\d+", trace.prompt))
        right = {"red1": red + red1, "red2": red + red1 + red2, "blue1": blue + blue1, "blue2": blue + blue1 + blue2}
        stated = [int(re.search(r"\d+", step)[0]) for step in trace.steps]
        assert trace.labels == [
            n == right.get(slot, right["red2"]) for n, slot in zip(stated, trace.slots, strict=True)
        ]


def test_the_order_of_the_steps_is_checked_by_the_worlds_own_branches(jars):
    jars.write_text(
        JARS.replace("    red, blue, changed", "    order = (*CORE, *DISTRACTOR, ANSWER)\n    red, blue, changed")
    )
    dataset = synthetic.generate("jars", (40, 20, 20), (), 0)
    checks = {check.name: check for check in integrity.run(dataset, Pool.of(dataset.traces))}
    assert checks["interleaving_balance"].value == 0.5  # the core is always ahead


def test_a_world_with_one_schema_is_refused_and_does_not_hang(jars):
    jars.write_text(JARS.replace("rng.randrange(2, 30)", "5"))
    with pytest.raises(InputError, match="jars: 500 schemas in a row gave no"):
        synthetic.generate("jars", (2, 2, 2), (), 0)


@pytest.mark.parametrize("name", ["algebra", "", "__init__", "logic.Rule"])
def test_an_unknown_world_is_refused_with_the_known_ones(jars, experiment, tmp_path, name):
    with pytest.raises(InputError, match=r"data\.domain is .* one of arithmetic, jars, logic"):
        experiment("quickstart", tmp_path / "run", data__domain=name)
    assert not list(tmp_path.glob("run/seed*"))


@pytest.mark.parametrize("last", ["D", "ABD", "AA", "A+A", "A+", "", "AB+C", "prose"])
def test_a_bad_renderer_is_refused_before_anything_is_drawn(monkeypatch, last):
    monkeypatch.delattr(domains.named("logic"), "draw_schema")
    with pytest.raises(InputError, match=r"data\.renderers is .* from among A, B, C\."):
        synthetic.generate("logic", (2, 2, 2), ("A", "A", last), 0)


def test_letters_may_be_joined_with_or_without_a_plus():
    versions = {synthetic.generate("logic", (2, 2, 2), names, 0).version for names in (["ABC"] * 3, ["A+B+C"] * 3, ())}
    assert len(versions) == 1
