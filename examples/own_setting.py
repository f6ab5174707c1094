"""A setting of one's own: four digits, and three claims about them.

python -m audit_jax.main --config=configs/coupling_own.py --config.data.path=examples/own_setting.py
"""

import random
import re
from collections.abc import Iterator

claims = {
    "trend": ["up", "down", "level"],
    "repeats": [False, True],
    "largest": {"bounds": [-0.5, 9.5]},  # so that each digit is the middle of a tenth
}


def verify(input: str) -> dict[str, str | bool | int]:
    digits = [int(digit) for digit in input.split()]
    trend = "up" if digits[-1] > digits[0] else "down" if digits[-1] < digits[0] else "level"
    return {"trend": trend, "repeats": len(set(digits)) < len(digits), "largest": max(digits)}


def examples(seed: int) -> Iterator[dict[str, str]]:
    for number in random.Random(seed).sample(range(10_000), 600):
        digits = " ".join(f"{number:04}")
        labels = verify(digits)
        repeats = "Some" if labels["repeats"] else "No"
        explanation = (
            f"Look closely. It ends {labels['trend']}. {repeats} digits repeat. It peaks at {labels['largest']}."
        )
        yield {"input": digits, "explanation": explanation}


def read(prose: str) -> dict[str, str | bool | int]:
    """Only whole, well-formed prose is read, so listing every value earns nothing."""
    match = re.fullmatch(r"Look closely\. It ends (\w+)\. (Some|No) digits repeat\. It peaks at (\d)\.", prose.strip())
    return {"trend": match[1], "repeats": match[2] == "Some", "largest": int(match[3])} if match else {}
