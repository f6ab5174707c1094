"""Reads PRM800K. In phase 1 people built a solution from rated candidate steps; in phase 2 they rated a whole one."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from audit_jax.data.alternatives import ALTERNATIVE, QUALITY_CONTROL, alternative_id
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.formats.fields import Record, Unusable, require_steps, typed, whole
from audit_jax.formats.mapping import COMMON, Format

# A rating of 0 marks a step that is correct but makes no progress.
_LABELS = {1: 1, 0: 1, -1: 0}
_INTEGER = re.compile(r"0|-?[1-9][0-9]*")


class Candidate(NamedTuple):
    text: str
    label: int | None


class Step(NamedTuple):
    candidates: list[Candidate]
    taken: Candidate | None  # what the labeller went on from: one of the candidates, or their own words


def _convert(fields: Record, record: Record, origin: str) -> Iterator[Trace]:
    question = typed(fields.pop("prompt", None), dict, "'question'", origin)
    label = typed(fields.pop("labels", None), dict, "'label'", origin)
    problem: Any = question.get("problem")
    id, given = fields.pop("id"), fields.pop("outcome", None)
    steps = [_step(step, origin) for step in typed(label.get("steps"), list, "'label.steps'", origin)]
    repeated = record.get("is_quality_control_question") or record.get("is_initial_screening_question")
    kind = QUALITY_CONTROL if repeated else None

    def trace(path: list[Candidate], id: str, outcome: int | None, kind: str | None) -> Trace:
        texts, labels = zip(*path, strict=True)
        require_steps(texts)
        return Trace(problem, texts, id=id, labels=labels, outcome=outcome, kind=kind, origin=origin, **fields)

    if question.get("pre_generated_steps") or record.get("generation") is not None:
        yield trace(_rated_solution(question, steps, origin), id, _outcome(question) if given is None else given, kind)
        return

    if any(step.taken is None for step in steps[:-1]):
        raise InputError(f"{origin}: a step before the last has no chosen or human completion. Give it one.")
    path = [step.taken for step in steps if step.taken is not None]
    if path:
        solved = label.get("finish_reason") == "solution" and len(path) == len(steps)
        yield trace(path, id, 1 if solved and given is None else given, kind)
    alternatives = [
        (position, index, candidate)
        for position, step in enumerate(steps)
        for index, candidate in enumerate(step.candidates)
        if candidate is not step.taken and candidate.label is not None and candidate.text.strip()
    ]
    if not path and not alternatives:
        raise Unusable("no step was chosen or rated")
    shared = [Candidate(step.text, None) for step in path]  # Their labels count once, in the labeller's own trace.
    for position, index, candidate in alternatives:
        yield trace([*shared[:position], candidate], alternative_id(id, position, index), None, kind or ALTERNATIVE)


FORMAT = Format({"prompt": "question", "labels": "label"}, ("prompt", "labels"), COMMON, _convert)


def _rated_solution(question: Record, steps: list[Step], origin: str) -> list[Candidate]:
    """Returns the model's whole solution, with ratings for as long as the labeller kept to it."""
    texts = question.get("pre_generated_steps") or [step.candidates[0].text for step in steps if step.candidates]
    texts = [typed(text, str, "a step", origin) for text in typed(texts, list, "'pre_generated_steps'", origin)]
    if not texts:
        raise Unusable("no step was chosen or rated")
    rated: list[Candidate] = []
    for text, step in zip(texts, steps, strict=False):
        same = next((candidate for candidate in step.candidates if candidate.text.strip() == text.strip()), None)
        if same is None and step.candidates:
            raise Unusable("the rated steps are not those of 'pre_generated_steps'")
        rated.append(Candidate(text, same.label if same else None))
        if step.taken is not None and step.taken.text.strip() != text.strip():
            break  # Later ratings are for the continuation of another step.
    else:
        if any(step.candidates for step in steps[len(texts) :]):
            raise Unusable("the rated steps are not those of 'pre_generated_steps'")
    return rated + [Candidate(text, None) for text in texts[len(rated) :]]


def _outcome(question: Record) -> int | None:
    """Compares the final answer with the right one, if both are integers.

    Other answers can be equal and spelled differently. Counting only their exact matches as right would let the form of
    an answer predict the outcome.
    """
    given, right = (str(question.get(key)).strip() for key in ("pre_generated_answer", "ground_truth_answer"))
    return int(given == right) if _INTEGER.fullmatch(given) and _INTEGER.fullmatch(right) else None


def _step(value: Any, origin: str) -> Step:
    step = typed(value, dict, "an entry of 'label.steps'", origin)
    completions = typed(step.get("completions") or [], list, "'completions'", origin)
    candidates = [_candidate(completion, origin) for completion in completions]
    chosen, human = step.get("chosen_completion"), step.get("human_completion")
    if chosen is not None:
        index = whole(chosen)
        if index is None or not 0 <= index < len(candidates):
            raise InputError(
                f"{origin}: 'chosen_completion' is {chosen!r:.40}, with {len(candidates)} completions. "
                "Give the place of one, counted from 0, or null."
            )
        return Step(candidates, candidates[index])
    if human is None:
        return Step(candidates, None)
    # Labellers wrote a step in order to give a right one, so it comes without a rating.
    written = {"text": human} if isinstance(human, str) else typed(human, dict, "'human_completion'", origin)
    return Step(candidates, _candidate(written, origin, unrated=1))


def _candidate(value: Any, origin: str, unrated: int | None = None) -> Candidate:
    completion = typed(value, dict, "a completion", origin)
    rating = completion.get("rating" if completion.get("corrected_rating") is None else "corrected_rating")
    if rating is not None and whole(rating) not in _LABELS:
        raise InputError(f"{origin}: a rating is {rating!r:.40}. Use -1, 0, 1, or null where it is unknown.")
    label = None if completion.get("flagged") else unrated if rating is None else _LABELS[rating]
    return Candidate(typed(completion.get("text"), str, "a completion's text", origin), label)
