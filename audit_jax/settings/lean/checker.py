"""Runs Lean on many theorems at once, and stands up to a Lean that hangs or dies."""

import contextlib
import functools
import json
import tempfile
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

from audit_jax.errors import InputError
from audit_jax.settings import outside_programs
from audit_jax.settings.child import Child
from audit_jax.settings.lean import driver, faults

_MOST_STALLS = 2
_REINSTALL = "Check it, or install Lean 4.33 with `make verifiers`."
SLOW = "Raise --config.lean.seconds if the machine is busy, and run the same command to continue."


def label(theorems: Sequence[str], lean: Any) -> list[str | None]:
    """Each theorem's fault, which is "none" if it is proved, or None if Lean did not decide. Nothing is cached."""
    found = dict(_ask(_program(lean), lean.seconds, [], list(dict.fromkeys(theorems))))
    return [_decided(found.get(theorem)) for theorem in theorems]


def label_cached(theorems: Sequence[str], lean: Any, stalled: list[str] | None = None) -> list[str | None]:
    """The same, through the cache. A limit of Lean's own is remembered as such; the wall clock's is not.

    The theorems that ran out of time are added to `stalled`.
    """
    key = (version(lean), driver.SOURCE, faults.VERSION)
    ask = functools.partial(_ask, _program(lean), lean.seconds, [] if stalled is None else stalled)
    return list(map(_decided, outside_programs.verdicts("lean", key, theorems, ask)))


def version(lean: Any) -> str:
    program = _program(lean)
    try:
        said = " ".join(_lines([program, "--version"], lean.seconds))
    except TimeoutError:
        raise InputError(f"{program} did not give its version in {lean.seconds:g} s. {SLOW}") from None
    if not said.startswith("Lean (version 4."):
        raise InputError(f"{program} gave its version as {said!r:.200}, so it is not Lean 4. {_REINSTALL}")
    return said


def _program(lean: Any) -> str:
    return outside_programs.program("lean", "lean4", lean.program)


def _decided(verdict: str | None) -> str | None:
    return None if verdict == faults.GAVE_UP else verdict


def _ask(
    program: str, seconds: float, stalled: list[str], theorems: Sequence[str]
) -> Generator[tuple[str, str], None, None]:
    """A theorem on which Lean stalls gets no verdict and joins `stalled`, and a new process takes up the rest."""
    done = 0
    while done < len(theorems):
        try:
            with contextlib.closing(_answers(program, seconds, theorems[done:])) as answers:
                for verdict in answers:
                    if verdict is not None:
                        yield theorems[done], verdict
                    done += 1
        except TimeoutError:
            stalled.append(theorems[done])
            if (stalls := len(stalled)) > _MOST_STALLS:
                raise InputError(
                    f"{program} hung {stalls} times for {seconds:g} s, last on {theorems[done]!r:.200}. {SLOW}"
                ) from None
            done += 1


def _answers(program: str, seconds: float, theorems: Sequence[str]) -> Generator[str | None, None, None]:
    """One process's verdicts, in order. An answer counts only if it is whole and repeats its theorem."""
    with tempfile.TemporaryDirectory() as folder:
        source, questions = Path(folder, "Driver.lean"), Path(folder, "theorems.json")
        source.write_text(driver.SOURCE, "utf-8")
        questions.write_text(json.dumps(list(theorems), ensure_ascii=False), "utf-8")
        with contextlib.closing(_lines([program, "--run", str(source), str(questions)], seconds)) as lines:
            try:
                if (line := next(lines, "")) != driver.READY:
                    raise InputError(f"{program} could not start the checker, and said {_shown(line)}. {_REINSTALL}")
            except TimeoutError:
                raise InputError(f"{program} did not start in {seconds:g} s. {SLOW}") from None
            for theorem in theorems:
                line = next(lines, "")
                with contextlib.suppress(ValueError, KeyError, TypeError):
                    if (answer := json.loads(line))["text"] == theorem:
                        yield faults.fault(answer)
                        continue
                raise InputError(f"{program} gave no answer on {theorem!r:.200}, and said {_shown(line)}. {_REINSTALL}")


def _lines(command: Sequence[str], seconds: float) -> Generator[str, None, None]:
    """A program's output, as it comes. Raises TimeoutError after `seconds` of silence, and InputError on a crash."""
    with Child(command) as child:
        yield from map(str.strip, child.lines(seconds))
        if child.status():
            raise InputError(f"{command[0]} died with {child.last_words()}. {_REINSTALL}")


def _shown(output: str) -> str:
    return f"{output!r:.300}" if output else "nothing"
