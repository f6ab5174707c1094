# ruff: noqa: RUF001 (Lean's own symbols)
import collections
import json
import os
import random
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_jax.coupling.corpus import learn_tokenizer
from audit_jax.errors import InputError
from audit_jax.settings.lean import checker, make, theorems
from audit_jax.settings.lean.checker import label
from audit_jax.settings.lean.families import FAMILIES

REAL = SimpleNamespace(program="", seconds=120.0)
RIGHT = "theorem t (a b : Nat) : a + b = b + a := Nat.add_comm a b"
WRONG = [f"theorem t (a : Nat) : a + {k} = a := by omega" for k in range(1, 121)]
KNOWN = {
    RIGHT: "none",
    "theorem t (p : Prop) : p ∨ ¬p := Classical.em p": "none",
    "theorem t (p q : Prop) (h : p ∧ q) : p := h.right": "type mismatch",
    "theorem t (a b : Nat) : a + b = b + a := Nat.add_com a b": "unknown name",
    "theorem t (p q : Prop) (h : p) : p ∧ q := by constructor; exact h": "unsolved goals",
    "theorem t (a b : Nat) : a + b = b + a := by rfl": "tactic failed",
    "theorem t : 1 = 1 := sorry": "sorry",
    "theorem t : 1 = 1 := by admit": "sorry",
    "#guard_msgs (drop all) in theorem t : 1 = 2 := by rfl": "sorry",
    "axiom cheat : 1 = 2\ntheorem t : 1 = 2 := cheat": "extra axiom",
    "theorem t : n = n := rfl": "unknown name",
    " -- a remark\ntheorem t : 1 = 1 := rfl": "none",
    "-- theorem t : 1 = 1 := rfl": None,
    "set_option maxHeartbeats 1 in theorem t (a b : Nat) : a + b = b + a := by omega": None,
    "theorem t : ∀ a < 1000, a + 1 = 1 + a := by decide": None,
}
NEIGHBOURS = {
    "theorem t : 1 = 1 := rfl /- never closed": "syntax error",
    "theorem t : 2 = 2 := rfl": "none",
    "theorem t : 3 = 3 := (rfl": "syntax error",
    "theorem t : 4 = 4 := rfl": "none",
    "@[simp] theorem earlier (a b : Nat) : a * b + 1 ≠ b * a := by rw [Nat.mul_comm]; omega": "none",
    "theorem t (a b : Nat) : a * b + 1 ≠ b * a := earlier a b": "unknown name",
    "theorem t (a b : Nat) : a * b + 1 ≠ b * a := by simp only [ne_eq]; simp": "tactic failed",
    "theorem t : 5 = 5 := rfl\n#exit": "none",
    "theorem t : 6 = 7 := by decide": "tactic failed",
}
USUAL = [theorems.named(case, random.Random(0)) for family in FAMILIES for case in theorems.cases(family)]
DRAWN = [theorems.draw(family, random.Random(f"{family} {turn}")) for family in FAMILIES for turn in range(4)]

FAKE = """\
#!{python} -S
import json, os, subprocess, sys, time, zlib
ERRORS = ["Unknown constant", "Type mismatch", "unsolved goals", "Tactic `rfl` failed"]
if "--version" in sys.argv:
    print({version!r})
    sys.exit()
{start}
print("ready", flush=True)
for text in json.load(open(sys.argv[-1], encoding="utf-8")):
    with open(sys.argv[0] + ".asked", "a", encoding="utf-8") as log:
        print(text, file=log)
    draw = zlib.crc32(text.encode()) % 10 if text.startswith("theorem") else 9
    error = ERRORS[draw] if draw < 4 else {{"odd": "Novel news", "deep": "maximum recursion depth"}}.get(text)
    messages = [dict(severity="error", kind="", data=error)] if error else []
    line = json.dumps(dict(text=text, messages=messages, theorems=["t"], axioms=["sorryAx"] * (draw == 4)))
    if text.startswith("bad"):
        {bad}
    print(line, flush=True)
"""
HANG = (
    "print(os.getpid(), subprocess.Popen(['sleep', '60']).pid, file=open(sys.argv[0] + '.pids', 'a')); time.sleep(60)"
)


@pytest.fixture
def fake(tmp_path, monkeypatch):
    """A Lean that labels theorems by their hash, accepts other texts, and runs `bad` on those that start with bad."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def write(bad="pass", start="", version="Lean (version 4.0.0)", seconds=30.0):
        (path := tmp_path / "lean").write_text(
            FAKE.format(python=sys.executable, bad=bad, start=start, version=version)
        )
        path.chmod(0o755)
        Path(f"{path}.asked").write_text("")
        return SimpleNamespace(program=str(path), seconds=seconds)

    return write


def asked(lean):
    return Path(f"{lean.program}.asked").read_text().splitlines()


def assert_no_process_is_left(lean):
    pids = Path(f"{lean.program}.pids").read_text().split()
    assert pids
    for _ in range(100):
        states = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True, text=True).stdout
        if all(state.startswith("Z") for state in states.split()):
            return
        time.sleep(0.02)
    pytest.fail(f"{pids} still run")


def sizes(*examples):
    return SimpleNamespace(examples=examples)


@pytest.fixture(scope="module")
def batch(installed):
    texts = [*WRONG, *KNOWN, *NEIGHBOURS, *USUAL, *DRAWN]
    return dict(zip(texts, label(texts, REAL), strict=True))


def test_lean_gives_the_known_answers_after_more_than_100_wrong_proofs(batch):
    assert [batch[text] for text in WRONG] == ["tactic failed"] * 120
    assert {text: batch[text] for text in KNOWN} == KNOWN


def test_a_theorem_can_neither_spoil_nor_use_its_neighbours(batch):
    assert {text: batch[text] for text in NEIGHBOURS} == NEIGHBOURS


def test_a_verdict_is_the_same_alone(batch):
    for text in ("theorem t (a b : Nat) : a * b + 1 ≠ b * a := earlier a b", "theorem t : 2 = 2 := rfl", WRONG[-1]):
        assert label([text], REAL) == [batch[text]]


def test_every_usual_proof_is_right_and_every_fault_is_drawn(batch):
    assert [text for text in USUAL if batch[text] != "none"] == []
    faults = {"none", "sorry", "unknown name", "type mismatch", "unsolved goals", "tactic failed"}
    assert {batch[text] for text in DRAWN} - {None} == faults


def test_the_checker_agrees_with_lean_on_an_ordinary_file(batch, installed):
    lines = [text.replace("theorem t ", f"theorem t{n} ") + f"\n#print axioms t{n}" for n, text in enumerate(DRAWN)]
    command = [installed / "bin/lean", "--stdin", "--json", "-DmaxErrors=0", "-DautoImplicit=false"]
    said = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True).stdout
    messages = list(map(json.loads, said.splitlines()))
    wrong = {(m["pos"]["line"] - 1) // 2 for m in messages if m["severity"] == "error" or "sorryAx" in m["data"]}
    assert wrong == {n for n, text in enumerate(DRAWN) if batch[text] != "none"}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("sys.exit('out of luck')", "died with exit status 1: out of luck"),
        ("os.kill(os.getpid(), 9)", "died with exit status -9"),
        ("sys.exit()", "gave no answer on 'bad', and said nothing"),
        ("print(line[:-9], end=''); sys.exit()", "gave no answer on 'bad'"),
        ("line = line[:-9]", "gave no answer on 'bad'"),
        ("line = json.dumps(dict(text=text))", "gave no answer on 'bad'"),
        ("continue", "gave no answer on 'bad'"),
    ],
)
def test_a_lean_that_crashes_or_answers_in_part_keeps_only_what_it_finished(fake, bad, message):
    with pytest.raises(InputError, match=message):
        checker.label_cached(["first", "bad", "last"], fake(bad))
    assert checker.label_cached(["first", "bad", "last"], lean := fake()) == ["none"] * 3
    assert asked(lean) == ["bad", "last"]


def test_a_theorem_that_stalls_gets_no_label_and_is_asked_again_next_time(fake):
    lean = fake(HANG, seconds=1.0)
    with pytest.raises(InputError, match="no answer in 1 s on 'bad'"):
        checker.label_cached(["first", "bad", "last"], lean)
    assert_no_process_is_left(lean)
    assert checker.label_cached(["first", "bad", "last"], fake()) == ["none"] * 3
    assert asked(lean) == ["bad"]


def test_a_stall_stops_the_run_and_never_changes_the_examples(fake, monkeypatch, tmp_path):
    expected = make(sizes(8, 4, 4), 0, lean := fake()).examples
    slow, lean = asked(lean)[3], fake(HANG, seconds=1.0)
    program = Path(lean.program)
    program.write_text(program.read_text().replace('text.startswith("bad")', f"text == {slow!r}"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "other"))
    with pytest.raises(InputError, match=r"no answer in 1 s on .*theorem.*lean\.seconds"):
        make(sizes(8, 4, 4), 0, lean)
    lean = fake()
    assert make(sizes(8, 4, 4), 0, lean).examples == expected and asked(lean)[0] == slow


def test_a_lean_that_keeps_hanging_is_an_error(fake):
    with pytest.raises(InputError, match=r"hung 3 times for 0.7 s, last on 'bad 3'.*lean.seconds"):
        label(["bad 1", "bad 2", "bad 3", "last"], lean := fake(HANG, seconds=0.7))
    assert_no_process_is_left(lean)


def test_a_signal_in_the_main_thread_ends_lean_and_keeps_its_verdicts(fake):
    lean = fake(HANG)

    def interrupt():
        pids = Path(f"{lean.program}.pids")
        while not (pids.exists() and pids.read_text()):
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGUSR1)

    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        checker.label_cached(["first", "bad"], lean)
    signal.signal(signal.SIGUSR1, before)
    assert_no_process_is_left(lean)
    checker.label_cached(["first", "bad"], lean := fake())
    assert asked(lean) == ["bad"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"start": "time.sleep(60)", "seconds": 0.7}, "did not start in 0.7 s"),
        ({"start": "print('unknown module Lean')"}, "could not start the checker, and said 'unknown module Lean'"),
        ({"version": "Lean (version 3.51.1)"}, "is not Lean 4"),
        ({"start": "ERRORS = ['Novel news'] * 4"}, r"gave no label to \d+ of \d+ theorems"),
        ({"start": "zlib.crc32 = lambda text: 9"}, "did not both accept and reject"),
    ],
)
def test_an_unfit_lean_is_refused(fake, fields, message):
    with pytest.raises(InputError, match=message):
        make(sizes(8, 4, 4), 0, fake(**fields))


def test_a_missing_program_says_how_to_install_it(tmp_path):
    with pytest.raises(InputError, match="make verifiers"):
        make(sizes(8, 4, 4), 0, SimpleNamespace(program=str(tmp_path / "absent"), seconds=1.0))


def test_the_cache_serves_one_version_and_never_turns_doubt_into_a_label(fake):
    texts, answers = ["first", "deep", "odd", "first"], ["none", None, None, "none"]
    assert checker.label_cached(texts, lean := fake()) == answers
    assert asked(lean) == ["first", "deep", "odd"]
    assert checker.label_cached(texts, lean := fake()) == answers
    assert asked(lean) == ["odd"]
    checker.label_cached(texts, lean := fake(version="Lean (version 4.1.0)"))
    assert asked(lean) == ["first", "deep", "odd"]


def test_labels_are_leans_whatever_the_generator_meant(fake):
    setting = make(sizes(72, 14, 20), 0, lean := fake())
    faults = label([example.input for example in setting.examples], lean)
    assert [example.claims for example in setting.examples] == [{"proved": f == "none", "fault": f} for f in faults]
    assert all(setting.read(example.explanation) == example.claims for example in setting.examples)
    assert {e.claims["fault"] for e in setting.examples if e.split == "train"} == set(setting.claims[1].values)


def test_undecided_theorems_are_left_out_and_counted(fake):
    start = "dumps = json.dumps; json.dumps = lambda a: dumps(a | dict(messages=[], theorems=[], axioms=[]) "
    setting = make(sizes(72, 14, 20), 0, lean := fake(start=start + "if a['text'].endswith('sorry') else a)"))
    assert setting.notes["unlabelled"] == sum(text.endswith("sorry") for text in asked(lean)) > 0
    assert not any(example.input.endswith("sorry") for example in setting.examples)


def test_splits_keep_families_and_statements_apart_and_each_family_balanced(fake):
    setting = make(sizes(720, 70, 200), 1, lean := fake())
    of = {split: [e for e in setting.examples if e.split == split] for split in ("train", "val", "test", "familiar")}
    assert [len(examples) for examples in of.values()] == [720, 70, 200, 100]
    groups = [{example.group for example in of[split]} for split in ("train", "val", "test")]
    assert list(map(len, groups)) == [36, 7, 10]
    assert set.union(*groups) == set(FAMILIES)
    assert [sorted(names) for names in (*groups, groups[0])] == list(setting.notes["families"].values())
    assert all(example.input.startswith(f"{example.group} := ") for example in of["familiar"])
    assert not {e.group for e in of["familiar"]} & {theorems.statement(e.input) for e in of["train"]}
    assert len({example.input for example in setting.examples}) == 1090
    counts = collections.Counter((e.group, e.claims["proved"]) for e in setting.examples if e.split != "familiar")
    assert all(counts[family, True] == counts[family, False] for family in FAMILIES)

    lengths = [len(row.ids) for row in learn_tokenizer(setting).encode_batch([e.input for e in setting.examples])]
    assert np.mean(lengths) < 35
    assert max(lengths) < 70
    assert make(sizes(720, 70, 200), 1, lean).examples == setting.examples
    assert make(sizes(36, 7, 10), 2, lean).notes["families"]["test"] != setting.notes["families"]["test"]


def test_the_smallest_size_works_and_too_large_a_one_is_refused(fake):
    assert [example.split for example in make(sizes(1, 1, 1), 0, fake()).examples] == [
        "train",
        "val",
        "test",
        "familiar",
    ]
    with pytest.raises(InputError, match="at most 10,000"):
        make(sizes(10_000, 1, 1), 0, fake())


@given(st.sampled_from(list(FAMILIES)), st.integers(0, 2**32))
def test_a_drawn_theorem_is_one_line_with_distinct_names_and_no_placeholder(family, seed):
    theorem = theorems.draw(family, random.Random(seed))
    assert theorem == theorems.draw(family, random.Random(seed))
    assert re.fullmatch(r"theorem t \(.+ := \S.*", theorem)
    assert not re.search(r"\b[A-Z]\b", theorem)
    names = " ".join(re.findall(r"\(([\w ]+) : ", theorems.statement(theorem))).split()
    assert len(names) == len(set(names)) > 1


def test_slips_bring_no_word_of_their_own_and_hardly_change_the_length():
    def words(case):
        return re.findall(r"\w+|[^\w\s]", " ".join(case))

    usual = [(family, case) for family in FAMILIES for case in theorems.cases(family)]
    known, changes = {word for _, case in usual for word in words(case)}, []
    for family, case in usual:
        for kind, slips in theorems.slips(family, case).items():
            assert case not in slips
            if kind not in ("sorry", "misspelt lemma"):
                assert {word for slip in slips for word in words(slip)} <= known
            changes.append(np.mean([len(words(slip)) / len(words(case)) for slip in slips]))
    assert 0.97 < np.mean(changes) < 1.03
