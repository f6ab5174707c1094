"""A Hugging Face checkpoint and its adapter. Its config, tokenizer and fingerprint open without loading its weights."""

import functools
import json
import warnings
from pathlib import Path

import numpy as np

from audit_jax.errors import InputError
from audit_jax.model import adapter as lora
from audit_jax.model import naming
from audit_jax.model.architecture import Architecture
from audit_jax.model.naming import EMBEDDING, HEAD
from audit_jax.model.source import Source, Stored
from audit_jax.model.tokenizer import Tokenizer
from audit_jax.storage import files

_CONFIG, _INDEX, _SINGLE = "config.json", "model.safetensors.index.json", "model.safetensors"
_PICKLES, _ADAPTER_WEIGHTS, _NESTED_ADAPTERS = "pytorch_model*.bin", "adapter_model.*", f"*/{lora.CONFIG}"
_TOKENIZER = ["tokenizer*", "vocab.json", "merges.txt", "chat_template*"]
_NEEDED = [_CONFIG, _INDEX, *_TOKENIZER, "*tokens*.json"]
_OPTIONAL = ["generation_config.json", "additional_chat_templates/*", _NESTED_ADAPTERS]


class Checkpoint:
    """Opens a folder or, if there is none of that name, a hub model. Weights are downloaded when first needed.

    Args:
        name: The folder or the hub name.
        revision: A branch, tag or commit on the hub. The default is the main branch.
        adapter: Whether to apply an adapter that is there. With False, only the full weights there are read.

    Attributes:
        commit: The commit on the hub, or None for a folder.
        adapter: The LoRA adapter, or None.
        base: Where the full weights lie. For an adapter that can be another folder or hub model.
    """

    def __init__(self, name: str, revision: str = "", adapter: bool = True) -> None:
        if not name:
            raise InputError("No model is named. Give a Hugging Face hub name or a folder.")
        source = _open(name, revision, adapter)
        self.name, self.folder, self.commit = source.name, source.folder, source.commit
        self.adapter = lora.Adapter(source) if adapter and source.has(lora.CONFIG) else None
        self._lacks_adapter = adapter and not self.adapter
        if self._lacks_adapter and source.has(_ADAPTER_WEIGHTS):
            raise _without_config(source)
        if self.adapter and _is_on_another_base(self.adapter):
            self.base, self.architecture = _open_base(self.adapter)
        else:
            self.base, self.architecture = source, _architecture(source)
        if self.adapter:
            self.architecture = self.adapter.resized(self.architecture)
            self.adapter.require_fit(self.architecture)
        elif self._lacks_adapter and (nested := _nested_adapters(source)):
            message = f"{name} is read without the adapters in {nested}. To apply one, give its folder."
            warnings.warn(message, stacklevel=2)
        self.tokenizer_folder = source.folder if source.has(*_TOKENIZER) else self.base.folder

    @functools.cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.tokenizer_folder)

    @functools.cached_property
    def weight_files(self) -> list[Path]:
        """The files of the full weights. They are downloaded only if their headers show that they can be loaded."""
        if any(map(self.base.is_remote, self._shards)):
            _ = self.tensors
            if self._lacks_adapter and self.base.offers(_ADAPTER_WEIGHTS):
                raise _without_config(self.base)
            self.base.fetch(self._shards)
        if self.adapter:
            self.adapter.source.fetch([lora.WEIGHTS])
        return sorted({stored.path for stored in self._headers()})

    @functools.cached_property
    def tensors(self) -> dict[str, Stored]:
        """Where the backbone's tensors and any output head are stored, by their plain names. No weights are read."""
        arch = self.architecture
        if self._index and any(map(self.base.is_remote, self._shards)):
            naming.backbone(self.base.name, arch, self._index)
        by_name: dict[str, Stored] = {}
        for stored in self._headers():
            if by_name.setdefault(stored.name, stored) is not stored:
                raise InputError(f"{stored.path}: the checkpoint holds the tensor {stored.name} twice.")
        tensors = {plain: by_name[name] for plain, name in naming.backbone(self.base.name, arch, by_name).items()}
        if arch.tied:
            tensors.setdefault(HEAD, tensors[EMBEDDING])
        tensors |= self.adapter.replacements(arch.tied) if self.adapter else {}
        for name, shape in naming.shapes(arch).items():
            tensors[name].require(shape)
        return tensors

    @functools.cached_property
    def fingerprint(self) -> str:
        """A key for the architecture and the content of the weights and the adapter, whatever their names are."""
        content = [self.architecture.fingerprinted(), [files.sha256(path) for path in self.weight_files]]
        return files.key_of([*content, self.adapter.fingerprint] if self.adapter else content)

    @property
    def head_is_embedding(self) -> bool:
        adapted = self.adapter is not None and not self.adapter.changes.keys().isdisjoint({EMBEDDING, HEAD})
        return self.tensors.get(HEAD) is self.tensors[EMBEDDING] and not adapted

    def read(self, name: str) -> np.ndarray:
        """Returns the tensor of that plain name, with the adapter applied."""
        _ = self.weight_files  # they are downloaded if they are not here yet
        if (stored := self.tensors.get(name)) is None:
            raise InputError(f"{self.name} has no output head ({HEAD}), so it gives no log-probabilities.")
        if name == HEAD:  # checked only here, since states need no head
            stored.require((self.architecture.vocabulary, self.architecture.width))
        return self.adapter.merged(name, stored.read()) if self.adapter else stored.read()

    @functools.cached_property
    def _index(self) -> dict[str, str]:
        """Maps each tensor to the file that holds it. The mapping is empty if all weights are in one file."""
        index = self.base.folder / _INDEX
        if not index.exists() or self.base.has(_SINGLE):
            return {}
        try:
            return {name: str(shard) for name, shard in json.loads(index.read_bytes())["weight_map"].items()}
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{index} is damaged ({error}). Download it again.") from None

    @property
    def _shards(self) -> list[str]:
        return sorted(set(self._index.values())) or [_SINGLE]

    def _headers(self) -> list[Stored]:
        return [stored for file in self._shards for stored in self.base.header(file, "" if self._index else _PICKLES)]


def _open(name: str, revision: str, adapter: bool) -> Source:
    import huggingface_hub.constants

    # Offline, the hub's client refuses a cached model that lacks any file asked for.
    optional = [] if huggingface_hub.constants.HF_HUB_OFFLINE else _OPTIONAL
    return Source(name, revision, [*_NEEDED, *optional, *[lora.CONFIG] * adapter])


def _without_config(source: Source) -> InputError:
    return InputError(f"{source.name} holds an adapter's weights but no {lora.CONFIG}. Add it, or remove the adapter.")


def _nested_adapters(source: Source) -> str:
    return ", ".join(sorted(f"{path.parent.name}/" for path in source.folder.glob(_NESTED_ADAPTERS)))


def _is_on_another_base(adapter: lora.Adapter) -> bool:
    """As in transformers, a folder's adapter goes on the weights beside it, and one on the hub on the base it names."""
    source = adapter.source
    if source.commit:
        return not source.has(_CONFIG) or adapter.base_name not in ("", source.name)
    return not (source.has(_CONFIG) and source.has(_SINGLE, _INDEX, _PICKLES))


def _open_base(adapter: lora.Adapter) -> tuple[Source, Architecture]:
    source = adapter.source
    way_on = f"base_model_name_or_path in {lora.CONFIG} to the hub name or folder of the full, unquantized weights."
    if source.commit:
        way_on += (
            f" To do so, or to use weights beside the adapter, run `hf download {source.name} --local-dir FOLDER`."
        )
    if not adapter.base_name:
        raise InputError(f"{source.name} is an adapter that names no base model. Set {way_on}")
    try:
        # PEFT ignores the revision if the base is a folder.
        base = _open(adapter.base_name, "" if Path(adapter.base_name).is_dir() else adapter.base_revision, True)
        if base.has(lora.CONFIG):
            raise InputError(f"That holds an adapter too. {naming.MERGE}")
        arch = _architecture(base)
    except InputError as error:
        raise InputError(f"{source.name} is an adapter on {adapter.base_name}. {error} Or set {way_on}") from None
    if source.has(_CONFIG):  # the adapter was trained under this config, perhaps with another rotary scheme
        arch = Architecture.read(source.folder / _CONFIG, quantization_config=None)
    return base, arch


def _architecture(source: Source) -> Architecture:
    if not source.has(_CONFIG):
        nested = _nested_adapters(source)
        way_on = f"one of its adapters' folders ({nested})" if nested else "a model that save_pretrained() wrote"
        raise InputError(f"{source.name} has no {_CONFIG} or {lora.CONFIG}. Give {way_on}.")
    return Architecture.read(source.folder / _CONFIG)
