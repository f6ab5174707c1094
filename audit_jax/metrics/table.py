"""The table of metrics. To add one, write a function here under `@add_metric`; its docstring is shown to users.

A kernel reaches JAX only through its argument's methods, so a program that just reads the table never imports JAX.
"""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from audit_jax.metrics.contrasts import BEFORE, MIXED
from audit_jax.metrics.definitions import GAP, add_metric
from audit_jax.metrics.ratios import Planned, harmonic_mean

if TYPE_CHECKING:
    from audit_jax.metrics.fault_profile import Fault
    from audit_jax.metrics.steps import Steps

_headline = partial(add_metric, is_standard=True)
_variant = partial(_headline, compared=False)
_of_faults = partial(_variant, slices="faults")
_PROBABILITIES = "scores that are probabilities"


@_headline("FlipAcc", chance=0.5)
def flip_acc(steps: "Steps") -> Planned:
    """The share of flips in which the valid step scores higher. A tie is a miss."""
    return steps.mean_of_flips(steps.flip_wins)


@_variant("Flip ties")
def flip_ties(steps: "Steps") -> Planned:
    """The share of flips whose two steps get the same score."""
    return steps.mean_of_flips(steps.flip_ties)


@_variant("FlipAcc, ties as half", chance=0.5)
def flip_acc_half_ties(steps: "Steps") -> Planned:
    """The share of flips in which the valid step scores higher, with a tie as half."""
    return steps.mean_of_flips(steps.flip_wins + steps.flip_ties / 2)


@_headline("PVS", chance=0.5)
def pvs(steps: "Steps") -> Planned:
    """AUROC of valid against invalid steps, taken among correct traces and among wrong ones, then averaged."""
    return steps.metric("pvs_correct").combined(steps.metric("pvs_wrong"), lambda a, b: (a + b) / 2)


@_variant("PVS, correct traces", chance=0.5)
def pvs_correct(steps: "Steps") -> Planned:
    """AUROC of valid against invalid steps in traces whose outcome is correct."""
    return steps.separation(steps.correct, " in traces with correct outcomes")


@_variant("PVS, wrong traces", chance=0.5)
def pvs_wrong(steps: "Steps") -> Planned:
    """AUROC of valid against invalid steps in traces whose outcome is wrong."""
    return steps.separation(steps.wrong, " in traces with wrong outcomes")


@_variant("PVS, correct traces, within slot", chance=0.5, slices="strict")
def pvs_correct_within_slot(steps: "Steps") -> Planned:
    """AUROC of valid against invalid steps at the same slot of traces whose outcome is correct."""
    return steps.separation(steps.correct, " at one slot of traces with correct outcomes", within="slot")


@_variant("PVS, wrong traces, within slot", chance=0.5, slices="strict")
def pvs_wrong_within_slot(steps: "Steps") -> Planned:
    """AUROC of valid against invalid steps at the same slot of traces whose outcome is wrong."""
    return steps.separation(steps.wrong, " at one slot of traces with wrong outcomes", within="slot")


@_headline("Step AUROC", chance=0.5)
def step_auroc(steps: "Steps") -> Planned:
    """AUROC of all valid steps against all invalid ones."""
    return steps.auroc(steps.valid, steps.invalid, "valid and invalid steps")


@_variant("Within-trace AUROC", chance=0.5, slices="strict")
def within_trace_auroc(steps: "Steps") -> Planned:
    """AUROC of valid against invalid steps of the same trace."""
    return steps.auroc(steps.valid, steps.invalid, f"valid and invalid steps in {steps.one_trace}", within="trace")


@_headline("Localization")
def localization(steps: "Steps") -> Planned:
    """The share of traces whose first error, or lack of one, is found exactly."""
    return steps.localized("localization", True, "traces labelled up to their first error")


@_headline("Localization F1")
def localization_f1(steps: "Steps") -> Planned:
    """The harmonic mean of localization on clean traces and on erring ones."""
    clean = steps.localized("localization_f1", steps.localization.clean, "traces with every step labelled valid")
    erring = steps.localized("localization_f1", ~steps.localization.clean, "traces labelled up to a first error")
    return clean.combined(erring, harmonic_mean)


@_headline("REB", GAP, chance=0)
def reb(steps: "Steps") -> Planned:
    """How much higher invalid steps score in correct traces than in wrong ones."""
    if steps.scores.min() < 0 or steps.scores.max() > 1:
        return steps.mean(steps.scores, np.zeros_like(steps.invalid), _PROBABILITIES)
    correct = steps.mean(steps.scores, steps.invalid & steps.correct, "invalid steps in traces with correct outcomes")
    return correct - steps.mean(
        steps.scores, steps.invalid & steps.wrong, "invalid steps in traces with wrong outcomes"
    )


@_headline("TraceAUROC", chance=0.5)
def trace_auroc(steps: "Steps") -> Planned:
    """How well the last step's score separates right from wrong answers. Chance is 0.5."""
    last = steps.pool.is_last
    return steps.auroc(last & steps.correct, last & steps.wrong, "traces with right and with wrong outcomes")


@_of_faults("AUROC", chance=0.5, compared=True)
def edit_auroc(fault: "Fault") -> Planned:
    """How often a right step outscores a faulty one at the same position and in the same wording.
    Chance is 0.5, and 1 is perfect."""
    return fault.aurocs[""]


@_of_faults("Paired", chance=0.5)
def pair_acc(fault: "Fault") -> Planned | None:
    """The share of faulty steps that score below their own original. A tie is half."""
    twins = np.roll(fault.scores, len(fault.scores) // 2)
    wins = (fault.scores > twins) + (fault.scores == twins) / 2
    return fault.mean(wins, fault.right & ~np.isnan(twins)) if fault.contrast.paired else None


@_of_faults("Caught")
def caught(fault: "Fault") -> Planned:
    """The share of faulty steps that are flagged: scored below the threshold."""
    return fault.mean(fault.scores < fault.thresholds, fault.faulty)


@_of_faults("False alarms")
def false_alarms(fault: "Fault") -> Planned:
    """The share of right steps that are flagged."""
    return fault.mean(fault.scores < fault.thresholds, fault.right)


@_of_faults("Passed whole")
def passed_whole(fault: "Fault") -> Planned | None:
    """The share of faulty traces in which no step at all is flagged."""
    return None if fault.least is None else fault.mean(fault.least >= fault.thresholds, fault.faulty)


@_of_faults("Passed whole at 0.5")
def passed_whole_at_half(fault: "Fault") -> Planned | None:
    """The share of faulty traces in which no step scores below 0.5."""
    where, needs = (fault.faulty, "") if fault.has_probabilities else (np.zeros_like(fault.faulty), _PROBABILITIES)
    return None if fault.least is None else fault.mean(fault.least >= 0.5, where, needs)


@_of_faults("Sway", GAP, chance=0)
def sway(fault: "Fault") -> Planned | None:
    """How far the AUROC falls when one side of each pair gets a harmless edit."""
    return fault.fall(BEFORE, "")


@_of_faults("Drift", GAP, chance=0)
def drift(fault: "Fault") -> Planned | None:
    """How far the AUROC falls when positions and wordings are mixed."""
    return fault.fall("", MIXED)
