"""From a pool of traces to an audit of probes: extract states, fit, score and measure."""

import contextlib
import dataclasses
import functools
import itertools
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from audit_jax import formats
from audit_jax.config.audit_fields import ProbingConfig
from audit_jax.data.counts import counts
from audit_jax.data.pool import Pool
from audit_jax.data.results import Results
from audit_jax.data.splits import Round, TraceMask
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.experiments import outputs
from audit_jax.metrics.auditor import Auditor
from audit_jax.metrics.controls import has_additions
from audit_jax.metrics.localization import Localization, flagging_threshold
from audit_jax.model.loading import Model
from audit_jax.report import model_texts
from audit_jax.runtime import hosts
from audit_jax.scorers import crossfit, fit, kinds, saving
from audit_jax.scorers.crossfit import Parts, Scorers, Scores
from audit_jax.scorers.scorer import Scorer
from audit_jax.states import configured, provenance, released
from audit_jax.states.features import LOG_PROB, Feature
from audit_jax.states.store import StoredStates, manifests_of, stored_states
from audit_jax.states.tokens import Tokens
from audit_jax.storage import checksums, files, origins, recipes
from audit_jax.storage.run_folder import RunFolder
from audit_jax.verifiers import probe
from audit_jax.worlds import integrity

_TRIED = 100  # traces that are tokenized first, so that a fault common to all is found at once

Stores = Sequence[Mapping[Feature, StoredStates]]  # for each of `Data.parts`, the states of each feature


@dataclasses.dataclass(frozen=True)
class Data:
    """One seed's traces. `facts` go into the provenance, and `rotations` are the rounds of a cross-fit."""

    config: ProbingConfig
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
        return self.rotations or [Round(split == "train", split == "val", split != "")]

    @property
    def parts(self) -> list[TraceMask]:
        """The traces whose states are stored together: those with no edit, and then any others outside training.

        So the paper's states, and their key, are the same with twins and without.
        """
        twins = self.pool.edited & (self.pool.split != "train")
        return [~self.pool.edited, twins] if twins.any() else [~self.pool.edited]

    @functools.cached_property
    def unfittable(self) -> dict[str, str | None]:
        """For each scorer that the run asks for, the reason why the data can't support it, or None if they can."""
        reasons = dict.fromkeys((*fit.METHODS, *self.config.scorers.kinds, fit.SHUFFLED))
        for method, round in itertools.product(reasons, self.rounds):
            reason = fit.unfittable(self.auditor.pool.ordinary, method, *round.ordinary_steps(self.pool))
            reasons[method] = reason or reasons[method]
        return reasons


def run(
    config: ProbingConfig, folder: RunFolder, until: str | None, seeds: Mapping[int, Data], **inputs: Any
) -> Results | None:
    """Audits each seed, up to the stage `until`. `inputs` identify the files that every seed's data come from."""
    if until == "data":
        for data in seeds.values():
            _export(data, folder, inputs)
        return None
    for seed, data in seeds.items():
        outputs.require_exportable(folder, seed, data.pool.traces)
        _require_fittable(data)
    model, features = _model_and_features(config, folder, list(seeds.values()))
    described, team = model.describe(), hosts.team
    identity = outputs.identity(config, model=described, **kinds.source_keys(config.scorers.kinds), **inputs)
    for seed, data in seeds.items():
        with contextlib.nullcontext(folder.seed(seed)) if team.index else folder.working_on(seed) as place:
            stores = _states(data, folder, model, features)
            if seed == list(seeds)[-1]:
                team.leave()
            if team.index:
                print(f"Host {team.index} has stored its chunks of seed {seed}. Host 0 fits and reports.")
                continue
            outputs.begin_seed(config, folder, identity, seed, data.pool.traces, data.version)
            if until == "states":
                print(f"Stored the states in {' and '.join(str(part[features[0]].folder) for part in stores)}")
            elif checksums.holds(place, recipes.of_seed(place)) and not has_additions():
                print(f"Seed {seed} is finished already.", file=sys.stderr)
            else:
                _audit(data, place, model, stores)
    if until is not None or team.index:
        return None
    arch = model.checkpoint.architecture
    return outputs.publish(config, folder, identity, model=described | {"layers": arch.layers, "width": arch.width})


def _audit(data: Data, place: Path, model: Model, stores: Stores) -> None:
    """Fits, scores and measures one seed, and writes its files."""
    auditor, (main, sweep) = data.auditor, configured.features_of(data.config, model)
    fitted, scores = _cross_fit(data, place, stores, main)
    seen = list(itertools.compress(data.pool.traces, data.rounds[0].train | data.rounds[0].val))
    saved = {method: scorer for method, scorer in fitted[0].items() if method != fit.SHUFFLED}
    thresholds = _thresholds(data, _parts(data, stores, main), saved, scores)
    probe.save_verifiers(place, model, main, saved, thresholds, seen)
    if LOG_PROB in stores[0]:
        scores["log_prob"] = crossfit.token_probabilities(data.pool, _parts(data, stores, LOG_PROB))
    written = _write_scores(data, place, scores, [] if data.rotations else seen)
    integrity.require([check := provenance.check(place, data.version, model, data.parts, stores, written)])
    layers = {name: _cross_fit(data, place, stores, feature)[1] for name, feature in sweep.items()}
    skipped = {method: reason for method, reason in data.unfittable.items() if reason}
    results = auditor.run(scores, layers, skipped, controls=(fit.SHUFFLED, "log_prob"))
    l2 = {method: [scorers[method].l2 for scorers in fitted] for method in fitted[0]}
    facts = {"data_version": data.version, "states_key": stores[0][main].folder.name, "l2": l2, **data.facts}
    facts["integrity"] = [*facts.get("integrity", ()), check._asdict()]
    facts["texts"] = model_texts.samples(model, data.pool.ordinary.traces)
    if added := data.config.scorers.kinds:  # a later page may be made where these kinds are not registered
        facts["descriptions"] = {method: kinds.named(method).description for method in added}
    outputs.finish_seed(place, auditor, scores, results, facts)


def _export(data: Data, folder: RunFolder, inputs: Mapping[str, Any]) -> None:
    with folder.working_on(data.seed) as place:
        identity = outputs.identity(data.config, **inputs)
        outputs.begin_seed(data.config, folder, identity, data.seed, data.pool.traces, data.version)
    table = [{f"seed {data.seed}": split, **row} for split, row in counts(data.pool).items()]
    twins = f", with {count:,} more traces for edits" if (count := data.pool.edited.sum()) else ""
    print(f"{tabulate(table, 'keys', intfmt=',')}\n\nWrote {place / 'traces.jsonl'}{twins}")


def _require_fittable(data: Data) -> None:
    first = data.pool.traces[0].name(0)
    if data.pool.edited.all():
        raise InputError(f"{first} and on: every trace has an edit, and scorers are fitted only on those with none.")
    if all(data.unfittable[method] for method in fit.METHODS):
        raise InputError(f"{first} and on: {data.unfittable['local_validity']} {data.unfittable['prefix_outcome']}")


def _model_and_features(config: ProbingConfig, folder: RunFolder, seeds: Sequence[Data]) -> tuple[Model, list[Feature]]:
    """Opens the model. One that is too large, or that can't read the traces, fails before its weights are fetched."""
    model = configured.model_of(config)
    features, ordinary = configured.stored_features(config, model), (data.pool.ordinary.traces for data in seeds)
    model = released.resumed_model(folder, model, ordinary, features[0], config.features.chunk_steps)
    if not any(folder.path.glob("seed*/states/*")):
        model.require_room()
    Tokens.of(model, seeds[0].pool.traces[:_TRIED])
    return model, features


def _states(data: Data, folder: RunFolder, model: Model, features: Sequence[Feature]) -> Stores:
    """Stores the states of each part. All are tokenized first, so that a trace past the context is refused at once."""
    parts = configured.tokens_of(model, data.pool.traces, data.parts)
    sizes, place = (data.config.features.row_tokens, data.config.features.chunk_steps), folder.seed(data.seed)
    if hosts.team.index == 0:
        origins.record_layout(place, manifests_of(model, parts[0], features, sizes[1]), model.layout)
    return [
        stored_states(model, tokens, features, place / name, [path / name for path in folder.seeds()], *sizes)
        for tokens, name in zip(parts, configured.STATE_FOLDERS, strict=False)
    ]


def _parts(data: Data, stores: Stores, feature: Feature) -> Parts:
    return [(traces, store[feature]) for traces, store in zip(data.parts, stores, strict=True)]


def _cross_fit(data: Data, place: Path, stores: Stores, feature: Feature) -> tuple[list[Scorers], Scores]:
    """Keeps each round's fit under a key for all that it depends on, so that no other change repeats it."""
    print(f"Fitting seed {data.seed} on layers {', '.join(map(str, feature.layers))}", file=sys.stderr)
    pool, states = data.auditor.pool, stores[0][feature]
    methods = [method for method, reason in data.unfittable.items() if not reason]
    settings = data.config.scorers.l2, data.config.scorers.flip_weight, data.seed
    inputs = [data.version, data.config.semantics, len(data.rounds), states.folder.name, methods, *settings]

    def fit_round(index: int) -> Scorers:
        kept = place / "fits" / files.key_of([recipes.code_key(), kinds.source_keys(methods), inputs, index])
        with contextlib.suppress(files.Damaged):
            return {method: Scorer(kinds.named(method), *stored) for method, stored in saving.load(kept)[0].items()}
        scorers = fit.fit_all(pool.ordinary, states, methods, *data.rounds[index].ordinary_steps(pool), *settings)
        saving.save(kept, scorers.values(), {})
        return scorers

    return crossfit.cross_fit(pool, _parts(data, stores, feature), data.rounds, fit_round)


def _thresholds(data: Data, parts: Parts, scorers: Scorers, scores: Scores) -> dict[str, float]:
    """Returns the config's threshold for each of the first round's scorers, or else one chosen on that round's val."""
    if data.config.threshold is not None:
        return dict.fromkeys(scorers, data.config.threshold)
    pool, val = data.auditor.pool, data.rounds[0].val
    if data.rotations:  # `scores` has those traces from the scorers of another round
        scores = crossfit.scores_of(pool, parts, [(val, scorers)])
    return {method: flagging_threshold(Localization.of(pool, scores[method]), val) for method in scorers}


def _write_scores(data: Data, place: Path, scores: Scores, seen: Sequence[Trace]) -> dict[str, list[np.ndarray]]:
    """Writes and returns the scores of each trace that has states. Those with a problem of `seen` are marked."""
    pool, scored = data.pool, np.any(data.parts, axis=0)
    by_trace = {method: list(itertools.compress(pool.by_trace(flat), scored)) for method, flat in scores.items()}
    traces = list(itertools.compress(pool.traces, scored))
    problems = {trace.problem for trace in seen}
    marks = [{"fitted_on": True} if trace.problem in problems else {} for trace in traces]
    with files.replacing(place / "scores.jsonl") as path:
        formats.write_scores(path, traces, by_trace, marks)
    return by_trace
