"""A Hugging Face checkpoint's files. Its config, tokenizer and fingerprint open without loading its weights."""

import dataclasses
import functools
import json
from pathlib import Path

import ml_dtypes  # noqa: F401  safetensors reads bfloat16 into numpy only after this import
import safetensors

from audit_jax import files
from audit_jax.errors import InputError
from audit_jax.model.architecture import Architecture
from audit_jax.model.tokenizer import Tokenizer

_INDEX, _SINGLE = "model.safetensors.index.json", "model.safetensors"
_TOKENS = ["tokenizer*", "*tokens*.json", "vocab.json", "merges.txt", "chat_template*", "additional_chat_templates/*"]
_SMALL_FILES = ["config.json", "generation_config.json", _INDEX, *_TOKENS]


class Checkpoint:
    """Opens a folder or, if there is none of that name, a hub model. Weights are downloaded when first needed."""

    def __init__(self, name: str, revision: str = "", adapter: bool = True) -> None:
        if not name:
            raise InputError("No model is named. Give a Hugging Face hub name or a folder.")
        local = Path(name).expanduser()
        self._from_hub = not local.is_dir()
        self.name = name if self._from_hub else str(local.resolve())
        self.folder = _download(name, _SMALL_FILES, revision or None) if self._from_hub else local
        self.commit = self.folder.name if self._from_hub else None
        self.adapter = None
        self.tokenizer_folder = self.folder
        self.architecture = Architecture.read(self.folder / "config.json")

    @functools.cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.tokenizer_folder)

    @functools.cached_property
    def weight_files(self) -> list[Path]:
        index, names = self.folder / _INDEX, [_SINGLE]
        if index.exists() and not (self.folder / _SINGLE).exists():
            try:
                names = sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
            except (ValueError, KeyError, TypeError) as error:
                raise InputError(f"{index} is damaged ({error}). Download it again.") from None
        paths = [self.folder / name for name in names]
        if self._from_hub and not all(path.exists() for path in paths):
            _download(self.name, names, revision=self.folder.name)  # a snapshot's folder is named for its commit
        for path in paths:
            if not path.is_file():
                raise InputError(f"{path} is missing. The weights must be safetensors files, with every shard there.")
        return paths

    @functools.cached_property
    def tensors(self) -> dict[str, tuple[Path, str]]:
        """Each tensor's file and its name there, by its name without the "model." prefix. Reads headers only."""
        tensors = {}
        for path in self.weight_files:
            try:
                with safetensors.safe_open(path, "np") as file:
                    names = file.keys()
            except (safetensors.SafetensorError, OSError) as error:
                raise InputError(f"{path} is cut off or damaged ({error}). Delete it and download it again.") from None
            for name in names:
                if tensors.setdefault(name.removeprefix("model."), (path, name)) != (path, name):
                    raise InputError(f"{path}: the checkpoint holds the tensor {name} twice.")
        return tensors

    @functools.cached_property
    def fingerprint(self) -> str:
        """A key for the weights' content and the architecture. The name and the folder play no part."""
        paths = sorted({path for path, _ in self.tensors.values()})
        return files.key_of([dataclasses.asdict(self.architecture), [files.sha256(path) for path in paths]])


def _download(name: str, patterns: list[str], revision: str | None = None) -> Path:
    import huggingface_hub

    try:
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=patterns, revision=revision))
    except Exception as error:  # the hub's client raises its own classes and those of its HTTP library
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The model {name!r} is not a folder here, and could not be downloaded ({cause}) "
            "Check the name and your access to it, or give a folder that holds the checkpoint."
        ) from None
