"""Verifier-coupled reasoning: trains each variant on a setting, and climbs the ladder."""

import contextlib
import dataclasses
import functools
import itertools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import tokenizers

from audit_jax.coupling import examples_file, input_keys
from audit_jax.coupling.corpus import Corpus, learn_tokenizer
from audit_jax.coupling.ladder import Ladder
from audit_jax.coupling.result_rows import summarise
from audit_jax.coupling.study import Study, stored_rates
from audit_jax.coupling.variants import VARIANTS, must_be_made_again
from audit_jax.data.results import Results
from audit_jax.data.text_layout import FIRST_LAYOUT
from audit_jax.errors import InputError
from audit_jax.experiments import outputs
from audit_jax.model.checkpoint import Checkpoint
from audit_jax.model.tokenizer import Tokenizer
from audit_jax.settings import code, custom, fever, go, lean, synthetic
from audit_jax.settings import interface as settings
from audit_jax.storage import files, identities, recipes, run_folder
from audit_jax.storage.run_folder import RunFolder

Make = Callable[[int], settings.Setting]


class _Start(NamedTuple):
    """What every seed of a run starts from. From scratch there is no checkpoint, and each learns its own tokenizer."""

    checkpoint: Checkpoint | None
    tokenizer: tokenizers.Tokenizer | None
    context: int
    identity: dict[str, str]

    def corpus(self, setting: settings.Setting) -> Corpus:
        return Corpus.of(setting, self.tokenizer or learn_tokenizer(setting), self.context)


def run(config: Any, folder: RunFolder, until: str | None) -> Results | None:
    checkpoint = Checkpoint(config.model.name, config.model.revision) if config.model.name else None
    make = functools.cache(functools.partial(_setting, config))
    source = input_keys.of_setting(config.data, make(config.seeds[0]))
    start, resumed = _released(config, folder, make, source)
    if start:
        adapter = ", without the adapter" if checkpoint and checkpoint.adapter else ""
        print(
            f"{folder.path} was begun by audit_jax 0.1.0, so it keeps the examples of "
            f"{', '.join(seed.name for seed in resumed)}, its tokens and its model{adapter}. "
            "To start afresh, choose another --workdir.",
            file=sys.stderr,
        )
    start = start or _start(config, checkpoint, checkpoint.tokenizer if checkpoint else None, source)
    outdated = _outdated(config, folder, make, start, resumed)
    names = [name for name in VARIANTS if name in config.variants or config.variants == ("all",)]
    rates = list(dict.fromkeys(float(f"{rate:g}") for rate in (config.data.mismatch, *config.data.sweep)))
    for seed in config.seeds:
        corpus = resumed.get(folder.seed(seed)) or start.corpus(make(seed))
        ladder, version = Ladder(corpus, seed), examples_file.version(corpus)
        study_at = functools.partial(Study, config, start.checkpoint, ladder, models=folder.seed(seed) / "models")
        for rate, name in itertools.product(rates, names):
            study_at(rate).require_possible(name)
        with folder.working_on(seed) as own_folder:
            outputs.claim_seed(config, folder, start.identity, seed, version, outdated, must_be_made_again)
            outdated = []
            with files.replacing(own_folder / examples_file.NAME) as path:
                path.write_text(examples_file.lines(corpus.setting), "utf-8")
            if until:
                print(f"Wrote {own_folder / examples_file.NAME}")
                continue
            words = [corpus.tokenizer.id_to_token(word) for word in corpus.words.tolist()]
            vocabulary = {"layout": dataclasses.asdict(corpus.layout), "words": words}
            files.write_json(own_folder / "models" / "vocabulary.json", vocabulary)
            studies = list(map(study_at, dict.fromkeys([*rates, *stored_rates(own_folder / "models")])))
            recipe = recipes.of_seed(own_folder, without=run_folder.TRAINING_OUTLIVES)
            for study in studies:
                for name in dict.fromkeys([*(names if study.mismatch in rates else ()), *study.stored()]):
                    study.measure(name, recipe)
            _finish_seed(own_folder, studies, version)
    used = start.checkpoint
    facts = {"model": {"name": used.name, "commit": used.commit, "weights": used.fingerprint}} if used else {}
    return None if until else outputs.publish(config, folder, start.identity, **facts)


def _start(config: Any, checkpoint: Checkpoint | None, tokenizer: Tokenizer | None, source: Any) -> _Start:
    if not checkpoint or not tokenizer:
        return _Start(None, None, config.model.context, outputs.identity(config, model=None, source=source))
    identity = outputs.identity(config, model=[checkpoint.fingerprint, tokenizer.fingerprint], source=source)
    return _Start(checkpoint, tokenizer.plain, min(config.model.context, checkpoint.architecture.context), identity)


def _released(config: Any, folder: RunFolder, make: Make, source: Any) -> tuple[_Start | None, dict[Path, Corpus]]:
    """If audit_jax 0.1.0 began this run: the model as it was opened then, and each seed's stored examples."""
    if not (begun := [seed for seed in folder.seeds() if identities.RELEASED in folder.identity(seed)]):
        return None, {}
    try:
        checkpoint = Checkpoint(config.model.name, config.model.revision, adapter=False) if config.model.name else None
        tokenizer = Tokenizer(checkpoint.tokenizer_folder, FIRST_LAYOUT) if checkpoint else None
        start, resumed = _start(config, checkpoint, tokenizer, source), {}
    except InputError:  # such as a folder with only an adapter, on which it can have begun nothing
        return None, {}
    for seed in begun:
        if folder.changes(seed, start.identity) <= run_folder.TRAINING_OUTLIVES:
            fresh = make(run_folder.number_of(seed) if config.data.setting == "own" else config.seeds[0])
            identity = folder.identity(seed)
            if setting := examples_file.released_setting(seed, config, fresh, "source" in identity):
                with contextlib.suppress(InputError, KeyError, TypeError, ValueError):  # if they were edited
                    if examples_file.version(corpus := start.corpus(setting)) == identity["data"]:
                        resumed[seed] = corpus
    return (start if resumed else None), resumed


def _outdated(config: Any, folder: RunFolder, make: Make, start: _Start, resumed: dict[Path, Corpus]) -> list[Path]:
    """The seeds whose keys do not show that their inputs have changed.

    audit_jax 0.1.0 kept no key of its inputs, and a user's program may read any file.
    """
    found = []
    for seed in folder.seeds():
        if seed not in resumed and folder.changes(seed, start.identity) <= run_folder.TRAINING_OUTLIVES:
            identity = folder.identity(seed)
            if identities.RELEASED in identity or (
                input_keys.is_program(config.data)
                and examples_file.version(start.corpus(make(run_folder.number_of(seed)))) != identity["data"]
            ):
                found.append(seed)
    return found


def _setting(config: Any, seed: int) -> settings.Setting:
    match config.data.setting:
        case "lean":
            return lean.make(config.data, seed, config.lean)
        case "go":
            return go.make(config.data, seed, config.katago)
        case name:
            return {"synthetic": synthetic, "code": code, "fever": fever, "own": custom}[name].make(config.data, seed)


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
    recipes.mark_finished(folder, results)
