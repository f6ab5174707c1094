"""Runs one seed at every mismatch rate, and writes the seed's files."""

import dataclasses
import functools
import itertools
import re
from pathlib import Path

from audit_jax.config.coupling_fields import CouplingConfig
from audit_jax.coupling.corpus import EXAMPLES_FILE, Corpus
from audit_jax.coupling.ladder import Ladder
from audit_jax.coupling.result_rows import summarise
from audit_jax.coupling.study import Study
from audit_jax.coupling.variants import VARIANTS
from audit_jax.data.results import Results
from audit_jax.model.checkpoint import Checkpoint
from audit_jax.settings.interface import SPLITS
from audit_jax.storage import files

_MEASURED = re.compile(r"models/mismatch(?P<rate>\d+(\.\d+)?(e-\d+)?)/\w+/ladder\.json")


class Sweep:
    def __init__(
        self, config: CouplingConfig, checkpoint: Checkpoint | None, corpus: Corpus, seed: int, folder: Path
    ) -> None:
        self.corpus, self.folder, self.ladder = corpus, folder, Ladder(corpus, seed)
        self.variants = [name for name in VARIANTS if name in config.variants or config.variants == ("all",)]
        self.rates = list(dict.fromkeys(float(f"{rate:g}") for rate in (config.data.mismatch, *config.data.sweep)))
        self.study_at = functools.partial(Study, config, checkpoint, self.ladder, folder / "models")

    def require_possible(self) -> None:
        """Refuses what can't be trained. Call it before anything in the run folder is displaced."""
        for rate, name in itertools.product(self.rates, self.variants):
            self.study_at(rate).require_possible(name)

    def write_examples(self) -> Path:
        with files.replacing(self.folder / EXAMPLES_FILE) as path:
            path.write_text(self.corpus.jsonl(), "utf-8")
        return self.folder / EXAMPLES_FILE

    def run(self, recipe: str) -> Results:
        """Trains and measures what is missing, and sums up all that this job or an earlier one has measured."""
        corpus, seed = self.corpus, self.ladder.seed
        words = [corpus.tokenizer.id_to_token(word) for word in corpus.words.tolist()]
        vocabulary = {"layout": dataclasses.asdict(corpus.layout), "words": words}
        files.write_json(self.folder / "models" / "vocabulary.json", vocabulary)
        results, controls, documents = Results(provenance=self._provenance()), self.ladder.controls(), []
        for rate in dict.fromkeys([*self.rates, *self._stored_rates()]):
            study = self.study_at(rate)
            measured = study.measure(self.variants if rate in self.rates else [], recipe)
            findings = {name: document["findings"] for name, document in measured.items()} | controls
            prefix = () if rate == self.rates[0] else (f"mismatch={rate:g}",)
            part = summarise(corpus, findings, prefix, seed, study.config.resamples)
            results.rows += part.rows
            results.differences += part.differences
            documents += measured.values()
        for name in ("curves", "samples"):
            entries = [entry for document in documents for entry in document[name]]
            files.write_json(self.folder / f"{name}.json", {name: entries})
        return results

    def _stored_rates(self) -> list[float]:
        names = (files.name_in(self.folder, path) or "" for path in files.under(self.folder / "models"))
        return sorted({float(match["rate"]) for match in map(_MEASURED.fullmatch, names) if match})

    def _provenance(self) -> dict[str, object]:
        corpus, setting = self.corpus, self.corpus.setting
        counts = {split: count for split in SPLITS if (count := len(corpus.rows(split)))}
        return {
            "claims": [{"name": c.name, "values": list(map(c.words, range(c.size)))} for c in setting.claims],
            "unspoken": list(setting.unspoken),
            "claims_see_input": setting.claims_see_input,
            "caveats": {name: variant.caveats for name, variant in VARIANTS.items() if variant.caveats},
            "seeds": {str(self.ladder.seed): {"counts": counts, "notes": dict(setting.notes), "data": corpus.version}},
        }
