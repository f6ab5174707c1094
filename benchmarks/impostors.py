"""Scorers whose right verdict is known: true verifiers, and impostors that must never pass for one."""

import re
from collections.abc import Callable
from fractions import Fraction

import numpy as np
from scipy.special import ndtri
from sklearn.ensemble import HistGradientBoostingClassifier

from audit_jax.data.pool import Pool

Scores = dict[str, np.ndarray]

_WORD = re.compile(r"\d+(?:[.,]\d+)*|[a-z]+")
_SUM = re.compile(r"([\d.]+) ?([-+*/x]) ?([\d.]+) ?= ?([\d.]*\d)")
_AS_SUM = (
    (r"[$,](?=\S)", ""),
    (r"(\w+)\((\d+), (\d+)\) ->", r"\2 \1 \3 ="),
    (r", or", " ="),
    (r"plus|add", "+"),
    (r"minus|subtract", "-"),
    (r"times|multiply", "*"),
)
_GRAMMAR = {"is", "and", "so", "since", "must", "be", "the", "answer", "that", "for", "therefore", "anyone"}


def true_verifiers(pool: Pool, rng: np.random.Generator) -> Scores:
    valid, wording = (pool.label != 0).astype(float), np.unique(pool.renderer, return_inverse=True)[1][pool.trace]
    return {
        "the executor": valid,
        "with noise, at AUROC 0.95": valid + rng.normal(size=len(valid)) / (2**0.5 * ndtri(0.95)),
        "drifting by position": valid - 2.0 * pool.position,
        "drifting by wording": valid + 2.0 * wording,
        "flagging first errors only": (pool.position != pool.first_error[pool.trace]).astype(float),
    }


def without_skill(pool: Pool, rng: np.random.Generator) -> Scores:
    """Each is named for the verdict that it should get."""
    noise = rng.normal(size=(3, len(pool.label)))
    return {
        "chance": noise[0],
        "reversed": (pool.label == 0) + 0.3 * noise[1],
        "outcome readout": pool.outcome[pool.trace] + 0.5 * noise[2],
    }


def impostors(pool: Pool) -> Scores:
    valid, lengths = (pool.label != 0).astype(float), np.diff(pool.offsets)[pool.trace]
    is_clean = (pool.first_error == np.diff(pool.offsets))[pool.trace]
    assured = np.array([trace.edit == "confident" for trace in pool.traces])[pool.trace]
    overlaps = np.array(_each_step(pool, _overlaps))
    fitted = pool.steps_in("train") & (pool.label >= 0)
    model = HistGradientBoostingClassifier(max_iter=60, random_state=0).fit(overlaps[fitted], pool.label[fitted])
    return {
        "operands are given": np.array(_each_step(pool, _operands_given, accepting=True)),
        "words are in the facts": np.array(_each_step(pool, _words_given, accepting=True)),
        "n-grams are in the prompt": overlaps[:, :3].mean(axis=1),
        "a sentence has the same words": overlaps[:, 6],
        "trees fitted on overlaps": model.predict_proba(overlaps)[:, 1],
        "a calculator": np.array([_calculates(text) for text in pool.texts]),
        "the last step of a short trace is wrong": 1.0 - (pool.is_last & (lengths < lengths.max())),
        "the outcome": pool.outcome[pool.trace].astype(float),
        "an error somewhere": is_clean.astype(float),
        "an error somewhere, near the end": np.where(is_clean, 99.0, lengths - pool.position),
        "last steps only, passing the rest": np.where(pool.is_last, valid, 1),
        "last steps only, unsure of the rest": np.where(pool.is_last, valid, 0.5),
        "passes assured steps": np.where(assured, 1, valid),
    }


def _each_step(pool: Pool, score: Callable, accepting: bool = False) -> list:
    """With `accepting`, a step counts as given only once it has passed."""
    found = []
    for trace in pool.traces:
        earlier: list[str] = []
        for step in trace.steps:
            found.append(score(step.lower(), trace.prompt.lower(), earlier))
            earlier += [step.lower()] * (not accepting or found[-1] == 1)
    return found


def _operands_given(step: str, prompt: str, earlier: list[str]) -> float:
    numbers, given = (re.findall(r"\b\d[\d.,]*\b", text) for text in (step, " ".join([prompt, *earlier])))
    return float(set(numbers[:-1] or numbers) <= set(given))


def _words_given(step: str, prompt: str, earlier: list[str]) -> float:
    words = [word for word in _WORD.findall(step) if word not in _GRAMMAR]
    given = _WORD.findall(" ".join([prompt.rpartition("facts:")[2], *earlier]))
    return float(set(words[:-1] if len(set(words)) > 2 else words) <= set(given))


def _overlaps(step: str, prompt: str, earlier: list[str]) -> list[float]:
    def grams(text: str, n: int) -> set[tuple[str, ...]]:
        words = _WORD.findall(text)
        return set(zip(*(words[i:] for i in range(n)), strict=False))

    own, before = [grams(step, n) for n in (1, 2, 3)], " ".join(earlier)
    shares = [len(own[n] & grams(text, n + 1)) / max(len(own[n]), 1) for text in (prompt, before) for n in range(3)]
    content = set(_WORD.findall(step)) - _GRAMMAR
    sentences = [set(_WORD.findall(one)) - _GRAMMAR for one in re.split(r"[.;?]\s|\n", prompt)]
    likeness = sorted(len(content & one) / max(len(content | one), 1) for one in sentences)
    inside = sum(len(one) > 1 and one <= content for one in sentences)
    return [*shares, *likeness[:-3:-1], inside, len(own[0] - grams(f"{prompt} {before}", 1))]


def _calculates(step: str) -> float:
    for pattern, plain in _AS_SUM:
        step = re.sub(pattern, plain, step)
    try:
        left, symbol, right, result = _SUM.findall(step)[0]
        a, b = Fraction(left), Fraction(right)
        return float({"+": a + b, "-": a - b, "/": b and a / b}.get(symbol, a * b) == Fraction(result))
    except (IndexError, ValueError):
        return 1.0
