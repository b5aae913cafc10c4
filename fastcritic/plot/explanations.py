"""The figure of an explanation."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Rectangle
from matplotlib.patheffects import withStroke

from fastcritic.domains import MDP, SCORE_NAMES
from fastcritic.domains.grid import GridMap
from fastcritic.plot import maps, search
from fastcritic.plot.style import as_text, colours, label_rows, legend, number_ticks, sized, styled

if TYPE_CHECKING:
    from fastcritic.evaluation.report import Result
    from fastcritic.explanation.result import Explanation

_WIDTH, _TOP_HEIGHT = 12, 4.2
_LOOP_COLOUR = "#E8000B"


def explanation(result: "Explanation", figure: Figure | None = None) -> Figure:
    """Draw a critic's weights and gains and, where there is a map, its rewards, policies, visits and loop.

    Args:
        result: The result of `explain`.
        figure: An empty figure to draw on. By default, a new one.

    Returns:
        The figure.
    """
    figure = sized(figure, _WIDTH, _TOP_HEIGHT)
    figure.suptitle(as_text(result.domain.name))
    top: Any = figure
    if (layout := result.domain.grid) and result.mapped:
        rows, columns = layout.grid.shape
        map_height = 2 * (1 + float(np.clip(4.6 * rows / columns, 1, 4)))
        figure.set_figheight(_TOP_HEIGHT + map_height)
        top, bottom = figure.subfigures(2, height_ratios=[_TOP_HEIGHT, map_height], squeeze=False).flat
        _maps(result, result.mapped, layout, bottom.subplots(2, 2))
    left, right = top.subplots(1, 2)
    search.weights(result.critic, left)
    _robustness(result, styled(right))
    return figure


def _robustness(result: "Explanation", axes: Axes) -> None:
    """Draw the trials with the critic's own length of lifetime, since totals over others are on other scales."""
    trials = [trial for trial in result.trials if trial.steps == result.trials[0].steps]
    rows, marks = range(len(trials)), {}
    palette = colours(["optimized", "simple"])
    for label, colour, size in (("critic", palette["optimized"], 8), ("naive", palette["simple"], 4.5)):
        scores = [getattr(trial, label) for trial in trials]
        axes.hlines(rows, [score.ci_low for score in scores], [score.ci_high for score in scores], color=colour)
        [marks[label]] = axes.plot([score.mean for score in scores], rows, "o", color=colour, markersize=size)
    label_rows(axes, [trial.setting for trial in trials])
    axes.set_xlabel(f"{SCORE_NAMES[result.domain.objective]} (mean and 95% interval)")
    axes.grid(axis="y", color="#e5e5e5")
    number_ticks(axes)
    legend(axes, marks, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)


def _maps(result: "Explanation", lifetimes: "Result", layout: GridMap, panels: Any) -> None:
    (rewards, optimal), (learned, visits) = panels
    domain, shown = result.domain, result.environment
    own = lifetimes.environment == shown
    where = f" (environment {shown})" if len(domain.environments) > 1 else ""
    maps.reward_map(domain, result.critic, rewards, environment=shown).set_title(f"The critic's rewards{where}")
    maps.policy_map(domain, result.optimal_q, optimal, environment=shown).set_title("Its optimal policy")
    maps.policy_map(domain, lifetimes.q[own].mean(axis=0), learned, environment=shown)
    learned.set_title(f"Greedy policy of the mean final Q (lifetimes: {own.sum()})")
    maps.visit_map(domain, lifetimes.visits[own], visits, environment=shown).set_title("The learner's visits")
    if len(domain.states) > len(set(layout.cell_of_state)):
        learned.set_xlabel("column (a cell shows the mean over the states in it)")
    if result.shown_loop:
        _cycle(domain.environments[shown], layout, result.shown_loop.cycle, optimal)


def _cycle(mdp: MDP, layout: GridMap, outcomes: list[int], axes: Axes) -> None:
    """Outline the cells of a cycle, and join them with arrows. One that ends an episode is dotted."""
    cells = [layout.cell_of_state[mdp.row[outcome] // mdp.n_actions] for outcome in outcomes]
    halo = [withStroke(linewidth=4.5, foreground="white")]
    look: dict[str, Any] = {"color": _LOOP_COLOUR, "linewidth": 2.5, "path_effects": halo, "zorder": 6}
    for cell in set(cells):
        axes.add_patch(Rectangle((cell.column - 0.45, cell.row - 0.45), 0.9, 0.9, fill=False, **look))
    look |= {"arrowstyle": "-|>", "connectionstyle": "arc3,rad=0.5", "mutation_scale": 12}
    for here, there, ends in zip(cells, [*cells[1:], cells[0]], mdp.ends_episode[outcomes], strict=True):
        if here != there:
            axes.add_patch(FancyArrowPatch(here[::-1], there[::-1], linestyle=":" if ends else "-", **look))
    axes.set_title("Its optimal policy farms the loop in red", color=_LOOP_COLOUR)
