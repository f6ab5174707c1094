"""A change redoes what depends on it and nothing else, also in a folder that audit_jax 0.1.0 wrote."""

import shutil
import tarfile

import pytest

from audit_jax import config
from audit_jax.coupling import inputs, study, training
from audit_jax.data import dotted
from audit_jax.data.results import Results
from audit_jax.experiments import outputs
from audit_jax.report import page
from audit_jax.settings import custom, interface
from audit_jax.storage import files, identities
from tests.conftest import ROOT
from tests.test_ownership import contents, put

RELEASED = {"data__path": "examples.jsonl", "model__name": "model", "resamples": 100, "variants": ("consistency",)}
RELEASED |= {"training__epochs": 12, "training__batch": 20}
STEPS = 36  # of one model: 60 training examples
PROGRAM = """
import json, pathlib
claims = {"long": [False, True]}
verify = lambda text: {"long": len(text) > 6}
def examples(seed):
    words = json.loads(pathlib.Path(__file__).with_name("words.json").read_text())
    return [{"input": f"{word} {n}", "explanation": word} for word in words for n in range(10)]
"""


@pytest.fixture(autouse=True)
def _no_page(monkeypatch):
    monkeypatch.setattr(page, "write", lambda *_: None)


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Seed 0 is finished, and seed 1 was stopped after 30 steps. unbroken.json has the results of both."""
    with tarfile.open(ROOT / "tests/fixtures/released_coupling.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "run"


@pytest.fixture
def steps(monkeypatch):
    taken, update = [], training.update
    monkeypatch.setattr(training, "update", lambda *arguments: taken.append(1) or update(*arguments))
    return taken


def values(path):
    return {(r["seed"], r["method"], r["slice"], r["metric"]): r["value"] for r in Results.read(path).rows}


def test_a_released_run_resumes_under_its_stored_examples_and_tokens(released, experiment, steps, monkeypatch):
    make = custom.make
    monkeypatch.setattr(custom, "make", lambda data, seed: make(data, seed + 7))  # as if they were dealt by a new rule
    before = contents(released)
    experiment("coupling_own", released, **RELEASED, seeds=(1,))
    assert len(steps) == STEPS - 30 and not (released / "previous").exists()
    assert values(released / "results.json") == pytest.approx(values(released.parent / "unbroken.json"), abs=0.06)
    experiment("coupling_own", released, **RELEASED | {"resamples": 101}, seeds=(0, 1))
    assert len(steps) == STEPS - 30 and Results.read(released / "results.json").seeds == [0, 1]
    assert {content for name, content in before.items() if name.startswith(("seed0", "tables"))} <= {
        *contents(released).values()
    }


def test_a_released_folder_loses_no_edit_and_keeps_a_users_files(released, experiment):
    put(released / "tables/rows.csv", b"edited")
    mine = [put(released / name) for name in ("figures/mine.pdf", "scores.jsonl", "seed0/traces.jsonl")]
    before = contents(released)
    experiment("coupling_own", released, "data", **RELEASED | {"training__epochs": 13})
    moved = {name: content for name, content in before.items() if released / name not in mine}
    assert contents(released / "previous/1") == moved and all(path.read_bytes() == b"mine" for path in mine)


@pytest.mark.parametrize("is_migrated", [False, True])
def test_a_changed_data_file_displaces_every_seed_and_a_moved_one_none(released, experiment, is_migrated):
    moved = (released.parent / "examples.jsonl").rename(released.parent / "moved.jsonl")
    if is_migrated:
        experiment("coupling_own", released, "data", **RELEASED | {"data__path": moved}, seeds=(0, 1, 2))
        assert not (released / "previous").exists()
    moved.write_text(moved.read_text().replace("so it is red", "so it is pink", 1))
    experiment("coupling_own", released, "data", **RELEASED | {"data__path": moved}, seeds=(1,))
    assert not [*released.glob("seed*/results.json"), *released.glob("seed*/models")]
    assert len(list(released.glob("previous/1/seed*/models"))) == 2 and not (released / "seed2/examples.jsonl").exists()


def test_a_file_that_a_users_program_reads_is_part_of_its_data(experiment, tmp_path):
    options = {"data__path": put(tmp_path / "setting.py", PROGRAM.encode())}
    put(tmp_path / "words.json", b'["ox", "badger"]')
    for seeds in ((0, 1), (2,)):
        run = experiment("coupling_own", tmp_path / "run", "data", **options, seeds=seeds)
    assert not (run / "previous").exists()
    put(tmp_path / "words.json", b'["ox", "beaver"]')
    experiment("coupling_own", run, "data", **options, seeds=(3,))
    assert [path.parent.name for path in run.glob("seed*/examples.jsonl")] == ["seed3"]


@pytest.mark.parametrize(
    ("change", "trained"),
    [
        ({"resamples": 200}, set()),
        ({"data__mismatch": 0.5}, set()),
        ({"remedy__rounds": 2}, {"text_bottleneck"}),
        ({"training__consistency_weight": 2.0}, {"consistency", "text_bottleneck"}),
        ({"training__epochs": 2}, {"no_consistency", "consistency", "text_bottleneck"}),
    ],
)
def test_a_change_displaces_only_the_models_that_depend_on_it(released, experiment, change, trained):
    models = released / "seed0/models/mismatch0"
    for name in ("no_consistency", "text_bottleneck"):
        shutil.copytree(models / "consistency", models / name)
    experiment("coupling_own", released, "data", **RELEASED | change, seeds=(1,))
    assert {path.parts[-3] for path in released.glob("previous/1/seed0/models/*/*/*/arrays.json")} == trained
    assert len(list(models.glob("*/checkpoint/arrays.json"))) == 3 - len(trained)
    assert not (released / "seed0/results.json").exists() and (released / "previous/1/seed0/results.json").exists()


def test_new_resamples_neither_train_nor_climb_the_ladder_again(released, experiment, steps, monkeypatch):
    first = Results.read(experiment("coupling_own", released, **RELEASED) / "results.json")
    monkeypatch.setattr(study.Study, "trained", None)
    second = Results.read(experiment("coupling_own", released, **RELEASED | {"resamples": 500}) / "results.json")
    assert not steps and first.rows != second.rows
    assert [row["value"] for row in first.rows] == [row["value"] for row in second.rows]
    assert second.provenance["model"].keys() >= {"name", "commit"}


def test_gsm8k_is_known_by_the_content_of_its_files(tmp_path):
    def identity(folder, train):
        for name, content in {"train.jsonl": train, "test.jsonl": b"test"}.items():
            put(tmp_path / folder / name, content)
        (settings := config.gsm8k()).data.path = str(tmp_path / folder)
        return outputs.identity(config.validate(settings))

    assert identity("a", b"1") == identity("b", b"1") != identity("a", b"2")


@pytest.mark.parametrize(
    ("name", "file"), [("fever", "fever/train.csv"), ("fever", "fever/fever_symmetric_a.jsonl"), ("go", "games/a.sgf")]
)
def test_fever_and_go_are_known_by_the_content_of_their_files(tmp_path, name, file):
    def source(folder, content, network="a"):
        for other in ("fever/train.csv", "fever/fever_symmetric_a.jsonl", file):
            put(tmp_path / folder / other, content if other == file else b"")
        (settings := config.coupling(name, 0.0, 1)).data.path = str(tmp_path / folder)
        data = config.validate(settings).data
        return inputs.source_keys(data, interface.Setting([], [], notes={"network_sha256": network}))

    assert source("a", b"1") == source("b", b"1") != source("a", b"2")
    assert (source("a", b"1") != source("a", b"1", network="b")) == (name == "go")


def test_fields_that_the_release_lacked_change_no_key_at_their_defaults(tmp_path):
    with tarfile.open(ROOT / "tests/fixtures/format_1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    stored = files.read_json(tmp_path / "run/config.json")
    settings = getattr(config, stored["experiment"])()
    for field, value in dotted.fields(stored):
        settings.update_from_flattened_dict({field: tuple(value) if isinstance(value, list) else value})
    keys = identities.of_settings(settings.to_dict())
    assert identities.stored(tmp_path / "run", tmp_path / "run/seed0").items() > keys.items()
    for change in ({"text": {"separator": ""}}, {"text": {"tags": ()}}, {"threshold": 0.0}):
        assert identities.of_settings(settings.to_dict() | change) != keys
