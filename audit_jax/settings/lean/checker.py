"""Runs Lean on many theorems at once, and reports a Lean that hangs or dies."""

import contextlib
import functools
import json
import tempfile
from collections.abc import Generator, Sequence
from pathlib import Path

from audit_jax.config.coupling_fields import LeanConfig
from audit_jax.errors import InputError
from audit_jax.settings import outside_programs
from audit_jax.settings.child import Child
from audit_jax.settings.lean import driver, faults

_MOST_STALLS = 2
_REINSTALL = "Check it, or install Lean 4.33 with `make verifiers`."
_SLOW = "Raise --config.lean.seconds if the machine is busy, and run the same command to continue."


def label(theorems: Sequence[str], lean: LeanConfig) -> list[str | None]:
    """Returns each theorem's fault, which is "none" if it is proved, or None if Lean did not decide."""
    verdicts = dict(_ask(lean, list(dict.fromkeys(theorems))))
    return [_decided(verdicts.get(theorem)) for theorem in theorems]


def label_cached(theorems: Sequence[str], lean: LeanConfig) -> list[str | None]:
    """Does what `label` does, but asks Lean only about the theorems whose verdicts are not in the cache."""
    key = (version(lean), driver.SOURCE, faults.VERSION)
    return list(map(_decided, outside_programs.verdicts("lean", key, theorems, functools.partial(_ask, lean))))


def version(lean: LeanConfig) -> str:
    program = _program(lean)
    try:
        said = " ".join(_lines([program, "--version"], lean.seconds))
    except TimeoutError:
        raise InputError(f"{program} did not give its version in {lean.seconds:g} s. {_SLOW}") from None
    if not said.startswith("Lean (version 4."):
        raise InputError(f"{program} gave its version as {said!r:.200}, so it is not Lean 4. {_REINSTALL}")
    return said


def _program(lean: LeanConfig) -> str:
    return outside_programs.program("lean", "lean4", lean.program)


def _decided(verdict: str | None) -> str | None:
    return None if verdict == faults.GAVE_UP else verdict


def _ask(lean: LeanConfig, theorems: Sequence[str]) -> Generator[tuple[str, str], None, None]:
    """Yields each theorem that gets a verdict, with the verdict. If Lean stalls, a new process takes up the rest.

    A stall is an error in the end, since going on without that theorem would let the machine's speed choose examples.
    """
    program, seconds, done, stalled = _program(lean), lean.seconds, 0, []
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
                    f"{program} hung {stalls} times for {seconds:g} s, last on {theorems[done]!r:.200}. {_SLOW}"
                ) from None
            done += 1
    if stalled:
        raise InputError(f"Lean gave no answer in {seconds:g} s on {stalled[0]!r:.200}. {_SLOW}")


def _answers(program: str, seconds: float, theorems: Sequence[str]) -> Generator[str | None, None, None]:
    """Yields one process's verdicts, in order. An answer counts only if it is whole and repeats its theorem."""
    with tempfile.TemporaryDirectory() as folder:
        source, questions = Path(folder, "Driver.lean"), Path(folder, "theorems.json")
        source.write_text(driver.SOURCE, "utf-8")
        questions.write_text(json.dumps(list(theorems), ensure_ascii=False), "utf-8")
        with contextlib.closing(_lines([program, "--run", str(source), str(questions)], seconds)) as lines:
            try:
                if (line := next(lines, "")) != driver.READY:
                    raise InputError(f"{program} could not start the checker, and said {_shown(line)}. {_REINSTALL}")
            except TimeoutError:
                raise InputError(f"{program} did not start in {seconds:g} s. {_SLOW}") from None
            for theorem in theorems:
                line = next(lines, "")
                with contextlib.suppress(ValueError, KeyError, TypeError):
                    if (answer := json.loads(line))["text"] == theorem:
                        yield faults.fault(answer)
                        continue
                raise InputError(f"{program} gave no answer on {theorem!r:.200}, and said {_shown(line)}. {_REINSTALL}")


def _lines(command: Sequence[str], seconds: float) -> Generator[str, None, None]:
    """Yields a program's output. Raises TimeoutError after `seconds` of silence, and InputError on a crash."""
    with Child(command) as child:
        yield from map(str.strip, child.lines(seconds))
        if child.status():
            raise InputError(f"{command[0]} died with {child.exit_report()}. {_REINSTALL}")


def _shown(output: str) -> str:
    return f"{output!r:.300}" if output else "nothing"
