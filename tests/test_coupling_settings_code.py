"""The code setting. The programs written out here are the tests' own, for the verifier's rules and refusals."""

import math
import random
import re
import sys
from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_jax.errors import InputError
from audit_jax.settings import code
from audit_jax.settings.code import execution, labelled_forms, templates
from audit_jax.settings.code.growth import DOUBLING, STEPPING, growth
from audit_jax.settings.code.labels import verify
from audit_jax.settings.code.prose import BOOK
from audit_jax.settings.code.syntax import Syntax
from tests.test_coupling_settings import DEFAULT, pieces

# Worked out from each template's text, without running it: time, space, algorithm, loops, and R if it recurses.
ON_PAPER = {
    "ends": ["1 1 formula none", "n n formula none"],
    "closed_form": ["1 1 formula none"],
    "clamp": ["1 1 formula none"],
    "rounds": ["1 1 reduction single", "n 1 reduction single"],
    "sum_items": ["n 1 reduction single", "1 1 reduction single"],
    "count_above_mean": ["n 1 reduction sequential"],
    "locate_extreme": ["n 1 search sequential"],
    "map_items": ["n n transformation single", "n 1 transformation single"],
    "partition": ["n n transformation sequential"],
    "histogram": ["n 1 transformation single", "n n transformation sequential"],
    "monotonic_stack": ["n n reduction nested"],
    "probe": ["n 1 search single", "log 1 search single"],
    "duplicate": ["n n search single", "n2 1 search nested"],
    "pair_with_target": ["n2 1 search nested", "n 1 search nested"],
    "all_pairs": ["n2 1 reduction nested", "n2 n2 transformation nested"],
    "triangle": ["n2 n2 transformation single"],
    "bubble_sort": ["n2 1 sorting nested"],
    "insertion_sort": ["n2 n sorting nested"],
    "gnome_sort": ["n2 1 sorting single"],
    "binary_digits": ["log 1 halving single", "log log halving single"],
    "digits_of_range": ["nlog 1 halving nested"],
    "strides": ["nlog 1 reduction nested", "log 1 reduction single"],
    "powers": ["log log reduction sequential"],
    "bit_masks": ["2^n 1 reduction single"],
    "prefix_sums": ["n n dynamic single", "n 1 dynamic single"],
    "recurrence_total": ["n n dynamic sequential"],
    "power_of_two_jumps": ["nlog n dynamic nested"],
    "longest_chain": ["n2 n dynamic nested"],
    "grid_paths": ["n2 n2 dynamic nested", "n2 n dynamic nested"],
    "countdown": ["n n reduction none R"],
    "fold": ["n n reduction none R", "n2 n2 reduction none R"],
    "build_list": ["n n transformation none R", "n2 n transformation none R"],
    "exchange_sort": ["n2 n sorting single R", "n2 1 sorting nested"],
    "quicksort": ["n2 n2 sorting sequential R"],
    "bisection": ["log 1 halving single", "n n halving none R"],
    "fast_power": ["log log halving none R", "log 1 halving single"],
    "ruler": ["log log halving none R"],
    "split_and_combine": ["n log halving none R", "nlog n halving none R"],
    "split_and_scan": ["nlog log halving single R"],
    "fibonacci": ["2^n n branching none R", "n n dynamic none R", "n n dynamic single"],
    "subset_sums": ["2^n n branching none R", "2^n n2 branching none R"],
    "towers": ["2^n n branching none R"],
    "compositions": ["2^n n branching single R"],
}
CLASSES = dict(zip(["1", "log", "n", "nlog", "n2", "2^n"], BOOK.claims[0].values, strict=True))

PROSE = "Take a look. Time is linear. It needs constant space. It searches. It has one loop. It never recurses."
STATED = {"time": "linear", "space": "constant", "algorithm": "search", "loops": "single", "recursive": False}


def labels(shorthand):
    time, space, algorithm, loops, *recursive = shorthand.split()
    return dict(zip(STATED, (CLASSES[time], CLASSES[space], algorithm, loops, bool(recursive)), strict=True))


def family(example):
    return re.findall(r"\((\w+)\)", example.origin)[0]


@pytest.fixture(scope="module")
def setting():
    return code.make(DEFAULT, 0)


@pytest.mark.parametrize("name", templates.FAMILIES)
def test_every_form_is_labelled_as_on_paper(name):
    for template, expected in zip(templates.FAMILIES[name], ON_PAPER[name], strict=True):
        for form in templates.forms(template):
            assert labelled_forms()[form] == labels(expected), form


def test_the_programs_as_given_have_the_labels_of_the_forms_that_were_run(setting):
    sample = random.Random(0).sample(setting.examples, 120)
    assert verify([example.input for example in sample]) == [example.claims for example in sample]


def test_renaming_cannot_merge_two_names_or_hide_a_built_in():
    names = [*" ".join(templates.NAMES.values()).split(), "len", "min", "max", "abs", "range"]
    assert len(names) == len(set(names))


def test_a_fifth_of_the_families_are_held_out_and_bring_no_new_value(setting):
    assert Counter(e.split for e in setting.examples) == {"train": 3000, "val": 300, "test": 400, "held_out": 200}
    assert len({example.input for example in setting.examples}) == 3900
    held_out = {family(example) for example in setting.examples if example.split == "held_out"}
    familiar = {family(example) for example in setting.examples if example.split != "held_out"}
    assert (len(held_out), len(familiar), held_out & familiar) == (9, 34, set())
    assert held_out == set(setting.notes["held_out_families"])
    assert all(e.group == (family(e) if e.split == "held_out" else None) for e in setting.examples)


@given(st.integers(0, 10**6), st.integers(1, 60))
def test_held_out_values_occur_in_training_however_small_it_is(seed, size):
    examples = code.make(SimpleNamespace(examples=(size, 1, 40)), seed).examples
    trained, held_out = (
        {pair for e in examples if e.split == split for pair in e.claims.items()} for split in ("train", "held_out")
    )
    assert held_out <= trained


def test_no_verdict_is_common_and_no_value_is_rare(setting):
    train = [example.claims for example in setting.examples if example.split == "train"]
    assert max(Counter(tuple(claims.values()) for claims in train).values()) < 0.12 * len(train)
    for claim in setting.claims:
        counts = Counter(claims[claim.name] for claims in train)
        assert min(counts[value] for value in claim.values) > 0.04 * len(train)


def test_the_largest_size_can_be_made():
    assert len({e.input for e in code.make(SimpleNamespace(examples=(19_998, 1, 1)), 0).examples}) == 20_001


def test_texts_are_short_and_every_explanation_reads_back_as_its_claims(setting):
    assert max(map(pieces, labelled_forms())) <= 70
    for example in setting.examples:
        assert setting.read(example.explanation) == example.claims
        assert pieces(example.explanation) <= 36


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ("Time is linear.", "time  is\nLINEAR .", []),
        ("Time is linear.", "Time is linear. It takes linear time.", []),
        ("Take a look.", "Take this look.", []),
        ("Time is linear.", "", ["time"]),
        ("Time is linear.", "Time is not linear.", ["time"]),
        ("Time is linear.", "Time is linear quadratic.", ["time"]),
        ("Time is linear.", "Time is linear. Runtime is quadratic.", ["time"]),
        ("Time is linear.", "Time is linear. Time is cubic.", ["time"]),
        ("Time is linear.", "Time is linear. It is quadratic.", ["time", "space"]),
        ("It searches. It", "It searches It", ["algorithm", "loops"]),
        ("recurses.", "recurses", ["recursive"]),
        ("recurses.", "recurses. All of that was wrong.", list(STATED)),
    ],
)
def test_a_missing_garbled_or_contradicted_statement_loses_its_claim(old, new, lost):
    assert BOOK.read(PROSE.replace(old, new)) == {name: value for name, value in STATED.items() if name not in lost}


def test_keywords_and_lists_of_every_value_state_nothing():
    assert BOOK.read("linear time, constant space, search, one loop, never recurses.") == {}
    assert BOOK.read("Linear. Time. Constant. Space. Searches. One loop. Never recurses.") == {}
    every = [sentences[0] for by_value in BOOK.statements.values() for sentences in by_value.values()]
    assert BOOK.read(". ".join(every) + ".") == {}


@given(st.integers(1, 9), st.integers(0, 50), st.integers(0, 1000))
def test_lower_terms_do_not_hide_the_leading_one(lead, lower, fixed):
    curves = {
        "constant": lambda n: lead,
        "logarithmic": lambda n: lead * math.log2(n),
        "linear": lambda n: lead * n + lower * math.log2(n),
        "linearithmic": lambda n: lead * n * math.log2(n) + lower * n,
        "quadratic": lambda n: lead * n * n + lower * n,
    }
    for name, curve in curves.items():
        assert growth(DOUBLING, [round(curve(n)) + fixed for n in DOUBLING]) == name


@pytest.mark.parametrize(
    "curve", ["n ** 0.5", "log(n) ** 2", "n ** 1.2", "n ** 1.5", "n * log(n) ** 2", "n * n * log(n)", "n ** 3", "-n"]
)
def test_growth_between_the_classes_is_not_named(curve):
    assert growth(DOUBLING, [round(100 * eval(curve, {"n": n, "log": math.log2})) for n in DOUBLING]) is None


def test_only_exponentials_are_exponential():
    curves = [lambda n: 2**n + n, lambda n: n**3, lambda n: n**4, lambda n: n**6, math.factorial]
    assert [growth(STEPPING, [curve(n) for n in STEPPING]) for curve in curves] == ["exponential", *[None] * 4]


def test_counts_are_exact():
    [counted] = execution.measure([Syntax.of("def f(a):\n t = a[:]\n for x in a:\n  r = [x, x]\n return t")])
    # The call, n entries copied, and n turns that each make two entries, while the last two are still live.
    assert counted.steps == [1 + n + 3 * n for n in DOUBLING]
    assert counted.peak == [1 + n + 4 for n in DOUBLING]


def test_work_inside_built_ins_is_counted_and_freed_memory_is_not():
    programs = {
        "def f(n):\n r = range(n)\n for i in r:\n  s = max(r)\n return s": "n2 1 reduction single",
        "def f(a):\n return max(a) + a[0]": "n 1 formula none",
        "def f(a):\n s = 0\n for x in a:\n  s += -1 in a\n return s": "n2 1 reduction single",
        "def f(a):\n for x in a:\n  s = len(a[1:])\n return s": "n2 n reduction single",
        "def f(a):\n t = []\n for x in a:\n  t += [x]\n return t": "n n transformation single",
        "def f(a):\n t = []\n for x in a:\n  t.append(x)\n  t.pop()\n return 0": "n 1 reduction single",
    }
    assert verify(list(programs)) == [labels(shorthand) for shorthand in programs.values()]


def test_a_sort_that_does_not_sort_is_not_sorting():
    [bubble, _] = templates.forms(templates.FAMILIES["bubble_sort"][0])
    assert verify([bubble.replace("i in range(len(a))", "i in range(2)")]) == [labels("n 1 transformation nested")]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("for x in a:\n  for y in a:\n   for z in a:\n    s = 0", "its steps, .* fit no class"),
        ("i = 0\n while i * i < len(a):\n  i += 1", "its steps, .* fit no class"),
        ("t = []\n for i in range(1 << len(a)):\n  t.append(i)", "its peak memory, .* fits no class"),
        ("while a:\n  a[0] = 1", "over 20,000 steps"),
        ("return a[40]", "IndexError"),
        ("return 1 // (len(a) - 64)", "ZeroDivisionError"),
        ("return sorted(a[:])", "NameError"),
        ("return a[:] == a", "comparing whole containers"),
        ("a[:] = a", "assigning to a slice"),
        ("return a[0] if a else f(a)", "disagree on whether it recurses"),
        ("a.sort()", "the work of 'a.sort' is not counted"),
        ("t = (a[0], a[1])", "is not counted"),
        ("return 'x' * len(a)", "is not counted"),
        ("import math", "is not counted"),
        ("return 0\nf(1)", "not one plain function"),
    ],
)
def test_a_program_that_fails_or_fits_no_class_gets_no_labels(body, cause):
    with pytest.raises(InputError, match=f"gets no labels, because .*{cause}"):
        verify([f"def f(a):\n {body}"])


def test_the_subprocess_is_stopped_at_its_time_limit():
    slow = Syntax.of("def f(n):\n for i in range(24):\n  n = n * n + 1\n return 0")
    with pytest.raises(InputError, match="stopped by signal"):
        execution.measure([slow], seconds=1)


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no limit on address space")
def test_the_subprocess_cannot_pass_its_memory_limit():
    large = Syntax.of("def f(n):\n return 1 << (n // 64 * 800000000)")  # 100 MB
    assert execution.measure([large])[0].steps == [1, 1, 1, 1]
    with pytest.raises(InputError, match="MemoryError"):
        execution.measure([large], memory=64 * 2**20)
