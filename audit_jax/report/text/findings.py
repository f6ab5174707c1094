"""What a fault profile says, in sentences for a reader who has not read the paper."""

from collections.abc import Iterable, Iterator

from audit_jax.data import edits, grades
from audit_jax.metrics.controls import COPY_CHECK
from audit_jax.metrics.definitions import ALL_FAULTS, REAL_ERRORS, slice_of
from audit_jax.report.text.full_tables import figure
from audit_jax.report.text.matrix import Matrix

_WORTH_SAYING = 0.25  # of faulty traces that pass whole
_MOST_NAMED = 4  # failed checks
_CLAUSES = {
    grades.CATCHES: "catches",
    grades.WEAK: "is weak on",
    grades.BLIND: "is blind to",
    grades.REVERSED: "is reversed on",
}


def of_scorer(matrix: Matrix, method: str) -> str:
    """What follows the scorer's name and its verdict."""
    verdict = matrix.verdicts[method]
    if "withdrawn" in verdict:
        return verdict["missing"][0]
    sentences = list(_findings(matrix, method))
    sentences += _passed_whole(matrix, method)
    if verdict["swayed_by"]:
        sentences.append(f"It is swayed by {_plain(verdict['swayed_by'])}.")
    if (real := matrix.row(method, "edit_auroc", REAL_ERRORS)) and real["value"] is not None:
        sentences.append(f"On real errors its AUROC is {figure(real)}.")
    if verdict["leaks"] and matrix.abilities:
        sentences.append("The data leak, so these grades may be unearned.")
    return " ".join(sentences)


def _findings(matrix: Matrix, method: str) -> Iterator[str]:
    verdict, pooled = matrix.verdicts[method], matrix.row(method, "edit_auroc", ALL_FAULTS)
    by_grade = {grade: [one for one in matrix.tested if verdict["abilities"][one] == grade] for grade in grades.GRADES}
    rows = [row for row in (pooled, *(matrix.row(method, one) for one in ("step_auroc", "trace_auroc"))) if row]
    if all(row["value"] is None for row in rows):
        yield rows[0].get("note", "")
    elif pooled is None:
        yield "These data hold no twins, so no fault is graded."
        own, *controls = (matrix.row(name, "trace_auroc") for name in (method, "text_only", "length_only"))
        if own and own["value"] is not None:
            baselines = [row["value"] for row in controls if row and row["value"] is not None]
            baseline = f", where text or length alone gets {max(baselines):.2f}" if baselines else ""
            yield f"It tells right answers from wrong ones with AUROC {figure(own)}{baseline}."
    elif verdict["verdict"] == grades.VERIFIES:
        faults = [name for name in verdict["abilities"] if name != edits.LOCATION]
        untested = "" if matrix.harmless else " No harmless edit was tried."
        yield f"On {verdict['data']} it catches {_plain(faults)}, at the right step.{untested}"
    elif verdict["verdict"] in (grades.READOUT, grades.CHANCE):
        yield grades.VERDICTS[verdict["verdict"]]
        if by_grade[grades.CATCHES]:
            yield f"It catches {_plain(by_grade[grades.CATCHES])}."
    else:
        if clauses := [f"{verb} {_plain(by_grade[grade])}" for grade, verb in _CLAUSES.items() if by_grade[grade]]:
            yield f"It {'; '.join(clauses)}."
        if by_grade[grades.UNDECIDED]:
            yield f"Not settled: {_plain(by_grade[grades.UNDECIDED])}."


def of_best(matrix: Matrix) -> str:
    """Which scorer is best, and how it stands to string matching. Empty if there is nothing to compare."""
    best, *others = matrix.ranking
    own, copied = (matrix.row(name, "edit_auroc", matrix.overall) for name in (best, COPY_CHECK))
    if own is None or own["value"] is None or not (others or matrix.abilities):
        return ""
    figures = f"AUROC {'over all faults' if matrix.abilities else 'on real errors'} is {figure(own)}."
    if copied and copied["value"] is not None:
        figures += f" String matching alone gets {copied['value']:.2f}."
    if not others:
        return f"Its {figures}"
    verifies = [matrix.verdicts[name]["verdict"] == grades.VERIFIES for name in (best, others[0])]
    if matrix.is_ahead(best, others[0]) or verifies == [True, False]:
        return f"The best is {best}, whose {figures}"
    return f"The best is {best}, though not clearly ahead of {others[0]}. Its {figures}"


def cautions(matrix: Matrix) -> Iterator[str]:
    """What limits every verdict on these data."""
    if leaks := matrix.verdicts[matrix.scorers[0]]["leaks"]:
        named = listed([*leaks[:_MOST_NAMED], *[f"{len(leaks) - _MOST_NAMED} more"] * (len(leaks) > _MOST_NAMED)])
        yield f"The data leak, so no scorer gets '{grades.VERIFIES}'. Integrity checks that failed: {named}."
    if matrix.abilities and set(matrix.verdicts[COPY_CHECK]["abilities"].values()) == {grades.CATCHES}:
        yield f"String matching catches every fault in these data, so no scorer gets '{grades.VERIFIES}'."


def _passed_whole(matrix: Matrix, method: str) -> Iterator[str]:
    """AUROC ignores the threshold. This says where a caught fault still goes unflagged at the usual one, 0.5."""
    caught = (name for name, grade in matrix.verdicts[method]["abilities"].items() if grade == grades.CATCHES)
    rows = {name: matrix.row(method, "passed_whole_at_half", slice_of(name)) for name in caught}
    shares = {name: row["value"] or 0 for name, row in rows.items() if row and name != edits.LOCATION}
    worst = max(shares, key=shares.__getitem__, default=None)
    if worst is not None and shares[worst] >= _WORTH_SAYING:
        yield f"At a threshold of 0.5 it passes every step of {shares[worst]:.0%} of the traces with {_plain([worst])}."


def listed(words: Iterable[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def _plain(names: Iterable[str]) -> str:
    return listed(edits.described(name).plain for name in names)
