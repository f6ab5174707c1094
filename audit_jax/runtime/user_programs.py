"""Runs a user's Python file with the files that it imports from its folder, and names the line of an error in them."""

import ast
import contextlib
import hashlib
import json
import sys
import traceback
import types
from collections.abc import Iterator, Sequence
from importlib import machinery, util
from pathlib import Path
from typing import Any

from audit_jax.errors import InputError

_MODULE = "audit_jax_users_file"


class Program:
    """A user's file, which has been run. Call its functions only inside `blamed` or `importing`.

    Its *local modules* are those that it imports from its folder. They are in `sys.modules` only while its code runs,
    so two programs may each have a `helper`, and a program that is opened again reads its files afresh.

    Attributes:
        defined: what the file defines, by name.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._file = path, path.resolve()
        self._sources: dict[str, bytes] = {}  # by path; each is read once, so what is hashed is what was run
        self._specs: dict[str, machinery.ModuleSpec] = {}  # of the local modules, by name
        self._hidden: dict[str, types.ModuleType] = {}  # other modules of those names, set aside while it runs
        self._read(str(self._file), package="")
        module = types.ModuleType(_MODULE)
        module.__file__ = str(path)
        self._modules = {_MODULE: module}  # a dataclass in the file looks its module up by name
        self.defined: dict[str, Any] = vars(module)
        with self.blamed(path.name):
            exec(compile(self._sources[str(self._file)], str(self._file), "exec"), self.defined)

    @property
    def sha256(self) -> str:
        """The SHA-256 of the file or, if it has local modules, of a list of its hash and theirs."""
        hashes = {
            Path(file).relative_to(self._file.parent).as_posix(): hashlib.sha256(source).hexdigest()
            for file, source in self._sources.items()
        }
        main = hashes.pop(self._file.name)
        return hashlib.sha256(json.dumps([main, sorted(hashes.items())]).encode()).hexdigest() if hashes else main

    @contextlib.contextmanager
    def blamed(self, where: str) -> Iterator[None]:
        """Turns an error in the user's code into a message, with the last line of theirs that it passed through."""
        try:
            with self.importing():
                yield
        except (Exception, SystemExit) as error:
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in self._sources]
            at, file = f" at line {frames[-1].lineno}" if frames else "", self.path
            if frames and frames[-1].filename != str(self._file):
                file = Path(frames[-1].filename)
                at += f" of {file.name}"
            raise InputError(f"{where}: {type(error).__name__}{at}: {error}. Correct {file}.") from error

    @contextlib.contextmanager
    def importing(self) -> Iterator[None]:
        """Within the block, imports give this program's local modules."""
        if self in sys.meta_path:
            yield
            return
        self._hidden = self._withdrawn_modules()
        sys.modules.update(self._modules)
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            self._modules = self._withdrawn_modules()
            sys.modules.update(self._hidden)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: types.ModuleType | None = None
    ) -> machinery.ModuleSpec | None:
        """Python calls this for each new import. The name may be computed, or be wanted by an installed library."""
        return self._local(name, written=False)

    def _withdrawn_modules(self) -> dict[str, types.ModuleType]:
        return {name: sys.modules.pop(name) for name in (_MODULE, *self._specs) if name in sys.modules}

    def _local(self, name: str, written: bool) -> machinery.ModuleSpec | None:
        """Finds a local module and takes in its source. `written` says whether the user's source spells its import."""
        if name not in self._specs:
            parent = name.rpartition(".")[0]
            if name == "audit_jax" or (parent and not self._local(parent, written)):
                return None
            folder = self._file.parent.joinpath(*name.split(".")[:-1])
            finder = machinery.FileFinder(
                str(folder),
                (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
                (lambda name, file: _Loader(name, file, self._sources), [".py"]),  # type: ignore[arg-type]
            )
            if (spec := finder.find_spec(name)) is None or not (parent or self._comes_first(spec, written)):
                return None
            self._specs[name] = spec
            if self in sys.meta_path and name in sys.modules:
                self._hidden[name] = sys.modules.pop(name)
            if spec.origin:
                self._read(spec.origin, spec.parent or "")
        return self._specs[name]

    def _comes_first(self, spec: machinery.ModuleSpec, written: bool) -> bool:
        """Whether a module in the folder is taken before an installed one of its name.

        As for a script, it is, unless it is a bare folder or the other is built in. But a file named chess.py may
        import the library chess, and a file that the user never imports hides nothing from a library.
        """
        found = (finder.find_spec(spec.name, None) for finder in sys.meta_path if finder is not self)
        other = next(filter(None, found), None)
        if other is None or other.origin == spec.origin:
            return True
        return written and spec.origin not in (None, str(self._file)) and other.origin not in ("built-in", "frozen")

    def _read(self, file: str, package: str) -> None:
        """Reads a file and all that it imports, also in functions, which may first run after the hash is recorded."""
        try:
            source = self._sources.setdefault(file, Path(file).read_bytes())
        except OSError as error:
            shown = self.path if file == str(self._file) else file
            raise InputError(f"{shown} can't be read: {error.strerror or error}. Check the path.") from None
        for name in _imported(source, package):
            self._local(name, written=True)


class _Loader(machinery.SourceFileLoader):
    """Passes over __pycache__, which misses an edit that keeps a file's size and is made within a second."""

    def __init__(self, name: str, file: str, sources: dict[str, bytes]) -> None:
        super().__init__(name, file)
        self._sources = sources

    def get_code(self, fullname: str) -> types.CodeType:
        return compile(self._sources[self.path], self.path, "exec")


def _imported(source: bytes, package: str) -> Iterator[str]:
    """The full name of all that a source imports. One that is not valid Python gives none, and fails when it is run."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        names = []
        match node:
            case ast.Import():
                names = [alias.name for alias in node.names]
            case ast.ImportFrom():
                base = "." * node.level + (node.module or "")
                names = [base, *(f"{base}{'.' if node.module else ''}{alias.name}" for alias in node.names)]
            case ast.Call(
                ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module"),
                [ast.Constant(str(name)), *_],
            ):
                names = [name]
        for name in names:
            with contextlib.suppress(ImportError):  # a relative import outside a package
                yield util.resolve_name(name, package)
