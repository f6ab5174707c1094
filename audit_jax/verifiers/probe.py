"""A fitted scorer together with the model and the features that it was fitted on."""

import contextlib
import dataclasses
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from audit_jax.data.known import Source, keys_of, known
from audit_jax.data.text_layout import FIRST_LAYOUT, Layout
from audit_jax.data.trace import Trace, read_stored
from audit_jax.errors import InputError
from audit_jax.model import adapter
from audit_jax.model.checkpoint import Checkpoint
from audit_jax.model.loading import Model
from audit_jax.scorers import saving
from audit_jax.scorers.linear import Scorer
from audit_jax.states.extract import extract
from audit_jax.states.features import Feature
from audit_jax.states.pooled import features_of
from audit_jax.states.tokens import Tokens
from audit_jax.storage import checkpoints, files


@dataclasses.dataclass(frozen=True)
class Verifier:
    model: Model
    feature: Feature
    scorer: Scorer
    threshold: float  # a step scored below it is flagged

    def score(self, traces: Sequence[Trace], row_tokens: int = 0) -> list[Float[np.ndarray, " steps"]]:
        """For each trace, each step's probability of being valid."""
        tokens = Tokens.of(self.model, traces)
        scores = np.empty(len(tokens))
        for start, (pooled,) in extract(self.model, tokens, [self.feature], row_tokens=row_tokens):
            scores[start : start + len(pooled)] = self.scorer(pooled)
        each = zip(np.split(scores, tokens.offsets[1:]), keys_of(traces), strict=False)
        return [known(own, Source([key], fitted_on=self.scorer.fitted_on)) for own, key in each]

    def first_flagged(self, scores: Float[np.ndarray, " steps"]) -> int | None:
        """The 0-based index of one trace's first flagged step, or None."""
        flagged = np.flatnonzero(np.asarray(scores) < self.threshold)
        return int(flagged[0]) if len(flagged) else None


def save_verifiers(
    folder: Path,
    model: Model,
    feature: Feature,
    scorers: Mapping[str, Scorer],
    thresholds: Mapping[str, float],
    fitted_on: Iterable[Trace],
) -> None:
    """`fitted_on` are the traces that the scorers were fitted or tuned on."""
    about = {"model": model.describe(), "feature": dataclasses.asdict(feature), "thresholds": dict(thresholds)}
    problems = sorted({trace.problem for trace in fitted_on})
    saving.save(folder / "scorers", scorers, about | {"problems": problems})


def load_verifier(
    run: str | os.PathLike[str],
    method: str = "local_validity",
    seed: int = 0,
    model: Model | str | os.PathLike[str] | None = None,
    revision: str = "",
) -> Verifier:
    """Opens a scorer in a run folder. Give `model`, a name, a folder or a loaded model, if the checkpoint has moved.

    Any model but the one that the scorer was fitted on is refused. The text layout is the one that it was fitted with,
    and a model from the hub is taken at the commit that it was fitted on, unless `revision` names another.
    """
    folder = files.path_of(run) / f"seed{seed}" / "scorers"
    if not checkpoints.exists(folder):
        raise InputError(f"{folder} does not exist. Give the folder and a seed of a finished run that fitted scorers.")
    scorers, about = saving.load(folder)
    if method not in scorers:
        raise InputError(f"{folder} has no scorer {method!r}. It has {', '.join(scorers)}.")
    if "text" not in about["model"]:
        about = _migrated(about, folder.parent / "traces.jsonl")
    fitted = about["model"]
    model = _opened(model, revision, fitted)
    for part, own in model.describe().items():
        if part not in ("name", "commit", "base") and own != fitted[part]:
            raise InputError(
                f"{folder} was fitted on {fitted['name']} in {fitted['dtype']}, and {model.checkpoint.name} differs "
                f"in its {part}. Give the model that it was fitted on."
            )
    feature = Feature(tuple(about["feature"]["layers"]), about["feature"]["pooling"])
    made_by = features_of(model, feature)
    scorer = dataclasses.replace(scorers[method], features=made_by, fitted_on=frozenset(about["problems"]))
    return Verifier(model, feature, scorer, about["thresholds"][method])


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
    """Scorers of audit_jax 0.1.0 name no text layout and no problems. The run's traces hold the latter."""
    stored = []
    with contextlib.suppress(FileNotFoundError, InputError):  # a scorer may be shared without its traces
        stored = read_stored(traces)
    model = about["model"] | {"commit": None, "text": FIRST_LAYOUT.to_dict()}
    return {**about, "model": model, "problems": [trace.problem for trace in stored if trace.split != "test"]}
