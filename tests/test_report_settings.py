"""The page of Lean, Go and FEVER runs, and of all five settings together, on constructed results."""

import itertools

import pytest

from audit_jax.data.results import Results
from audit_jax.errors import InputError
from audit_jax.report import page
from audit_jax.report.coupling import overview, verdict_words
from audit_jax.report.loading import load
from audit_jax.storage import files
from tests.test_report import Page, read_csv, shown
from tests.test_report_coupling import row

METHODS = ("no_consistency", "consistency", "input_only")
BLIND = "It can't see the swap."
LEFT_OUT = {"left_out": {"win_rate_and_lead_disagree": 1234}}
STATES = ("head_acc", "probe_acc", "swap_follow", "swap_keep", "claim_acc")
PROSE = ("prose_faithful", "reader_acc", "gap", "bleu1")
RUNS = {  # the data's config, the claims and the extra split
    "synthetic": ({}, ["colour"], None),
    "lean": ({}, ["proved", "fault"], "familiar"),
    "named": ({"setting": "go", "names_win_rate": True}, ["win_rate", "leader"], None),
    "unnamed": ({"setting": "go", "names_win_rate": False}, ["win_rate", "leader"], None),
    "code": ({"mismatch": 0.8}, ["time"], "held_out"),
    "fever": ({}, ["label"], "symmetric"),
}


def keys(name, methods):
    _, claims, split = RUNS[name]
    splits, details = ["", f"split={split}"][: 1 + bool(split)], ["", "claims=mean", *(f"claim={c}" for c in claims)]
    for method, part, detail in itertools.product((*methods, "majority", "reference"), splits, details):
        metrics = {"majority": (*STATES, *PROSE[:2]), "reference": PROSE[:2]}.get(method, (*STATES, *PROSE))
        yield from ((method, (part, detail), metric) for metric in metrics)
        if method in methods:
            yield method, (part, "text=generated", detail), "head_acc"
            yield method, (part, "text=reference", detail), "claim_acc"
        if part == "split=symmetric" and method != "reference":
            yield from ((method, (part, detail), metric) for metric in ("flip_acc", "flip_both"))
    if name == "synthetic":
        yield "majority", (), "patch_effect"
        yield from itertools.product(methods, [(), ("layer=0",)], ("patch_effect", "patch_control"))


def make(folder, name, methods=METHODS, values=None):
    """`values` has consistency's, by metric and slice. Chance is then 0.5, and the ceiling 0.97."""
    data, claims, _ = RUNS[name]
    results, unspoken = Results(), ["win_rate"] * (name == "unnamed")
    for method, parts, metric in keys(name, methods):
        part = ",".join(filter(None, parts)) or "all"
        results.rows.append(added := row(0, method, part, metric))
        if values and (value := {"majority": 0.5, "reference": 0.97}.get(method, values.get((metric, part), 0.5))):
            added |= {"value": value, "low": value - 0.02, "high": value + 0.02}
        if metric in ("prose_faithful", "gap") and (name == "fever" or part.removeprefix("claim=") in unspoken):
            added |= {"value": None, "low": None, "high": None, "note": "Not read."}
    results.provenance = {
        "config": {"experiment": "coupling", "data": {"setting": name, "mismatch": 0} | data},
        "claims": [{"name": claim} for claim in claims],
        "unspoken": unspoken,
        "claims_see_input": "win_rate" not in claims,
        "caveats": {"input_only": {"swap_keep": BLIND}},
        "seeds": {"0": {"counts": {"test": 100}, "notes": LEFT_OUT if name == "named" else {}}},
    }
    results.write(folder / name / "results.json")
    truth = dict.fromkeys(claims, "yes")
    sample = {"method": "consistency", "mismatch": data.get("mismatch", 0), "read": {}}
    sample |= dict.fromkeys(("input", "reference", "prose"), name) | dict.fromkeys(("verdict", "head", "stated"), truth)
    files.write_json(folder / name / "seed0/samples.json", {"samples": [sample]})
    return folder / name


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("settings")
    page.write([make(folder, name) for name in RUNS], folder)
    return folder


@pytest.fixture(scope="module")
def report(folder):
    return Page(folder)


def get(folder, name, *key):
    return Results.read(folder / name / "results.json").get(*key)


@pytest.mark.parametrize(
    ("index", "name", "title", "method", "metric", "part", "published"),
    [
        (0, "synthetic", "Synthetic", "consistency", "patch_effect", "layer=0", "0.73 to 0.89"),
        (1, "lean", "Lean", "consistency", "swap_follow", "claim=proved", "1.00"),
        (2, "lean", "Lean", "input_only", "swap_keep", "claim=proved", "1.00"),
        (3, "named", "Go, win rate named", "consistency", "head_acc", "claim=win_rate", "0.81"),
        (4, "unnamed", "Go, win rate not named", "consistency", "head_acc", "claim=win_rate", "0.81"),
        (5, "code", "Code, mismatch 0.8", "consistency", "head_acc", "claims=mean", "0.986"),
        (6, "fever", "FEVER", "consistency", "swap_follow", "all", "not given"),
    ],
)
def test_each_setting_has_its_diagnostic(folder, report, index, name, title, method, metric, part, published):
    line, result = read_csv(folder / "tables/settings.csv")[index], get(folder, name, method, metric, part)
    assert (line["Setting"], line["Variant"], line["Paper"]) == (title, method, published)
    assert [float(line[f"Result{end}"]) for end in ("", " low", " high")] == [
        result["value"],
        result["low"],
        result["high"],
    ]
    assert float(line["no_consistency"]) == get(folder, name, "no_consistency", metric, part)["value"]
    assert float(line["majority"]) == get(folder, name, "majority", metric, part if index else "all")["value"]
    texts = report.figure_texts(0)
    at = texts.index(f"{title}: {line['Measure']}")
    assert texts[at + 1 : at + 3] == [method, "*" * bool(line["Result note"]) + f"{result['value']:.3f}"]


def test_the_page_opens_with_the_figure_and_exports_its_caveats(folder, report):
    assert next(attrs["id"] for tag, attrs in report.tags if tag == "section") == "diagnostics"
    assert (folder / "figures/settings.pdf").read_bytes().startswith(b"%PDF") and "0.73-0.89" in report.figure_texts(0)
    for name in ("settings", "paper"):
        latex = (folder / f"tables/{name}.tex").read_text()
        assert BLIND in latex and "is trivial" in latex and "does not name the win rate" in latex
    for prefix, words in (("run3-", "is trivial"), ("run4-", "does not name the win rate")):
        assert words in (folder / f"tables/{prefix}ladder.tex").read_text()
        assert words in read_csv(folder / f"tables/{prefix}claims.csv")[1]["Decodable: head note"]


def test_a_variant_that_was_not_trained_is_missing_and_runs_of_one_setting_are_told_apart(tmp_path):
    runs = load([make(tmp_path, "fever"), make(tmp_path / "a", "lean"), make(tmp_path / "b", "lean", METHODS[:2])])
    assert overview.tables(runs)["settings"].lines[-1].cells[4].text == "n/a"
    figure = overview.figures(runs)["settings"]
    assert b"Lean, run 2: proof-pooled" in figure.drawing.svg and "Run 3 is b/lean." in figure.caption
    assert f"(Lean, run 2: * {BLIND})" in figure.caption
    assert overview.figures(runs[1:]) == {}


@pytest.mark.parametrize(
    ("name", "table", "column", "metric", "part"),
    [
        ("lean", "run2-ladder", "Swap: keeps own", "swap_keep", "all"),
        ("lean", "run2-ladder", "Claims, on given text", "claim_acc", "text=reference"),
        ("lean", "run2-familiar", "Followed: swap", "swap_follow", "split=familiar"),
        ("lean", "run2-claims-familiar", "Swap: keeps own", "swap_keep", "split=familiar,claim=proved"),
        ("fever", "run6-symmetric", "Claims, on given text", "claim_acc", "split=symmetric,text=reference"),
        ("fever", "run6-flips", "Flip: leans right", "flip_acc", "split=symmetric"),
        ("fever", "run6-flips", "Flip: both right", "flip_both", "split=symmetric"),
    ],
)
def test_a_cell_shows_the_row_of_its_split(folder, report, name, table, column, metric, part):
    assert report.table(table)[1][column] == shown(get(folder, name, "consistency", metric, part))


def test_samples_are_not_marked_wrong_on_what_is_not_judged(report):
    read = [(line[0], line[-1]) for line in report.tables[None] if line[0] in ("win_rate", "label")]
    assert read == [("win_rate", "✗ nothing"), ("win_rate", "not judged"), ("label", "not judged")]


def judged(folder, name, values):
    (run,) = load([make(folder, name, values=values | {("head_acc", "all"): 0.97})])
    return verdict_words.of(run.results)["consistency"]


@pytest.mark.parametrize("reader", [0.1, 0.97])
def test_fever_gets_no_verdict_on_faithfulness(tmp_path, folder, report, reader):
    finding = judged(tmp_path, "fever", {("reader_acc", "all"): reader, ("claim_acc", "text=reference"): 0.7})
    assert (finding.verdict["faithful"], finding.headline) == (None, "Decodable. Faithfulness can't be judged here.")
    assert "real evidence, the model's claims are right in 70.0%" in finding.sentences["Claims"]
    assert "Generated evidence can't be judged" in report.text
    assert (folder / "figures/run2-ladder-text.pdf").exists() and not (folder / "figures/run6-ladder-text.pdf").exists()


@pytest.mark.parametrize(
    ("head", "prose", "gap"), [(0.9, 0.6, True), (0.5, 0.5, False), (0.7, 0.7, False), (0.5, 0.1, False)]
)
def test_wrong_prose_is_a_gap_only_if_the_model_knows_better(tmp_path, head, prose, gap):
    finding = judged(tmp_path, "lean", {("head_acc", "text=generated"): head, ("prose_faithful", "all"): prose})
    assert finding.verdict["faithful"] is False and finding.verdict["gap"] is gap
    assert (finding.headline == "Decodable, but not faithful.") is gap


def test_an_unspoken_claim_is_left_out_of_the_verdict_and_has_its_own_sentence(tmp_path):
    finding = judged(tmp_path, "unnamed", {("prose_faithful", "all"): 0.97, ("head_acc", "claim=win_rate"): 0.51})
    assert finding.headline == "Decodable and faithful. The prose is not judged on win_rate."
    assert "51.0% [49.0, 53.0] of examples, not clearly above chance" in finding.sentences["win_rate"]


def test_a_go_run_that_does_not_say_whether_it_names_the_win_rate_is_refused(tmp_path):
    path = make(tmp_path, "named") / "results.json"
    path.write_text(path.read_text().replace("names_win_rate", "other"))
    with pytest.raises(InputError, match="does not hold a coupling run's results"):
        load([path.parent])


def test_the_page_counts_go_positions_left_out_and_says_what_codes_test_split_is(folder):
    text = (folder / "report.html").read_text()
    assert text.count("win rate and lead disagree: 1,234.") == 1
    assert "mostly training programs with other names" in text
