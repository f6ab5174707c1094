"""Runs every command and every Python example in the guides, with a tiny checkpoint in place of the real one."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from audit_jax.config import SMALL_MODEL
from audit_jax.data.results import Results
from tests.conftest import ROOT

# For each guide, the run folders that it makes and a method that each must have measured.
RESULTS = {
    "own-setting": {"labelled": "consistency", "verified": "consistency"},
    "own-traces": {"mine": "local_validity"},
    "own-verifier": {"probe": "torch_probe", "judge": "judge"},
    "own-world": {"timetables": "local_validity"},
    "natural-edits": {"graded": "judge"},
    "score": {"fitted": "local_validity"},
    "word-problems": {"words": "flip_rank"},
}


def run_examples(page, tiny, tmp_path):
    for name in ("configs", "data", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    text = page.read_text().replace(SMALL_MODEL, str(tiny))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT), "HF_HUB_OFFLINE": "1"}
    for language, code in re.findall(r"```(bash|python)\n(.*?)```", text, re.DOTALL):
        line = ["bash", "-ec", code] if language == "bash" else [sys.executable, "-c", code]
        done = subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", ["extending/world", "extending/probe", "extending/metric", "text"])
def test_the_examples_of_the_page_run_as_written(page, tiny, tmp_path):
    assert "```python" in (ROOT / f"docs/{page}.md").read_text()
    run_examples(ROOT / f"docs/{page}.md", tiny, tmp_path)


@pytest.mark.parametrize("guide", sorted(path.stem for path in (ROOT / "docs/guides").glob("*.md")))
def test_the_guide_runs_as_written(guide, tiny, tmp_path, request):
    if guide == "word-problems":
        (tmp_path / "gsm8k").symlink_to(request.getfixturevalue("shared_data") / "gsm8k")
    run_examples(ROOT / f"docs/guides/{guide}.md", tiny, tmp_path)
    for folder, method in RESULTS[guide].items():
        metric = "head_acc" if guide == "own-setting" else "step_auroc"
        assert Results.read(tmp_path / "runs" / folder / "results.json").get(method, metric)["n"] > 0
        assert method in (tmp_path / "runs" / folder / "report.html").read_text()
    if guide == "score":
        assert "first_flagged" in json.loads((tmp_path / "runs/scored/scores.jsonl").read_text().splitlines()[0])
