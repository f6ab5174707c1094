"""From a pool of traces to an audit of the paper's scorers: extract, fit, score, measure."""

import contextlib
import dataclasses
import functools
import itertools
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from audit_jax import formats
from audit_jax.data.counts import counts
from audit_jax.data.pool import Pool
from audit_jax.data.results import Results
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.experiments import outputs
from audit_jax.metrics.auditor import Auditor
from audit_jax.metrics.controls import has_additions
from audit_jax.metrics.localization import Localization, flagging_threshold
from audit_jax.model.loading import Model
from audit_jax.report import model_texts
from audit_jax.runtime import hosts
from audit_jax.scorers import fit, saving
from audit_jax.scorers.linear import Scorer, probabilities
from audit_jax.states import configured, provenance, released
from audit_jax.states.features import LOG_PROB, Feature
from audit_jax.states.store import StoredStates, manifests_of, stored_states
from audit_jax.storage import checksums, files, origins, recipes
from audit_jax.storage.run_folder import RunFolder
from audit_jax.verifiers import probe
from audit_jax.worlds import integrity

_TRIED = 100  # traces that are tokenized first, so that a fault common to all is found at once

Round = tuple[np.ndarray, np.ndarray, np.ndarray]  # masks of traces: to train on, to validate on, and to score


@dataclasses.dataclass(frozen=True)
class Data:
    """One seed's traces. `facts` go into the provenance, and `rotations` are the rounds of a cross-fit."""

    config: Any
    seed: int
    pool: Pool
    version: str
    facts: Mapping[str, Any]
    rotations: Sequence[Round] = ()

    @functools.cached_property
    def auditor(self) -> Auditor:
        return outputs.auditor_of(self.config, self.pool, self.seed)

    @property
    def rounds(self) -> Sequence[Round]:
        split = self.pool.split
        return self.rotations or [(split == "train", split == "val", split != "")]

    @property
    def parts(self) -> list[np.ndarray]:
        """The traces whose states are stored together: those with no edit, and then any others outside training.

        So the paper's states, and their key, are the same with twins and without.
        """
        twins = self.pool.edited & (self.pool.split != "train")
        return [~self.pool.edited, twins] if twins.any() else [~self.pool.edited]

    def fitting(self, masks: Round) -> tuple[np.ndarray, np.ndarray]:
        """The steps of the ordinary pool to train on, and to validate on."""
        train, val = (mask[~self.pool.edited][self.pool.ordinary.trace] for mask in masks[:2])
        return train, val


def run(config: Any, folder: RunFolder, until: str | None, data: Mapping[int, Data], **inputs: Any) -> Results | None:
    """`inputs` identify the files that every seed's data come from."""
    if until == "data":
        for seed, own in data.items():
            with folder.working_on(seed) as place:
                identity = outputs.identity(config, **inputs)
                outputs.begin_seed(config, folder, identity, seed, own.pool.traces, own.version)
            table = [{f"seed {seed}": split, **row} for split, row in counts(own.pool).items()]
            twins = f", with {count:,} more traces for edits" if (count := own.pool.edited.sum()) else ""
            print(f"{tabulate(table, 'keys', intfmt=',')}\n\nWrote {place / 'traces.jsonl'}{twins}")
        return None
    for seed, own in data.items():
        outputs.require_exportable(folder, seed, own.pool.traces)
    skipped = {seed: _unfittable(own) for seed, own in data.items()}
    model = configured.model_of(config)
    features = configured.stored_features(config, model)
    main, ordinary = features[0], (own.pool.ordinary.traces for own in data.values())
    model = released.resumed_model(folder, model, ordinary, main, config.features.chunk_steps)
    if not any(folder.path.glob("seed*/states/*")):
        model.require_room()  # before the weights are downloaded
    configured.tokens_of(model, next(iter(data.values())).pool.traces[:_TRIED], [np.ones(_TRIED, bool)])  # likewise
    described = model.describe()
    identity = outputs.identity(config, model=described, **inputs)
    team = hosts.team
    for seed, own in data.items():
        with contextlib.nullcontext(folder.seed(seed)) if team.index else folder.working_on(seed) as place:
            states = _states(config, folder, model, own, features)
            if seed == list(data)[-1]:
                team.leave()
            if team.index:
                print(f"Host {team.index} has stored its chunks of seed {seed}. Host 0 fits and reports.")
                continue
            outputs.begin_seed(config, folder, identity, seed, own.pool.traces, own.version)
            if until == "states":
                print(f"Stored the states in {' and '.join(str(part[main].folder) for part in states)}")
                continue
            if checksums.holds(place, recipes.of_seed(place)) and not has_additions():
                print(f"Seed {seed} is finished already.", file=sys.stderr)
            else:
                _audit(config, place, model, own, skipped[seed], states)
    if until is not None or team.index:
        return None
    arch = model.checkpoint.architecture
    return outputs.publish(config, folder, identity, model=described | {"layers": arch.layers, "width": arch.width})


def _states(
    config: Any, folder: RunFolder, model: Model, data: Data, features: Sequence[Feature]
) -> list[dict[Feature, StoredStates]]:
    """For each of the data's parts. All are tokenized first, so that a trace past the context is refused at once."""
    parts = configured.tokens_of(model, data.pool.traces, data.parts)
    sizes, place = (config.features.row_tokens, config.features.chunk_steps), folder.seed(data.seed)
    if hosts.team.index == 0:
        origins.record_layout(place, manifests_of(model, parts[0], features, sizes[1]), model.layout)
    return [
        stored_states(model, tokens, features, place / name, [path / name for path in folder.seeds()], *sizes)
        for tokens, name in zip(parts, configured.STATE_FOLDERS, strict=False)
    ]


def _unfittable(data: Data) -> dict[str, str]:
    """The scorers that the data can't support, each with the reason."""
    first = data.pool.traces[0].name(0)
    if data.pool.edited.all():
        raise InputError(f"{first} and on: every trace has an edit, and scorers are fitted only on those with none.")
    reasons = {
        method: f"{method} can't be fitted: {reason}."
        for method in (*fit.METHODS, fit.SHUFFLED)
        for masks in data.rounds
        if (reason := fit.unfittable(data.auditor.pool.ordinary, method, *data.fitting(masks)))
    }
    if reasons.keys() >= set(fit.METHODS):
        raise InputError(f"{first} and on: {reasons['local_validity']} {reasons['prefix_outcome']}")
    return reasons


def _audit(
    config: Any,
    place: Path,
    model: Model,
    data: Data,
    skipped: Mapping[str, str],
    states: Sequence[Mapping[Feature, StoredStates]],
) -> None:
    auditor, (main, sweep) = data.auditor, configured.features_of(config, model)
    pool, methods = auditor.pool, [method for method in (*fit.METHODS, fit.SHUFFLED) if method not in skipped]
    settings = config.scorers.l2, config.scorers.flip_weight, auditor.seed
    training = [recipes.code_key(), data.version, auditor.semantics, len(data.rounds), *settings]

    def fit_once(feature: Feature, round: int) -> dict[str, Scorer]:
        """Each fit is kept under a key for all that it depends on, so that no other change repeats it."""
        kept = place / "fits" / files.key_of([training, states[0][feature].folder.name, round])
        with contextlib.suppress(files.Damaged):
            return saving.load(kept)[0]
        scorers = fit.fit_all(pool.ordinary, states[0][feature], methods, *data.fitting(data.rounds[round]), *settings)
        saving.save(kept, scorers, {})
        return scorers

    def joined(feature: Feature, score: Callable[[StoredStates], np.ndarray]) -> np.ndarray:
        """Over all steps of the pool, with 0 at those that have no states."""
        found = [score(part[feature]) for part in states]
        scores = np.zeros((len(found[0]), len(pool.trace)))
        for traces, own in zip(data.parts, found, strict=True):
            scores[:, traces[pool.trace]] = own
        return scores

    def applied(scorers: Mapping[str, Scorer], feature: Feature) -> np.ndarray:
        return joined(feature, functools.partial(probabilities, list(scorers.values())))

    def fitted(feature: Feature) -> tuple[list[dict[str, Scorer]], dict[str, np.ndarray]]:
        print(f"Fitting seed {auditor.seed} on layers {', '.join(map(str, feature.layers))}", file=sys.stderr)
        rounds, scores = [], np.zeros((len(methods), len(pool.trace)))
        for index, (_, _, apply) in enumerate(data.rounds):
            rounds.append(fit_once(feature, index))
            scores[:, apply[pool.trace]] = applied(rounds[-1], feature)[:, apply[pool.trace]]
        return rounds, dict(zip(methods, scores, strict=True))

    rounds, scores = fitted(main)
    kept = {method: scorer for method, scorer in rounds[0].items() if method in fit.METHODS}
    own = dict(zip(kept, applied(kept, main), strict=True)) if rounds[1:] else scores
    chosen = {method: flagging_threshold(Localization.of(pool, own[method]), data.rounds[0][1]) for method in kept}
    thresholds = chosen if auditor.threshold is None else dict.fromkeys(kept, auditor.threshold)
    seen = list(itertools.compress(pool.traces, data.rounds[0][0] | data.rounds[0][1]))
    probe.save_verifiers(place, model, main, kept, thresholds, seen)
    if LOG_PROB in states[0]:
        (scores["log_prob"],) = joined(LOG_PROB, lambda logs: np.exp(logs[:].T.astype(np.float64)))
    written = _write_scores(place, pool, np.any(data.parts, axis=0), scores, [] if data.rotations else seen)
    integrity.require([check := provenance.check(place, data.version, model, data.parts, states, written)])
    layers = {name: fitted(feature)[1] for name, feature in sweep.items()}
    results = auditor.run(scores, layers, skipped, controls=(fit.SHUFFLED, "log_prob"))
    l2 = {method: [scorers[method].l2 for scorers in rounds] for method in methods}
    facts = {"data_version": data.version, "states_key": states[0][main].folder.name, "l2": l2, **data.facts}
    facts["integrity"] = [*facts.get("integrity", ()), check._asdict()]
    facts["texts"] = model_texts.samples(model, pool.ordinary.traces)
    outputs.finish_seed(place, auditor, scores, results, facts)


def _write_scores(
    place: Path, pool: Pool, scored: np.ndarray, scores: Mapping[str, np.ndarray], seen: Sequence[Trace]
) -> dict[str, list[np.ndarray]]:
    """`seen` are the traces that the scores' own scorers were fitted or tuned on. Returns what was written."""
    by_trace = {method: list(itertools.compress(pool.by_trace(flat), scored)) for method, flat in scores.items()}
    traces = list(itertools.compress(pool.traces, scored))
    problems = {trace.problem for trace in seen}
    marks = [{"fitted_on": True} if trace.problem in problems else {} for trace in traces]
    with files.replacing(place / "scores.jsonl") as path:
        formats.write_scores(path, traces, by_trace, marks)
    return by_trace
