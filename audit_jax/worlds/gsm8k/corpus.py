"""Reads GSM8K's two files, keeps the problems that can be rewritten, and counts the rest by reason."""

import hashlib
import random
from pathlib import Path
from typing import Any, NamedTuple

from audit_jax.errors import InputError
from audit_jax.formats import read_records
from audit_jax.worlds.gsm8k import changes, problems
from audit_jax.worlds.gsm8k.numerals import NUMERAL
from audit_jax.worlds.gsm8k.problems import Dropped, Problem, Reason

MAX_CHARACTERS = 4000  # of a question or a solution; GSM8K's longest has about 1,200
MAX_NUMBERS = 40  # of a question; GSM8K's have fewer than 20
_ADVICE = "Set data.path to a folder with GSM8K's train.jsonl and test.jsonl."


class Entry(NamedTuple):
    name: str  # the file and the record's number, such as "train-17"
    schema: str  # a hash of the question without its numbers
    problem: Problem
    inputs: list[changes.Input]


def read(path: str) -> tuple[dict[str, list[Entry]], dict[str, Any]]:
    """Returns, for each file, the problems kept and the counts of those dropped. Neither depends on a seed."""
    if not path or not Path(path).is_dir():
        raise InputError(f"{path!r} is not a folder. {_ADVICE}")
    files = {name: Path(path) / f"{name}.jsonl" for name in ("test", "train")}  # a repeat is dropped from train
    for file in files.values():
        if not file.is_file():
            raise InputError(f"{file} is missing. {_ADVICE}")
    kept: dict[str, list[Entry]] = {name: [] for name in files}
    notes, seen = {}, set[str]()
    for name, file in files.items():
        dropped = {reason.value: 0 for reason in Reason}
        for number, (origin, record) in enumerate(read_records(str(file)), 1):
            try:
                kept[name].append(_entry(f"{name}-{number}", *_fields(origin, record), seen))
            except Dropped as drop:
                dropped[drop.args[0]] += 1
        count = len(kept[name])
        notes[file.name] = {"read": count + sum(dropped.values()), "kept": count, "dropped": dropped}
    return kept, notes


def _fields(origin: str, record: dict[str, Any]) -> tuple[str, str]:
    for field in ("question", "answer"):
        value = record.get(field)
        if not isinstance(value, str) or not value.strip():
            state = f"is {value!r:.40}" if field in record else "is missing"
            raise InputError(f'{origin}: "{field}" {state}. A GSM8K record has a question and an answer, both text.')
        if len(value) > MAX_CHARACTERS:
            raise InputError(f'{origin}: "{field}" has over {MAX_CHARACTERS:,} characters. Shorten or remove it.')
    if len(NUMERAL.findall(record["question"])) > MAX_NUMBERS:
        raise InputError(f"{origin}: the question has over {MAX_NUMBERS} numbers. Shorten or remove it.")
    if "####" not in record["answer"]:
        raise InputError(f'{origin}: the answer has no "####". End it with a line such as "#### 72", as GSM8K does.')
    return record["question"], record["answer"]


def _entry(name: str, question: str, solution: str, seen: set[str]) -> Entry:
    wording = ascii(NUMERAL.sub("#", question).lower().split())
    schema = hashlib.sha256(wording.encode()).hexdigest()[:16]
    if schema in seen:
        raise Dropped(Reason.REPEATED)
    seen.add(schema)
    problem = problems.parse(question, solution)
    inputs = changes.inputs(problem)
    if not inputs:
        raise Dropped(Reason.AMBIGUOUS)
    inputs = [number for number in inputs if len(number.reach) >= changes.MIN_REACH * len(problem.lines)]
    if not inputs:
        raise Dropped(Reason.NARROW)
    if next(changes.changes(problem, inputs, random.Random(0)), None) is None:
        raise Dropped(Reason.RIGID)
    return Entry(name, schema, problem, inputs)
