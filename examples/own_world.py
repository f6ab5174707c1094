"""A world of timetables, for configs/world.py: two people make a journey in legs, and one arrival is asked for."""

from random import Random
from typing import NamedTuple

PEOPLE, LEGS = ("Ana", "Ivo", "Kim", "Lou", "Mia", "Raj"), ("walk", "bus", "train")
MINUTES, STARTS = range(11, 60), range(6 * 60, 18 * 60)
Problem = dict  # "people", "asked", and minutes under (person, "start") and (person, leg)


class Step(NamedTuple):
    person: str
    leg: str
    start: int
    minutes: int
    end: int
    is_asked: bool


def clock(minutes: int) -> str:
    return f"{minutes // 60}:{minutes % 60:02d}"


def draw(rng: Random) -> Problem:
    people = rng.sample(PEOPLE, 2)
    legs = dict(zip([(person, leg) for person in people for leg in LEGS], rng.sample(MINUTES, 6), strict=True))
    return {"people": people, "asked": rng.choice(people), **legs} | {(p, "start"): rng.choice(STARTS) for p in people}


def change(problem: Problem, rng: Random) -> Problem:
    return problem | {(rng.choice(problem["people"]), "start"): rng.choice(STARTS)}


def prompt(problem: Problem) -> str:
    starts = [f"{person} sets out at {clock(problem[person, 'start'])}." for person in problem["people"]]
    legs = [f"{p}'s {leg} takes {problem[p, leg]} minutes." for p in problem["people"] for leg in LEGS]
    return " ".join([*starts, *legs, f"Follow both journeys. When does {problem['asked']} arrive?"])


def solve(problem: Problem, fault: Step | None = None) -> list[Step]:
    """With a faulty step in place of the right one, the later steps go on from it."""
    steps, now = [], {person: problem[person, "start"] for person in problem["people"]}
    for leg in LEGS:
        for who in problem["people"]:
            step = Step(who, leg, now[who], problem[who, leg], now[who] + problem[who, leg], who == problem["asked"])
            steps.append(fault if fault and fault[:2] == step[:2] else step)
            now[who] = steps[-1].end
    return steps


def judge(problem: Problem, steps: list[Step]) -> list[bool]:
    return [step == gold for step, gold in zip(steps, solve(problem), strict=False)]


def answer(steps: list[Step]) -> int:
    return [step.end for step in steps if step.is_asked][-1]


def taking(problem: Problem, step: Step, options: list[int], rng: Random, shown: bool = True) -> list[Step] | None:
    """The trace in which a step takes some other time, which it shows or only adds."""
    if not (others := [minutes for minutes in options if minutes != step.minutes]):
        return None
    minutes = rng.choice(others)
    return solve(problem, step._replace(minutes=minutes if shown else step.minutes, end=step.start + minutes))


renderers = {
    "prose": lambda s: f"{s.person}'s {s.leg} takes {s.minutes} minutes, from {clock(s.start)} to {clock(s.end)}.",
    "sums": lambda s: f"{s.person}, {s.leg}: {clock(s.start)} + {s.minutes} min = {clock(s.end)}",
}
edits = {
    "premise": lambda p, steps, at, rng: taking(p, steps[at], [m for m in MINUTES if m not in p.values()], rng),
    "binding": lambda p, steps, at, rng: taking(p, steps[at], [step.minutes for step in steps[at:]], rng),
    "inference": lambda p, steps, at, rng: taking(p, steps[at], list(MINUTES), rng, shown=False),
}
