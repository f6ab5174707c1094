"""Verifier-coupled reasoning: trains each variant on a setting, and climbs the ladder."""

import dataclasses
import functools
import hashlib
import itertools
import json
from pathlib import Path
from typing import Any

from audit_jax import files
from audit_jax.coupling import setting as settings
from audit_jax.coupling.corpus import Corpus, learn_tokenizer
from audit_jax.coupling.ladder import Ladder
from audit_jax.coupling.settings import code, fever, go, lean, own, synthetic
from audit_jax.coupling.study import Study, stored_rates
from audit_jax.coupling.summary import summarise
from audit_jax.coupling.variants import VARIANTS
from audit_jax.experiments import outputs
from audit_jax.model.checkpoint import Checkpoint
from audit_jax.results import Results
from audit_jax.runs import RunFolder


def run(config: Any, folder: RunFolder, until: str | None) -> Results | None:
    checkpoint = Checkpoint(config.model.name) if config.model.name else None
    identity = outputs.identity(config, model=checkpoint and [checkpoint.fingerprint, checkpoint.tokenizer.fingerprint])
    context = min(config.model.context, checkpoint.architecture.context) if checkpoint else config.model.context
    names = [name for name in VARIANTS if name in config.variants or config.variants == ("all",)]
    rates = list(dict.fromkeys(float(f"{rate:g}") for rate in (config.data.mismatch, *config.data.sweep)))
    for seed in config.seeds:
        setting = _setting(config, seed)
        corpus = Corpus.of(setting, checkpoint.tokenizer.plain if checkpoint else learn_tokenizer(setting), context)
        ladder, lines = Ladder(corpus, seed), _lines(setting)
        study_at = functools.partial(Study, config, checkpoint, ladder, models=folder.seed(seed) / "models")
        for rate, name in itertools.product(rates, names):
            study_at(rate).require_possible(name)
        parts = (lines.encode(), *(own.tobytes() for own in (corpus.tokens, corpus.places, corpus.words)))
        program = setting.notes.get("sha256")  # of a user's Python file, which holds `read`
        version = files.key_of([program, *(hashlib.sha256(part).hexdigest() for part in parts)])
        with folder.working_on(seed) as own_folder:
            outputs.claim_seed(config, folder, identity, seed, version)
            with files.replacing(own_folder / "examples.jsonl") as path:
                path.write_text(lines, "utf-8")
            if until:
                print(f"Wrote {own_folder / 'examples.jsonl'}")
                continue
            words = [corpus.tokenizer.id_to_token(word) for word in corpus.words.tolist()]
            vocabulary = {"layout": dataclasses.asdict(corpus.layout), "words": words}
            files.write_json(own_folder / "models" / "vocabulary.json", vocabulary)
            studies = list(map(study_at, dict.fromkeys([*rates, *stored_rates(own_folder / "models")])))
            recipe = outputs.recipe(own_folder)
            for study in studies:
                for name in dict.fromkeys([*(names if study.mismatch in rates else ()), *study.stored()]):
                    study.measure(name, recipe)
            _finish_seed(own_folder, studies, version)
    return None if until else outputs.publish(config, folder, identity)


def _setting(config: Any, seed: int) -> settings.Setting:
    match config.data.setting:
        case "lean":
            return lean.make(config.data, seed, config.lean)
        case "go":
            return go.make(config.data, seed, config.katago)
        case name:
            return {"synthetic": synthetic, "code": code, "fever": fever, "own": own}[name].make(config.data, seed)


def _lines(setting: settings.Setting) -> str:
    records = ({name: value for name, value in vars(e).items() if name != "origin"} for e in setting.examples)
    return "".join(json.dumps(record | {"claims": dict(record["claims"])}) + "\n" for record in records)


def _finish_seed(folder: Path, studies: list[Study], version: str) -> None:
    """The results are written last: they mark the seed as finished."""
    ladder, results, kept = studies[0].ladder, Results(), {"curves": [], "samples": []}
    corpus, controls = ladder.corpus, ladder.controls()
    for study in studies:
        finished = study.finished()
        findings = {name: document["findings"] for name, document in finished.items()} | controls
        prefix = () if study is studies[0] else (f"mismatch={study.mismatch:g}",)
        part = summarise(corpus, findings, prefix, ladder.seed, study.config.resamples)
        results.rows += part.rows
        results.differences += part.differences
        for name, items in kept.items():
            items.extend(item for document in finished.values() for item in document[name])
    counts = {split: count for split in settings.SPLITS if (count := len(corpus.rows(split)))}
    results.provenance = {
        "claims": [{"name": c.name, "values": list(map(c.words, range(c.size)))} for c in corpus.setting.claims],
        "unspoken": list(corpus.setting.unspoken),
        "claims_see_input": corpus.setting.claims_see_input,
        "caveats": {name: variant.caveats for name, variant in VARIANTS.items() if variant.caveats},
        "seeds": {str(ladder.seed): {"counts": counts, "notes": dict(corpus.setting.notes), "data": version}},
    }
    for name, items in kept.items():
        files.write_json(folder / f"{name}.json", {name: items})
    outputs.seal_results(folder, results)
