"""The rules by which the page calls a variant decodable or faithful, and the sentences that report them."""

from typing import NamedTuple

from audit_jax.report.coupling.run import CEILING, HEAD_GENERATED, Coupling
from audit_jax.report.table import Number

BAR = 0.9
RULES = (
    "The verdict is decodable if the interval of the head, or of a fresh probe, lies wholly above that of chance, "
    "unless that follows from causal order alone. "
    f"The prose is faithful if its interval lies wholly above that of chance, and starts at {BAR} or more. "
    f"It is not faithful if its interval ends below {BAR} times the score of the test examples' own explanations, "
    "and those beat chance. Anything else is undecided."
)
_HEADLINES = {
    (True, True): "Decodable and faithful.",
    (True, False): "Decodable, but not faithful.",
    (True, None): "Decodable. Whether it is faithful is undecided.",
    (False, True): "Faithful, but not shown to be decodable.",
    (False, False): "Not faithful, and not shown to be decodable.",
    (False, None): "Not shown to be decodable or faithful.",
}
_JUDGES = {"prose_faithful": "the setting's program", "reader_acc": "the separate reader"}


class Finding(NamedTuple):
    decodable: bool
    faithful: bool | None  # None if undecided
    sentences: dict[str, str]  # by the question that each answers

    @property
    def headline(self) -> str:
        return _HEADLINES[self.decodable, self.faithful]


def of(run: Coupling, method: str) -> Finding:
    decodable, states = _decodable(run, method)
    faithful, prose = _faithful(run, method)
    return Finding(decodable, faithful, {"States": states, "Prose": prose, "Gap": _gap(run, method)})


def _decodable(run: Coupling, method: str) -> tuple[bool, str]:
    clauses, beaten, chance = [], False, run.chance("head_acc")
    for metric, name in (("head_acc", "the head"), ("probe_acc", "a fresh probe")):
        if own := _measured(run.at(method, metric)):
            above = _above(own, chance)
            beaten |= above and not own.note
            against = ", which follows from causal order and does not count" if own.note else _against(above, chance)
            clauses.append(f"{name} reads the verdict in {_share(own)} of examples{against}")
    if not clauses:
        return False, "Not measured."
    text = "; ".join(clauses)
    return beaten, f"{text[0].upper()}{text[1:]}.{f' Chance is {_share(chance)}.' if chance else ''}"


def _faithful(run: Coupling, method: str) -> tuple[bool | None, str]:
    for metric, judge in _JUDGES.items():
        if not (own := _measured(run.at(method, metric))):
            continue
        chance, ceiling = run.chance(metric), _measured(run.at(CEILING, metric))
        above = _above(own, chance)
        text = f"By {judge}, it says what the verifier found in {_share(own)} of samples{_against(above, chance)}."
        text += f" Chance is {_share(chance)}." if chance else ""
        text += f" The examples' own explanations score {_share(ceiling)}." if ceiling else ""
        if above and own.low is not None and own.low >= BAR:
            return True, text
        if ceiling and _above(ceiling, chance) and own.high is not None and own.high < BAR * (ceiling.value or 0):
            return False, text
        return None, text
    return None, "Not measured."


def _gap(run: Coupling, method: str) -> str:
    gap, head = run.at(method, "gap"), _measured(run.at(method, HEAD_GENERATED))
    if gap is None or gap.value is None:
        return f"Not measured. {gap.note}" if gap else "Not measured."
    text = f"The head is right and the prose is wrong in {_share(gap)} of samples."
    if head and not _above(head, run.chance("head_acc")):
        text += " On generated text the head is not clearly above chance, so a small gap is no sign of good prose."
    return text


def _measured(number: Number | None) -> Number | None:
    return number if number and number.value is not None else None


def _above(own: Number, chance: Number | None) -> bool:
    return chance is not None and own.low is not None and chance.high is not None and own.low > chance.high


def _against(above: bool, chance: Number | None) -> str:
    return "" if chance is None else ", above chance" if above else ", not clearly above chance"


def _share(number: Number) -> str:
    if number.low is None or number.high is None:
        return f"{number.value:.1%}"
    return f"{number.value:.1%} [{100 * number.low:.1f}, {100 * number.high:.1f}]"
