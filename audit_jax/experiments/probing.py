"""From a pool of traces to an audit of the paper's scorers: extract, fit, score, measure."""

import contextlib
import dataclasses
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from audit_jax import files, formats, hosts, seals, verifier
from audit_jax.errors import InputError
from audit_jax.experiments import outputs
from audit_jax.metrics.audit import Auditor
from audit_jax.metrics.localization import flagging_threshold
from audit_jax.model import Model
from audit_jax.model.checkpoint import Checkpoint
from audit_jax.pool import Pool
from audit_jax.runs import RunFolder
from audit_jax.scorers import checkpoints, fit
from audit_jax.scorers.linear import Scorer, probabilities
from audit_jax.states.features import LOG_PROB, Feature
from audit_jax.states.store import StoredStates, stored_states
from audit_jax.states.tokens import Tokens


@dataclasses.dataclass(frozen=True)
class Data:
    """One seed's traces. Each round has three masks of traces: to train on, to validate on, and to score."""

    pool: Pool
    version: str
    rounds: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]]
    facts: Mapping[str, Any]
    links: Mapping[str, str] | None = None

    @staticmethod
    def by_splits(pool: Pool, version: str, facts: Mapping[str, Any], links: Mapping[str, str] | None = None) -> "Data":
        return Data(pool, version, [(pool.split == "train", pool.split == "val", pool.split != "")], facts, links)


def run(config: Any, folder: RunFolder, until: str | None, data: Mapping[int, Data], **inputs: Any) -> None:
    """`inputs` identify the files that every seed's data come from."""
    for seed, own in data.items():
        table = [{f"seed {seed}": split, **row} for split, row in outputs.counts(own.pool).items()]
        print(tabulate(table, "keys", intfmt=","), end="\n\n", flush=True)
    if until == "data":
        for seed, own in data.items():
            with folder.working_on(seed) as place:
                outputs.begin_seed(config, folder, outputs.identity(config, **inputs), seed, own.pool, own.version)
            print(f"Wrote {place / 'traces.jsonl'}")
        return
    auditors = {
        seed: Auditor(own.pool, config.semantics, config.resamples, seed, own.links) for seed, own in data.items()
    }
    skipped = {seed: _unfittable(auditors[seed].pool, own) for seed, own in data.items()}
    model = Model(Checkpoint(config.model.name), config.model.dtype)
    main, sweep = _features(config, model)
    features = list(dict.fromkeys([main, *sweep.values(), *[LOG_PROB] * config.features.log_prob]))
    if not any(folder.path.glob("seed*/states/*")):
        model.require_room()  # before the weights are downloaded
    described = verifier.describe(model)
    identity = outputs.identity(config, model=described, **inputs)
    team = hosts.team
    for seed, own in data.items():
        with contextlib.nullcontext(folder.seed(seed)) if team.index else folder.working_on(seed) as place:
            tokens, others = Tokens.of(model.checkpoint, own.pool.traces), [path / "states" for path in folder.seeds()]
            sizes = config.features.row_tokens, config.features.chunk_steps
            states = stored_states(model, tokens, features, place / "states", others, *sizes)
            if seed == list(data)[-1]:
                team.leave()
            if team.index:
                print(f"Host {team.index} has stored its chunks of seed {seed}. Host 0 fits and reports.")
                continue
            outputs.begin_seed(config, folder, identity, seed, own.pool, own.version)
            if until == "states":
                print(f"Stored the states in {states[main].folder}")
                continue
            if seals.holds(place, outputs.recipe(place)):
                print(f"Seed {seed} is finished already.", file=sys.stderr)
            else:
                _audit(config, place, model, own, auditors[seed], skipped[seed], states)
            files.remove(place / "fits")
    if until is None and team.index == 0:
        arch = model.checkpoint.architecture
        outputs.publish(config, folder, identity, model=described | {"layers": arch.layers, "width": arch.width})


def _features(config: Any, model: Model) -> tuple[Feature, dict[str, Feature]]:
    """The configured feature, and the sweep's by slice."""
    arch, pooling = model.checkpoint.architecture, config.features.pooling
    layers = range(arch.layers + 1) if config.features.sweep == ("all",) else config.features.sweep
    sweep = (Feature.of(arch, layer, pooling) for layer in layers)
    return Feature.of(arch, config.features.layers, pooling), {f"layer={one.layers[0]}": one for one in sweep}


def _unfittable(pool: Pool, data: Data) -> dict[str, str]:
    """The scorers that the data can't support, each with the reason."""
    reasons = {
        method: f"{method} can't be fitted: {reason}."
        for method in (*fit.METHODS, fit.SHUFFLED)
        for train, val, _ in data.rounds
        if (reason := fit.unfittable(pool, method, train[pool.trace], val[pool.trace]))
    }
    if reasons.keys() >= set(fit.METHODS):
        raise InputError(f"{pool.traces[0].name(0)} and on: {reasons['local_validity']} {reasons['prefix_outcome']}")
    return reasons


def _audit(
    config: Any,
    place: Path,
    model: Model,
    data: Data,
    auditor: Auditor,
    skipped: Mapping[str, str],
    states: Mapping[Feature, StoredStates],
) -> None:
    pool, (main, sweep) = auditor.pool, _features(config, model)
    methods = [method for method in (*fit.METHODS, fit.SHUFFLED) if method not in skipped]

    recipe, several = outputs.recipe(place), len(sweep) + len(data.rounds) > 1

    def fit_once(feature: Feature, round: int, train: np.ndarray, val: np.ndarray) -> dict[str, Scorer]:
        """A sweep or a cross-fit is many fits, so each is kept until the seed is finished."""
        kept = place / "fits" / files.key_of([recipe, feature.layers, round])
        with contextlib.suppress(files.Damaged):
            return checkpoints.load(kept)[0]
        settings = config.scorers.l2, config.scorers.flip_weight, auditor.seed
        scorers = fit.fit_all(pool, states[feature], methods, train, val, *settings)
        if several:
            checkpoints.save(kept, scorers, {})
        return scorers

    def fitted(feature: Feature) -> tuple[list[dict[str, Scorer]], dict[str, np.ndarray]]:
        print(f"Fitting seed {auditor.seed} on layers {', '.join(map(str, feature.layers))}", file=sys.stderr)
        rounds, scores = [], np.zeros((len(methods), len(pool.trace)))
        for train, val, apply in (tuple(mask[pool.trace] for mask in masks) for masks in data.rounds):
            rounds.append(fit_once(feature, len(rounds), train, val))
            scores[:, apply] = probabilities(list(rounds[-1].values()), states[feature])[:, apply]
        return rounds, dict(zip(methods, scores, strict=True))

    rounds, scores = fitted(main)
    kept = {method: scorer for method, scorer in rounds[0].items() if method in fit.METHODS}
    own = dict(zip(kept, probabilities(list(kept.values()), states[main]), strict=True)) if rounds[1:] else scores
    thresholds = {method: flagging_threshold(pool, own[method], data.rounds[0][1]) for method in kept}
    verifier.save_verifiers(place, model, main, kept, thresholds)
    if LOG_PROB in states:
        scores["log_prob"] = np.exp(states[LOG_PROB][:][:, 0].astype(np.float64))
    with files.replacing(place / "scores.jsonl") as path:
        formats.write_scores(path, pool.traces, {method: pool.by_trace(flat) for method, flat in scores.items()})
    results = auditor.run(scores, {name: fitted(feature)[1] for name, feature in sweep.items()}, skipped)
    l2 = {method: [scorers[method].l2 for scorers in rounds] for method in methods}
    facts = {"data_version": data.version, "states_key": states[main].folder.name, "l2": l2, **data.facts}
    outputs.finish_seed(place, auditor.seed, pool, scores, results, facts)
