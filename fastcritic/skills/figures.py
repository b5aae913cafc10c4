"""The figure of each experiment on skills."""

import numpy as np
from matplotlib.figure import Figure

from fastcritic.experiments import drawing
from fastcritic.experiments.findings import Findings
from fastcritic.plot import maps
from fastcritic.plot.style import colours, legend, plain

_MOST_LINES = 9


def subgoals(findings: Findings, figure: Figure | None) -> Figure:
    """Where the subgoals lie, the first lifetime's first option, and the length of episodes."""
    experiment, learned = findings.experiment, [life.learned for life in findings[None]]
    domain, found = experiment.world, [state for each in learned for state in each["subgoals"]]
    mapped = bool(domain.grid and found)
    figure, axes = drawing.panels(figure, 3 if mapped else 1, stretch=1.25)
    if mapped:
        density = np.mean([each["log_density"] for each in learned], axis=0)
        maps.value_map(domain, density, axes[0], label="mean log diverse density")
        states, counts = np.unique(found, return_counts=True)
        rows, columns = np.array(domain.grid.cell_of_state)[states].T
        axes[0].scatter(columns, rows, 12 + 90 * counts / len(learned), "#D55E00", edgecolors="white", zorder=6)
        axes[0].set_title("subgoals, larger the more often found")
        example = next(each for each in learned if each["subgoals"])
        maps.policy_map(domain, example["option_values"][0], axes[1], states=example["initiation"][0])
        axes[1].set_title("one option, on its initiation set")
    drawing.compare(findings, axes[-1], "steps", "steps an episode")
    axes[-1].axvline(experiment.episodes, color="black", linestyle=":", linewidth=1)
    change = "the goal moves" if experiment.later_environments else "the values are forgotten"
    axes[-1].set(yscale="log", title=f"{change} at the dotted line")
    return figure


def playroom(findings: Findings, figure: Figure | None) -> Figure:
    """When each event first comes, how its surprise fades, and the outside reward."""
    figure, (arrival, fading, earning) = drawing.panels(figure, 3)
    experiment, lines = findings.experiment, {}
    surprise = np.ma.masked_invalid([life.learned["surprise"] for life in findings[None]]).mean(axis=0)
    for (name, colour), levels in zip(colours(experiment.world.events[:_MOST_LINES]).items(), surprise, strict=False):
        times = np.sort(findings.values(f"first {name}"))
        seen = np.append(1, times[np.isfinite(times)])
        shares = np.arange(len(seen)) / len(times)
        [lines[name]] = arrival.step([*seen, experiment.steps], [*shares, shares[-1]], where="post", color=colour)
        fading.plot(np.arange(1, len(levels) + 1), levels, color=colour)
    arrival.set(xscale="log", xlabel="step", ylabel="share of lifetimes that have met the event")
    fading.set(xlabel="occurrence of the event", ylabel="mean intrinsic reward / tau", ylim=(0, 1.05))
    legend(fading, lines)
    drawing.compare(findings, earning, "fitness", "outside reward a step")
    return figure


def competence(findings: Findings, figure: Figure | None) -> Figure:
    """The goals on the map, and how each drive divides its attempts among them."""
    experiment, count = findings.experiment, len(findings.variants)
    figure, axes = drawing.panels(figure, *((3, 2) if count > 2 else (count + 2, 1)))
    shown = dict(list(experiment.goal_cells.items())[:_MOST_LINES])
    maps.grid_map(experiment.world, axes[0])
    for (label, (row, column)), colour in zip(shown.items(), colours(shown).values(), strict=True):
        axes[0].plot(column, row, "o", color=colour, zorder=6)
        axes[0].annotate(plain(label), (column, row), (0, 5), textcoords="offset points", ha="center", size="small")
    drawing.shares(findings, axes[1:], shown, "share of attempts", "share of ")
    drawing.compare(findings, axes[-1], "success", "share of attempts that succeed")
    return figure
