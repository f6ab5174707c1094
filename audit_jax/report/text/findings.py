"""What a fault profile says, in sentences for a reader who has not read the paper."""

from collections.abc import Iterable, Iterator

from audit_jax.data import edits, grades
from audit_jax.metrics.controls import COPY_CHECK
from audit_jax.metrics.definitions import ALL_FAULTS, REAL_ERRORS, slice_of
from audit_jax.report.text.full_tables import figure
from audit_jax.report.text.matrix import Matrix

_WORTH_SAYING = 0.25  # A smaller share of faulty traces with no flagged step goes unmentioned.
_MOST_LEAKS = 4
_CLAUSES = {
    grades.CATCHES: "catches",
    grades.WEAK: "is weak on",
    grades.BLIND: "is blind to",
    grades.REVERSED: "is reversed on",
}


def of_scorer(matrix: Matrix, method: str) -> str:
    """Returns the sentences that follow a scorer's name and verdict."""
    verdict = matrix.verdicts[method]
    if "withdrawn" in verdict:
        return verdict["missing"][0]
    sentences = [*_findings(matrix, method), *_passed_whole(matrix, method)]
    if verdict["swayed_by"]:
        sentences.append(f"It is swayed by {_plain(verdict['swayed_by'])}.")
    if real := matrix.measured(method, "edit_auroc", REAL_ERRORS):
        sentences.append(f"On real errors its AUROC is {figure(real)}.")
    if verdict["leaks"] and matrix.abilities:
        sentences.append("The data leak, so these grades may be unearned.")
    return " ".join(sentences)


def _findings(matrix: Matrix, method: str) -> Iterator[str]:
    verdict, pooled = matrix.verdicts[method], matrix.row(method, "edit_auroc", ALL_FAULTS)
    graded = verdict["abilities"]
    by_grade = {grade: [name for name in matrix.tested if graded[name] == grade] for grade in grades.GRADES}
    rows = [row for row in (pooled, *(matrix.row(method, name) for name in ("step_auroc", "trace_auroc"))) if row]
    if all(row["value"] is None for row in rows):
        yield rows[0].get("note", "")
    elif pooled is None:
        yield "These data hold no twins, so no fault is graded."
        scorer, *controls = (matrix.measured(name, "trace_auroc") for name in (method, "text_only", "length_only"))
        if scorer:
            baselines = [row["value"] for row in controls if row and row["value"] is not None]
            baseline = f", where text or length alone gets {max(baselines):.2f}" if baselines else ""
            yield f"It tells right answers from wrong ones with AUROC {figure(scorer)}{baseline}."
    elif verdict["verdict"] == grades.VERIFIES:
        faults = [name for name in graded if name != edits.LOCATION]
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
    """Says which scorer is best and how string matching does, or nothing if there is nothing to compare."""
    best, *others = matrix.ranking
    auroc, copied = (matrix.measured(name, "edit_auroc", matrix.overall) for name in (best, COPY_CHECK))
    if auroc is None or not (others or matrix.abilities):
        return ""
    figures = f"AUROC {'over all faults' if matrix.abilities else 'on real errors'} is {figure(auroc)}."
    if copied:
        figures += f" String matching alone gets {copied['value']:.2f}."
    if not others:
        return f"Its {figures}"
    if matrix.is_ahead(best, others[0]):
        return f"The best is {best}, whose {figures}"
    return f"The best is {best}, though not clearly ahead of {others[0]}. Its {figures}"


def cautions(matrix: Matrix) -> Iterator[str]:
    """Yields a sentence for each flaw in the data that limits every verdict."""
    if leaks := matrix.leaks:
        named = listed([*leaks[:_MOST_LEAKS], *[f"{len(leaks) - _MOST_LEAKS} more"] * (len(leaks) > _MOST_LEAKS)])
        yield f"The data leak, so no scorer gets '{grades.VERIFIES}'. Integrity checks that failed: {named}."
    if matrix.abilities and set(matrix.verdicts[COPY_CHECK]["abilities"].values()) == {grades.CATCHES}:
        yield f"String matching catches every fault in these data, so no scorer gets '{grades.VERIFIES}'."


def _passed_whole(matrix: Matrix, method: str) -> Iterator[str]:
    """Says where a caught fault still goes unflagged at the usual threshold of 0.5, which AUROC does not show."""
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
