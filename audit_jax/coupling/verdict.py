"""Decides from a run's rows whether each variant is decodable and faithful, and whether it shows the paper's gap."""

from audit_jax.coupling.variants import CEILING, CHANCE, CONTROLS
from audit_jax.data.results import CouplingVerdict, Results, Row

BAR = 0.9
JUDGES = ("prose_faithful", "reader_acc")  # The first of these metrics that was measured judges the prose.


class Evidence:
    """The rows of one seed that have a value, or with the seed None, those across seeds."""

    def __init__(self, results: Results, seed: int | None) -> None:
        rows = (row for row in results.rows if row["seed"] == seed and row["value"] is not None)
        self._rows = {(row["method"], row["metric"], row["slice"]): row for row in rows}
        self.seed, self.caveats = seed, results.provenance.get("caveats", {})
        # In FEVER the explanation is evidence, and evidence that a model writes can't be checked.
        self.can_judge_prose = results.provenance["config"]["data"]["setting"] != "fever"

    def get(self, method: str, metric: str, slice: str = "all") -> Row | None:
        return self._rows.get((method, metric, slice))

    def chance(self, metric: str, slice: str = "all") -> Row | None:
        """Returns the best row of the controls that ignore the input."""
        rows = filter(None, (self.get(method, metric, slice) for method in CHANCE))
        return max(rows, key=lambda row: row["value"] or 0, default=None)

    def is_trivial(self, method: str, metric: str) -> bool:
        """Tells whether the result follows from causal order alone, and so shows nothing about the model."""
        return metric in self.caveats.get(method, {})

    def verdict(self, method: str) -> CouplingVerdict:
        """Applies the rules that docs/coupling.md sets out under "The verdict"."""
        readers = (metric for metric in ("head_acc", "probe_acc") if not self.is_trivial(method, metric))
        decodable = any(is_above(self.get(method, metric), self.chance("head_acc")) for metric in readers)
        judge = next((metric for metric in JUDGES if self.can_judge_prose and self.get(method, metric)), None)
        faithful = self._is_faithful(method, judge) if judge else None
        gap = decodable and faithful is False and judge is not None and self._knows_better(method, judge)
        return CouplingVerdict(
            seed=self.seed, method=method, decodable=decodable, faithful=faithful, gap=gap, judge=judge
        )

    def _is_faithful(self, method: str, judge: str) -> bool | None:
        prose, chance, ceiling = self._rows[method, judge, "all"], self.chance(judge), self.get(CEILING, judge)
        if prose["low"] is None or prose["high"] is None:
            return None
        if is_above(prose, chance) and prose["low"] >= BAR:
            return True
        if ceiling and is_above(ceiling, chance) and prose["high"] < BAR * (ceiling["value"] or 0):
            return False
        return None

    def _knows_better(self, method: str, judge: str) -> bool:
        """Tells whether, on generated text, the head or the claims beat both the prose and chance.

        A model that can't do the task also writes wrong prose. The metric `gap` counts, as a floor under the head.
        """
        rows = self.get(method, "head_acc", "text=generated"), self.get(method, "claim_acc"), self.get(method, "gap")
        return any(is_above(row, self.get(method, judge)) and is_above(row, self.chance(judge)) for row in rows)


def is_above(row: Row | None, other: Row | None) -> bool:
    """Tells whether both rows have an interval, and the first lies wholly above the second."""
    low, high = row and row["low"], other and other["high"]
    return low is not None and high is not None and low > high


def decide(results: Results) -> list[CouplingVerdict]:
    """Returns each variant's verdict at the configured mismatch rate, in each seed and across several seeds."""
    measured = dict.fromkeys((row["seed"], row["method"]) for row in results.rows if row["method"] not in CONTROLS)
    evidence = {seed: Evidence(results, seed) for seed in (*results.seeds, None)}
    return [evidence[seed].verdict(method) for seed, method in measured]


def of(results: Results) -> list[CouplingVerdict]:
    """Returns the verdicts that a run stored. audit_jax 0.1.0 stored none, so those of its runs are decided now.

    A single seed's results.json has none, since it lacks the config that says which setting was run.
    """
    return results.coupling_verdicts or (decide(results) if "config" in results.provenance else [])
