"""The script that measures programs in a subprocess. It reads a job from stdin and prints the counts, both as JSON.

It imports the standard library alone. A program's lists and dicts are replaced by ones that count their work and their
entries and offer nothing else, so an operation that is not accounted for fails instead of being free.
"""

import ast
import functools
import json
import resource
import sys
from collections.abc import Callable, Iterable, Iterator
from types import CodeType
from typing import Any, Self


class OverBudget(Exception):
    """The run took more steps than it was given."""


class Meter:
    """Counts one run's steps (turns of a loop, calls and entries copied) and its live entries and stack frames."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.steps = self.live = self.peak = self.calls = self.depth = self.deepest = 0
        self.gave_container = self.sorted = False

    def tick(self, steps: int = 1) -> bool:
        self.steps += steps
        if self.steps > self.budget:
            raise OverBudget
        return True

    def hold(self, entries: int) -> None:
        self.live += entries
        if self.live > self.peak:
            self.peak = self.live

    def framed(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            self.tick()
            self.hold(1)
            self.calls += 1
            self.depth += 1
            if self.depth > self.deepest:
                self.deepest = self.depth
            result = function(*arguments)
            self.depth -= 1
            self.live -= 1
            return result

        return call


class CountedRange:
    def __init__(self, meter: Meter, *bounds: int) -> None:
        self.meter, self.indices = meter, range(*bounds)

    def __iter__(self) -> Iterator[int]:
        for index in self.indices:
            self.meter.tick()
            yield index


class Counted:
    """A container whose entries count as live until its last reference goes, which CPython notices at once."""

    def __init__(self, meter: Meter, entries: Any) -> None:
        self.meter, self.entries = meter, entries
        meter.hold(len(entries))
        meter.tick(len(entries))

    def __del__(self) -> None:
        self.meter.live -= len(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Any]:
        for entry in self.entries:
            self.meter.tick()
            yield entry

    def __eq__(self, other: object) -> bool:
        raise TypeError("comparing whole containers is not counted")


class CountedList(Counted):
    def __getitem__(self, index: Any) -> Any:
        return CountedList(self.meter, self.entries[index]) if type(index) is slice else self.entries[index]

    def __setitem__(self, index: Any, entry: Any) -> None:
        if type(index) is slice:
            raise TypeError("assigning to a slice is not counted")
        self.entries[index] = entry

    def __add__(self, other: "CountedList") -> "CountedList":
        return CountedList(self.meter, self.entries + other.entries)

    def __iadd__(self, other: Iterable[Any]) -> Self:
        for entry in list(other):
            self.append(entry)
        return self

    def __mul__(self, times: int) -> "CountedList":
        return CountedList(self.meter, self.entries * times)

    def __imul__(self, times: int) -> Self:
        raise TypeError("repeating a list in place is not counted")

    def append(self, entry: Any) -> None:
        self.meter.hold(1)
        self.entries.append(entry)

    def pop(self) -> Any:
        self.meter.live -= 1
        return self.entries.pop()


class CountedDict(Counted):
    def __contains__(self, key: Any) -> bool:
        return key in self.entries

    def __getitem__(self, key: Any) -> Any:
        return self.entries[key]

    def __setitem__(self, key: Any, entry: Any) -> None:
        self.meter.hold(key not in self.entries)
        self.entries[key] = entry


class Instrument(ast.NodeTransformer):
    """Routes a program's containers, `while` loops and calls through the meter. `for` loops count themselves."""

    def visit(self, node: ast.AST) -> Any:
        self.generic_visit(node)
        match node:
            case ast.List() | ast.ListComp():
                return ast.Call(ast.Name("_list", ast.Load()), [node], [])
            case ast.Dict():
                return ast.Call(ast.Name("_dict", ast.Load()), [node], [])
            case ast.While():
                node.test = ast.BoolOp(ast.And(), [node.test, ast.Call(ast.Name("_tick", ast.Load()), [], [])])
            case ast.FunctionDef():
                node.decorator_list = [ast.Name("_framed", ast.Load())]
        return node


def lists_of(size: int) -> list[list[int]]:
    """Makes rising, falling, scattered, all low and all high lists, which include every family's worst case."""
    rising = list(range(size))
    scattered = sorted(rising, key=lambda index: f"{index:016b}"[::-1])
    return [rising, rising[::-1], scattered, [0] * size, [1000] * size]


def run(code: CodeType, name: str, argument: int | list[int], budget: int) -> Meter:
    meter = Meter(budget)
    scope: dict[str, Any] = {
        "__builtins__": {"len": len, "min": min, "max": max, "abs": abs},
        "range": functools.partial(CountedRange, meter),
        "_list": functools.partial(CountedList, meter),
        "_dict": functools.partial(CountedDict, meter),
        "_tick": meter.tick,
        "_framed": meter.framed,
    }
    given = CountedList(meter, argument.copy()) if isinstance(argument, list) else argument
    meter.steps = meter.live = meter.peak = 0  # The input is not the program's doing.
    exec(code, scope)
    result = scope[name](given)
    orders = (sorted(argument), sorted(argument, reverse=True)) if isinstance(argument, list) else ()
    meter.gave_container = isinstance(result, Counted)
    meter.sorted = meter.gave_container and result.entries in orders
    return meter


def summary(sizes: list[int], by_size: list[list[Meter]]) -> dict[str, Any]:
    """Returns the fields of `execution.Runs`, given the meters of the runs at each size."""
    every = [meter for meters in by_size for meter in meters]
    return {
        "sizes": sizes,
        "steps": [max(meter.steps for meter in meters) for meters in by_size],
        "peak": [max(meter.peak for meter in meters) for meters in by_size],
        "recurses": any(meter.calls > 1 for meter in every),
        "branches": any(meter.calls > meter.deepest for meter in every),
        "gives_container": any(meter.gave_container for meter in every),
        "sorts": all(meter.sorted for meter in every),
    }


def measure(source: str, takes_list: bool, ladders: list[list[int]], budget: int) -> dict[str, Any]:
    """Sums up the runs on the first list of sizes in `ladders` that fits the budget, or else reports an error."""
    try:
        tree = ast.fix_missing_locations(Instrument().visit(ast.parse(source)))
        code, name = compile(tree, "<program>", "exec"), tree.body[0].name
        for sizes in ladders:
            try:
                inputs = (lists_of(size) if takes_list else [size] for size in sizes)
                return summary(sizes, [[run(code, name, given, budget) for given in of_size] for of_size in inputs])
            except OverBudget:
                continue
    except Exception as error:
        return {"error": f"a run failed with {error!r:.100}"}
    return {"error": f"it takes over {budget:,} steps even on small inputs"}


def main() -> None:
    job = json.load(sys.stdin)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (job["seconds"], job["seconds"]))
    if sys.platform != "darwin":  # macOS refuses this limit.
        resource.setrlimit(resource.RLIMIT_AS, (job["memory"], job["memory"]))
    replies = [measure(source, takes_list, job["ladders"], job["budget"]) for source, takes_list in job["programs"]]
    json.dump(replies, sys.stdout)


if __name__ == "__main__":
    main()
