"""The figure of each experiment."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fastcritic.experiments import drawing
from fastcritic.experiments.base import Experiment
from fastcritic.experiments.domain_experiment import DomainExperiment
from fastcritic.experiments.sensorimotor.homeokinesis import FIXED_GAIN
from fastcritic.experiments.skills.competence import Competence
from fastcritic.experiments.skills.salience import Playroom
from fastcritic.experiments.skills.subgoals import Subgoals
from fastcritic.plot import maps
from fastcritic.plot.style import THOUSANDS, as_text, colours, legend

Tables: TypeAlias = Mapping[str, pd.DataFrame]


def draw(experiment: Experiment, tables: Tables, figure: Figure | None) -> Figure:
    """An experiment's figure, from `Findings.tables` alone, so that saved results can be drawn again."""
    return _FIGURES[experiment.name](experiment, tables, figure)


def subgoals(experiment: Subgoals, tables: Tables, figure: Figure | None) -> Figure:
    """Where the subgoals lie, one option, and the length of episodes."""
    domain, states = experiment.world, tables["states"]
    found = states["share_found"].to_numpy()
    figure, (*mapped, lengths) = drawing.panels(figure, 3 if domain.grid and found.any() else 1, widen=1.25)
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


def playroom(experiment: Playroom, tables: Tables, figure: Figure | None) -> Figure:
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


def competence(experiment: Competence, tables: Tables, figure: Figure | None) -> Figure:
    """The goals on the map, and how each drive divides its attempts among them."""
    curves = tables["curves"]
    figure, (place, *drives, success) = drawing.panels(figure, 3, 2 if curves["variant"].nunique() > 1 else 1)
    maps.grid_map(experiment.world, place)
    for label, colour in colours(drawing.shared_among(curves)).items():
        row, column = experiment.goal_cells[label]
        place.plot(column, row, "o", color=colour, zorder=6)
        place.annotate(as_text(label), (column, row), (0, 5), textcoords="offset points", ha="center", size="small")
    drawing.shares(curves, drives)
    drawing.compare(curves, success, "success", "share of attempts that succeed")
    return figure


def activities(_experiment: Experiment, tables: Tables, figure: Figure | None) -> Figure:
    """How each drive divides its time."""
    figure, axes = drawing.panels(figure, tables["curves"]["variant"].nunique())
    drawing.shares(tables["curves"], axes)
    return figure


def curiosity(_experiment: Experiment, tables: Tables, figure: Figure | None) -> Figure:
    """How each drive divides its time, and the test error on the robot's first activity."""
    curves = tables["curves"]
    activities = drawing.shared_among(curves)
    figure, (*drives, error) = drawing.panels(figure, 1 + curves["variant"].nunique() if activities else 1)
    drawing.shares(curves, drives)
    curve = f"error on {activities[0]}" if activities else "error"
    drawing.compare(curves, error, curve, f"test {curve}", log=True)
    return figure


def homeokinesis(_experiment: Experiment, tables: Tables, figure: Figure | None) -> Figure:
    """The loop gain, and the end of the first lifetime: its first motor and, in the box, its path."""
    paths, lines = tables["path"], {}
    figure, (gain, motor, *box) = drawing.panels(figure, 3 if "x" in paths else 2)
    drawing.compare(tables["curves"], gain, "gain", "loop gain")
    gain.axhline(FIXED_GAIN, color="black", linestyle=":", linewidth=1)
    gain.set_title(f"dotted: {FIXED_GAIN:.3f}")
    for variant, colour in colours(paths["variant"].unique()).items():
        path = paths[paths["variant"] == variant]
        [lines[variant]] = motor.plot(path["step"], path["motor"], color=colour, linewidth=0.7)
        for axes in box:
            axes.plot(path["x"], path["y"], color=colour, linewidth=0.8, marker="o", markevery=[-1], clip_on=False)
            axes.set(xlim=(0, 1), ylim=(0, 1), xticks=[], yticks=[], aspect="equal", title="the path in those steps")
            axes.spines[:].set_visible(True)
    motor.set(xlabel="step", ylabel="first motor", ylim=(-1.05, 1.35), title="the end of one lifetime")
    motor.xaxis.set_major_formatter(THOUSANDS)
    motor.locator_params(axis="x", nbins=4)
    legend(motor, lines, ncols=3, loc="upper center", columnspacing=0.8, handlelength=1)
    return figure


def behaviours(_experiment: Experiment, tables: Tables, figure: Figure | None) -> Figure:
    """The length of episodes."""
    figure, [axes] = drawing.panels(figure, 1, widen=1.4)
    drawing.compare(tables["curves"], axes, "steps", "steps to the far corner")
    axes.set_ylim(0)
    return figure


def inverse(experiment: DomainExperiment, tables: Tables, figure: Figure | None) -> Figure:
    """The gap as the fit goes on and, for the first lifetime, the visits of the demonstrator and of the learner."""
    domain, visits = experiment.world, tables["visits"]
    figure, (*mapped, gap) = drawing.panels(figure, 3 if domain.grid else 1, widen=1.1)
    for axes, name in zip(mapped, ("demonstrator", "recovered"), strict=False):
        maps.value_map(domain, visits[name], axes, environment=visits["environment"][0], label="visits an episode")
        axes.set_title(name)
    drawing.compare(tables["curves"], gap, "occupancy_gap", "largest gap in visits an episode", log=True)
    return figure


_FIGURES: dict[str, Callable[..., Figure]] = {
    function.__name__: function
    for function in (subgoals, playroom, competence, activities, curiosity, homeokinesis, behaviours, inverse)
}
