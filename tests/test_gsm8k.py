import dataclasses
import json
import os
import random
import subprocess
import sys
from collections import Counter
from fractions import Fraction
from pathlib import Path

import pytest

from audit_jax.errors import InputError
from audit_jax.worlds.gsm8k import calculator, changes, corpus, generate, numerals, problems
from audit_jax.worlds.gsm8k.world import Branch, WordProblems
from tests.gsm8k_checker import Checker

PLUMS = (
    "Ida picks 14 plums from each of 9 trees and sells 26. How many are left?",
    "She picks 14*9=<<14*9=126>>126 plums.\nSo 126 - 26 = <<126-26=100>>100 are left.\n#### 100",
)
TILES = (
    "A tile costs $2.50. Omar buys 600 and pays $35 for delivery. What does he pay?",
    "The tiles cost $2.50 x 600 = $<<2.5*600=1500>>1,500.\nHe pays $1,500 + $35 = $1,535.\n#### 1,535",
)
NAMES = [f"{first}{rest}" for first in "BDKLMNRT" for rest in ("ela", "ino", "ara", "uri")]


def write(folder, name, records):
    lines = (json.dumps({"question": question, "answer": answer}) + "\n" for question, answer in records)
    (folder / f"{name}.jsonl").write_text("".join(lines))


@pytest.fixture
def folder(tmp_path):
    records = [
        (question.replace("Ida", name).replace("Omar", name), answer)
        for name, (question, answer) in zip(NAMES, [PLUMS, TILES] * 16, strict=True)
    ]
    write(tmp_path, "train", records[:25])
    write(tmp_path, "test", records[25:])
    return tmp_path


def every_change(question, solution):
    problem = problems.parse(question, solution)
    return list(changes.changes(problem, changes.inputs(problem), random.Random(0)))


@pytest.mark.parametrize(
    ("expression", "value"),
    [("2+3*4", 14), ("(2+3)*4", 20), ("10-3-2", 5), ("24/4/2", 3), (".1+.2", Fraction(3, 10)), ("+1/3*3", 1)],
)
def test_calculations_are_exact(expression, value):
    assert calculator.run(calculator.parse(expression), {})[-1][1] == value


@pytest.mark.parametrize("expression", ["", "2**3", "7//2", "(1+2", "1+2)", "1)+(2", "2(3)", "-1+2", "abs(1)", "1+"])
def test_anything_but_plain_arithmetic_is_refused(expression):
    with pytest.raises(ValueError):
        calculator.parse(expression)


def test_new_numbers_keep_the_style_of_the_old_and_are_not_replaced_again():
    changed = {Fraction(1500): Fraction(1800), Fraction(1800): Fraction(7), Fraction(1, 2): Fraction(3, 4)}
    assert numerals.rewrite("$1,500.00, 1500, 1800, .5 and 15", changed) == "$1,800.00, 1800, 7, .75 and 15"


def test_a_splice_is_invalid_only_downstream_of_the_changed_number():
    plums, tiles = problems.parse(*PLUMS), problems.parse(*TILES)
    source = WordProblems(Branch(plums, {}), Branch(tiles, {}), core_first=False, order="CDDC")
    doomed = dataclasses.replace(source, core=Branch(plums, {Fraction(26): Fraction(30)}))
    recoverable = dataclasses.replace(source, distractor=Branch(tiles, {Fraction(600): Fraction(500)}))
    assert doomed.judge(source.gold) == [True, True, True, False, False]
    assert recoverable.judge(source.gold) == [True, False, False, True, True]
    assert recoverable.prompt == (
        "Q1: A tile costs $2.50. Omar buys 500 and pays $35 for delivery. What does he pay?\n"
        "Q2: Ida picks 14 plums from each of 9 trees and sells 26. How many are left?\n"
        "Work out both, then answer Q2."
    )
    assert [(step.slot, step.text) for step in recoverable.gold] == [
        ("C1", "She picks 14*9=126 plums."),
        ("D1", "The tiles cost $2.50 x 500 = $1,250."),
        ("D2", "He pays $1,250 + $35 = $1,285."),
        ("C2", "So 126 - 26 = 100 are left."),
        ("Ans", "The answer is 100."),
    ]


@pytest.mark.parametrize(
    ("reason", "question", "solution"),
    [
        ("repeated_question", TILES[0].replace("Omar", NAMES[-1]).replace("600", "700"), TILES[1]),
        ("not_one_calculation_per_line", "Add 8 and 9.", "Let x be the sum.\n<<8+9=17>>17\n#### 17"),
        ("inexact_or_unreadable_calculation", "Share 20 among 3.", "20/3=<<20/3=7>>7\n#### 7"),
        ("inexact_or_unreadable_calculation", "Share 20 among 0.", "20/0=<<20/0=7>>7\n#### 7"),
        ("answer_is_not_the_last_result", "Add 8 and 9.", "8+9=<<8+9=17>>17\n#### 18"),
        ("comparison_or_rounding", "Add 8 and 9, to the nearest cup.", "8+9=<<8+9=17>>17\n#### 17"),
        ("number_without_origin", "Add 8 and 9, then 20.", "17+20=<<17+20=37>>37\n#### 37"),
        ("unused_number_or_step", "A bus seats 40. Add 8 and 9 riders.", "8+9=<<8+9=17>>17\n#### 17"),
        ("no_unambiguous_number", "Add 8 cats and 8 dogs.", "8+8=<<8+8=16>>16\n#### 16"),
        ("no_unambiguous_number", "Take twice 2 cats.", "2*2=<<2*2=4>>4\n#### 4"),
        ("no_unambiguous_number", "How many days are in 7 weeks?", "7*7=<<7*7=49>>49\n#### 49"),
        ("no_unambiguous_number", "Take 20% of ninety.", "90*20/100=<<90*20/100=18>>18\n#### 18"),
        (
            "change_reaches_too_few_steps",
            "Add triple 8 and double 11.",
            "8*3=<<8*3=24>>24\n11*2=<<11*2=22>>22\n24+22=<<24+22=46>>46\n#### 46",
        ),
        ("no_sound_new_value", "Share thirty-nine among 13.", "39/13=<<39/13=3>>3\n#### 3"),
    ],
)
def test_a_problem_that_cannot_be_rewritten_is_counted_under_its_reason(folder, reason, question, solution):
    write(folder, "train", [PLUMS, (question, solution)])
    counts = corpus.read(str(folder))[1]["train.jsonl"]
    assert (counts["read"], counts["kept"]) == (2, 1)
    assert +Counter(counts["dropped"]) == {reason: 1}


def test_whole_values_stay_whole_positive_and_plural():
    found = every_change("Take ten from a third of 42.", "42/3=<<42/3=14>>14\n14-10=<<14-10=4>>4\n#### 4")
    values = {change[42] for change in found}
    assert min(values) == 36  # 33 would leave "1", and 30 nothing
    assert all(value % 3 == 0 for value in values)


@pytest.mark.parametrize(
    "question",
    ["There are 20 cups in a gallon. Fill 9.", "One gallon is 20 cups. Fill 9.", "Count the $20 bills in a pile of 9."],
)
def test_conversion_factors_and_banknotes_are_never_changed(question):
    assert {next(iter(change)) for change in every_change(question, "20*9=<<20*9=180>>180\n#### 180")} == {9}


def test_articles_and_the_length_of_a_week_still_fit():
    days = every_change("He runs nine miles on 5 days a week.", "9*5=<<9*5=45>>45\n#### 45")
    assert {change[5] for change in days} == {3, 4, 6, 7}
    ropes = every_change("Double an 8-meter rope.", "8*2=<<8*2=16>>16\n#### 16")
    assert {change[8] for change in ropes} == {11}


def test_a_count_of_listed_things_is_never_changed():
    found = every_change("Her 3 scores are 70, 80 and 96. Find the mean.", "<<(70+80+96)/3=82>>82\n#### 82")
    assert {next(iter(change)) for change in found} == {70, 80, 96}


def test_numbers_that_the_question_itself_adds_up_are_never_changed():
    problem = problems.parse(
        "8 boys find 30 nuts each and 9 girls find 64 each. Share the nuts among all 17.",
        "(8*30+9*64)/17=<<(8*30+9*64)/17=48>>48\n#### 48",
    )
    assert [one.numeral.value for one in changes.inputs(problem)] == [30, 64]


def test_each_problem_is_the_core_of_one_group_and_changed_in_one(folder):
    dataset = generate(str(folder), None, seed=0)
    sources, splices = dataset.traces[0::3], dataset.traces[2::3]
    assert Counter(trace.split for trace in splices) == {"train": 23, "val": 2, "test": 7}
    assert len(set(dataset.schemas.values())) == 32
    changed = [
        line
        for source, splice in zip(sources, splices, strict=True)
        for line in set(source.prompt.split("\n")) - set(splice.prompt.split("\n"))
    ]
    assert sorted(name for name in NAMES for line in changed if name in line) == sorted(NAMES)


def test_up_to_half_of_a_split_shares_no_problem_between_groups(folder):
    splices = generate(str(folder), (10, 1, 2), seed=0).traces[2::3]
    assert Counter(sum(name in trace.prompt for trace in splices) for name in NAMES) == {1: 26, 0: 6}
    assert [trace.outcome for trace in splices[:10]] == [0, 1] * 5


def test_the_checker_agrees_with_every_label_and_catches_each_corrupted_one(folder):
    checker = Checker(folder)
    for trace in generate(str(folder), None, seed=3).traces:
        assert checker.faults(trace) == []
        assert checker.faults(dataclasses.replace(trace, outcome=1 - trace.outcome)) == ["outcome"]
        for index, slot in enumerate(trace.slots):
            labels = [label ^ (place == index) for place, label in enumerate(trace.labels)]
            assert checker.faults(dataclasses.replace(trace, labels=labels)) == [f"label of {slot}"]


def test_the_data_depends_on_the_seed_and_not_on_string_hashes(folder):
    code = f"from audit_jax.worlds.gsm8k import generate; print(generate({str(folder)!r}, None, 0).version)"
    other = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": "7"}, cwd=Path(__file__).parents[1], text=True
    )
    assert other.strip() == generate(str(folder), None, 0).version != generate(str(folder), None, 1).version


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"question": "Why?"}', '"answer" is missing'),
        ('{"question": 5, "answer": "#### 5"}', '"question" is 5'),
        ('{"question": "Why?", "answer": "5"}', 'no "####"'),
        (json.dumps({"question": "?" * 5000, "answer": "#### 5"}), "over 4,000 characters"),
        (json.dumps({"question": "7 " * 41, "answer": "#### 5"}), "over 40 numbers"),
        ('{"question": "Why', ""),
    ],
    ids=["missing", "not text", "no final answer", "too long", "too many numbers", "cut off"],
)
def test_a_bad_record_is_named_by_file_and_line(folder, line, cause):
    with (folder / "test.jsonl").open("a") as file:
        file.write(line)
    with pytest.raises(InputError, match=rf"test\.jsonl, line 8.*{cause}"):
        generate(str(folder), None, 0)


def test_bad_folders_and_counts_say_what_to_do(folder):
    with pytest.raises(InputError, match=r"8 test pairs.*at most \(23, 2, 7\)"):
        generate(str(folder), (1, 1, 8), 0)
    with pytest.raises(InputError, match="three positive whole numbers"):
        generate(str(folder), (1, 1), 0)
    with pytest.raises(InputError, match="is not a folder"):
        generate(str(folder / "train.jsonl"), None, 0)
    write(folder, "test", [PLUMS])
    with pytest.raises(InputError, match="at least 4 and 2 are needed"):
        generate(str(folder), None, 0)
    (folder / "train.jsonl").unlink()
    with pytest.raises(InputError, match=r"train\.jsonl is missing"):
        generate(str(folder), None, 0)
