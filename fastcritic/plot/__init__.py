"""Figures for any results. Each function draws on the axes or figure that it is given, or else on a new one."""

from fastcritic.plot.explanations import comparison, explanation
from fastcritic.plot.maps import grid_map, policy_map, reward_map, value_map, visit_map
from fastcritic.plot.results import adjoints, bands, curves, fitness, report
from fastcritic.plot.search import history, optimized, weights
from fastcritic.plot.style import blank, colours, save

__all__ = [
    "adjoints",
    "bands",
    "blank",
    "colours",
    "comparison",
    "curves",
    "explanation",
    "fitness",
    "grid_map",
    "history",
    "optimized",
    "policy_map",
    "report",
    "reward_map",
    "save",
    "value_map",
    "visit_map",
    "weights",
]
