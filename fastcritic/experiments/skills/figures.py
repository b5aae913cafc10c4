"""The figure of each experiment on skills."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from fastcritic.experiments import drawing
from fastcritic.experiments.base import Tables
from fastcritic.plot import maps
from fastcritic.plot.style import colours, legend, plain

if TYPE_CHECKING:
    from fastcritic.experiments.skills.competence import Competence
    from fastcritic.experiments.skills.salience import Playroom
    from fastcritic.experiments.skills.subgoals import Subgoals


def subgoals(experiment: "Subgoals", tables: Tables, figure: Figure | None) -> Figure:
    """Where the subgoals lie, one option, and the length of episodes."""
    domain, states = experiment.world, tables["states"]
    found = states["share_found"].to_numpy()
    figure, (*mapped, lengths) = drawing.panels(figure, 3 if domain.grid and found.any() else 1, stretch=1.25)
    if domain.grid and mapped:
        maps.value_map(domain, states["log_density"], mapped[0], label="mean log diverse density")
        rows, columns = np.array(domain.grid.cell_of_state)[found > 0].T
        mapped[0].scatter(columns, rows, 14 + 90 * found[found > 0], "#D55E00", edgecolors="white", zorder=6)
        mapped[0].set_title("subgoals, larger the more often found")
        values = states.filter(like="value of ")
        maps.policy_map(domain, values.fillna(0), mapped[1], states=values.notna().all(axis=1))
        mapped[1].set_title("one option, on its initiation set")
    drawing.compare(tables["curves"], lengths, "steps", "steps an episode", log=True)
    lengths.axvline(experiment.episodes, color="black", linestyle=":", linewidth=1)
    change = "the goal moves" if experiment.later_environments else "the values are forgotten"
    lengths.set_title(f"{change} at the dotted line")
    return figure


def playroom(experiment: "Playroom", tables: Tables, figure: Figure | None) -> Figure:
    """When each event first comes, how its surprise fades, and the outside reward."""
    figure, (arrival, fading, earning) = drawing.panels(figure, 3)
    lives, lines = tables["lifetimes"][tables["lifetimes"]["variant"] == experiment.label], {}
    for name, colour in colours(experiment.world.events[: drawing.MOST_LINES]).items():
        seen = np.append(1, np.sort(lives[f"first {name}"].dropna()))
        shares = np.arange(len(seen)) / len(lives)
        [lines[name]] = arrival.step([*seen, experiment.steps], [*shares, shares[-1]], where="post", color=colour)
        levels = tables["surprise"][tables["surprise"]["event"] == name]
        fading.plot(levels["occurrence"], levels["surprise"], color=colour)
    arrival.set(xscale="log", xlabel="step", ylabel="share of lifetimes that have met the event")
    fading.set(xlabel="occurrence of the event", ylabel="mean intrinsic reward / tau", ylim=(0, 1.05))
    legend(fading, lines)
    drawing.compare(tables["curves"], earning, "fitness", "outside reward a step")
    return figure


def competence(experiment: "Competence", tables: Tables, figure: Figure | None) -> Figure:
    """The goals on the map, and how each drive divides its attempts among them."""
    curves = tables["curves"]
    figure, (place, *drives, success) = drawing.panels(figure, 3, 2 if len(drawing.variants(curves)) > 1 else 1)
    maps.grid_map(experiment.world, place)
    for label, colour in colours(drawing.shared_among(curves)).items():
        row, column = experiment.goal_cells[label]
        place.plot(column, row, "o", color=colour, zorder=6)
        place.annotate(plain(label), (column, row), (0, 5), textcoords="offset points", ha="center", size="small")
    drawing.shares(curves, drives)
    drawing.compare(curves, success, "success", "share of attempts that succeed")
    return figure
