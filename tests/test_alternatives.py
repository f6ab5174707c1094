"""A PRM800K alternative is localized as a whole trace, though its shared steps are labelled elsewhere."""

import json

import numpy as np

from audit_jax.data.pool import Pool
from audit_jax.formats import read_traces
from audit_jax.metrics.localization import Localization


def test_alternatives_are_localized_by_their_solutions_labels(tmp_path):
    steps = [
        {"completions": [{"text": text, "rating": rating} for text, rating in rated], "chosen_completion": 0}
        for rated in ([("a", 1)], [("b", -1), ("x", -1), ("y", 1)], [("c", 1), ("z", 1)])
    ]
    (tmp_path / "t").write_text(json.dumps({"question": {"problem": "p"}, "label": {"steps": steps}}))
    pool = Pool.of(read_traces(tmp_path / "t"))
    found = Localization.of(pool, np.array([0.0 if text == "b" else 1.0 for text in pool.texts]))
    assert ["".join(trace.steps) for trace in pool.traces] == ["abc", "ax", "ay", "abz"]
    assert np.count_nonzero(pool.label >= 0) == 6
    assert found.known.all()
    assert found.clean.tolist() == [False, False, True, False]
    assert found.right(0.5).tolist() == [True, False, True, True]
