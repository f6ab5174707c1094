"""Reads a LoRA adapter as PEFT saves it, and merges it into the weights of its base model."""

import dataclasses
import functools
import json
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Float

from audit_jax.errors import InputError
from audit_jax.model import naming
from audit_jax.model.architecture import Architecture
from audit_jax.model.naming import EMBEDDING, HEAD, MERGE
from audit_jax.model.source import Source, Stored
from audit_jax.storage import files

CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"

# The settings that decide the merged weights, with PEFT's defaults.
_DEFAULTS = {
    "r": 8,
    "lora_alpha": 8,
    "rank_pattern": {},
    "alpha_pattern": {},
    "use_rslora": False,
    "use_dora": False,
    "modules_to_save": [],
}
# The saved tensors show the effect of these settings. Any other that is switched on makes a variant of LoRA.
_HARMLESS = re.compile(
    "peft_type|peft_version|task_type|auto_mapping|base_model_name_or_path|revision|inference_mode|runtime_config"
    "|target_modules|exclude_modules|layers_to_transform|layers_pattern|lora_dropout|fan_in_fan_out|bias|lora_bias"
    "|ensure_weight_tying|modules_to_tie|target_modules_to_tie|init_lora_weights|eva_config|loftq_config|corda_config"
    "|megatron_core|qalora_group_size"
)
_PLAIN_STARTS = (True, False, "gaussian", "eva", "orthogonal")  # PiSSA, OLoRA, LoftQ and others change the base too
# The end of a tensor's name tells which of the base's tensors it changes, and which field of `Change` it fills.
_ROLES = {
    "lora_A.weight": ("weight", "down"),
    "lora_B.weight": ("weight", "up"),
    "lora_embedding_A": ("weight", "down"),
    "lora_embedding_B": ("weight", "up"),
    "lora_magnitude_vector": ("weight", "magnitude"),
    "lora_B.bias": ("bias", "shift"),
    **{f"{part}.{leaf}": (leaf, "base") for part in ("base_layer", "original_module") for leaf in ("weight", "bias")},
    **{f"{part}{leaf}": (leaf, "copy") for part in ("modules_to_save.", "") for leaf in ("weight", "bias")},
}
_NAME = re.compile(rf"(.+?)\.({'|'.join(map(re.escape, _ROLES))})")


@dataclasses.dataclass
class Change:
    """What an adapter holds for one of its base model's tensors."""

    base: Stored | None = None  # takes the place of the base's tensor, also in a module that is tied to this one
    copy: Stored | None = None  # trained apart from the base's tensor, and used by this module alone
    down: Stored | None = None  # LoRA's A
    up: Stored | None = None  # LoRA's B
    magnitude: Stored | None = None  # DoRA's length for each output
    shift: Stored | None = None  # the bias of B
    rank: int = 1
    scale: float = 1.0


class Adapter:
    """Reads the adapter's config and the header of its weights, and refuses what can't be applied."""

    def __init__(self, source: Source) -> None:
        self.source, self.path = source, source.folder / WEIGHTS
        config = source.folder / CONFIG
        try:
            stated = json.loads(config.read_bytes())
            _require_plain_lora(source.name, stated)
            self._settings = _DEFAULTS | {key: value for key, value in stated.items() if value is not None}
            self.base_name = str(stated.get("base_model_name_or_path") or "")
            self.base_revision = str(stated.get("revision") or "")
            self.changes = self._read_changes()
        except InputError:
            raise
        except (ValueError, TypeError, AttributeError, ZeroDivisionError, re.error) as error:
            raise InputError(f"{config} is damaged ({error}). Save the adapter again.") from None

    @functools.cached_property
    def fingerprint(self) -> str:
        self.source.fetch([WEIGHTS])
        applied = {name: [change.scale, change.copy is None] for name, change in self.changes.items()}
        return files.key_of([applied, files.sha256(self.path)])

    def resized(self, arch: Architecture) -> Architecture:
        """Returns the base's architecture with the adapter's vocabulary, which training may have extended."""
        saved = self.replacements(arch.tied).get(EMBEDDING)
        return dataclasses.replace(arch, vocabulary=saved.shape[0]) if saved and saved.shape else arch

    def require_fit(self, arch: Architecture) -> None:
        """Fails unless each of the adapter's tensors has a place in the model, and the shape for it."""
        shapes = naming.shapes(arch) | {HEAD: (arch.vocabulary, arch.width)}
        for name, change in self.changes.items():
            if name not in shapes or (change.down and len(shapes[name]) != 2):
                raise InputError(
                    f"{self.source.name}: the adapter changes {name}, which its base model lacks. "
                    f"Check base_model_name_or_path in {CONFIG}."
                )
            shape = shapes[name]
            outputs, inputs = (shape[-1], shape[0]) if name == EMBEDDING else (shape[0], shape[-1])
            for stored, expected in (
                (change.copy or change.base, shape),
                (change.down, (change.rank, inputs)),
                (change.up, (outputs, change.rank)),
                (change.magnitude, (outputs,)),
                (change.shift, (outputs,)),
            ):
                if stored:
                    stored.require(expected)

    def replacements(self, tied: bool) -> dict[str, Stored]:
        """Returns the whole tensors that the adapter saved in place of the base's, by their plain names."""
        saved = {name: stored for name, change in self.changes.items() if (stored := change.copy or change.base)}
        for name, partner in ((EMBEDDING, HEAD), (HEAD, EMBEDDING)) if tied else ():
            if shared := self.changes.get(partner, Change()).base:
                saved.setdefault(name, shared)
        return saved

    def merged(self, name: str, weight: Float[np.ndarray, "..."]) -> Float[np.ndarray, "..."]:
        """Adds the low-rank update in float32: much of it is too small to survive a sum in 16 bits."""
        change = self.changes.get(name, Change())
        if change.shift:
            return weight + change.scale * _float32(change.shift)
        if not (change.up and change.down):
            return weight
        merged = change.scale * _float32(change.up) @ _float32(change.down)
        merged += weight.T if name == EMBEDDING else weight  # an embedding has its inputs first
        if change.magnitude:
            merged *= (_float32(change.magnitude) / np.linalg.norm(merged, axis=1))[:, None]
        return merged.T if name == EMBEDDING else merged

    def _read_changes(self) -> dict[str, Change]:
        # PEFT's patterns match a module's name without the prefix base_model.model.
        header = self.source.header(WEIGHTS, "adapter_model.bin")
        tensors = {naming.unwrapped(stored.name).removeprefix("base_model.model."): stored for stored in header}
        if not tensors:
            raise InputError(f"{self.path} holds no tensors. Save the adapter again, with its weights gathered.")
        changes: dict[str, Change] = {}
        for plain, known_as in naming.plain_names(self.source.name, tensors).items():
            parts = _NAME.fullmatch(plain)
            if not parts or "lora_" in parts[1]:
                raise InputError(f"{self.path}: the tensor {tensors[known_as].name} is not supported. {MERGE}")
            (leaf, role), module = _ROLES[parts[2]], known_as.removesuffix(f".{parts[2]}")
            if role == "copy" and not module.endswith(tuple(self._settings["modules_to_save"])):
                role = "base"
            rank = self._setting_of(module, "r", "rank_pattern")
            alpha = self._setting_of(module, "lora_alpha", "alpha_pattern")
            scale = alpha / (math.sqrt(rank) if self._settings["use_rslora"] else rank)
            setattr(changes.setdefault(f"{parts[1]}.{leaf}", Change(rank=rank, scale=scale)), role, tensors[known_as])
        for name, change in changes.items():
            needed = [change.down, change.up, *[change.magnitude] * bool(self._settings["use_dora"])]
            if (any(needed) and not all(needed)) or (change.magnitude and not self._settings["use_dora"]):
                raise InputError(f"{self.path}: the tensors for {name} do not match {CONFIG}. Save the adapter again.")
        return changes

    def _setting_of(self, module: str, setting: str, patterns: str) -> Any:
        """Returns the value of the first pattern that matches the module, or else the adapter's general setting."""
        matching = (value for key, value in self._settings[patterns].items() if re.match(rf"(.*\.)?({key})$", module))
        return next(matching, self._settings[setting])


def _require_plain_lora(owner: str, stated: Mapping[str, Any]) -> None:
    if (kind := stated.get("peft_type")) != "LORA":
        raise InputError(f"{owner}: the adapter's peft_type is {kind!r}, and only LORA is supported. {MERGE}")
    odd = [key for key, value in stated.items() if value and key not in _DEFAULTS and not _HARMLESS.fullmatch(key)]
    if stated.get("init_lora_weights", True) not in _PLAIN_STARTS:
        odd.insert(0, "init_lora_weights")
    if odd:
        raise InputError(f"{owner}: the adapter's setting {odd[0]}={stated[odd[0]]!r} is not supported. {MERGE}")


def _float32(stored: Stored) -> Float[np.ndarray, "..."]:
    return stored.read().astype(np.float32)
