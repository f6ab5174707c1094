"""What the command prints, --require, the commands that it suggests, and paired differences between runs."""

import dataclasses
import shlex

import numpy as np
import pytest

from audit_jax import InputError, audit, config, formats
from audit_jax.data.pool import Pool
from audit_jax.experiments import pairing
from audit_jax.metrics import standings
from audit_jax.report.loading import load
from audit_jax.report.results import Results
from audit_jax.report.text import commands, requirements
from audit_jax.worlds.synthetic import generate
from tests.test_report import Page, compare


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Traces, and the scores of a true verifier and of one that is blind to wrong inferences."""
    folder, rng = tmp_path_factory.mktemp("it's here"), np.random.default_rng(0)
    pool = Pool.of(generate("logic", (2, 10, 30), ("A",) * 3, 0, edits=True).traces)
    formats.write_traces(folder / "traces.jsonl", pool.traces)
    is_inference = np.array([trace.edit == "inference" for trace in pool.traces])[pool.trace]
    for name, signal in (("true", pool.label != 0), ("matcher", (pool.label != 0) | is_inference)):
        scores = {name: pool.by_trace(signal + rng.normal(0, 0.2, len(signal)))}
        formats.write_scores(folder / f"{name}.jsonl", pool.traces, scores)
    return folder


@pytest.fixture(scope="module")
def external(folder, command):
    def run(name, *more):
        files = f"--config.data.path={folder}/traces.jsonl", f"--config.scores={folder}/{name}.jsonl"
        return command(
            "--config=configs/external.py", *files, "--config.threshold=0.5", f"--workdir={folder / name}", *more
        )

    return run


@pytest.fixture(scope="module")
def done(external):
    wanted = "--require=premise,inference"
    return {"true": external("true", wanted, "--tables"), "matcher": external("matcher", wanted)}


def test_require_fails_a_verifier_that_misses_a_fault_and_keeps_its_report(done, folder):
    assert done["true"].returncode == 0 and "true: verifies steps" in done["true"].stdout
    assert done["matcher"].returncode == 1 and (folder / "matcher/report.html").exists()
    assert "inference is not caught by matcher" in done["matcher"].stderr and "premise" not in done["matcher"].stderr


def test_the_full_tables_need_their_flag(done):
    assert "PVS" in done["true"].stdout and "False alarms" in done["true"].stdout
    assert "PVS" not in done["matcher"].stdout and len(done["matcher"].stdout.splitlines()) <= 30


def test_a_requirement_that_nothing_checks_never_passes(done, folder, command, tmp_path):
    results = Results.read(folder / "true/results.json")
    assert list(requirements.unmet(results, ["operation"])) == ["The data do not test operation."]
    with pytest.raises(InputError, match="'premis', which is not a fault"):
        list(requirements.unmet(results, ["premis"]))
    for options in (["--require=premis"], ["--require="], ["--require=premise", "--until=data"]):
        assert command("--config=configs/quickstart.py", f"--workdir={tmp_path}", *options).returncode == 2
    results.verdicts[0]["leaks"] = ["premise.text_leakage"]
    assert len(list(requirements.unmet(results, ["premise", "inference"]))) == 1


def test_the_pages_command_repeats_the_run(done, folder, command, tmp_path):
    (line,) = (row["Value"] for row in Page(folder / "true").table("provenance") if row["Field"] == "command")
    assert command(*shlex.split(line)[1:], f"--workdir={tmp_path}").returncode == 0
    assert (tmp_path / "results.json").read_bytes() == (folder / "true/results.json").read_bytes()


def test_a_command_names_the_nearest_config_and_only_what_differs():
    settings = config.validity("arithmetic", (4800, 480, 960), ("A", "AB", "ABC"), (0,)).to_dict()
    assert shlex.split(commands.repeating(settings))[1:] == [
        "--config=configs/arith_scale.py",
        "--config.data.pairs=4800,480,960",
        "--config.data.renderers=('A', 'AB', 'ABC')",
    ]


def test_the_data_that_would_settle_a_grade_are_as_worked_out_by_hand():
    """0.86 - 0.1 / sqrt(4) is past 0.8, and 0.86 - 0.1 / sqrt(2) is not."""
    assert standings.factor_that_settles({"value": 0.86, "low": 0.76, "high": 0.92}) == 4
    assert standings.factor_that_settles({"value": 0.8, "low": 0.76, "high": 0.84}) is None


def test_many_scorers_still_fit_one_screen_and_the_best_is_on_it(folder):
    pool, rng = Pool.of(formats.read_traces(folder / "traces.jsonl")), np.random.default_rng(0)
    scores = {
        f"scorer{index}": (pool.label != 0) * 2 ** (index - 18) + rng.random(len(pool.label)) for index in range(19)
    }
    text = str(audit(pool.traces, scores, resamples=100))
    assert len(text.splitlines()) < 30 and "of 19 scorers" in text and "The best is scorer18" in text


def test_compare_pairs_runs_on_the_same_traces_as_one_audit_of_both_would(done, folder, tmp_path):
    assert compare(folder / "true", folder / "matcher", f"--output={tmp_path}").returncode == 0
    traces = formats.read_traces(folder / "traces.jsonl")
    scores = {name: formats.read_scores(folder / f"{name}.jsonl", traces)[name] for name in ("true", "matcher")}
    (gap,) = (row for row in audit(traces, scores).differences if row["slice"] == "edit=inference")
    (line,) = Page(tmp_path).table("across-differences")
    assert line["inference"] == f"{gap['value']:.3f} [{gap['low']:.3f}, {gap['high']:.3f}]" and gap["high"] < -0.3
    assert [row["Scorer"] for row in Page(tmp_path).table("across")] == ["true", "copy_check", "matcher", "copy_check"]
    assert (tmp_path / "figures/across.pdf").exists()
    runs = load([folder / "true", folder / "matcher"])
    runs[1].first["data_version"] = "other traces"
    assert pairing.differences([folder / "true", folder / "matcher"], runs) == []


def test_scorers_named_like_the_models_controls_are_scorers_everywhere_and_ties_are_shown(experiment, tmp_path):
    traces = generate("logic", (0, 0, 20), ("A",) * 3, 0).traces
    traces = [dataclasses.replace(trace, subset=f"part{index // 30}") for index, trace in enumerate(traces)]
    pool, folders = Pool.of(traces), [tmp_path / "one", tmp_path / "two"]
    tied = np.where(pool.group[pool.trace] < 10, 1, pool.label)
    formats.write_traces(tmp_path / "traces.jsonl", traces)
    scores = {"log_prob": pool.by_trace(pool.label), "shuffled_labels": pool.by_trace(tied)}
    formats.write_scores(tmp_path / "scores.jsonl", traces, scores)
    files = {"data__path": tmp_path / "traces.jsonl", "scores": tmp_path / "scores.jsonl"}
    for folder, resamples in zip(folders, (100, 200), strict=True):
        experiment("external", folder, resamples=resamples, **files)
    results, page = Results.read(folders[0] / "results.json"), Page(folders[0])
    assert results.scorers == list(scores) and all(f"{name}: partial" in str(results) for name in scores)
    assert [(row["Method"], row["Minus"]) for row in page.table("differences")] == [("shuffled_labels", "log_prob")]
    share = np.mean(pool.group[pool.trace[pool.flips[:, 0]]] < 10)
    assert f"{100 * share:.3g}% of the flips tie" in (folders[0] / "report.html").read_text()
    assert ("part1", "shuffled_labels") in [(row["Subset"], row["Method"]) for row in page.table("subset")]
    pairs = {(row["method"], row["baseline"]) for row in pairing.differences(folders, load(folders))}
    assert pairs == {(f"two: {one}", f"one: {other}") for one in scores for other in scores}
