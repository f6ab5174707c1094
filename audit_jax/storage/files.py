"""Files on a disk or in a bucket: writes that a kill cannot leave half done, and JSON that carries a format version."""

import contextlib
import hashlib
import json
import logging
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, cast

from audit_jax.errors import InputError

FORMAT = 1
RETRIES = 8  # of a request by tensorstore. Its own default waits a quarter of an hour for a bucket that is down
_LEFTOVERS = (f".{'[0-9a-f]' * 32}.*", "*.__lock")  # of `replacing`, and of tensorstore


class Damaged(InputError):
    """A stored file is absent or is not what was written. Whoever can make it again may catch this.

    It is raised only on the evidence of the bytes. If the disk or the bucket fails to give them, that is no damage.
    """


class Keeper(Protocol):
    """Guards a folder against writes over files that the run does not own. `ledgers.Ledger` is the one keeper."""

    def covers(self, path: Path) -> bool: ...
    def put(self, path: Path, partial: Path) -> None: ...
    def remove(self, path: Path) -> None: ...


keepers: list[Keeper] = []
"""The keepers of the folders that this process works in. `replacing` and `remove` leave their last step to them."""


def path_of(address: str | os.PathLike[str]) -> Path:
    """A local path or, for gs://BUCKET/FOLDER, an object with the same methods."""
    text = str(address) if hasattr(address, "protocol") else os.fspath(address)
    if "://" not in text:
        return Path(text).expanduser()
    if not text.startswith("gs://") or not text.removeprefix("gs://").strip("/").partition("/")[2]:
        raise InputError(f"{text} is neither a local path nor of the form gs://BUCKET/FOLDER.")
    # By default gcsfs probes for a cloud machine to report on, and asks a second service for the type of the bucket.
    os.environ.setdefault("GCSFS_NO_TELEMETRY", "true")
    os.environ.setdefault("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
    logging.getLogger("gcsfs").setLevel(logging.CRITICAL)  # it logs a traceback for each error that it raises
    from upath import UPath

    # Other jobs and tensorstore write there too, so a remembered listing would be wrong.
    return cast(Path, UPath(text.rstrip("/"), use_listings_cache=False))


def cache() -> Path:
    """The user's cache folder, for anything that can be worked out again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "audit_jax"


def in_bucket(path: Path) -> bool:
    return str(path).startswith("gs://")


def is_storage_error(error: BaseException) -> bool:
    """Whether a disk or a bucket failed. The bucket's libraries are known by name, since they are slow to import."""
    return isinstance(error, OSError) or type(error).__module__.startswith(("gcsfs.", "aiohttp.", "google.auth."))


def kvstore(folder: Path) -> dict[str, Any]:
    """Returns tensorstore's specification of the folder."""
    if in_bucket(folder):
        bucket, _, inside = str(folder).removeprefix("gs://").partition("/")
        retries = {"gcs_request_retries": {"max_retries": RETRIES}}
        return {"driver": "gcs", "bucket": bucket, "path": f"{inside}/", "context": retries}
    return {"driver": "file", "path": f"{folder.absolute()}/"}


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a local file name to write to. The file takes the place of `path` only if the block ends well."""
    with _blamed(unwritable, path), contextlib.ExitStack() as cleanup:
        if in_bucket(path):
            partial = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), path.name)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(f".{uuid.uuid4().hex}.{path.name}")
            cleanup.callback(partial.unlink, missing_ok=True)
        yield partial
        (keeper.put if (keeper := _keeper(path)) else put)(path, partial)


def put(path: Path, partial: Path) -> None:
    """Atomically gives a finished local file the name `path`, in place of any file of that name."""
    if in_bucket(path):  # an object appears whole or not at all
        copy(partial, path)
    else:
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)


def read(path: Path) -> bytes | None:
    """The file's bytes, or None if there is no such file."""
    with _blamed(unreadable, path), contextlib.suppress(FileNotFoundError, NotADirectoryError):
        return path.read_bytes()


def exists(path: Path) -> bool:
    """Whether anything, even a broken link, is there. A bucket's `is_file` and `is_dir` say no when it fails."""
    with _blamed(unreadable, path):
        return path.exists() or (not in_bucket(path) and path.is_symlink())


def children(folder: Path) -> list[Path]:
    """Lists what is directly in the folder. The list is empty if there is no such folder."""
    with _blamed(unreadable, folder), contextlib.suppress(FileNotFoundError, NotADirectoryError):
        if not in_bucket(folder):
            return sorted(folder.iterdir())
        remote: Any = folder
        names = {name[len(remote.path) :].strip("/") for name in remote.fs.ls(remote.path, detail=False)}
        return [folder / name for name in sorted(names) if name]
    return []


def name_in(folder: Path, path: Path) -> str | None:
    """Returns the path relative to the folder, or None if it lies outside."""
    inside = in_bucket(path) == in_bucket(folder) and path.parts[: len(folder.parts)] == folder.parts
    return "/".join(path.parts[len(folder.parts) :]) if inside else None


def unwritable(path: Path, error: Exception) -> InputError:
    return _failed(path, "written", error)


def unreadable(path: Path, error: Exception) -> InputError:
    return _failed(path, "read", error)


def _failed(path: Path, verb: str, error: Exception) -> InputError:
    cause = getattr(error, "strerror", None) or str(error).partition(" [")[0]  # tensorstore appends its source lines
    cause = cause or type(error).__name__
    return InputError(f"{path} could not be {verb} ({cause}). Finished work is kept: put that right, and run again.")


@contextlib.contextmanager
def _blamed(failure: Callable[[Path, Exception], InputError], path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_storage_error(error):
            raise failure(path, error) from None
        raise


def _keeper(path: Path) -> Keeper | None:
    return next((keeper for keeper in keepers if keeper.covers(path)), None)


def under(path: Path) -> list[Path]:
    """The file itself, or every file in the folder at any depth."""
    if in_bucket(path):
        remote: Any = path
        with _blamed(unreadable, path):
            return [path / name[len(remote.path) + 1 :] for name in remote.fs.find(remote.path)]
    return [path] if path.is_file() else sorted(inside for inside in path.rglob("*") if inside.is_file())


def copy(source: Path, target: Path) -> None:
    """Copies a file or a folder, between any two places. Each file in a bucket appears atomically.

    shutil can't reach a bucket, and fsspec's `get`, `put` and `mv` take brackets in a user's path for a glob.
    """
    for file in under(source):
        to = target.joinpath(*file.parts[len(source.parts) :])
        if in_bucket(to):  # write_bytes would commit a part of the object if it were interrupted
            cast(Any, to).fs.pipe_file(str(to), file.read_bytes())
        else:
            to.parent.mkdir(parents=True, exist_ok=True)
            to.write_bytes(file.read_bytes())


def move(source: Path, target: Path) -> None:
    """Moves a file or a folder within one disk or bucket. A kill leaves it whole in at least one of the places."""
    if in_bucket(source):
        copy(source, target)
        delete(source)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)


def remove(path: Path) -> None:
    """Deletes a file or a folder, if it is there. In a run folder, only what the run wrote goes."""
    (keeper.remove if (keeper := _keeper(path)) else delete)(path)


def delete(path: Path) -> None:
    """Deletes a file or a folder, whoever wrote it."""
    if in_bucket(path):
        for file in under(path):
            file.unlink(missing_ok=True)
    elif path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def remove_leftovers(folder: Path, within: str = "**") -> None:
    """Deletes what killed writes left in the subfolders that match `within`. No write may be under way there."""
    if not in_bucket(folder):
        for pattern in _LEFTOVERS:
            for path in list(folder.glob(f"{within}/{pattern}")):
                delete(path)


def write_json(path: Path, document: Mapping[str, Any]) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps({"format": FORMAT, **document}, indent=1, allow_nan=False) + "\n", "utf-8")


def read_json(path: Path) -> dict[str, Any]:
    """Reads what `write_json` wrote."""
    if (content := read(path)) is None:
        raise Damaged(f"{path} does not exist. Run the command that made it again.")
    try:
        document = json.loads(content)
    except ValueError as error:
        raise Damaged(f"{path} can't be read: {error}. Run the command that made it again.") from None
    version = document.pop("format", None) if isinstance(document, dict) else None
    if version != FORMAT:
        kind = InputError if type(version) is int and version > FORMAT else Damaged
        raise kind(f"{path} has format {version!r}, and this version of audit_jax reads format {FORMAT}.")
    return document


def sound_json(path: Path) -> dict[str, Any] | None:
    """Reads what `write_json` wrote, or returns None if the file is absent or damaged."""
    with contextlib.suppress(Damaged):
        return read_json(path)


def key_of(value: Any) -> str:
    """A short content key for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def sha256(path: Path) -> str:
    """Returns a large local file's SHA-256, which is cached for as long as its size and times stay the same."""
    status = path.stat()
    stamp = key_of([str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns])
    memo = cache() / f"{stamp}.json"
    with contextlib.suppress(InputError, KeyError):
        return read_json(memo)["sha256"]
    with path.open("rb") as file:
        sha = hashlib.file_digest(file, "sha256").hexdigest()
    with contextlib.suppress(InputError):  # a read-only home costs time, nothing else
        write_json(memo, {"sha256": sha})
    return sha


def checksum(path: Path) -> str | None:
    """The SHA-256 of the file as it is now, or None if there is no such file."""
    with _blamed(unreadable, path), contextlib.suppress(FileNotFoundError, NotADirectoryError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
