"""One coupling run's tables: the ladder, its slices, paired differences and the curves."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from audit_jax.coupling.variants import CHANCE, CONTROLS
from audit_jax.report import records
from audit_jax.report.coupling import words
from audit_jax.report.coupling.finished_study import CLAIM_GIVEN, CURVES, INPUT_CLAIM, INPUT_PROSE, Coupling
from audit_jax.report.coupling.setting_notes import HEAD_GENERATED
from audit_jax.report.table import Cell, Line, Parts, Table

PATCHES = ("patch_effect", "patch_control", "patch_prose", "patch_claim", INPUT_PROSE, INPUT_CLAIM)
_WRITTEN = ("claim_acc", "prose_faithful", "reader_acc", "gap")
_STATES = ("head_acc", "probe_acc", "swap_follow", "swap_keep")
_LADDER = (*_STATES, *PATCHES[:2], CLAIM_GIVEN, *_WRITTEN)
_GENERATED = (HEAD_GENERATED, *_WRITTEN, "bleu1")
_BRIEF = ("head_acc", "probe_acc", *_WRITTEN)

_Wanted = tuple[Sequence[Cell], str, dict[str, Any]]  # A line has labels, a method, and arguments for Coupling.at.


def of(run: Coupling) -> dict[str, Table]:
    """Makes the tables that the run can fill, by name."""
    tables, caution = (*_measured(run), _curves(run)), words.caution(run)
    cautioned = ((name, title, text + caution, columns, lines) for name, title, text, columns, lines in tables)
    return run.tables((*cautioned, records.provenance(run)))


def _measured(run: Coupling) -> Iterator[Parts]:
    methods, planted = [*run.variants, *run.controls], words.planted(run)

    def table(labels: Sequence[str], metrics: Sequence[str], wanted: Iterable[_Wanted]) -> tuple[list[str], list[Line]]:
        rows = [(cells, m, {metric: run.at(m, metric, **where) for metric in metrics}) for cells, m, where in wanted]
        return _filled(labels, metrics, rows)

    caption = "Every claim must be right. Samples are at temperature 1, and patches are pooled over layers. "
    caption += f"Rows marked \N{DAGGER} are chance and the ceiling.{planted}"
    yield "ladder", "The ladder", caption, *table(["Method"], _LADDER, (([m], m, {}) for m in methods))

    decodings = {"sampled": {}, "greedy": {"decoding": "greedy"}}
    caption = f"Greedy decoding shows only the likeliest text. The verdicts use samples at temperature 1.{planted}"
    wanted = [([m, name], m, where) for m in run.variants for name, where in decodings.items()]
    wanted += [([m, None], m, {}) for m in run.controls]
    yield "decoding", "Sampled and greedy", caption, *table(["Method", "Decoding"], _GENERATED, wanted)

    splits = {"test": {}} | {split: {"split": split} for split in run.splits}
    caption = "Pairs with one input, two explanations and two labels. A head that ignores the explanation scores 0, "
    caption += f"as majority does, but one that leans at random scores 0.5 on {words.METRICS['flip_acc']}."
    wanted = [([split, m], m, where) for split, where in splits.items() for m in methods]
    yield "flips", "Strict flips", caption + planted, *table(["Split", "Method"], ("flip_acc", "flip_both"), wanted)

    for split, (title, caption) in words.SPLITS.items():
        wanted = [([m], m, {"split": split}) for m in methods]
        yield split, title, caption + planted, *table(["Method"], (*_STATES, CLAIM_GIVEN, *_GENERATED), wanted)

    caption = f"Each claim is judged on its own, and the shares are averaged, as in the paper's coupling.{planted}"
    wanted = [([m], m, {"claims": "mean"}) for m in methods]
    yield "mean", "Mean over claims", caption, *table(["Method"], _BRIEF, wanted)

    for split, where in splits.items():
        name, title = (f"claims-{split}", f"Each claim, on the {split} split") if where else ("claims", "Each claim")
        wanted = [([claim, m], m, where | {"claim": claim}) for claim in run.claims for m in methods]
        caption = f"One claim at a time. {words.SPLITS[split][1]}" if where else "One claim at a time."
        yield name, title, caption + planted, *table(["Claim", "Method"], (*_STATES, CLAIM_GIVEN, *_WRITTEN), wanted)

    grains = ("binary", "fine")
    caption = f"A binary claim has two values, and a fine one has more. Their chance levels differ.{planted}"
    wanted = [([grain, m], m, {"grain": grain}) for grain in grains for m in methods]
    yield "grain", "Binary and fine claims", caption, *table(["Grain", "Method"], _BRIEF, wanted)

    caption = "The share that moves to the donor's label. Layer none is the same measure without a patch."
    layers = {"pooled": {}} | {layer: {"layer": layer} for layer in run.layers.values()}
    wanted = [([m, layer], m, where) for m in methods for layer, where in layers.items()]
    yield "patching", "Patching, layer by layer", caption, *table(["Method", "Layer"], PATCHES, wanted)

    if run.rates[1:]:
        caption = "Each rate has its own models. Above 0, the gap is planted."
        wanted = [([f"{rate:g}", m], m, {"mismatch": rate}) for rate in run.rates for m in methods]
        yield "mismatch", "Each mismatch rate", caption, *table(["Mismatch", "Method"], _BRIEF, wanted)

    pairs = dict.fromkeys((row["method"], row.get("baseline")) for row in run.results.differences)
    caption = "Both models are measured on the same resamples. An interval that includes 0 shows no clear difference."
    wanted = [([m, base], m, {"baseline": base}) for m, base in pairs]
    yield "differences", "Paired differences", caption + planted, *table(["Method", "Minus"], _LADDER, wanted)

    wanted = [([m, base, grain], m, {"baseline": base, "grain": grain}) for m, base in pairs for grain in grains]
    labels = ["Method", "Minus", "Grain"]
    yield "gains", "Paired differences by grain", caption + planted, *table(labels, _BRIEF, wanted)

    if run.seeds[1:]:
        caption = f"These intervals cover the test data alone, not the variation of training.{planted}"
        wanted = [([m, str(seed)], m, {"seed": seed}) for m in run.variants for seed in run.seeds]
        yield "seeds", "Each seed", caption, *table(["Method", "Seed"], _BRIEF, wanted)


def _curves(run: Coupling) -> Parts:
    caption = "Accuracies are on validation. A remedy's epochs are its rounds."
    caption += " Brackets give the least and the greatest seed, not an interval." * bool(run.seeds[1:])
    rows = [([m, epoch], m, numbers) for m in run.variants for epoch, numbers in run.curve(m).items()]
    return "curves", "Each epoch", caption + words.planted(run), *_filled(["Method", "Epoch"], CURVES, rows)


def _filled(
    labels: Sequence[str], metrics: Sequence[str], rows: Sequence[tuple[Sequence[Cell], str, dict[str, Any]]]
) -> tuple[list[str], list[Line]]:
    """Keeps the columns and lines that hold a number. A column is not kept for the sake of chance alone."""
    kept = [metric for metric in metrics if any(numbers.get(metric) for _, m, numbers in rows if m not in CHANCE)]
    lines = [
        Line([*cells, *map(numbers.get, kept)], method in CONTROLS)
        for cells, method, numbers in rows
        if any(map(numbers.get, kept))
    ]
    return [*labels, *(words.METRICS[metric] for metric in kept)], lines
