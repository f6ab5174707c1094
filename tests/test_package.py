"""The wheel, and how --config finds the configs in it."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from audit_jax.config.locating import locate
from audit_jax.errors import InputError
from tests.conftest import ROOT


def pip(command, *arguments):
    line = [sys.executable, "-m", "pip", command, "--quiet", "--no-deps", "--no-index", *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy, so that the build neither litters the checkout nor picks up what an earlier one left."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("audit_jax", "configs", "tests"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source):
    pip("wheel", "--no-build-isolation", "--wheel-dir", source / "dist", source)
    return next((source / "dist").glob("*.whl"))


def test_the_wheel_holds_the_whole_package_and_every_config_and_nothing_else(source, wheel):
    expected = {path.relative_to(source).as_posix() for path in (source / "audit_jax").rglob("*") if path.is_file()}
    expected |= {f"audit_jax/configs/{path.name}" for path in (source / "configs").iterdir()}
    assert {"audit_jax/report/templates/page.html", "audit_jax/configs/arith_scale.py"} <= expected
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_the_installed_command_runs_a_packaged_config_away_from_the_checkout(wheel, tmp_path):
    site, away = tmp_path / "site", tmp_path / "away"
    pip("install", "--no-compile", "--target", site, wheel)
    away.mkdir()

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site), "HF_HUB_OFFLINE": "1"}
        line = [site / "bin/audit-jax", "--config=configs/arith_scale.py", *arguments]
        return subprocess.run(line, cwd=away, env=environment, capture_output=True, text=True)

    done = run("--config.data.pairs=10,4,4", "--until=data")
    assert done.returncode == 0, done.stderr
    assert (away / "runs/arith_scale/seed0/traces.jsonl").stat().st_size > 0
    (site / "audit_jax/configs/arith_scale.py").unlink()  # it was the wheel's copy that ran, not the checkout's
    assert "does not exist" in run("--until=data").stderr


def test_a_users_own_file_comes_before_the_packaged_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert locate("./configs/logic_mini.py").samefile(ROOT / "configs/logic_mini.py")
    Path("configs").mkdir()
    Path("configs/logic_mini.py").touch()
    assert locate("configs/logic_mini.py").samefile(tmp_path / "configs/logic_mini.py")


@pytest.mark.parametrize("path", ["configs/logic.py", "mine/logic_mini.py", "/configs/logic_mini.py", "configs", ""])
def test_a_missing_file_is_never_replaced_by_a_namesake(path):
    with pytest.raises(InputError, match=r"does not exist.*arith_scale.*quickstart"):
        locate(path)


def test_commands_hide_torch_without_leaving_an_entry_that_scipy_would_take_for_it():
    probe = "lambda _: print(importlib.util.find_spec('torch'), 'torch' in sys.modules)"
    code = f"import importlib.util, sys; from audit_jax import cli; cli.run({probe}, cli.app.parse_flags_with_usage)"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "None False\n", done.stderr


def test_the_python_api_without_torch_does_not_say_that_models_are_unavailable(tiny):
    def said(code):
        hidden = f"from audit_jax import cli; cli.hide_torch(); {code}"
        environment = os.environ | {"TRANSFORMERS_VERBOSITY": "warning"}
        line = [sys.executable, "-c", hidden]
        return subprocess.run(line, cwd=ROOT, env=environment, capture_output=True, text=True, check=True).stderr

    assert "PyTorch" in said("import transformers")
    assert "PyTorch" not in said(f"import audit_jax; audit_jax.load_model({str(tiny)!r})")
