"""Users' Python files that import files beside them. Python, running the file as a script, is the reference."""

import hashlib
import statistics
import subprocess
import sys

import pytest

import audit_jax
from audit_jax.errors import InputError
from audit_jax.runtime.user_programs import Program

LAYOUTS = {
    "at the top": {"mine.py": "from helper import VALUE\nvalue = lambda: VALUE", "helper.py": "VALUE = 1"},
    "lazily": {"mine.py": "def value():\n    import helper\n    return helper.VALUE", "helper.py": "VALUE = 1"},
    "by importlib": {
        "mine.py": "import importlib\nvalue = lambda: importlib.import_module('helper').VALUE",
        "helper.py": "VALUE = 1",
    },
    "through a package": {
        "mine.py": "from kit import value",
        "kit/__init__.py": "from .outer import value",
        "kit/outer.py": "def value():\n    from . import inner\n    return inner.VALUE",
        "kit/inner.py": "VALUE = 1",
    },
    "from a bare folder": {
        "mine.py": "def value():\n    import kit.inner\n    return kit.inner.VALUE",
        "kit/inner.py": "VALUE = 1",
    },
    "named as a loaded library": {
        "mine.py": "import statistics\nvalue = lambda: statistics.VALUE",
        "statistics.py": "VALUE = 1",
    },
}


def write(folder, files, value=1):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace("VALUE = 1", f"VALUE = {value}"))
    return folder / "mine.py"


def value_of(program):
    with program.blamed("value"):
        return program.defined["value"]()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_two_programs_each_get_their_own_files_as_scripts_do(tmp_path, layout):
    paths = [write(tmp_path / str(value), LAYOUTS[layout], value) for value in (1, 2)]
    script = [sys.executable, "-SBc", "import mine; print(mine.value())"]
    expected = [int(subprocess.check_output(script, cwd=path.parent)) for path in paths]
    programs = [Program(path) for path in paths]
    assert [value_of(program) for program in programs * 2] == expected * 2 == [1, 2, 1, 2]
    assert sys.modules["statistics"] is statistics and not {"helper", "kit", "kit.inner"} & set(sys.modules)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_edit_to_an_imported_file_changes_the_hash_before_the_import_is_reached(tmp_path, layout):
    first = Program(write(tmp_path, LAYOUTS[layout]))
    before = first.sha256
    edited = Program(write(tmp_path, LAYOUTS[layout], 2))
    assert edited.sha256 != before
    assert (value_of(first), value_of(edited), first.sha256) == (1, 2, before)
    assert Program(write(tmp_path / "moved", LAYOUTS[layout] | {"unused.py": ""})).sha256 == before


def test_a_computed_import_runs_and_counts_once_it_has_run(tmp_path):
    files = {"mine.py": "value = lambda: __import__('HELPER'.lower()).VALUE", "helper.py": "from statistics import *"}
    programs = [Program(write(tmp_path / str(n), files | {"statistics.py": "VALUE = 1"}, n)) for n in (1, 2)]
    assert list(map(value_of, programs)) == [1, 2] and programs[0].sha256 != programs[1].sha256
    assert sys.modules["statistics"] is statistics


def test_a_file_alone_has_its_own_sha256(tmp_path):
    path = write(tmp_path, {"mine.py": "import json", "unused.py": ""})
    assert Program(path).sha256 == hashlib.sha256(b"import json").hexdigest()


def test_a_helper_in_the_working_folder_counts_and_keeps_its_state(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    files = {"mine.py": "def value():\n    import helper\n    helper.VALUE += 1\n    return helper.VALUE"}
    program = Program(write(tmp_path, files | {"helper.py": "VALUE = 1"}))
    assert [value_of(program), value_of(program)] == [2, 3]
    assert Program(write(tmp_path, {"helper.py": "VALUE = 1"}, 5)).sha256 != program.sha256


def test_libraries_are_not_hidden_by_the_file_itself_a_bare_folder_or_a_checkout(tmp_path):
    source = "import statistics, json, audit_jax\nvalue = lambda: (statistics.mean([1, 3]), json.dumps(1), audit_jax)"
    write(tmp_path, {"statistics.py": source, "json/notes.txt": "", "audit_jax/__init__.py": ""})
    assert value_of(Program(tmp_path / "statistics.py")) == (2, "1", audit_jax)


def test_an_error_in_an_imported_file_names_that_file_and_line(tmp_path):
    path = write(tmp_path, {"mine.py": "from helper import value", "helper.py": "def value():\n    return 1 / 0"})
    with pytest.raises(InputError, match=r"ZeroDivisionError at line 2 of helper\.py: .* Correct .*helper\.py\.$"):
        value_of(Program(path))
    with pytest.raises(InputError, match=r"^mine\.py: SyntaxError at line 1: .*helper\.py, line 2"):
        Program(write(tmp_path, {"helper.py": "\ndef ("}))
