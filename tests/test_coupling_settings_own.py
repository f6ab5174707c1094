"""Users' own settings, from a file of examples and from a Python file."""

import itertools
import json
import runpy
from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audit_jax.errors import InputError
from audit_jax.settings import custom
from audit_jax.settings.interface import Claim
from tests.conftest import ROOT

PROGRAM = """
claims = {"odd": [False, True]}
def examples(seed):
    return [{"input": str(n), "explanation": "It is odd." if n % 2 else "It is even."} for n in range(seed, seed + 10)]
def verify(input):
    return {"odd": int(input) % 2 == 1}
def read(prose):
    return {"odd": prose == "It is odd."} if prose.startswith("It") else {}
"""


def make(path, seed=0):
    return custom.make(SimpleNamespace(path=str(path)), seed)


def records(labels=(0, 1), count=10):
    cycle = enumerate(itertools.islice(itertools.cycle(labels), count))
    return [{"input": f"input {n}", "explanation": "Because.", "claims": {"c": label}} for n, label in cycle]


@pytest.fixture
def from_lines(tmp_path):
    def load(rows, seed=0):
        (tmp_path / "mine.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return make(tmp_path / "mine.jsonl", seed)

    return load


@pytest.fixture
def from_program(tmp_path):
    def load(ending="", seed=0):
        (tmp_path / "mine.py").write_text(PROGRAM + ending)
        return make(tmp_path / "mine.py", seed)

    return load


def test_the_sample_is_the_example_programs_first_sixty():
    sample, program = make(ROOT / "data/coupling.jsonl"), make(ROOT / "examples/own_setting.py")
    assert sample.claims == program.claims and sample.read is None
    assert Counter(example.split for example in sample.examples) == {"train": 36, "val": 12, "test": 12}
    for ours, theirs in zip(sample.examples, program.examples[:60], strict=True):
        assert (ours.input, ours.explanation, ours.claims) == (theirs.input, theirs.explanation, theirs.claims)


def test_the_example_program_reads_its_own_explanations():
    verify = runpy.run_path(str(ROOT / "examples/own_setting.py"))["verify"]
    assert verify("7 2 7 3") == {"trend": "down", "repeats": True, "largest": 7}
    setting = make(ROOT / "examples/own_setting.py")
    assert all(setting.read(example.explanation) == example.claims for example in setting.examples)


@pytest.mark.parametrize(
    ("labels", "claim"),
    [
        (["b", "a"], Claim("c", ("a", "b"))),
        ([True, False], Claim("c", (False, True))),
        ([10, 9], Claim("c", (9, 10))),
        ([1.0, 2.0], Claim("c", bounds=(1.0, 2.0))),
        ([1, 0.5, 0], Claim("c", bounds=(0.0, 1.0))),
    ],
)
def test_claims_are_inferred_from_the_types_of_their_labels(from_lines, labels, claim):
    assert repr(from_lines(records(labels)).claims) == repr([claim])


def test_a_declaration_overrides_inference(from_lines):
    assert from_lines([{"declare": {"c": [2, 1, 0]}}, *records([0.0, 1])]).claims == [Claim("c", (2, 1, 0))]
    assert from_lines([{"declare": {"c": {"bounds": [0, 9]}}}, *records()]).claims == [Claim("c", bounds=(0, 9))]


def test_a_byte_order_mark_crlf_and_blank_lines_are_read(tmp_path):
    (tmp_path / "mine.jsonl").write_text("\r\n\r\n".join(map(json.dumps, records())), "utf-8-sig", newline="")
    assert make(tmp_path / "mine.jsonl").examples[1].origin == "mine.jsonl, line 3"


def test_groups_stay_whole_and_the_seed_deals_them(from_lines):
    rows = [row | {"group": n // 4} for n, row in enumerate(records(count=40))]
    first, again, other = ({(e.group, e.split) for e in from_lines(rows, seed).examples} for seed in (0, 0, 1))
    assert Counter(split for _, split in first) == {"train": 6, "val": 2, "test": 2}
    assert first == again != other


def test_given_splits_are_kept_and_a_missing_one_comes_from_train(from_lines):
    given = ["held_out", "test", "test", *["train"] * 5]
    setting = from_lines([row | {"split": split} for row, split in zip(records(count=8), given, strict=True)])
    splits = [example.split for example in setting.examples]
    assert splits[:3] == given[:3] and Counter(splits[3:]) == {"train": 4, "val": 1}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"input": None}, "the input is missing"),
        ({"input": 7}, "the input is 7"),
        ({"explanation": " "}, "the explanation is empty"),
        ({"explanation": "\ud800"}, "half of a surrogate pair"),
        ({"claims": None}, "there are no labels"),
        ({"claims": [1]}, r"the labels are \[1\]"),
        ({"claims": {"d": 1}}, "no label for 'c'"),
        ({"claims": {"c": 1, "d": 1}}, "the claims are"),
        ({"claims": {"c": True}}, "'c' is True, but it is a number at mine.jsonl, line 1"),
        ({"claims": {"c": "1"}}, "'c' is '1', but it is a number"),
        ({"claims": {"c": None}}, "'c' is labelled None"),
        ({"claims": {"c": float("nan")}}, "'c' is labelled nan"),
        ({"claims": {"c": 10**400}}, "'c' is labelled 1000"),
        ({"split": "testing"}, "the split is 'testing'"),
        ({"split": "test"}, "has a split, unlike mine.jsonl, line 1"),
        ({"Group": "a"}, "there is 'Group' but no 'group'"),
        ({"group": [1]}, r"the group is \[1\]"),
        ({"declare": {"c": [0, 1]}}, "must be the first record"),
    ],
)
def test_a_bad_record_is_refused_by_line(from_lines, change, message):
    rows = records()
    rows[3] |= change
    with pytest.raises(InputError, match=rf"^mine\.jsonl, line 4\b.*{message}"):
        from_lines(rows)


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ({"c": [0, 2]}, r"line 3: 1 is not a value of 'c', which takes \[0, 2\]"),
        ({"c": [False, True]}, "line 2: 0 is not a value"),
        ({"c": {"bounds": [0, 0.5]}}, "line 3: 1 is not a value"),
        ({"c": [0, 1], "d": [0, 1]}, "line 2: the claims are"),
        ({}, "line 1: the claims are declared as"),
        ({"c": "01"}, "line 1: 'c' is declared as"),
        ({"c,d": [0, 1]}, "line 1: A claim is named"),
        *(({"c": values}, "line 1: .* distinct values") for values in ([0], [0, 1, True], [0, 1, "1"], [0, [1]])),
        *(({"c": {"bounds": bounds}}, "line 1: .* finite bounds") for bounds in ([1, 0], ["0", "1"], [0, 1e999])),
    ],
)
def test_a_declaration_is_checked_and_held_to(from_lines, declaration, message):
    with pytest.raises(InputError, match=rf"^mine\.jsonl, {message}"):
        from_lines([{"declare": declaration}, *records()])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"declare": {"c": [0, 1]}}], "holds no examples"),
        (records(count=2), "too few groups"),
        (records([1]), "'c' is always 1"),
        (records(range(101), 101), "'c' has 101 values"),
        ([row | {"split": "test"} for row in records()], "no example is for training"),
        (
            [*(row | {"split": "train"} for row in records()), records()[0] | {"split": "test"}],
            "line 11 is in test, but has the input of mine.jsonl, line 1",
        ),
    ],
)
def test_a_file_that_cannot_support_a_study_is_refused(from_lines, rows, message):
    with pytest.raises(InputError, match=message):
        from_lines(rows)


@pytest.mark.parametrize(
    ("path", "message"), [("", "path is empty"), ("no.py", "can't be read"), ("no.jsonl", "exist")]
)
def test_a_missing_file_is_refused(path, message):
    with pytest.raises(InputError, match=message):
        make(path)


def test_a_program_gets_the_seed_and_its_verifier_gives_the_labels(from_program):
    setting = from_program(seed=7)
    assert [(e.input, e.claims) for e in setting.examples[:2]] == [("7", {"odd": True}), ("8", {"odd": False})]
    assert setting.read("It is odd.") == {"odd": True} and setting.read("Hm.") == {}
    assert from_program("del read").read is None


def test_a_program_may_use_numpy_and_dataclasses(from_program):
    ending = (
        "import dataclasses, numpy\n@dataclasses.dataclass\nclass Box:\n    n: 'int'\n"
        "verify = lambda input: {'odd': numpy.int64(Box(int(input)).n) % 2 == 1}"
    )
    assert from_program(ending).examples[1].claims["odd"] is True


def test_on_generated_prose_an_outside_value_is_unread_and_an_error_names_the_prose(from_program):
    read = from_program("read = lambda prose: {'odd': {'I': 'odd' in prose, 'M': 'maybe'}[prose[0]]}").read
    assert read("Maybe.") == {}
    with pytest.raises(InputError, match=r"mine\.py, read\('Hm\.'\): KeyError at line 9"):
        read("Hm.")


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("def (", ": SyntaxError"),
        ("raise SystemExit(0)", ": SystemExit at line 9"),
        ("del verify", " does not define verify"),
        ("read = 3", ": read is 3"),
        ("claims = ['odd']", ": the claims are declared as"),
        ("examples = lambda: []", r", examples\(0\): TypeError"),
        ("examples = lambda seed: None", r", examples\(0\): TypeError"),
        ("examples = lambda seed: []", r": examples\(0\) gave no examples"),
        ("examples = lambda seed: ['7']", ", example 1 is '7'"),
        ("examples = lambda seed: [{'input': '7'}]", ", example 1: the explanation is missing"),
        ("examples = lambda seed: ({'input': str(1 // n), 'explanation': 'e'} for n in (1, 0))", ", example 2: Zero"),
        ("examples = lambda s: [{'input': '7', 'explanation': 'e', 'claims': {'odd': True}}]", ".* come from verify"),
        ("verify = lambda input: {'odd': 1 / (int(input) - 2) > 0}", r", example 3, verify\('2'\): Zero.* at line 9"),
        ("verify = lambda input: True", r", example 1, verify\('0'\): the labels are True"),
        ("verify = lambda input: {'odd': int(input) % 2}", ", example 1: 0 is not a value of 'odd'"),
        ("verify = lambda input: {}", ", example 1: the claims are"),
        ("read = lambda prose: None", ", example 1, read: the labels are None"),
        ("read = lambda prose: {'even': True}", ", example 1, read: 'even' is not a claim"),
        ("read = lambda prose: {'odd': 'yes'}", ", example 1, read: 'yes' is not a value"),
        ("read = lambda prose: {}", ": read finds 'odd' in none of the explanations"),
        (
            "read = lambda prose: {'odd': 'even' in prose}",
            r", example 1: read\('It is even\.'\) gives True for 'odd', but verify\('0'\) gives False",
        ),
        ("verify = lambda input: {'odd': input in '1357'}", r", example 10: read.* True .* verify\('9'\) gives False"),
    ],
)
def test_a_fault_in_a_program_names_the_file_and_the_example(from_program, ending, message):
    with pytest.raises(InputError, match=rf"^mine\.py{message}"):
        from_program(ending)


def test_read_and_verify_must_put_a_scalar_in_the_same_tenth(from_program):
    ending = "claims = {'x': {'bounds': [0, 10]}}\nverify = lambda input: {'x': 2.5}\nread = lambda prose: {'x': %s}"
    assert from_program(ending % 2.9).read("Any.") == {"x": 2.9}
    with pytest.raises(InputError, match=r"gives 3\.1 for 'x', but .* gives 2\.5, which is in another tenth"):
        from_program(ending % 3.1)


@pytest.mark.parametrize("slip", ["Down", "down ", "dwon", "don", "dow", "doown", "dawn", "downn", "own", "d"])
def test_a_misspelt_label_is_refused_unless_it_is_declared(from_lines, slip):
    rows = records(["up", "down"], 40 if slip == "d" else 10)
    rows[7]["claims"] = {"c": slip}
    with pytest.raises(InputError, match=rf"^mine\.jsonl, line 8: 'c' is '{slip}', which .*Correct it") as caught:
        from_lines(rows)
    declaration = json.loads(str(caught.value).partition("as in ")[2].removesuffix("."))
    assert set(from_lines([declaration, *rows]).claims[0].values) == {"up", "down", slip}


@pytest.mark.parametrize(
    "labels",
    [
        ["cat", "bat"],
        ["A"] * 5 + ["B"],
        ["level1"] * 5 + ["level2"],
        ["valid"] * 5 + ["invalid"],
        ["no"] * 5 + ["none"],
    ],
)
def test_values_that_are_merely_alike_are_inferred(from_lines, labels):
    assert set(from_lines(records(labels, 30)).claims[0].values) == set(labels)


@settings(max_examples=25)
@given(seed=st.integers(0, 99), spellings=st.lists(st.integers(0, 3), min_size=36, max_size=36), grouped=st.booleans())
def test_inputs_that_differ_in_spacing_or_case_share_a_split_and_a_group(tmp_path_factory, seed, spellings, grouped):
    forms, path = ("Sum of {}", "sum of {}", " Sum  of\n{} ", "SUMOF{}"), tmp_path_factory.mktemp("spelt") / "a.jsonl"
    rows = [
        row | {"input": forms[form].format(n % 12), "group": n if grouped else None}
        for n, (row, form) in enumerate(zip(records(count=36), spellings, strict=True))
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    examples = make(path, seed).examples
    assert [example.input for example in examples] == [row["input"] for row in rows]
    homes = [(example.split, example.group or example.input) for example in examples]
    assert homes[:12] == homes[12:24] == homes[24:] and len(set(homes)) == 12


@pytest.mark.parametrize(("split", "other"), [("train", "test"), ("train", "held_out"), (None, "held_out")])
def test_a_respelt_input_in_another_split_is_refused(from_lines, split, other):
    rows = [*(row | {"split": split} for row in records()), records()[2] | {"input": "INPUT  2", "split": other}]
    with pytest.raises(InputError, match=rf"line 11 is in {other}, .* line 3 but for spacing or case"):
        from_lines(rows)
