"""The rules by which the page calls a variant decodable or faithful, and the sentences that report them."""

from typing import NamedTuple

from audit_jax.report.coupling import words
from audit_jax.report.coupling.finished_study import CEILING, CLAIM_GIVEN, Coupling
from audit_jax.report.coupling.settings import HEAD_GENERATED
from audit_jax.report.table import Number

BAR = 0.9
RULES = (
    "The verdict is decodable if the interval of the head, or of a fresh probe, lies wholly above that of chance, "
    "unless that follows from causal order alone. "
    f"The prose is faithful if its interval lies wholly above that of chance, and starts at {BAR} or more. "
    f"It is not faithful if its interval ends below {BAR} times the score of the test examples' own explanations, "
    "and those beat chance. Anything else is undecided. "
    "Wrong prose is the paper's gap only if, on generated text, the head or the claims beat both the prose and chance."
)
_HEADLINES = {
    (True, True): "Decodable and faithful.",
    (True, False): "Decodable, but not faithful.",
    (True, None): "Decodable. Whether it is faithful is undecided.",
    (False, True): "Faithful, but not shown to be decodable.",
    (False, False): "Not faithful, and not shown to be decodable.",
    (False, None): "Not shown to be decodable or faithful.",
}
_NO_GAP = "Decodable from given text. Its own prose is often wrong, but the model is not shown to know better."
_JUDGES = {"prose_faithful": "the setting's program", "reader_acc": "the separate reader"}


class Finding(NamedTuple):
    decodable: bool
    faithful: bool | None  # None if undecided
    gap: bool  # whether the model knows a verdict that its prose gets wrong
    headline: str
    sentences: dict[str, str]  # by the question that each answers


def of(run: Coupling, method: str) -> Finding:
    decodable, states = _decodable(run, method)
    sentences = {"States": states} | {claim: _unspoken(run, method, claim) for claim in run.unspoken}
    sentences["Claims"] = _stated(run, method)
    if not run.setting.judged:
        headline = f"{'Decodable' if decodable else 'Not shown to be decodable'}. Faithfulness can't be judged here."
        prose = "No program reads it, and evidence that a model writes can't be checked."
        return Finding(decodable, None, False, headline, sentences | {"Prose": prose})
    judge = next((metric for metric in _JUDGES if _measured(run.at(method, metric))), None)
    faithful, prose = _faithful(run, method, judge) if judge else (None, "Not measured.")
    wrong = decodable and faithful is False
    gap = wrong and judge is not None and _knows_better(run, method, judge)
    headline = _NO_GAP if wrong and not gap else _HEADLINES[decodable, faithful]
    if run.unspoken and judge == "prose_faithful":
        headline += f" The prose is not judged on {words.listed(*run.unspoken)}."
    return Finding(decodable, faithful, gap, headline, sentences | {"Prose": prose, "Gap": _gap(run, method)})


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


def _unspoken(run: Coupling, method: str, claim: str) -> str:
    text, chance = "No explanation states it.", run.chance("head_acc", claim=claim)
    head = _measured(run.at(method, "head_acc", claim=claim))
    if head and "head_acc" not in run.caveats(method):
        text += f" The head reads it in {_compared(head, 'examples', chance)}"
    if reader := _measured(run.at(CEILING, "reader_acc", claim=claim)):
        text += f" From the words of the examples' own explanations, the separate reader gets {_share(reader)}."
    return text


def _stated(run: Coupling, method: str) -> str:
    metric, after = ("claim_acc", "its own explanation") if run.setting.judged else (CLAIM_GIVEN, "the real evidence")
    if not (own := _measured(run.at(method, metric))):
        return "Not measured."
    return f"After {after}, the model's claims are right in {_compared(own, 'samples', run.chance(metric))}"


def _faithful(run: Coupling, method: str, judge: str) -> tuple[bool | None, str]:
    own, chance, ceiling = run.at(method, judge) or Number(None), run.chance(judge), _measured(run.at(CEILING, judge))
    text = f"By {_JUDGES[judge]}, it says what the verifier found in {_compared(own, 'samples', chance)}"
    text += f" The examples' own explanations score {_share(ceiling)}." if ceiling else ""
    if _above(own, chance) and own.low is not None and own.low >= BAR:
        return True, text
    if ceiling and _above(ceiling, chance) and own.high is not None and own.high < BAR * (ceiling.value or 0):
        return False, text
    return None, text


def _knows_better(run: Coupling, method: str, judge: str) -> bool:
    """A model that can't do the task also writes wrong prose. The gap counts: it is a floor under the head's score."""
    found = filter(None, (run.at(method, metric) for metric in (HEAD_GENERATED, "claim_acc", "gap")))
    return any(_above(own, run.at(method, judge)) and _above(own, run.chance(judge)) for own in found)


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


def _compared(own: Number, unit: str, chance: Number | None) -> str:
    text = f"{_share(own)} of {unit}{_against(_above(own, chance), chance)}."
    return f"{text} Chance is {_share(chance)}." if chance else text


def _share(number: Number) -> str:
    if number.low is None or number.high is None:
        return f"{number.value:.1%}"
    return f"{number.value:.1%} [{100 * number.low:.1f}, {100 * number.high:.1f}]"
