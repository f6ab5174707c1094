"""The page, its exports and the compare command, on audits of simulated scores."""

import base64
import csv
import html.parser
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from audit_jax import config
from audit_jax.data.pool import Pool
from audit_jax.data.results import Results
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.experiments import outputs
from audit_jax.metrics.auditor import Auditor
from audit_jax.metrics.seeds import across_seeds
from audit_jax.report import examples, page, plots
from audit_jax.report.audit import paper_tables
from audit_jax.report.loading import load
from audit_jax.report.table import Line, Number, Table
from audit_jax.storage import files
from audit_jax.worlds import integrity, synthetic

PAIRS, RENDERERS = (20, 20, 20), ("AB", "AB", "ABC")
SVG_TEXT = "{http://www.w3.org/2000/svg}text"
HOSTILE = ["<script>alert(1)</script>", "=1+1", r"$\frac{$ 100% & _\input{x}", "[a]\u202e中\n"]


class Page(html.parser.HTMLParser):
    """The page's tags, its text, and each table's cells by id."""

    def __init__(self, folder):
        super().__init__()
        self.tags, self.text, self.tables, self.in_cell = [], "", {}, False
        self.feed((folder / "report.html").read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag == "details":
            self.rows = self.tables.setdefault(dict(attrs).get("id"), [])
        elif dict(attrs).get("class") == "matrix":
            self.rows = self.tables["matrix"] = []
        elif tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self.in_cell = True

    def handle_endtag(self, tag):
        self.in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data
        if self.in_cell:
            self.rows[-1][-1] += data

    def table(self, name):
        header, *rows = self.tables[name]
        return [dict(zip(header, row, strict=True)) for row in rows]

    def figure_texts(self, which):
        """By its place, or the start of its title."""
        images = [attrs for tag, attrs in self.tags if tag == "img"]
        source = (images[which] if isinstance(which, int) else next(i for i in images if i["alt"].startswith(which)))[
            "src"
        ]
        svg = ElementTree.fromstring(base64.b64decode(source.partition(",")[2]))
        return [node.text for node in svg.iter(SVG_TEXT)]


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def shown(row):
    return f"{row['value']:z.3f} [{row['low']:z.3f}, {row['high']:z.3f}]"


def finish(folder, settings, seeds):
    """`seeds` has each seed's pool, scores, sweep and facts."""
    each = []
    for seed, (pool, scores, sweep, facts) in enumerate(seeds):
        auditor = Auditor(pool, "local_validity", 100, seed)
        each.append(auditor.run(scores, sweep))
        files.write_json(folder / f"seed{seed}/identity.json", {})
        outputs.finish_seed(folder / f"seed{seed}", auditor, scores, each[-1], facts)
    results = across_seeds(each)
    results.provenance["config"] = settings.to_dict()
    results.write(folder / "results.json")
    page.write([folder], folder)
    return folder


def edited(source, folder, change):
    """A run with the source's results, after `change`."""
    document = json.loads((source / "results.json").read_text())
    change(document)
    folder.mkdir(parents=True)
    (folder / "results.json").write_text(json.dumps(document))
    return folder


@pytest.fixture(scope="module")
def logic(tmp_path_factory):
    """Two seeds. local_validity is a true verifier; in seed 1, prefix_outcome ties with it on FlipAcc."""
    seeds = []
    for seed in (0, 1):
        dataset = synthetic.generate("logic", PAIRS, RENDERERS, seed, edits=True)
        pool = Pool.of(dataset.traces)
        noise, outcome = np.random.default_rng(seed).random((4, len(pool.label))), pool.outcome[pool.trace]
        faulty = (pool.first_error < np.diff(pool.offsets))[pool.trace]
        scores = {
            "trace_outcome": 0.3 * outcome + 0.7 * noise[0],
            "prefix_outcome": 0.6 * ~faulty + 0.4 * noise[1] if seed else 0.3 * outcome + 0.7 * noise[1],
            "local_validity": 0.6 * (pool.label != 0) + 0.4 * noise[2],
            "flip_rank": 0.3 * (pool.label != 0) + 0.7 * noise[3],
        }
        checks = [check._asdict() for check in integrity.run(dataset, pool)]
        sweep = {"layer=10": scores, "layer=2": dict(zip(scores, noise, strict=True))}
        seeds.append((pool, scores, sweep, {"integrity": checks, "renderers": dict(dataset.renderers), "notes": {}}))
    settings = config.validity("logic", PAIRS, RENDERERS, (0, 1))
    settings.model.name = config.SMALL_MODEL
    return finish(tmp_path_factory.mktemp("logic"), settings, seeds)


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    """Unsplit traces with no outcomes, awkward text everywhere, and scores that are no probabilities."""
    traces = [
        Trace(f"{text} {group} {label}", [text, "</td>"], labels=[1, label], group=f"{group}", renderer=text)
        for group in range(6)
        for text in HOSTILE[:2]
        for label in (0, 1)
    ]
    pool, settings = Pool.of(traces), config.external()
    noise = np.random.default_rng(0).normal(size=(4, len(pool.label)))
    settings.scores = "<img src=x>.jsonl"
    scores = dict(zip(HOSTILE, 1e300 * (noise + pool.label), strict=True))
    return finish(tmp_path_factory.mktemp("outside"), settings, [(pool, scores, None, {})])


def test_the_papers_tables_show_results_json_beside_the_published_values(logic):
    results, found = Results.read(logic / "results.json"), Page(logic)
    own, theirs = found.table("table2")
    assert own["TraceAUROC"] == shown(results.get("trace_outcome", "trace_auroc"))
    assert own["Prefix PVS"] == shown(results.get("prefix_outcome", "pvs"))
    assert own["Never flag Localization"] == "0.667 [0.667, 0.667]"
    assert list(theirs.values())[1:] == ["0.972", "0.995", "1.000", "0.697", "0.975", "0.831", "0.961", ""]
    own, theirs = found.table("table3")
    assert own["Prefix PVS"] == shown(results.get("prefix_outcome", "pvs", "renderer=C"))
    assert list(theirs.values())[2:] == ["0.968", "0.985", "1.000", "0.650", "0.969", "0.753", "0.883", ""]
    _, own, theirs, _ = found.table("table4")
    assert own["FlipRank REB"] == shown(results.get("flip_rank", "reb", "renderer=C"))
    assert list(theirs.values())[2:] == ["0.997", "0.796", "0.667", "", "-0.034", "-0.323", "0.000"]
    assert found.table("table1")[0]["Steps"] == "720 / 720 / 1,080"


def test_a_tie_does_not_count_as_ahead(logic):
    own, theirs = Page(logic).table("table5")
    assert list(own.values())[1:4] == ["1 of 2", "1 of 2", "2 of 2"]
    assert list(theirs.values())[:4] == ["Paper, logic mini-pilot", "2 of 3", "2 of 3", "3 of 3"]


def test_controls_slices_layers_and_differences_equal_results_json(logic):
    results, found = Results.read(logic / "results.json"), Page(logic)
    controls, exported = found.table("controls"), read_csv(logic / "tables/controls.csv")
    assert [line["Method"] for line in controls] == results.methods
    for line, fields in zip(controls, exported, strict=True):
        for column, metric in (("FlipAcc", "flip_acc"), ("Step AUROC", "step_auroc"), ("REB", "reb")):
            row = results.get(line["Method"], metric)
            assert re.sub("[a-z]", "", line[column]) == shown(row)  # a letter marks a note, such as that on ties
            assert [float(fields[column + end]) for end in ("", " low", " high")] == [
                row["value"],
                row["low"],
                row["high"],
            ]
    for name, column in (("layers", "Layer"), ("renderer", "Renderer"), ("error", "Error")):
        for line in found.table(name):
            part = f"{column.lower()}={line[column]}" if line[column] else "all"
            assert line["PVS"] == shown(results.get(line["Method"], "pvs", part))
    for line in found.table("seeds"):
        assert line["PVS"] == shown(results.get(line["Method"], "pvs", seed=int(line["Seed"])))
    gaps = [row for row in results.differences if (row["seed"], row["slice"], row["metric"]) == (None, "all", "pvs")]
    assert [(line["Method"], line["Minus"], line["PVS"]) for line in found.table("differences")] == [
        (row["method"], row["baseline"], shown(row)) for row in gaps
    ]


def test_rows_csv_has_every_row_exactly(logic):
    results = Results.read(logic / "results.json")
    for fields, row in zip(read_csv(logic / "tables/rows.csv"), results.rows + results.differences, strict=True):
        assert {key: fields[key] for key in row} == {key: "" if own is None else str(own) for key, own in row.items()}


def test_figures_print_the_runs_values(logic):
    results, found = Results.read(logic / "results.json"), Page(logic)
    for title, part in (("Figure 2", "all"), ("Figure 3", "renderer=C")):
        texts = found.figure_texts(title)
        start = texts.index("PVS") + 1
        assert texts[start : start + 2] == [
            "prefix_outcome",
            f"{results.get('prefix_outcome', 'pvs', part)['value']:.3f}",
        ]
        assert texts[-2:] == ["never_flag", "0.667"]


def test_the_page_opens_with_the_matrix_and_a_sentence_for_each_scorer(logic):
    results, found = Results.read(logic / "results.json"), Page(logic)
    header, *lines = found.tables["matrix"]
    assert [line[0].split()[0] for line in lines] == [*results.scorers, "copy_check"]
    for line in lines:
        method = line[0].split()[0]
        (verdict,) = (v for v in results.verdicts if (v["seed"], v["method"]) == (None, method))
        for (edit, grade), head, cell in zip(verdict["abilities"].items(), header[1:], line[1:], strict=False):
            value = results.get(method, "edit_auroc", f"edit={edit}")["value"]
            assert head.startswith(edit) and cell.startswith(f"{value:.2f} {grade.replace('undecided', 'not settled')}")
    opening = found.text.partition("How to read this")[0]
    assert "local_validity: verifies steps. On these traces (20 test groups), in 2 seeds it catches" in opening
    assert "The best is local_validity" in opening and "--config.data.pairs=20,20," in opening


def test_a_cell_leads_to_the_scorers_worst_misses_and_false_alarms(logic):
    traces = synthetic.generate("logic", PAIRS, RENDERERS, 0, edits=True).traces
    pool, worst = Pool.of(traces), files.read_json(logic / "seed0/examples.json")["worst"]
    scores = 0.3 * (pool.label != 0) + 0.7 * np.random.default_rng(0).random((4, len(pool.label)))[3]
    faulty = np.array([t.edit == "binding" and t.split == "test" for t in traces])[pool.trace] & (pool.label == 0)
    cell = worst["cells"]["flip_rank"]["edit=binding"]
    miss, alarm = cell["misses"][0], cell["alarms"][0]
    assert miss["score"] == scores[faulty].max() == scores[miss["step"]] >= miss["threshold"] > alarm["score"]
    assert [pool.label[one[side]] for one in (miss, alarm) for side in ("step", "other")] == [0, 1, 1, 0]
    assert worst["cells"]["local_validity"]["edit=binding"] == {"misses": [], "alarms": []}
    section = (logic / "report.html").read_text().partition('id="cell-3-1"')[2].partition("</section>")[0]
    assert "flip_rank on binding" in section and f"The threshold is {miss['threshold']:.4g}" in section
    assert pool.traces[pool.trace[miss["step"]]].id in section
    assert f"<mark>{re.search('[A-Z][a-z]+', pool.texts[miss['step']].removeprefix('Since'))[0]}" in section


def test_each_renderer_and_each_edit_has_a_sample(logic):
    stored, text = files.read_json(logic / "seed0/examples.json"), Page(logic).text
    assert list(stored["renderers"]) == ["A", "B", "C"]
    assert all(sample["steps"][0]["text"] in text for sample in stored["renderers"].values())
    assert set(stored["worst"]["samples"]) == {"premise", "binding", "inference", "answer", "confident", "irrelevant"}


def test_latex_marks_controls_and_says_what_made_its_numbers(logic):
    text = (logic / "tables/controls.tex").read_text()
    assert r"never\_flag$^\dagger$ &" in text and r"flip\_rank &" in text and "shaded" not in text
    assert config.SMALL_MODEL in text and "Brackets are 95" in text
    assert config.SMALL_MODEL in "".join(Page(logic).figure_texts("Figure 2"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_table_compiles_and_fits_a_default_article_unshrunk(logic, outside, tmp_path):
    body = "".join(path.read_text() for run in (logic, outside) for path in (run / "tables").glob("*.tex"))
    (tmp_path / "all.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "all.tex"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0 and b"Overfull" not in done.stdout and "resizebox" not in body


def test_figures_never_cut_a_name_or_repeat_a_colour():
    names = [f"{'long-' * 6}{index}{'-name' * 6}" for index in range(3)]
    points = [plots.Point(name, Number(0.5), plots.colour(index)) for index, name in enumerate(names)]
    for drawing in (
        plots.forest({"": points}, (0, 1), None, ""),
        plots.curves("", {0: "0"}, {"": {point.label: [point] for point in points}}, ""),
        plots.grid(["a"], {name: [Number(0.5, 0.4, 0.6)] for name in names}, {}, ""),
    ):
        drawn = "".join(node.text for node in ElementTree.fromstring(drawing.svg).iter(SVG_TEXT))
        assert all(name in drawn for name in names)
    assert len({plots.colour(index) for index in range(200)}) == 200


def test_the_page_needs_no_script_and_every_link_is_local(logic):
    tags = Page(logic).tags
    assert "script" not in {tag for tag, _ in tags}
    assert all(attrs["src"].startswith("data:") for _, attrs in tags if "src" in attrs)
    links = {attrs["href"] for tag, attrs in tags if tag == "a"}
    written = {
        path.relative_to(logic).as_posix() for name in ("figures", "tables") for path in (logic / name).iterdir()
    }
    assert {link for link in links if not link.startswith("#")} == written
    assert {link[1:] for link in links - written} <= {attrs.get("id") for _, attrs in tags}


def test_the_same_results_give_the_same_bytes(logic, tmp_path):
    page.write([shutil.copytree(logic, tmp_path / "moved")], tmp_path / "out")
    written = [path.relative_to(tmp_path / "out") for path in (tmp_path / "out").rglob("*.*")]
    assert Path("figures/layers.pdf") in written
    assert [name for name in written if (tmp_path / "out" / name).read_bytes() != (logic / name).read_bytes()] == []


def test_departures_from_the_paper_are_named(logic, tmp_path):
    text = Page(logic).text
    assert f"The model is {config.SMALL_MODEL}, not the paper's" in text
    assert "differ from the paper's: 20 / 20 / 20 pairs" in text

    def as_mini_pilot(document):
        document["provenance"]["config"] = config.validity("logic", (200, 50, 50), ("AB", "ABC", "ABC"), (0,)).to_dict()
        document["provenance"]["seeds"]["0"]["renderers"]["val"] = "ABC"

    (mini,) = load([edited(logic, tmp_path / "mini", as_mini_pilot)])
    assert paper_tables.departures(mini) == [
        "This is a mini-pilot. The paper's Tables 2-4 come from its larger scale runs."
    ]
    assert (mini.renderer_c, load([logic])[0].renderer_c) == ("seen in validation", "held out")


def test_other_data_get_cautions_and_drop_counts_but_no_published_values(logic, tmp_path):
    def change(document):
        document["provenance"]["config"] = config.gsm8k().to_dict()
        document["provenance"]["seeds"]["0"] |= {
            "kinds": ["math_shepherd"],
            "folds": 5,
            "notes": {"test.jsonl": {"read": 1319, "kept": 319, "dropped": {"rigid": 1000}}},
        }

    page.write([edited(logic, tmp_path / "run", change)], tmp_path)
    found = Page(tmp_path)
    assert "Paper, " not in found.text and "paper" not in " ".join(found.figure_texts("Figure 2"))
    assert found.tables["dropped"][1:] == [["Read", "1,319"], ["Kept", "319"], ["Dropped: rigid", "1,000"]]
    for caution in ("derived from outcomes", "cross-fitted in 5 folds"):
        assert caution in found.text and caution not in Page(logic).text


def test_a_null_shows_its_note_and_no_number(outside):
    note, found = Results.read(outside / "results.json").get(HOSTILE[0], "pvs")["note"], Page(outside)
    mark = found.table("controls")[0]["PVS"].removeprefix("n/a")
    assert mark.isalpha() and f"{mark} {note}" in found.text
    fields = read_csv(outside / "tables/controls.csv")[0]
    assert [fields[f"PVS{end}"] for end in ("", " low", " high", " note")] == ["", "", "", note]
    assert rf"\textsuperscript{{{mark}}} {note}" in (outside / "tables/controls.tex").read_text()
    texts = found.figure_texts("Figure 2")
    assert texts[texts.index("PVS") + 2] == "n/a"


def test_users_text_stays_text_in_the_page_and_its_figures(outside):
    found = Page(outside)
    assert [tag for tag, _ in found.tags if tag in ("script", "img")] == ["img"] * 2
    assert [line["Method"] for line in found.table("controls")][:4] == [*HOSTILE[:3], "[a]\\u202e中\n"]
    assert "<img src=x>.jsonl" in found.text and "</td>" in found.text
    assert {"=1+1", HOSTILE[2], r"[a]\u202e\u4e2d\n"} <= set(found.figure_texts("Figure 2"))


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@A1", " =1", "\uff1d1"])
def test_csv_disarms_formulas_and_keeps_negative_numbers(text):
    table = Table("name", "Title", "Caption", ["Method", "REB"], [Line([text, Number(-0.25, -0.5, 0.0)])])
    assert table.csv().splitlines()[1] == f'"\'{text}",-0.25,-0.5,0.0,""'


def test_every_csv_is_free_of_formulas(outside):
    fields = {field for path in (outside / "tables").glob("*.csv") for row in read_csv(path) for field in row.values()}
    assert "'=1+1" in fields and not any(field.startswith("=") for field in fields)


def test_latex_escapes_users_text(outside):
    latex = (outside / "tables/controls.tex").read_text().replace(r"\allowbreak{}", "")
    assert r"\$\textbackslash{}frac\{\$ 100\% \& \_\textbackslash{}input\{x\}" in latex
    assert r"{[}a{]}\textbackslash{}u202e\textbackslash{}u4e2d\textbackslash{}n" in latex


def test_examples_are_test_steps_with_their_own_scores_whatever_the_scores():
    pool = Pool.of(synthetic.generate("arithmetic", PAIRS, RENDERERS, 0).traces)
    index = np.arange(len(pool.label), dtype=float)
    chosen = examples.at_random(pool, {"index": index})
    traces = [*chosen["traces"], *(side for flip in chosen["flips"] for side in flip)]
    for step in (step for trace in traces for step in trace["steps"]):
        at = int(step["scores"][0])
        assert (step["text"], step["label"], pool.split[pool.trace[at]]) == (pool.texts[at], pool.label[at], "test")
        assert 0 <= step["shades"][0] <= 1
    assert [[side["steps"][0]["label"] for side in flip] for flip in chosen["flips"]] == [[1, 0]] * 3
    assert {invalid["outcome"] for _, invalid in chosen["flips"]} == {0, 1}
    assert [t["id"] for t in examples.at_random(pool, {"other": -index})["traces"]] == [
        t["id"] for t in chosen["traces"]
    ]


def test_a_huge_trace_is_cut_around_its_first_error():
    pool = Pool.of([Trace("p" * 10**5, ["s" * 10**4] * 200, labels=[1] * 99 + [0] * 101)])
    chosen = examples.at_random(pool, {"a": np.full(200, 0.25)})
    assert [step["number"] for step in chosen["traces"][0]["steps"]] == list(range(90, 110))
    assert chosen["flips"] == [] and len(json.dumps(chosen)) < 20_000


def compare(*arguments):
    command = [sys.executable, "-m", "audit_jax.compare", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])


def test_compare_tells_runs_of_one_name_apart_and_clears_its_earlier_files(logic, outside, tmp_path):
    runs, out = (
        [shutil.copytree(run, tmp_path / name / "run") for name, run in (("a", logic), ("b", outside))],
        tmp_path / "out",
    )
    assert compare(*runs, f"--output={out}").returncode == 0
    assert [line["Run"] for line in Page(out).table("table1")] == ["a/run", "Paper, logic scale", "b/run"]
    assert Page(out).table("run1-controls") == Page(logic).table("controls")
    assert {row["run"] for row in read_csv(out / "tables/rows.csv")} == {"a/run", "b/run"}
    (out / "figures/mine.pdf").touch()
    page.write([outside], out)
    assert sorted(path.name for path in (out / "figures").iterdir()) == ["figure2.pdf", "mine.pdf", "profile.pdf"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda document: None, "are the same run"),
        (lambda document: document.update(format=2), "has format 2"),
        (lambda document: document["provenance"].update(semantics="first_error"), "has first_error"),
        (lambda document: document.update(rows=[]), "does not hold an audit's results"),
        (lambda document: document.update(rows=[{"seed": 0}]), "does not hold an audit's results"),
        (lambda document: document["rows"][0].update(value=float("nan")), "does not hold an audit's results"),
    ],
)
def test_runs_that_cannot_be_compared_are_refused_by_name(outside, tmp_path, change, message):
    other = edited(outside, tmp_path / "other", change)
    with pytest.raises(InputError, match=message) as refusal:
        page.write([outside, other], tmp_path / "out")
    assert str(other) in str(refusal.value) and not (tmp_path / "out").exists()


def test_folders_without_an_audit_are_refused(tmp_path):
    with pytest.raises(InputError, match="absent is not a folder"):
        load([tmp_path / "absent"])
    with pytest.raises(InputError, match=r"has no results\.json"):
        load([tmp_path])
    files.write_json(tmp_path / "config.json", config.score().to_dict())
    with pytest.raises(InputError, match="is a score run"):
        load([tmp_path])


def test_compare_never_writes_over_a_run_or_a_strangers_page(logic, outside, tmp_path):
    for name in ("linked", "foreign"):
        (tmp_path / name).mkdir()
    (tmp_path / "linked/tables").symlink_to(logic / "tables")
    (tmp_path / "foreign/report.html").write_text("mine")
    before = {path: path.read_bytes() for path in logic.rglob("*.*")}
    for output in (logic, tmp_path / "linked", tmp_path / "foreign"):
        done = compare(outside, f"--output={output}")
        assert done.returncode == 2 and done.stderr.startswith(f"Error: {output}")
    assert {path: path.read_bytes() for path in logic.rglob("*.*")} == before
