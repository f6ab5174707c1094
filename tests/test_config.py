"""The typed settings behind a config file, and what the commands say about themselves."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import audit_jax
from audit_jax import InputError, config, experiments
from audit_jax.data.dotted import fields
from audit_jax.experiments.checks import validated

ROOT = Path(__file__).parents[1]
NAMES = sorted(path.stem for path in ROOT.glob("configs/*.py"))


def loaded(name, changes=()):
    """A packaged config with its required paths filled in, and then the changes."""
    locked = runpy.run_path(str(ROOT / f"configs/{name}.py"))["get_config"]()
    required = dict(fields(locked.to_dict())).keys() & {"data.path", "scores", "verifier"}
    locked.update_from_flattened_dict(dict.fromkeys(required, "somewhere") | dict(changes))
    return locked


def said(module, *arguments):
    """The status and the output of a command, which must not have imported JAX."""
    line = [sys.executable, "-X", "importtime", "-m", f"audit_jax.{module}", *arguments]
    done = subprocess.run(line, cwd=ROOT, capture_output=True, text=True)
    assert " absl.app\n" in done.stderr and " jax\n" not in done.stderr
    return done.returncode, done.stdout


@pytest.mark.parametrize("name", NAMES)
def test_typed_settings_are_stored_as_the_config_is_and_describe_every_field(name):
    typed = validated(locked := loaded(name))
    assert locked.is_locked and json.dumps(typed.to_dict()) == json.dumps(locked.to_dict())
    assert all(typed.describe(field) for field, _ in fields(locked.to_dict()))


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.integers(1, 9) | st.floats(1e-9, 1e9), min_size=1, max_size=4))
def test_whole_numbers_stay_whole_so_that_stored_keys_stay_the_same(strengths):
    typed = validated(loaded("traces", {"scorers.l2": tuple(strengths)}))
    assert json.dumps(typed.scorers.l2) == json.dumps(strengths)


def test_a_config_file_may_give_lists():
    assert validated(config.validity("logic", [4, 2, 2], ["A", "A", "B"], [0])).data.pairs == (4, 2, 2)


@pytest.mark.parametrize(
    ("name", "field", "sound", "unsound"),
    [
        ("quickstart", "seeds", [(0, 2**31)], [(), (1, 1), (-1,), (0.0,), (True,), ("0",)]),
        ("quickstart", "data.pairs", [(2, 2, 100_000)], [(), (1, 2, 2), (2, 2), (2, 2, 2, 2), (2, 2, 100_001)]),
        ("quickstart", "data.domain", ["arithmetic"], ["chess", "gsm8k"]),
        ("quickstart", "data.renderers", [("C", "BA", "ABC")], [("A", "A"), ("A", "A", "Z"), ("A", "AA", "A")]),
        ("quickstart", "features.layers", [(0,)], [(), (1.5,)]),
        ("quickstart", "features.sweep", [("all",), (1, 2)], [("all", 1), ("some",)]),
        ("quickstart", "features.row_tokens", [64, 2**17], [-64, 100, 2**17 + 64]),
        ("quickstart", "scorers.l2", [(1, 0.5)], [(), (0,), (float("inf"),), (float("nan"),), ("1",)]),
        ("quickstart", "threshold", [None, -3], [float("nan"), float("inf")]),
        ("gsm8k", "data.pairs", [(), (2, 2, 2)], [(2,)]),
        ("gsm8k", "data.domain", [], ["logic"]),
        ("traces", "data.folds", [0, 3, 20], [1, 2, 21]),
        ("traces", "data.format", ["", "trl"], ["csv", "trl2"]),
        ("traces", "data.path", [], [""]),
        ("external", "seeds", [(7,)], [(0, 1)]),
        ("external", "scores", [], [""]),
        ("score", "verifier", [], [""]),
        ("coupling_go", "data.path", [""], []),
        ("coupling_go", "katago.seconds", [86_400], [0, 86_401, float("nan")]),
        ("coupling_lean", "data.setting", ["code"], ["chess"]),
        ("coupling_code", "variants", [("all",), ("input_only",)], [(), ("all", "input_only"), ("best",)]),
        ("coupling_code", "data.sweep", [(0, 0.5, 1)], [(1.5,)]),
        ("coupling_code", "model.width", [32], [0, 48]),
        ("coupling_code", "training.save_seconds", [0, float("inf")], [-1, float("nan")]),
    ],
)
def test_a_field_takes_its_sound_values_and_is_named_when_it_refuses_one(name, field, sound, unsound):
    for value in sound:
        assert dict(fields(validated(loaded(name, {field: value})).to_dict()))[field] == value
    for value in unsound:
        with pytest.raises(InputError, match=rf"^config\.{field} is .+\. It must be \w"):
            validated(loaded(name, {field: value}))


def test_a_config_cannot_become_one_whose_fields_it_lacks():
    with pytest.raises(InputError, match=r"Use coupling_lean\.py"):
        validated(loaded("coupling_code", {"data.setting": "lean"}))
    with pytest.raises(InputError, match="The experiment traces has fields that this config lacks"):
        validated(loaded("edits", {"experiment": "traces"}))


@pytest.mark.parametrize(
    ("name", "until", "message"),
    [("score", "data", "no stage"), ("edits", "states", "no states"), ("coupling_code", "states", "no states")],
)
def test_an_experiment_stops_only_at_a_stage_that_it_has(tmp_path, name, until, message):
    with pytest.raises(InputError, match=message):
        experiments.run(loaded(name), tmp_path, until)


def test_help_lists_the_flags_and_every_config():
    status, text = said("main", "--help")
    assert status == 0 and all(f"\n  configs/{name}.py  " in text for name in NAMES)
    assert "\n  --workdir  " in text and "Audits step scores made anywhere.\n" in text


def test_help_after_a_config_lists_its_fields_with_their_values():
    status, text = said("main", "--config.resamples=200", "--help", "--config", "configs/external.py")
    lines = [line.split(maxsplit=1) for line in text.splitlines()]
    assert status == 0 and ["resamples=200", "the number of bootstrap resamples, from 100 to 100,000"] in lines


def test_the_other_commands_have_help_and_a_version():
    assert "\n  --output  " in said("compare", "--help")[1]
    assert said("download", "--version") == (0, f"audit_jax {audit_jax.__version__}\n")


def test_a_name_that_only_the_worlds_know_is_refused_before_jax_is_imported():
    assert said("main", "--config=configs/quickstart.py", "--config.data.domain=chess") == (2, "")
