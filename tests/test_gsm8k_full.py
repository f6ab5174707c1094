"""The generator on all of GSM8K. Skipped where the files are absent."""

import dataclasses
import functools
from collections import Counter
from pathlib import Path

import pytest

from audit_jax.data.pool import Pool
from audit_jax.worlds import integrity
from audit_jax.worlds.gsm8k import generate
from tests.gsm8k_checker import Checker

FOLDER = Path(__file__).parents[2] / "shared/data/gsm8k"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="GSM8K is not on this machine")


@pytest.fixture(scope="module")
def dataset():
    return generate(str(FOLDER), None, seed=0)


def test_enough_problems_are_kept_and_the_manual_counts_the_rest(dataset):
    groups = Counter(trace.split for trace in dataset.traces if trace.kind == "splice")
    train, test = dataset.notes["train.jsonl"], dataset.notes["test.jsonl"]
    assert (train["read"], test["read"]) == (7473, 1319)
    assert groups["train"] + groups["val"] == train["kept"] >= 2500
    assert groups["test"] == test["kept"] >= 450
    manual = (Path(__file__).parents[1] / "docs/gsm8k.md").read_text()
    for reason, count in train["dropped"].items():
        assert f"| `{reason}` | {count:,} | {test['dropped'][reason]:,} |" in manual


def test_the_checker_agrees_with_every_label(dataset):
    checker = Checker(FOLDER)
    checker.work = functools.cache(checker.work)
    assert {trace.id: faults for trace in dataset.traces if (faults := checker.faults(trace))} == {}
    for splice in dataset.traces[2::300]:
        assert checker.faults(dataclasses.replace(splice, labels=[1] * len(splice.steps)))


def test_the_integrity_checks_pass(dataset):
    pool = Pool.of(dataset.traces)
    integrity.require(integrity.run(dataset, pool))
    assert len(pool.flips) == (pool.label == 0).sum()
