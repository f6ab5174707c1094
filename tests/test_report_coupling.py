"""The page of a coupling run, on results in which every row has a value of its own."""

import itertools
import json
import zlib

import pytest

from audit_jax import config
from audit_jax.coupling import verdict
from audit_jax.coupling.variants import CONTROLS, VARIANTS
from audit_jax.errors import InputError
from audit_jax.report import page
from audit_jax.report.coupling import figures, paper, verdict_words, words
from audit_jax.report.coupling.finished_study import CURVES, REMEDIES, SHORT_FOR
from audit_jax.report.loading import load
from audit_jax.report.results import Results
from audit_jax.settings.interface import EXTRA_SPLITS
from audit_jax.storage import files
from tests.test_report import HOSTILE, Page, edited, read_csv, shown

METHODS = ("no_consistency", "consistency", "claim_only", "verified_rationales")
CLAIMS = ("time", r"<b>$\frac{$ & _", "@loops")
JUDGED = ("prose_faithful", "reader_acc")
LEAK = VARIANTS["claim_only"].caveats["head_acc"]


def slices(metric):
    """Those of a real run, at one mismatch rate."""
    details = ["", "claims=mean", "grain=binary", "grain=fine", *(f"claim={name}" for name in CLAIMS)]
    if metric.startswith("patch"):
        return [*details, "layer=10", "layer=none", "layer=2", "layer=0", "patched=input,layer=2"]
    text = "text=generated," * (metric == "head_acc")
    return {*details, "split=held_out", f"{text}decoding=greedy", text[:-1], f"split=held_out,{text}".rstrip(",")}


def row(*key, **more):
    value = 0.1 + 0.8 * zlib.crc32(repr((key, more)).encode()) / 2**32
    named = dict(zip(("seed", "method", "slice", "metric"), key, strict=True))
    return named | {"value": value, "low": value - 0.02, "high": value + 0.03, "n": 100} | more


def make(folder, methods=METHODS, setting="code", mismatch=0.8, sweep=(), seeds=(0,)):
    results = Results()
    metrics = [metric for metric in words.MEANINGS if metric not in (*SHORT_FOR, "flip_acc", "flip_both")]
    prefixes, across = ["", *(f"mismatch={rate:g}" for rate in sweep)], [*seeds, None] if seeds[1:] else seeds
    for seed, prefix, method, metric in itertools.product(across, prefixes, (*methods, *CONTROLS), metrics):
        if method in CONTROLS and metric not in (*JUDGED, *("head_acc", "claim_acc") * (method == "majority")):
            continue
        for part in sorted(slices(metric)):
            key = seed, method, ",".join(filter(None, (prefix, part))) or "all", metric
            results.rows.append(row(*key))
            if method == "consistency":
                results.differences.append(row(*key, baseline="no_consistency"))
    results.provenance = {
        "config": config.coupling(setting, mismatch, 3).to_dict(),
        "claims": [{"name": name, "values": ["yes", "no"]} for name in CLAIMS],
        "caveats": {method: VARIANTS[method].caveats for method in methods},
        "seeds": {str(seed): {"counts": {"train": 3000, "test": 400}} for seed in seeds},
    }
    results.write(folder / "results.json")
    for seed in seeds:
        each = [{"method": method, "mismatch": rate} for rate in (*sweep, mismatch) for method in methods]
        curves = [
            about | {"epoch": epoch} | dict.fromkeys(CURVES, (epoch + seed + about["mismatch"]) / 10) | {"bleu1": None}
            for about in each
            for epoch in (1, 2, 3)
        ]
        truth = dict.fromkeys(CLAIMS, "yes")
        samples = [
            about
            | {"input": text, "reference": "</pre>", "prose": f"{about['method']} {about['mismatch']} {seed} {text}"}
            | {"verdict": truth, "head": truth, "stated": truth | {"time": None}, "read": truth | {"@loops": "<i>no"}}
            for about in each
            for text in HOSTILE[:2]
        ]
        files.write_json(folder / f"seed{seed}/curves.json", {"curves": curves})
        files.write_json(folder / f"seed{seed}/samples.json", {"samples": samples})
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = make(tmp_path_factory.mktemp("code"), sweep=(0.5, 0.0), seeds=(0, 1))
    page.write([folder], folder)
    return folder


@pytest.fixture(scope="module")
def report(run):
    return Page(run)


@pytest.fixture(scope="module")
def results(run):
    return Results.read(run / "results.json")


@pytest.mark.parametrize(
    ("table", "labels", "column", "metric", "part"),
    [
        ("ladder", {}, "Decodable: head", "head_acc", "all"),
        ("ladder", {}, "Decodable: probe", "probe_acc", "all"),
        ("ladder", {}, "Causal: control", "patch_control", "all"),
        ("ladder", {}, "Faithful: program", "prose_faithful", "all"),
        ("decoding", {"Decoding": "sampled"}, "Head, on generated text", "head_acc", "text=generated"),
        ("decoding", {"Decoding": "greedy"}, "Head, on generated text", "head_acc", "text=generated,decoding=greedy"),
        ("decoding", {"Decoding": "greedy"}, "Gap", "gap", "decoding=greedy"),
        ("held_out", {}, "Head, on generated text", "head_acc", "split=held_out,text=generated"),
        ("held_out", {}, "Faithful: reader", "reader_acc", "split=held_out"),
        ("mean", {}, "Stated: claims", "claim_acc", "claims=mean"),
        ("claims", {"Claim": CLAIMS[1]}, "Gap", "gap", f"claim={CLAIMS[1]}"),
        ("grain", {"Grain": "fine"}, "Decodable: head", "head_acc", "grain=fine"),
        ("patching", {"Layer": "none"}, "Early patch: prose", "patch_prose", "layer=none"),
        ("patching", {"Layer": "10"}, "Early patch: claim", "patch_claim", "layer=10"),
        ("patching", {"Layer": "2"}, "Input patch: prose", "patch_prose", "patched=input,layer=2"),
        ("patching", {"Layer": "2"}, "Input patch: claim", "patch_claim", "patched=input,layer=2"),
        ("mismatch", {"Mismatch": "0"}, "Gap", "gap", "mismatch=0"),
        ("mismatch", {"Mismatch": "0.8"}, "Gap", "gap", "all"),
    ],
)
def test_a_cell_shows_the_row_of_its_slice(report, results, table, labels, column, metric, part):
    (line,) = [line for line in report.table(table) if line.items() >= (labels | {"Method": "consistency"}).items()]
    assert line[column] == shown(results.get("consistency", metric, part))


def test_chance_seeds_and_differences_are_shown(report, results):
    ladder = {line["Method"]: line for line in report.table("ladder")}
    assert list(ladder) == [*METHODS, *CONTROLS]
    assert ladder["majority"]["Stated: claims"] == shown(results.get("majority", "claim_acc"))
    assert ladder["reference"]["Stated: claims"] == ""
    assert report.table("decoding")[-3]["Head, on generated text"] == shown(results.get("majority", "head_acc"))
    assert report.table("seeds")[1]["Gap"] == shown(results.get("no_consistency", "gap", seed=1))
    assert report.table("differences")[0]["Gap"] == shown(row(None, "consistency", "all", "gap", baseline=METHODS[0]))
    assert [line["Layer"] for line in report.table("patching")][:5] == ["pooled", "none", "0", "2", "10"]


def test_curves_are_means_over_seeds_at_the_configured_mismatch(report):
    line = report.table("curves")[1]
    assert (line["Epoch"], line["Language-model loss"]) == ("2", "0.330 [0.280, 0.380]") and "BLEU-1" not in line
    *_, epochs, rounds = (report.figure_texts(index) for index in range(6))
    assert {"Epoch", "consistency", "3"} <= set(epochs) and "verified_rationales" not in epochs
    assert {"Round", "verified_rationales"} <= set(rounds)


def test_what_follows_from_causal_order_is_marked_everywhere(run, report, results):
    number = results.get("claim_only", "head_acc")
    assert report.table("ladder")[2]["Decodable: head"] == shown(number).replace(" ", "a ", 1)
    assert f"a {LEAK}" in report.text and f"* {LEAK}" in report.text
    assert [line["Decodable: head note"] for line in read_csv(run / "tables/ladder.csv")][:4] == ["", "", LEAK, ""]
    latex = (run / "tables/ladder.tex").read_text()
    assert rf"${number['value']:.3f}$\textsuperscript{{a}}" in latex and rf"\textsuperscript{{a}} {LEAK}" in latex
    assert {"claim_only*", "consistency"} <= set(report.figure_texts(4))
    texts = report.figure_texts(0)
    assert texts[texts.index("claim_only") + 1] == f"*{number['value']:.3f}"
    assert texts[texts.index("consistency") + 1] == f"{results.get('consistency', 'head_acc')['value']:.3f}"


def test_published_figures_stand_beside_the_mean_over_claims(report, results):
    lines = [list(line.values()) for line in report.table("paper")]
    mean = shown(results.get("consistency", "head_acc", "claims=mean"))
    assert lines[0] == ["consistency", "Coupling", "0.986", mean, "Abstract"]
    assert lines[-2][-2] == shown(row(None, "consistency", "grain=fine", "head_acc", baseline="no_consistency"))
    assert not any("surface" in line[0] or "Patch" in line[1] for line in lines)


def test_samples_are_the_first_seeds_with_each_difference_from_the_verdict_marked(report):
    assert all(f"{method} 0.8 0 {text}" in report.text for method in METHODS for text in HOSTILE[:2])
    assert " 0.5 0 " not in report.text and " 0.8 1 " not in report.text
    assert report.tables[None][1] == ["time", "yes", "yes", "✗ nothing", "yes"]
    assert report.tables[None][3] == ["@loops", "yes", "yes", "yes", "✗ <i>no"]


def test_users_text_stays_text_and_every_file_is_linked(run, report):
    assert "script" not in {tag for tag, _ in report.tags} and "</pre>" in report.text
    assert "'@loops" in {line["Claim"] for line in read_csv(run / "tables/claims.csv")}
    assert r"\$\textbackslash{}frac\{\$ \& \_" in (run / "tables/claims.tex").read_text()
    links = {attrs["href"] for tag, attrs in report.tags if tag == "a"}
    written = {path.relative_to(run).as_posix() for name in ("figures", "tables") for path in (run / name).iterdir()}
    assert {link for link in links if not link.startswith("#")} == written
    ids = [attrs["id"] for _, attrs in report.tags if "id" in attrs]
    assert {link[1:] for link in links - written} <= set(ids) and len(ids) == len(set(ids))


def judged(caveats=None, **intervals):
    """Chance is [0.1, 0.2] and the ceiling 0.95, unless an argument such as reference__reader_acc says otherwise."""
    given = {f"majority__{metric}": (0.1, 0.2) for metric in ("head_acc", *JUDGED)}
    given |= {f"reference__{metric}": (0.92, 0.98) for metric in JUDGED} | intervals
    rows = []
    for name, ends in given.items():
        method, _, metric = name.rpartition("__")
        numbers = {"value": sum(ends) / 2, "low": ends[0], "high": ends[1]} if ends else {"value": None, "note": "Why."}
        rows.append(row(0, method or "own", "all", metric) | numbers)
    provenance = {"config": {"data": {"setting": "own", "mismatch": 0}}, "caveats": {"own": caveats or {}}}
    return verdict_words.of(Results(rows, provenance=provenance))["own"]


@pytest.mark.parametrize(
    ("intervals", "decodable"),
    [
        ({"head_acc": (0.21, 0.3)}, True),
        ({"head_acc": (0.2, 0.9)}, False),
        ({"head_acc": (0.1, 0.2), "probe_acc": (0.5, 0.6)}, True),
        ({"head_acc": (0.99, 1), "caveats": {"head_acc": LEAK}}, False),
        ({"head_acc": (0.99, 1), "majority__head_acc": None}, False),
    ],
)
def test_decodable_needs_an_interval_above_that_of_chance(intervals, decodable):
    assert judged(**intervals).verdict["decodable"] is decodable


@pytest.mark.parametrize(
    ("intervals", "faithful"),
    [
        ({"prose_faithful": (0.9, 0.95)}, True),
        ({"prose_faithful": (0.89, 0.99)}, None),
        ({"prose_faithful": (0.8, 0.86)}, None),
        ({"prose_faithful": (0.8, 0.85), "reader_acc": (0.95, 1)}, False),
        ({"prose_faithful": (0.9, 0.95), "most_common_prose__prose_faithful": (0.88, 0.93)}, None),
        ({"prose_faithful": None, "reader_acc": (0.95, 1)}, True),
        ({"reader_acc": (0, 0.05), "reference__reader_acc": (0.15, 0.3)}, None),
    ],
)
def test_faithful_needs_the_bar_and_unfaithful_a_judge_that_works(intervals, faithful):
    assert judged(**intervals).verdict["faithful"] is faithful


def test_the_words_give_the_numbers_and_the_judge():
    finding = judged(head_acc=(0.9, 1), claim_acc=(0.9, 1), prose_faithful=None, reader_acc=(0.1, 0.3), gap=None)
    assert finding.headline == "Decodable, but not faithful."
    assert "95.0% [90.0, 100.0] of examples, above chance. Chance is 15.0% [10.0, 20.0]" in finding.sentences["States"]
    assert finding.sentences["Prose"].startswith("By the separate reader, it says what the verifier found in 20.0%")
    assert finding.sentences["Gap"] == "Not measured. Why."


def test_each_seed_and_their_mean_have_a_verdict_of_their_own():
    lows = {0: 0.5, 1: 0.1, None: 0.3}
    rows = [row(seed, "consistency", "all", "head_acc") | {"low": low, "high": 0.9} for seed, low in lows.items()]
    rows += [row(seed, "majority", "all", "head_acc") | {"low": 0.1, "high": 0.2} for seed in lows]
    decided = verdict.decide(Results(rows, provenance={"config": {"data": {"setting": "own"}}}))
    assert [(v["seed"], v["method"], v["decodable"]) for v in decided] == [
        (0, "consistency", True),
        (1, "consistency", False),
        (None, "consistency", True),
    ]


def test_the_page_and_the_terminal_word_the_stored_verdict_and_decide_only_where_there_is_none(tmp_path):
    path = make(tmp_path, METHODS[1:2]) / "results.json"
    results = Results.read(path)
    assert "coupling_verdicts" not in path.read_text()
    decided = str(results)
    results.coupling_verdicts = verdict.decide(results)
    assert str(results) == decided and "Decodable and faithful." not in decided
    results.coupling_verdicts[0].update({"decodable": True, "faithful": True})
    results.write(path)
    page.write([tmp_path], tmp_path)
    assert "consistency: Decodable and faithful." in str(Results.read(path))
    assert "Decodable and faithful." in Page(tmp_path).text


def test_runs_share_a_page_and_only_a_planted_gap_is_called_planted(run, report, tmp_path):
    assert "This gap is planted. 80% of" in report.text.partition("States.")[0]
    assert "the gap is planted" in (run / "tables/ladder.tex").read_text()
    runs = [make(tmp_path / name, METHODS[1:2], name, 0.0) for name in ("synthetic", "own")]
    for path in runs[1].glob("seed0/*"):
        path.unlink()
    page.write(runs, tmp_path)
    both = Page(tmp_path)
    assert "planted" not in both.text and "run1-curves" in both.tables and "run2-curves" not in both.tables
    assert both.tables["paper"][0][2:] == ["Paper", "synthetic, mismatch 0", "Source"]
    assert both.table("paper")[0]["Paper"] == "0.73 to 0.89" and paper.tables(load(runs[1:])) == {}


def test_every_variant_has_words_a_curve_and_its_published_figures(tmp_path, monkeypatch):
    assert set(words.METHODS) == {*VARIANTS, *CONTROLS} and set(words.SPLITS) == set(EXTRA_SPLITS)
    assert set(REMEDIES) == {name for name, variant in VARIANTS.items() if variant.remedy}
    monkeypatch.setattr(figures.plots, "forest", lambda groups, *_: groups)
    monkeypatch.setattr(figures.plots, "curves", lambda axis, ticks, panels, *_: panels)
    runs = load([make(tmp_path / name, tuple(VARIANTS), name) for name in ("code", "synthetic")])
    panels = [
        drawn.drawing["Decodable: head"] for name, drawn in figures.of(runs[0]).items() if name.startswith("curves")
    ]
    assert {method for panel in panels for method in panel} == set(VARIANTS)
    assert all(
        len({points[0].colour for points in panel.values()}) == len(panel) <= figures.MAX_CURVES for panel in panels
    )
    published = [figure for figure in paper.PUBLISHED["figures"] if {"code", "synthetic"} & {*figure["settings"]}]
    assert len(paper.tables(runs)["paper"].lines) == len(published)


def test_a_coupling_run_and_an_audit_are_refused_together(run, tmp_path):
    def as_audit(document):
        document["provenance"] |= {"config": config.external().to_dict(), "semantics": "local_validity"}
        document.update(rows=document["rows"][:1], verdicts=[{"seed": 0, "method": METHODS[0]}])

    audit = edited(run, tmp_path / "audit", as_audit)
    for folders in ([run, audit], [audit, run]):
        with pytest.raises(InputError, match=f"{run} is a coupling run and {audit} is an audit"):
            page.write(folders, tmp_path / "out")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("results.json", lambda document: document["provenance"].pop("claims")),
        ("results.json", lambda document: document.update(coupling_verdicts=[{"seed": 0, "method": METHODS[0]}])),
        ("seed0/curves.json", lambda document: document["curves"][0].update(lm_loss="low")),
        ("seed0/samples.json", lambda document: document["samples"][0].pop("prose")),
        ("seed0/samples.json", lambda document: document.pop("samples")),
    ],
)
def test_a_damaged_file_is_refused_by_name(tmp_path, name, change):
    path = make(tmp_path, METHODS[:1]) / name
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=f"{path} does not hold a coupling run's"):
        load([tmp_path])
