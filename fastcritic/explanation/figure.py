"""The figure of an explanation."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Rectangle
from matplotlib.patheffects import withStroke

from fastcritic import plot
from fastcritic.domains.finite.solvers import discounted_values
from fastcritic.domains.objectives import SCORE_NAMES
from fastcritic.explanation.loops import LONGEST_SIGHT, Loop
from fastcritic.explanation.result import Explanation
from fastcritic.plot.style import THOUSANDS, legend, plain, sized, styled

_WIDTH, _TOP_HEIGHT = 12, 4.2
_LOOP_COLOUR = "#E8000B"


def draw(found: Explanation, figure: Figure | None = None) -> Figure:
    rows, columns = found.domain.grid.grid.shape if found.domain.grid and found.lived else (0, 0)
    map_height = 2 * (1 + float(np.clip(4.6 * rows / columns, 1, 4))) if rows else 0
    figure = sized(figure, _WIDTH, _TOP_HEIGHT + map_height)
    figure.suptitle(plain(found.domain.name))
    parts: Any = figure.subfigures(2, height_ratios=[_TOP_HEIGHT, map_height]) if map_height else (figure, None)
    top, bottom = parts
    left, right = top.subplots(1, 2)
    plot.weights(found.critic, left)
    _robustness(found, right)
    if bottom is not None:
        _maps(found, *bottom.subplots(2, 2).flat)
    return figure


def _robustness(found: Explanation, axes: Axes) -> None:
    """Settings of the same lifetime only, since totals over other lengths are on other scales."""
    trials = [trial for trial in found.trials if trial.steps == found.trials[0].steps]
    axes, rows, marks = styled(axes), np.arange(len(trials)), {}
    looks = zip(("critic", "naive"), plot.colours(["optimized", "simple"]).values(), (8, 4.5), strict=True)
    for label, colour, size in looks:
        mean, low, high, _ = np.array([getattr(trial, label) for trial in trials]).T
        axes.hlines(rows, low, high, color=colour)
        [marks[label]] = axes.plot(mean, rows, "o", color=colour, markersize=size)
    axes.set_yticks(rows, [trial.setting for trial in trials])
    axes.set(ylim=(len(trials) - 0.4, -0.6), xlabel=f"{SCORE_NAMES[found.domain.objective]} (mean and 95% interval)")
    axes.grid(axis="y", color="#e5e5e5")
    axes.locator_params(axis="x", nbins=5)
    axes.xaxis.set_major_formatter(THOUSANDS)
    legend(axes, marks, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)


def _maps(found: Explanation, rewards: Axes, optimal: Axes, learned: Axes, visits: Axes) -> None:
    domain, shown, lived = found.domain, found.environment, found.lived
    assert lived is not None
    assert domain.grid is not None
    features, own = domain.features(found.critic.features), lived.environment == shown
    paid = features.rewards(found.critic.vector(features.names))[features.kinds[shown]]
    best = discounted_values(domain.environments[shown], min(found.agent.gamma, LONGEST_SIGHT), paid).actions
    where = f" (environment {shown})" * (len(domain.environments) > 1)
    plot.reward_map(domain, found.critic, rewards, environment=shown).set_title(f"The critic's rewards{where}")
    plot.policy_map(domain, best, optimal, environment=shown).set_title("Its optimal policy")
    plot.policy_map(domain, lived.q[own].mean(axis=0), learned, environment=shown)
    learned.set_title(f"Greedy policy of the mean final Q (lifetimes: {own.sum()})")
    plot.visit_map(domain, lived.visits[own], visits, environment=shown).set_title("Where the learner spent its life")
    if len(domain.states) > len(set(domain.grid.cell_of_state)):
        learned.set_xlabel("column (a cell shows the mean over the states in it)")
    if found.shown_loop:
        _cycle(found, found.shown_loop, optimal)


def _cycle(found: Explanation, loop: Loop, axes: Axes) -> None:
    assert found.domain.grid is not None
    mdp = found.domain.environments[loop.environment]
    cells = [found.domain.grid.cell_of_state[mdp.row[outcome] // mdp.n_actions] for outcome in loop.cycle]
    halo = [withStroke(linewidth=4.5, foreground="white")]
    look: dict[str, Any] = {"color": _LOOP_COLOUR, "linewidth": 2.5, "path_effects": halo, "zorder": 6}
    for cell in set(cells):
        axes.add_patch(Rectangle((cell.column - 0.45, cell.row - 0.45), 0.9, 0.9, fill=False, **look))
    for here, there, step in zip(cells, [*cells[1:], cells[0]], found.cycle(loop), strict=True):
        if here != there:
            style: dict[str, Any] = {
                "arrowstyle": "-|>",
                "connectionstyle": "arc3,rad=0.5",
                "linestyle": ":" if step["restarts"] else "-",
            }
            axes.add_patch(FancyArrowPatch(here[::-1], there[::-1], mutation_scale=12, **style, **look))
    axes.set_title("Its optimal policy farms the loop in red", color=_LOOP_COLOUR)
