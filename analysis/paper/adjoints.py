"""Adjoints along a lifetime (section 6).

The backward sweep under each domain's `simple` critic, for 24 lifetimes.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import fastcritic as fc
from analysis.experiment import Tables
from analysis.paper._study import DOMAINS
from fastcritic import plot

_FORMS = ("exact", "printed", "corrected")


def run(quick: bool) -> Tables:
    rows = []
    for name in DOMAINS.values():
        steps = 2000 if quick else fc.domain(name).steps
        objective = fc.Objective(name, start="simple", lifetimes=2 if quick else 24, steps=steps, resample=False)
        for form in _FORMS:
            [profile] = objective.gradient(objective.start, form=form, profile_points=10 if quick else 100).profile
            rows += [(name, steps, form, *place, size) for place, size in np.ndenumerate(profile)]
    return {"profiles": pd.DataFrame(rows, columns=["domain", "steps", "form", "lifetime", "point", "log10_size"])}


def sizes(tables: Tables, figure: Figure) -> None:
    """The largest adjoint of Q in each hundredth of a life: the median and the range of the lifetimes. The sweep runs
    from right to left. With the correction C added in (below), the adjoints soon pass any float."""
    figure.set_size_inches(11, 5.5)
    grid, colours = figure.subplots(2, len(DOMAINS), sharex="col"), plot.colours(_FORMS)
    for column, (name, table) in zip(grid.T, tables["profiles"].groupby("domain", sort=False), strict=True):
        profiles = table.pivot(index=["form", "lifetime"], columns="point", values="log10_size")
        for axes, forms in zip(column, (_FORMS[:2], _FORMS[2:]), strict=True):
            plot.adjoints({form: profiles.loc[form] for form in forms}, table["steps"].iloc[0], axes)
            for form, line, band in zip(forms, axes.lines, axes.collections, strict=True):
                line.set_color(colours[form])
                band.set_color(colours[form])
            axes.legend(axes.lines, forms, frameon=False).set_visible(axes in grid[:, 0])
            axes.set_ylabel("log10 of the largest adjoint" if axes in grid[:, 0] else "")
        column[0].set(title=name, xlabel="")


FIGURES = {"adjoint-sizes": sizes}
ORDER = 6
