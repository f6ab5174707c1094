"""What a coupling run starts from, with keys for its content, so that seeds of different data are never joined."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable
from typing import Any, Self

from audit_jax.config import coupling_fields as fields
from audit_jax.coupling.corpus import Corpus, learn_tokenizer
from audit_jax.data.text_layout import FIRST_LAYOUT
from audit_jax.formats import read_records
from audit_jax.model.checkpoint import Checkpoint
from audit_jax.model.tokenizer import Tokenizer
from audit_jax.settings import code, custom, fever, go, lean, synthetic
from audit_jax.settings.fever.sources import gold_files, symmetric_files
from audit_jax.settings.go.records import sgf_files
from audit_jax.settings.interface import Setting
from audit_jax.storage import files


@dataclasses.dataclass(frozen=True)
class Inputs:
    """What all seeds share. From scratch there is no checkpoint, and each seed learns a tokenizer."""

    config: fields.CouplingConfig
    setting: Callable[[int], Setting]  # It makes a seed's examples, once.
    source: list[Any]  # These are the keys of the input files.
    identify: Callable[..., dict[str, str]]  # It makes a run's identity from its config and the keys of its inputs.
    checkpoint: Checkpoint | None
    is_released: bool = False  # The tokenizer is opened as audit_jax 0.1.0 opened it.

    @classmethod
    def of(cls, config: fields.CouplingConfig, identify: Callable[..., dict[str, str]]) -> Self:
        checkpoint = Checkpoint(config.model.name, config.model.revision) if config.model.name else None
        setting = functools.cache(functools.partial(_setting, config))
        return cls(config, setting, source_keys(config.data, setting(config.seeds[0])), identify, checkpoint)

    @functools.cached_property
    def identity(self) -> dict[str, str]:
        model = self.checkpoint and self._tokenizer and [self.checkpoint.fingerprint, self._tokenizer.fingerprint]
        return self.identify(self.config, model=model, source=self.source)

    @property
    def provenance(self) -> dict[str, Any]:
        model = self.checkpoint
        return {"model": {"name": model.name, "commit": model.commit, "weights": model.fingerprint}} if model else {}

    def corpus(self, setting: Setting) -> Corpus:
        context = self.config.model.context
        if self.checkpoint and self._tokenizer:
            return Corpus.of(setting, self._tokenizer.plain, min(context, self.checkpoint.architecture.context))
        return Corpus.of(setting, learn_tokenizer(setting), context)

    @functools.cached_property
    def _tokenizer(self) -> Tokenizer | None:
        if self.checkpoint and self.is_released:
            return Tokenizer(self.checkpoint.tokenizer_folder, FIRST_LAYOUT)
        return self.checkpoint and self.checkpoint.tokenizer


def _setting(config: fields.CouplingConfig, seed: int) -> Setting:
    if isinstance(config, fields.LeanCoupling):
        return lean.make(config.data, seed, config.lean)
    if isinstance(config, fields.GoCoupling):
        return go.make(config.data, seed, config.katago)
    modules = {"synthetic": synthetic, "code": code, "fever": fever, "own": custom}
    return modules[config.data.setting].make(config.data, seed)


def source_keys(data: fields.SettingData, setting: Setting) -> list[Any]:
    """Returns keys for the content of the files that `data` names. `setting` was made from them, for any seed."""
    match data:
        case fields.CustomData() if is_program(data):
            return [setting.notes["sha256"]]
        case fields.CustomData():
            lines = (json.dumps(record, sort_keys=True, default=str) for _, record in read_records(data.path))
            return [hashlib.sha256("\n".join(lines).encode()).hexdigest()]
        case fields.FeverData():
            kinds = gold_files(data.path), symmetric_files(data.path, data.symmetric_path)
            return [list(map(files.checksum, paths.values())) for paths in kinds]
        case fields.GoData():
            games = sgf_files(files.path_of(data.path)) if data.path else []
            return [setting.notes["network_sha256"], *map(files.checksum, games)]
    return []


def is_program(data: fields.SettingData) -> bool:
    """Tells whether the examples come from a user's Python file."""
    return isinstance(data, fields.CustomData) and data.path.endswith(".py")
