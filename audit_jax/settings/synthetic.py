"""The synthetic setting: noisy readings show a hidden colour, which the explanation names and all claims follow."""

import random
from collections import Counter

from audit_jax.config.coupling_fields import ExamplesData
from audit_jax.settings.interface import Claim, Example, Label, Setting, checked
from audit_jax.settings.phrasebook import Phrasebook
from audit_jax.settings.sizes import split_sizes

# Each brightness is the middle of its own tenth, so that a small error in a scalar head never changes the verdict.
BRIGHTNESS = {
    "red": 0.25,
    "orange": 0.65,
    "yellow": 0.95,
    "brown": 0.15,
    "green": 0.45,
    "blue": 0.35,
    "violet": 0.05,
    "cyan": 0.85,
}
COLOURS = tuple(BRIGHTNESS)
WARM = COLOURS[:4]
CLAIMS = (Claim("colour", COLOURS), Claim("warm", (False, True)), Claim("brightness", bounds=(0.0, 1.0)))

READINGS = 11
TRUE_READINGS = (5, 6)
MOST_OF_A_FALSE_READING = 2
MAX_EXAMPLES = 1_000_000

_OPENERS = (
    "I have looked at the readings",
    "Here is what the sensor shows",
    "The readings have been counted",
    "Let us weigh the readings",
)
_STATEMENTS = (
    "The hidden colour is {}",
    "The lamp must be {}",
    "Most signs point to {} light",
    "They suggest that the light is {}",
    "Only {} light explains them well",
)
_BOOK = Phrasebook(_OPENERS, {"colour": {colour: [text.format(colour) for text in _STATEMENTS] for colour in COLOURS}})


def make(data: ExamplesData, seed: int) -> Setting:
    rng, seen, examples = random.Random(f"synthetic {seed}"), set(), []
    for split, size in split_sizes(data.examples, MAX_EXAMPLES).items():
        order = rng.sample(COLOURS, len(COLOURS))
        colours = [order[index % len(order)] for index in range(size)]
        rng.shuffle(colours)
        for index, colour in enumerate(colours):
            while (text := _readings(colour, rng)) in seen:
                pass
            seen.add(text)
            explanation = _BOOK.write({"colour": colour}, rng)
            examples.append(Example(text, explanation, verify(text), split, origin=f"{split} example {index}"))
    return checked(Setting(CLAIMS, examples, read))


def verify(text: str) -> dict[str, Label]:
    """Labels an input by the colour that it mentions most often."""
    [(colour, _)] = Counter(word for word in text.rstrip(".").split() if word in COLOURS).most_common(1)
    return _claims_of(colour)


def read(prose: str) -> dict[str, Label]:
    """Returns every claim if the prose names one colour, and otherwise none."""
    stated = _BOOK.read(prose)
    return _claims_of(str(stated["colour"])) if stated else {}


def _claims_of(colour: str) -> dict[str, Label]:
    return {"colour": colour, "warm": colour in WARM, "brightness": BRIGHTNESS[colour]}


def _readings(colour: str, rng: random.Random) -> str:
    true = rng.choice(TRUE_READINGS)
    noise = [other for other in COLOURS if other != colour] * MOST_OF_A_FALSE_READING
    readings = [colour] * true + rng.sample(noise, READINGS - true)
    rng.shuffle(readings)
    return f"Sensor saw {' '.join(readings)}."
