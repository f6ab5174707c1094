"""A fitted scorer together with the model and the features that it was fitted on."""

import contextlib
import dataclasses
import hashlib
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from audit_jax.data.text_layout import FIRST_LAYOUT, Layout
from audit_jax.data.trace import Trace, read_stored
from audit_jax.errors import InputError
from audit_jax.model import adapter
from audit_jax.model.checkpoint import Checkpoint
from audit_jax.model.loading import Model
from audit_jax.scorers import kinds, saving
from audit_jax.scorers.scorer import Scorer
from audit_jax.states.extract import extract
from audit_jax.states.features import Feature
from audit_jax.states.pooled import features_of
from audit_jax.states.tokens import Tokens
from audit_jax.storage import checkpoints, files
from audit_jax.verifiers.interface import Verifier


@dataclasses.dataclass(repr=False)
class Probe(Verifier):
    """Runs a model on traces, and applies a scorer to the states of their steps."""

    model: Model
    feature: Feature
    scorer: Scorer
    threshold: float = 0.5

    def __post_init__(self) -> None:
        self.fitted_on = self.scorer.fitted_on

    def step_scores(self, traces: Sequence[Trace], row_tokens: int) -> Float[np.ndarray, " steps"]:
        chunks = extract(self.model, Tokens.of(self.model, traces), [self.feature], row_tokens=row_tokens)
        return np.concatenate([np.empty(0), *(self.scorer(states) for _, (states,) in chunks)])

    def identity(self) -> Any:
        params = [hashlib.sha256(array.tobytes()).hexdigest() for array in jax.tree.leaves(self.scorer.params)]
        return [params, kinds.source_keys([self.scorer.method]), self.threshold, self.scorer.features]

    def __repr__(self) -> str:
        model = self.model.checkpoint.name
        return f"Probe({self.scorer.method!r}, {model!r}, layers={self.feature.layers}, threshold={self.threshold:.4g})"


def save_verifiers(
    folder: Path,
    model: Model,
    feature: Feature,
    scorers: Mapping[str, Scorer],
    thresholds: Mapping[str, float],
    fitted_on: Iterable[Trace],
) -> None:
    """Saves a seed's scorers for `load_verifier`. `fitted_on` are the traces that they were fitted or tuned on."""
    about = {"model": model.describe(), "feature": dataclasses.asdict(feature), "thresholds": dict(thresholds)}
    problems = sorted({trace.problem for trace in fitted_on})
    saving.save(folder / "scorers", scorers.values(), about | {"problems": problems})


def load_verifier(
    run: str | os.PathLike[str],
    method: str = "local_validity",
    seed: int = 0,
    model: Model | str | os.PathLike[str] | None = None,
    revision: str = "",
) -> Probe:
    """Opens a scorer that a run fitted, with the model, the text layout and the layers that it was fitted on.

    Args:
        run: the run's folder.
        method: the scorer's name. A kind of probe that you added must be registered first.
        seed: the seed that it was fitted for.
        model: a name, a folder or a loaded model, if the checkpoint has moved. Any other model is refused.
        revision: a branch, tag or commit on the hub. By default it is the commit that the scorer was fitted on.

    Returns:
        A `Verifier`, which also has its `model` and its `scorer`.

    Example:
        >>> verifier = load_verifier("runs/quickstart")  # doctest: +SKIP
        >>> [scores] = verifier.score([Trace("What is 2 + 2?", ["2 + 2 = 5."])])  # doctest: +SKIP
    """
    folder = files.path_of(run) / f"seed{seed}" / "scorers"
    if not checkpoints.exists(folder):
        raise InputError(f"{folder} does not exist. Give the folder and a seed of a finished run that fitted scorers.")
    scorers, about, _ = saving.load(folder)
    if method not in scorers:
        raise InputError(f"{folder} has no scorer {method!r}. It has {', '.join(scorers)}.")
    if "text" not in about["model"]:
        about = _migrated(about, folder.parent / "traces.jsonl")
    fitted = about["model"]
    model = _opened(model, revision, fitted)
    for part, value in model.describe().items():
        if part not in ("name", "commit", "base") and value != fitted[part]:
            raise InputError(
                f"{folder} was fitted on {fitted['name']} in {fitted['dtype']}, and {model.checkpoint.name} differs "
                f"in its {part}. Give the model that it was fitted on."
            )
    feature = Feature(tuple(about["feature"]["layers"]), about["feature"]["pooling"])
    scorer = Scorer(kinds.named(method), *scorers[method], features_of(model, feature), frozenset(about["problems"]))
    return Probe(model, feature, scorer, about["thresholds"][method])


def _opened(model: Model | str | os.PathLike[str] | None, revision: str, fitted: Mapping[str, Any]) -> Model:
    if not isinstance(model, Model):
        name = os.fspath(model or fitted["name"])
        pinned = revision or (name == fitted["name"] and fitted["commit"]) or ""
        # Scorers of audit_jax 0.1.0 were fitted on the full weights in a folder, whatever adapter lay beside them.
        checkpoint = Checkpoint(name, pinned, adapter=fitted["text"]["version"] > 1)
        if not checkpoint.adapter and (checkpoint.folder / adapter.CONFIG).exists():
            warnings.warn(f"This scorer was fitted without the adapter in {name}, which is left out.", stacklevel=3)
        model = Model(checkpoint, fitted["dtype"])
    return model.with_layout(Layout(**fitted["text"])) if model.layout == Layout() else model


def _migrated(about: Mapping[str, Any], traces: Path) -> dict[str, Any]:
    """Adds what audit_jax 0.1.0 did not record: the text layout, and the problems, which the run's traces hold."""
    stored = []
    with contextlib.suppress(FileNotFoundError, InputError):  # a scorer may be shared without its traces
        stored = read_stored(traces)
    model = about["model"] | {"commit": None, "text": FIRST_LAYOUT.to_dict()}
    return {**about, "model": model, "problems": [trace.problem for trace in stored if trace.split != "test"]}
