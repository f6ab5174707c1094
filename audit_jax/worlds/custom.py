"""Draws the data set of a world in a user's Python file. docs/guides/own-world.md says what the file defines."""

import copy
import dataclasses
import functools
import itertools
import random
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from audit_jax.data.edits import EDITS, LOCATION, UNEDITED
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.runtime.user_programs import Program
from audit_jax.worlds.pairs import MOST_TRIES, Dataset, Pair, make_dataset, split_of
from audit_jax.worlds.world import Fault, World

_FUNCTIONS = ("draw", "change", "prompt", "solve", "judge", "answer")
_TABLES = ("renderers", "edits")
_RESERVED = {UNEDITED, LOCATION, *(name for name, edit in EDITS.items() if edit.harmless)}


def generate(path: Path, pairs: Sequence[int], seed: int, edits: bool = True, renderers: Sequence[str] = ()) -> Dataset:
    """Runs the file `path` and draws its data set. The other arguments are those of `synthetic.generate`.

    A hash of each prompt decides its split. No prompt is used twice, even with other spacing or case.
    """
    program, seen = _Program(path), set[str]()
    known = {name: functools.partial(program.render, name) for name in program.defined["renderers"]}
    try:
        with program.importing():  # comparing or copying the user's objects runs their code too
            dataset = make_dataset(functools.partial(_draw, program, seed, seen), pairs, known, renderers, seed, edits)
    except InputError as error:
        raise InputError(str(error) if str(error).startswith(path.name) else f"{path.name}: {error}") from None
    if edits and (unused := program.defined["edits"].keys() - {trace.edit for trace in dataset.traces}):
        raise InputError(f"{path.name}: the edit {min(unused)} returned None for every step of every problem.")
    return dataclasses.replace(dataset, notes={"sha256": program.sha256})


class _Step(NamedTuple):
    slot: str
    result: Any  # the answer of the whole trace that the step is in
    record: Any  # the step as the user's file has it


class _Program(Program):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        for name in _FUNCTIONS:
            if not callable(self.defined.get(name)):
                raise InputError(f"{path.name} has no function {name}. It needs {', '.join((*_FUNCTIONS, *_TABLES))}.")
        for name in _TABLES:
            table = self.defined.get(name)
            if not (isinstance(table, Mapping) and table and all(type(k) is str and callable(table[k]) for k in table)):
                raise InputError(f"{path.name}: {name} is {table!r:.40}. It must be a dict of functions by name.")
        if taken := _RESERVED.intersection(self.defined["edits"]):
            raise InputError(f"{path.name}: {min(taken)!r} can't name a fault. Give that edit another name.")

    def call(self, function: str | Callable[..., Any], example: Any, *arguments: Any, returns: Any = object) -> Any:
        """Calls a function of the file. An error names `example`, the problem or step that it was called on."""
        called = self.defined[function] if isinstance(function, str) else function
        where = f"{self.path.name}, {getattr(called, '__name__', 'a function')} on {example!r:.300}"
        with self.blamed(where):
            returned = called(*arguments)
        if not isinstance(returned, returns):
            raise InputError(f"{where}: it returned {returned!r:.60}, not {getattr(returns, '__name__', returns)}.")
        return returned

    def render(self, renderer: str, step: _Step) -> str:
        return self.call(self.defined["renderers"][renderer], step.record, step.record, returns=str)


class _World(World):
    def __init__(self, program: _Program, problem: Any) -> None:
        self.program, self.problem, self.faults = program, problem, list(program.defined["edits"])

    @functools.cached_property
    def prompt(self) -> str:
        return self._call("prompt", returns=str)

    @property
    def key(self) -> str:
        """A key that is the same for prompts that differ only in spacing or case."""
        return Trace(self.prompt, ["any step"]).problem

    @functools.cached_property
    def gold(self) -> list[_Step]:
        gold = self._steps(self._call("solve", returns=list | tuple))
        labels = self.judge(gold)
        if not gold or not all(labels):
            why = f"judge calls solve's step {labels.index(False) + 1} invalid" if gold else "solve gives no steps"
            raise InputError(f"{self.program.path.name}: {why}, for the prompt {self.prompt!r:.600}.")
        return gold

    def judge(self, steps: Sequence[_Step]) -> list[bool]:
        labels = self._call("judge", [step.record for step in steps], returns=list | tuple)
        if len(labels) != len(steps) or any(label not in (True, False) for label in labels):
            raise InputError(
                f"{self.program.path.name}: judge gives {labels!r:.80} for {len(steps)} steps under the prompt "
                f"{self.prompt!r:.600}. Return True or False for each."
            )
        return list(map(bool, labels))

    def edited(self, edit: str, at: int, rng: random.Random) -> Fault | None:
        gold, function = [step.record for step in self.gold], self.program.defined["edits"][edit]
        records = self._call(function, copy.deepcopy(gold), at, rng, returns=list | tuple | None)
        if records is None:
            return None
        if len(records) <= at or list(records[:at]) != gold[:at]:
            raise InputError(
                f"{self.program.path.name}: the edit {edit}, asked for step {at + 1} under the prompt "
                f"{self.prompt!r:.600}, gives {records!r:.300}. Return the whole trace, unchanged before that step."
            )
        return Fault(self, self.gold, self._steps(records), at)

    def with_unused_fact(self, taken: Collection[str], rng: random.Random) -> "_World | None":
        return self.varied("irrelevant", rng) if "irrelevant" in self.program.defined else None

    def varied(self, function: str, rng: random.Random) -> "_World":
        """Returns the world that `function` makes of a copy of the problem, which it may change in place."""
        return _World(self.program, self.program.call(function, self.problem, copy.deepcopy(self.problem), rng))

    def _steps(self, records: Sequence[Any]) -> list[_Step]:
        answer = self.program.call("answer", records, list(records)) if records else None
        return [_Step(str(position), answer, record) for position, record in enumerate(records)]

    def _call(self, function: str | Callable[..., Any], *arguments: Any, returns: Any = object) -> Any:
        return self.program.call(function, self.problem, self.problem, *arguments, returns=returns)


def _draw(program: _Program, seed: int, seen: set[str], split: str) -> Iterator[Pair]:
    """`seen` holds the key of each prompt that any split has used, and gains those of the new pairs."""
    rng = random.Random(f"world {split} {seed}")
    for index in itertools.count():
        for _ in range(MOST_TRIES):
            source = _World(program, program.call("draw", f"{split} problem {index}", rng))
            if split_of(source.prompt) == split and source.key not in seen:
                target = source.varied("change", rng)
                if split_of(target.prompt) == split and target.prompt != source.prompt and target.key not in seen:
                    break
        else:
            raise InputError(
                f"{program.path.name}: after {index:,} {split} pairs, {MOST_TRIES} tries of draw and change gave no "
                "two new prompts. Make them more varied, or lower data.pairs."
            )
        seen |= {source.key, target.key}
        yield Pair(f"{split}{index}", split, source.prompt, source, target)
