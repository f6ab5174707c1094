"""A fitted scorer together with the model and the features that it was fitted on."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from audit_jax import files
from audit_jax.errors import InputError
from audit_jax.model import Model
from audit_jax.model.checkpoint import Checkpoint
from audit_jax.records import Trace
from audit_jax.scorers import checkpoints
from audit_jax.scorers.linear import Scorer
from audit_jax.states.extract import extract
from audit_jax.states.features import Feature
from audit_jax.states.tokens import Tokens


@dataclasses.dataclass(frozen=True)
class Verifier:
    model: Model
    feature: Feature
    scorer: Scorer
    threshold: float  # a step scored below it is flagged

    def score(self, traces: Sequence[Trace], row_tokens: int = 0) -> list[Float[np.ndarray, " steps"]]:
        """For each trace, each step's probability of being valid."""
        tokens = Tokens.of(self.model.checkpoint, traces)
        scores = np.empty(len(tokens))
        for start, (pooled,) in extract(self.model, tokens, [self.feature], row_tokens=row_tokens):
            scores[start : start + len(pooled)] = self.scorer(pooled)
        return np.split(scores, tokens.offsets[1:])[:-1]

    def first_flagged(self, scores: Float[np.ndarray, " steps"]) -> int | None:
        """The 0-based index of one trace's first flagged step, or None."""
        flagged = np.flatnonzero(np.asarray(scores) < self.threshold)
        return int(flagged[0]) if len(flagged) else None


def save_verifiers(
    folder: Path, model: Model, feature: Feature, scorers: Mapping[str, Scorer], thresholds: Mapping[str, float]
) -> None:
    about = {"model": describe(model), "feature": dataclasses.asdict(feature), "thresholds": dict(thresholds)}
    checkpoints.save(folder / "scorers", scorers, about)


def load_verifier(
    run: str | os.PathLike[str],
    method: str = "local_validity",
    seed: int = 0,
    model: Model | str | os.PathLike[str] | None = None,
) -> Verifier:
    """Opens a scorer in a run folder. Give `model`, a name, a folder or a loaded model, if the checkpoint has moved.

    Any model but the one that the scorer was fitted on is refused.
    """
    folder = files.path_of(run) / f"seed{seed}" / "scorers"
    if not folder.is_dir():
        raise InputError(f"{folder} does not exist. Give the folder and a seed of a finished run that fitted scorers.")
    scorers, about = checkpoints.load(folder)
    if method not in scorers:
        raise InputError(f"{folder} has no scorer {method!r}. It has {', '.join(scorers)}.")
    fitted = about["model"]
    if not isinstance(model, Model):
        model = Model(Checkpoint(os.fspath(model or fitted["name"])), fitted["dtype"])
    for part, own in describe(model).items():
        if part != "name" and own != fitted[part]:
            raise InputError(
                f"{folder} was fitted on {fitted['name']} in {fitted['dtype']}, and {model.checkpoint.name} differs "
                f"in its {part}. Give the model that it was fitted on."
            )
    feature = Feature(tuple(about["feature"]["layers"]), about["feature"]["pooling"])
    return Verifier(model, feature, scorers[method], about["thresholds"][method])


def describe(model: Model) -> dict[str, str]:
    checkpoint = model.checkpoint
    return {
        "name": checkpoint.name,
        "dtype": model.dtype,
        "weights": checkpoint.fingerprint,
        "tokenizer": checkpoint.tokenizer.fingerprint,
    }
