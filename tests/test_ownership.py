"""A run owns only the files that it wrote. The reference is the bytes that the test put there."""

import itertools
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_jax import InputError
from audit_jax.report import page
from audit_jax.storage import checkpoints, files
from audit_jax.storage.run_folder import RunFolder
from tests.conftest import ROOT

TRACES, SCORES = ROOT / "data/traces.jsonl", ROOT / "data/scores.jsonl"
EXTERNAL = {"data__path": TRACES, "scores": SCORES, "resamples": 100}
NAMES = ("config.json", "figures/a.pdf", "seed0/traces.jsonl", "seed0/scores.jsonl", "seed0/results.json")


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.name != ".lock"
    }


def put(path, content=b"mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def small_run(path, config, text):
    """Goes through a run's steps, and writes `text` in each file."""
    folder = RunFolder(path)
    with folder.working_on(0):
        folder.claim({"config": config, "measurement": ""}, 0, {"data": ""})
        files.remove(path / NAMES[-1])
        with folder.shared():
            for name in NAMES:
                with files.replacing(path / name) as partial:
                    partial.write_text(f"{name} {config} {text}")


@pytest.fixture(scope="module")
def finished(experiment, tmp_path_factory):
    return experiment("external", tmp_path_factory.mktemp("external"), **EXTERNAL)


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


@pytest.fixture
def no_page(monkeypatch):
    monkeypatch.setattr(page, "write", lambda *_: None)


@pytest.mark.parametrize(
    "name",
    [
        *("config.json", "results.json", "report.html", "figures", "seed0/results.json", "seed0/scores.jsonl"),
        *("seed0/traces.jsonl", "seed0/checksums.json", "seed0/identity.json", "seed2/examples.json"),
    ],
)
def test_a_users_file_in_the_way_is_refused_before_a_model_is_opened(experiment, tmp_path, name):
    put(tmp_path / name, b'{"format": 1}' if name != "seed0/identity.json" else b"{}")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{re.escape(str(tmp_path / name))} .* would write over it"):
        experiment("quickstart", tmp_path, model__name="/no/such/model", seeds=(0, 2))
    assert contents(tmp_path) == before


def test_a_users_files_stay_when_results_are_displaced_and_the_move_is_announced(copy, experiment, no_page, capsys):
    mine = {"scores.jsonl": SCORES.read_bytes(), "figures/mine.png": b"a", "seed0/models/mine.pt": b"b"}
    mine |= {"seed0/scorers/notes.txt": b"c", "seed0/mine/data.__lock": b"d", "seed7/results.json": b"e"}
    before = contents(copy)
    for name, content in mine.items():
        put(copy / name, content)
    for _ in range(2):
        experiment("external", copy, **EXTERNAL | {"scores": copy / "scores.jsonl", "resamples": 101})
    assert contents(copy).items() >= mine.items()
    assert contents(copy / "previous/1") == {name: data for name, data in before.items() if ".written" not in name}
    assert capsys.readouterr().err.count(f"Moved the earlier results to {copy / 'previous/1'}") == 1


def test_an_edited_export_is_never_written_over_and_can_be_audited_where_it_lies(copy, experiment, no_page):
    export = copy / "seed0/traces.jsonl"
    edited = put(export, export.read_bytes() + b"\n").read_bytes()
    with pytest.raises(InputError, match=r"traces\.jsonl has been edited"):
        experiment("external", copy, **EXTERNAL)
    with pytest.raises(InputError, match=r"traces\.jsonl is an input of this run"):
        experiment("traces", copy, "data", data__path=export)  # which would add splits
    assert not (copy / "previous").exists()
    experiment("external", copy, **EXTERNAL | {"data__path": export, "resamples": 101})
    assert export.read_bytes() == edited and (copy / "previous/1/results.json").exists()


def test_a_runs_own_scores_are_not_replaced_while_they_are_an_input(copy, experiment):
    before = contents(copy)
    with pytest.raises(InputError, match=r"scores\.jsonl is an input of this run"):
        experiment("external", copy, **EXTERNAL | {"scores": copy / "seed0/../seed0/scores.jsonl"})
    assert contents(copy) == before


def test_an_input_that_only_moved_is_the_same_run(copy, experiment, no_page, tmp_path):
    moved = {"data__path": Path(shutil.copy(TRACES, tmp_path)), "scores": Path(shutil.copy(SCORES, tmp_path))}
    experiment("external", copy, **EXTERNAL | moved)
    assert not (copy / "previous").exists() and not list(copy.rglob("kept"))


def test_a_page_goes_beside_a_users_export_and_keeps_an_edited_one(finished, tmp_path, capsys):
    put(tmp_path / "tables/rows.csv")
    page.write([finished], tmp_path)
    assert 'href="tables/rows-2.csv"' in (html := (tmp_path / "report.html").read_text())
    assert 'href="tables/rows.csv"' not in html
    table = next(tmp_path.glob("tables/*.tex"))
    written = table.read_bytes()
    put(table, b"edited")
    page.write([finished], tmp_path)
    assert (tmp_path / "tables/rows.csv").read_bytes() == b"mine" and table.read_bytes() == written
    assert (tmp_path / "tables/rows-2.csv").read_bytes() == (finished / "tables/rows.csv").read_bytes()
    assert contents(tmp_path / "kept") == {f"1/tables/{table.name}": b"edited"}
    assert f"Moving {table} to {tmp_path / 'kept/1'}" in capsys.readouterr().err


def test_a_save_leaves_a_users_files_and_a_damaged_tree(tmp_path):
    checkpoints.save(tmp_path / "a", [np.ones(2)])
    put(tmp_path / "a/arrays.json", b"{")
    damaged = contents(tmp_path / "a")
    put(tmp_path / "a/notes/mine.txt")
    checkpoints.save(tmp_path / "a", [np.ones(2)])
    assert contents(tmp_path / "a.damaged1") == damaged and (tmp_path / "a/notes/mine.txt").exists()


@given(st.lists(st.sampled_from(NAMES) | st.tuples(st.sampled_from("ab"), st.sampled_from("xy")), max_size=8))
def test_whatever_a_user_writes_between_runs_is_never_lost(events):
    with tempfile.TemporaryDirectory() as scratch:
        path, mine = Path(scratch), set()
        for number, event in enumerate(events):
            if event in NAMES:
                mine.discard(contents(path).get(event))
                mine.add(put(path / event, f"mine {number}".encode()).read_bytes())
                continue
            try:
                small_run(path, *event)
            except InputError as error:
                assert Path(str(error).split()[0]).read_bytes() in mine
            assert mine <= set(contents(path).values())


@pytest.mark.parametrize("config", ["a", "b"])
def test_after_a_kill_at_any_step_the_run_still_owns_its_files(tmp_path, config):
    class Killed(BaseException):
        pass

    def dying(step, left):
        def call(*arguments):
            if next(left) <= 0:  # and so does all that would clear up
                raise Killed
            return step(*arguments)

        return call

    small_run(tmp_path / "first", "a", "x")
    small_run(shutil.copytree(tmp_path / "first", tmp_path / "whole"), config, "y")
    for steps in itertools.count():
        run, left = shutil.copytree(tmp_path / "first", tmp_path / str(steps)), itertools.count(steps, -1)
        with pytest.MonkeyPatch.context() as patch:
            for name in ("put", "move", "delete"):
                patch.setattr(files, name, dying(getattr(files, name), left))
            try:
                small_run(run, config, "y")
                break
            except Killed:
                pass
        small_run(run, config, "y")
        resumed, expected = contents(run), contents(tmp_path / "whole")
        assert sorted(resumed.values()) == sorted(expected.values())
        assert all(resumed[name] == expected[name] for name in expected if not name.startswith("previous/"))
    assert steps > 10
