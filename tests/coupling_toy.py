"""A setting small enough to learn in seconds. It follows the protocol for users' own settings."""

import random
import types

from audit_jax.settings import custom

COLOURS = ("red", "green", "blue", "grey")
claims = {"colour": list(COLOURS), "warm": [False, True], "hue": {"bounds": [0, 1]}}


def _labels(colour):
    return {"colour": colour, "warm": colour == "red", "hue": 0.05 + 0.3 * COLOURS.index(colour)}


def verify(text):
    return _labels(COLOURS["abcd".index(text[-1])])


def read(prose):
    named = [colour for colour in COLOURS if prose in (f"so it is {colour}", f"so it is {colour} all over")]
    return _labels(named[0]) if named else {}


def examples(seed):
    rng = random.Random(seed)
    for index in range(192):
        kind, noise = rng.randrange(4), [f"n{index % 14}", f"m{index // 14}", "x"][: rng.choice((2, 3))]
        text, split = " ".join([*noise, "abcd"[kind]]), ("train", "train", "train", "train", "val", "test")[index % 6]
        prose = f"so it is {COLOURS[kind]}{rng.choice(('', ' all over'))}"
        yield {"input": text, "explanation": prose, "split": split}


def setting():
    return custom.make(types.SimpleNamespace(path=__file__), 0)
