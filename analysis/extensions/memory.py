"""Memory of a long gradient.

One iteration on boxes, for 16 lifetimes of 10 million steps on two workers. The figure is the peak of all that Python
and NumPy allocate meanwhile; the kernels allocate nothing.
"""

import tracemalloc
from typing import Any

import pandas as pd

import fastcritic as fc
from analysis.experiment import Tables
from fastcritic.optimizers.runs import gradient_runs

_VARIANTS: dict[str, dict[str, Any]] = {
    "none": {},
    "`precision=float64`": {"agent": {"precision": "float64"}},
    "`form=corrected`": {"form": "corrected"},
    "`trace_decay=0.9`": {"agent": {"trace_decay": 0.9}},
    "`last_steps=800000`": {"last_steps": 800_000},
    "`online=5000000`": {"online": 5_000_000},
    "`balance=100`": {"balance": 100},
}


def run(quick: bool) -> Tables:
    domain, rows = fc.domain("three-rooms" if quick else "boxes"), []
    for label, options in list(_VARIANTS.items())[: 1 if quick else None]:
        settings = {"start": "simple", "iterations": 1, "jobs": 2, **options}
        gradient_runs(domain, 16, steps=100, **settings)  # compiling is not the gradient's memory
        tracemalloc.start()
        try:
            found = gradient_runs(domain, 16, steps=1000 if quick else 10**7, **settings)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        moved = sum(each.weights != domain.hand_made["simple"].weights for each in found.critics)
        rows.append((label, peak, moved, len(found.critics)))
    return {"peaks": pd.DataFrame(rows, columns=["variant", "bytes", "moved", "lifetimes"])}


def peaks(tables: Tables) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "option": label,
            "peak, MB": f"{size / 1e6:,.0f}",
            "gradients that moved the critic": f"{moved} of {lifetimes}",
        }
        for label, size, moved, lifetimes in tables["peaks"].itertuples(index=False)
    )


TEXTS = {"peaks": peaks}
ORDER = 1
