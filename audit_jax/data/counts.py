"""What the results record about the traces that were audited."""

from typing import Any

import numpy as np

from audit_jax.data.pool import Pool
from audit_jax.data.trace import SPLITS


def description(pool: Pool) -> dict[str, Any]:
    """Returns the sizes of the splits and the kinds of trace, as a seed's provenance holds them."""
    return {"counts": counts(pool), "kinds": sorted({trace.kind for trace in pool.traces if trace.kind})}


def counts(pool: Pool) -> dict[str, dict[str, int]]:
    """Counts groups, traces, steps and flips in each split, or under "all" if there is none. Twins are left out."""
    table, pool = {}, pool if pool.edited.all() else pool.ordinary
    for split in (*SPLITS, ""):
        if (traces := pool.split == split).any():
            steps = traces[pool.trace]
            table[split or "all"] = {
                "groups": len(np.unique(pool.group[traces])),
                "traces": int(traces.sum()),
                "steps": int(steps.sum()),
                "flips": int(steps[pool.flips[:, 0]].sum()),
            }
    return table
