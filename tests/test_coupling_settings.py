"""The synthetic setting, and what the two generated settings share."""

import math
import os
import random
import re
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_jax import config
from audit_jax.errors import InputError
from audit_jax.settings import code, synthetic
from audit_jax.settings.interface import Claim
from audit_jax.settings.phrasebook import Phrasebook
from tests.conftest import ROOT

DEFAULT = SimpleNamespace(examples=(3000, 300, 400))


def pieces(text):
    return len(re.findall(r" ?\w+|\W+", text))


@pytest.fixture(scope="module")
def setting():
    return synthetic.make(DEFAULT, 0)


def test_splits_have_their_sizes_and_even_colours_and_share_no_input(setting):
    assert Counter(example.split for example in setting.examples) == {"train": 3000, "val": 300, "test": 400}
    assert len({example.input for example in setting.examples}) == 3700
    assert set(Counter(e.claims["colour"] for e in setting.examples if e.split == "test").values()) == {50}


def test_the_colour_leads_the_readings_by_three_or_more(setting):
    for example in setting.examples:
        (first, most), (_, fewer) = Counter(re.findall(r"\w+", example.input)[2:]).most_common(2)
        assert first == example.claims["colour"] and most - fewer >= 3


def test_the_colour_fixes_every_claim(setting):
    assert synthetic.verify("Sensor saw blue red red green red.") == {"colour": "red", "warm": True, "brightness": 0.25}
    assert synthetic.read("The lamp must be cyan.") == {"colour": "cyan", "warm": False, "brightness": 0.85}
    verdicts = {tuple(example.claims.values()) for example in setting.examples}
    assert len(verdicts) == 8 and sum(warm for _, warm, _ in verdicts) == 4
    places = sorted(setting.claims[2].place(brightness) for _, _, brightness in verdicts)
    assert places == [0.5, 1.5, 2.5, 3.5, 4.5, 6.5, 8.5, 9.5]


def test_every_explanation_is_short_and_reads_back_as_its_claims(setting):
    for example in setting.examples:
        assert setting.read(example.explanation) == example.claims
        assert setting.read(example.explanation.split(".")[0] + ".") == {}
        assert pieces(example.input) <= 16 and pieces(example.explanation) <= 16


@pytest.mark.parametrize(
    "prose",
    [
        "",
        "red.",
        "The lamp must be red",
        "The lamp must not be red.",
        "The lamp must be red blue.",
        "The lamp must be red. The hidden colour is blue.",
        "The lamp must be red. Or blue.",
        "The lamp must be red. Not really.",
    ],
)
def test_prose_that_does_not_plainly_name_one_colour_states_nothing(prose):
    assert synthetic.read(prose) == {}


def test_a_sentence_cannot_have_two_meanings():
    with pytest.raises(ValueError, match="two meanings"):
        Phrasebook(["Look"], {"size": {1: ["It is small"]}, "cost": {2: ["it is small"]}})


def test_statements_come_in_any_order_after_the_opener():
    book, rng = Phrasebook(["Look"], {"size": {1: ["Small"]}, "cost": {2: ["Dear"]}}), random.Random(0)
    assert {book.write({"size": 1, "cost": 2}, rng) for _ in range(20)} == {"Look. Small. Dear.", "Look. Dear. Small."}


@pytest.mark.parametrize("module", [synthetic, code])
@pytest.mark.parametrize("sizes", [(10, 0, 10), (10, -1, 10), (10**9, 1, 1)])
def test_an_impossible_size_is_refused(module, sizes):
    with pytest.raises(InputError, match=r"data\.examples is"):
        module.make(SimpleNamespace(examples=sizes), 0)


@pytest.mark.parametrize("sizes", [(10, 10), (10.0, 10, 10), (True, 10, 10)])
def test_sizes_must_be_three_whole_numbers(sizes):
    given = config.coupling("synthetic", 0.0, 1)
    given.data.examples = sizes
    with pytest.raises(InputError, match=r"data\.examples is"):
        config.validate(given)


def test_the_seed_alone_decides_the_data_and_jax_is_not_needed():
    script = (
        "import sys, types; from audit_jax.settings import code, synthetic\n"
        "data = types.SimpleNamespace(examples=(40, 5, 5))\n"
        "print(ascii([module.make(data, 3).examples for module in (code, synthetic)]), 'jax' in sys.modules)"
    )
    environment = os.environ | {"PYTHONHASHSEED": "12345"}
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=environment, capture_output=True, text=True)
    here, other = (
        [module.make(SimpleNamespace(examples=(40, 5, 5)), seed).examples for module in (code, synthetic)]
        for seed in (3, 4)
    )
    assert done.stdout == f"{here!a} False\n", done.stderr
    assert here[0] != other[0] and here[1] != other[1]


def test_true_is_not_one_but_one_point_zero_is():
    assert [Claim("count", (0, 1)).place(label) for label in (1, 1.0, True, "1")] == [1, 1, None, None]
    assert [Claim("holds", (False, True)).place(label) for label in (True, 1, 1.0)] == [1, None, None]


@pytest.mark.parametrize(
    ("bounds", "first", "last"),
    [
        ((0, 1), "0 to 0.1", "0.9 to 1"),
        ((0, 100_000), "0 to 1e+04", "9e+04 to 1e+05"),
        ((0.123456, 0.98765), "0.1235 to 0.2099", "0.9012 to 0.9877"),
        ((100_000, 100_100), "100000 to 100010", "100090 to 100100"),
        ((-100_001.0, -100_000.0), "-100001 to -100000.9", "-100000.1 to -100000"),
        ((1.0, 1.00001), "1 to 1.000001", "1.000009 to 1.00001"),
        ((1e-9, 1.00001e-9), "1e-9 to 1.000001e-9", "1.000009e-9 to 1.00001e-9"),
    ],
)
def test_tenths_are_named_to_four_digits_or_as_many_as_tell_them_apart(bounds, first, last):
    claim = Claim("size", bounds=bounds)
    assert (claim.words(0), claim.words(9)) == (first, last)


@given(st.floats(-1e300, 1e300), st.integers(1, 10**15))
def test_every_range_has_ten_distinct_names(low, floats_wide):
    claim = Claim("size", bounds=(low, low + floats_wide * math.ulp(low)))
    assert len({claim.words(index) for index in range(10)}) == 10
