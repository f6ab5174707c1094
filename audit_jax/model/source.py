"""Where a checkpoint's files lie: in a folder, or in one commit of a hub repository."""

import contextlib
import dataclasses
import fnmatch
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import huggingface_hub
import ml_dtypes  # noqa: F401  safetensors reads bfloat16 into numpy only after this import
import numpy as np
import safetensors

from audit_jax.errors import InputError

# This command copies tensors as they are. A transformers model would fill any that it misses with random numbers.
_CONVERT = (
    'python -c "import glob, torch, safetensors.torch as s; s.save_file({{k: v.contiguous().clone() '
    "for f in glob.glob('{pickles}') for k, v in torch.load(f, 'cpu', weights_only=True).items()}}, '{file}')\""
)


@dataclasses.dataclass(frozen=True)
class Stored:
    """A tensor, as the header of its safetensors file describes it."""

    path: Path
    name: str
    dtype: str
    shape: tuple[int, ...]

    def require(self, shape: tuple[int, ...]) -> None:
        if self.shape != shape or self.dtype not in ("BF16", "F16", "F32"):
            raise InputError(
                f"{self.path}: {self.name} is {self.dtype} {list(self.shape)}, but the config calls for 16- or 32-bit "
                f"floats of shape {list(shape)}. Use whole, unquantized weights and the config that belongs to them."
            )

    def read(self) -> np.ndarray:
        # Opened anew for each tensor: the pages of a file that stays mapped would count as a second copy.
        with safetensors.safe_open(self.path, "np") as file:
            return file.get_tensor(self.name)


class Source:
    """Opens a folder or, if there is none of that name, a hub repository, whose files matching `patterns` it gets."""

    def __init__(self, name: str, revision: str, patterns: Sequence[str]) -> None:
        local = Path(name).expanduser()
        self.name, self.folder, self.commit = name, local, None
        if not local.is_dir():
            self.folder = self._download(patterns, revision)
            self.commit = self.folder.name  # a snapshot's folder is named for its commit
        elif revision:
            raise InputError(f"{name} is a folder, so it has no revision {revision!r}. Only hub models have one.")
        else:
            self.name = str(local.resolve())

    def has(self, *patterns: str) -> bool:
        return any(any(self.folder.glob(pattern)) for pattern in patterns)

    def is_remote(self, file: str) -> bool:
        """Tells whether the file would have to be downloaded."""
        return self.commit is not None and not (self.folder / file).exists()

    def offers(self, pattern: str) -> bool:
        """Tells whether any file matches, downloaded or not. It asks the hub, so call it only if a download is due."""
        if not self.commit:
            return self.has(pattern)
        with self._asking(self.commit):
            return bool(fnmatch.filter(huggingface_hub.list_repo_files(self.name, revision=self.commit), pattern))

    def fetch(self, files: Sequence[str]) -> None:
        if self.commit and any(map(self.is_remote, files)):
            self._download(files, self.commit)

    def header(self, file: str, pickles: str = "") -> list[Stored]:
        """Lists the tensors in a safetensors file. Of a file on the hub, only the first bytes are downloaded.

        `pickles` matches the files in which PyTorch would keep the same tensors.
        """
        path = self.folder / file
        if self.is_remote(file):
            with self._asking(self.commit), contextlib.suppress(huggingface_hub.errors.RemoteEntryNotFoundError):
                remote = huggingface_hub.parse_safetensors_file_metadata(self.name, file, revision=self.commit)
                return [Stored(path, name, part.dtype, tuple(part.shape)) for name, part in remote.tensors.items()]
        if not path.is_file():
            raise self._missing(file, pickles)
        try:
            with safetensors.safe_open(path, "np") as opened:
                parts = {name: opened.get_slice(name) for name in opened.keys()}  # noqa: SIM118  it is no dict
                return [Stored(path, name, part.get_dtype(), tuple(part.get_shape())) for name, part in parts.items()]
        except (safetensors.SafetensorError, OSError) as error:
            raise InputError(f"{path} is cut off or damaged ({error}). Delete it and download it again.") from None

    def _missing(self, file: str, pickles: str) -> InputError:
        fault = f"{self.name}: {file} is missing. The weights must be safetensors files, with every shard there."
        if not pickles or not self.offers(pickles):
            return InputError(fault)
        folder = shlex.quote(self.name.rpartition("/")[2] if self.commit else self.name)
        download = f"hf download {self.name} --revision {self.commit} --local-dir {folder} && " if self.commit else ""
        return InputError(
            f"{fault} Weights in {pickles.replace('*', '')} are never read, since such a file can run code. "
            f"Convert them where PyTorch is installed, and then give the folder {folder} as the model:\n"
            f"  {download}cd {folder} && {_CONVERT.format(pickles=pickles, file=file)}"
        )

    def _download(self, patterns: Sequence[str], revision: str) -> Path:
        with self._asking(revision):
            folder = huggingface_hub.snapshot_download(self.name, allow_patterns=[*patterns], revision=revision or None)
        return Path(folder)

    @contextlib.contextmanager
    def _asking(self, revision: str | None) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the hub's client raises its own classes and those of its HTTP library
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"The model {self.name!r} is not a folder here, and could not be downloaded"
                f"{f' at revision {revision!r}' if revision else ''} ({cause}) Check the name and your access to it, "
                "or give a folder that holds the checkpoint. For a node with no network, run "
                "`python -m audit_jax.download` on it beforehand."
            ) from None
