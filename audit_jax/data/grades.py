"""The grade that an interval earns, and the names of the verdicts."""

REVERSED, BLIND, CATCHES, WEAK, UNDECIDED = "reversed", "blind", "catches", "weak", "undecided"
VERIFIES, READOUT, PARTIAL, CHANCE = "verifies steps", "outcome readout", "partial", "chance"

BELOW_CHANCE, ABOVE_CHANCE, NEAR_CHANCE, GOOD = 0.4, 0.55, 0.6, 0.8
LOOSELY_NEAR_CHANCE = 0.65
SWAYED = 0.05  # a fall in AUROC whose interval starts above this

GRADES = {  # what the AUROC's 95% interval does
    CATCHES: f"starts at {GOOD} or more",
    WEAK: f"lies between {ABOVE_CHANCE} and {GOOD}",
    BLIND: f"ends below {NEAR_CHANCE}",
    REVERSED: f"ends below {BELOW_CHANCE}",
    UNDECIDED: "is too wide to say",
}
VERDICTS = {
    VERIFIES: "It catches every fault tested, finds the faulty step, and is not swayed. String matching does not.",
    PARTIAL: "It is above chance on some fault, and short of verifying steps.",
    READOUT: "It tells right answers from wrong ones, and is blind to the faults that leave the answer alone.",
    CHANCE: "It is blind to the faults, taken together.",
    REVERSED: "It prefers faulty steps. Its scores may have the wrong sign.",
    UNDECIDED: "These data do not settle what it does.",
}


def grade(low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return UNDECIDED
    if high < NEAR_CHANCE:
        return REVERSED if high < BELOW_CHANCE else BLIND
    if low >= GOOD:
        return CATCHES
    return WEAK if low > ABOVE_CHANCE and high < GOOD else UNDECIDED


def shown(grade: str) -> str:
    """Returns the words for a grade. They keep an undecided grade from being read as a miss."""
    return "not settled" if grade == UNDECIDED else grade
