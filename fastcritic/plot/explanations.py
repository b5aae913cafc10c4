"""The figures of `explain`: of one critic, and of several side by side."""

import itertools
import math
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import FancyArrowPatch, Rectangle
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray

from fastcritic.domains import SCORE_NAMES, Simulator
from fastcritic.plot import maps, search
from fastcritic.plot.layout import chosen_states, find_layout, layout_of, slice_mask, slice_text, slices_of
from fastcritic.plot.style import as_text, colours, label_rows, legend, number_ticks, sized, styled, write_cells

if TYPE_CHECKING:
    from fastcritic.explanation.loops import RewardLoop
    from fastcritic.explanation.ranking import Scores
    from fastcritic.explanation.result import Explanation
    from fastcritic.explanation.several import Explanations

_WIDTH, _TOP_HEIGHT = 13, 4.2
_LEFT, _RIGHT, _ABOVE, _BELOW, _HEADING = 0.6, 0.85, 0.3, 0.8, 0.3  # inches around a map, and above a slice's maps
_BAR = 1.04  # a map with its colour bar, in widths of the map
_LOOP_COLOUR = "#E8000B"
_LARGEST_MAP = 2_500  # cells: beyond this an arrow is a dot
_WIDEST_IN_A_ROW = 9  # columns of a map, of which four fit side by side
_MOST_SLICES, _MOST_MARKED, _MOST_ROWS, _MOST_NUMBERED, _MOST_NAMED = 2, 7, 30, 12, 40


def explanation(result: "Explanation", figure: Figure | None = None) -> Figure:
    """Draw a critic's weights and gains and, where there is a map, its rewards, policies, visits and loops.

    Args:
        result: The result of `explain` for one critic.
        figure: An empty figure to draw on. By default, a new one.

    Returns:
        The figure.
    """
    slices, heights, shape = _slices(result), [_TOP_HEIGHT], (2, 2)
    if slices:
        rows, columns = layout_of(result.domain).grid.shape
        shape = (1, 4) if columns <= _WIDEST_IN_A_ROW and len(slices) > 1 else shape
        height = float(np.clip((_WIDTH / shape[1] - _LEFT - _RIGHT) / _BAR * rows / columns, 0.8, 4.6))
        heights += [_HEADING + shape[0] * (_ABOVE + height + _BELOW)] * len(slices)
    figure = sized(figure, _WIDTH, sum(heights))
    top, *others = figure.subfigures(len(heights), height_ratios=heights, squeeze=False).flat
    top.suptitle(as_text(result.domain.name))
    left, right = top.subplots(1, 2)
    search.weights(result.critic, left, result.domain.feature_label)
    scores = [{"critic": trial.critic, "naive": trial.naive} for trial in result.trials]
    settings = [(trial.setting, trial.steps) for trial in result.trials]
    _by_setting(styled(right), result.domain.objective, settings, scores)
    for values, part, height in zip(slices, others, heights[1:], strict=True):
        _maps(result, values, part, _panels(part, shape, height))
    return figure


def _by_setting(axes: Axes, objective: str, settings: list[tuple[str, int]], scores: list[dict[str, Any]]) -> None:
    """Draw each critic's score under each setting with the usual lifetime, since other totals are on other scales."""
    names, lengths = zip(*settings, strict=True)
    kept = [at for at, steps in enumerate(lengths) if steps == lengths[0]]
    marks, palette = {}, colours(scores[0])
    for number, (label, colour) in enumerate(palette.items()):
        rows = np.arange(len(kept)) + (number - (len(palette) - 1) / 2) * min(0.2, 0.7 / len(palette))
        own = [scores[at][label] for at in kept]
        axes.hlines(rows, [score.ci_low for score in own], [score.ci_high for score in own], color=colour)
        marker = "s" if label == "naive" else "oD^v<>P"[number % 7]
        [marks[label]] = axes.plot([score.mean for score in own], rows, marker, color=colour, markersize=5)
    for row in range(1, len(kept), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f2f2f2", zorder=0)
    label_rows(axes, [names[at] for at in kept])
    axes.set_xlabel(f"{SCORE_NAMES[objective]} (mean and 95% interval)")
    number_ticks(axes)
    n_columns = max(1, min(len(marks), 70 // (6 + max(len(as_text(label)) for label in marks))))
    legend(axes, marks, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=n_columns)


def _loops(result: "Explanation") -> tuple["RewardLoop | None", "RewardLoop | None"]:
    """Those of the optimal policy and of the learner, in the environment that is drawn."""
    shown, learned = result.environment, result.learner_loop
    optimal = next((loop for loop in result.loops if loop.environment == shown), None)
    return optimal, learned if learned and learned.environment == shown else None


def _lived(result: "Explanation") -> tuple[NDArray[np.float64] | None, NDArray[np.float64] | None]:
    """The learners' visits and one's final Q, in the environment that is drawn, if any lived there."""
    if not (run := result.farmed_run or next(iter(result.runs), None)):
        return None, None
    return run.behaviour.visits.get(result.environment), run.behaviour.q.get(result.environment)


def _slices(result: "Explanation") -> list[dict[str, Any]]:
    """Those that are drawn, within any that was asked for: where the loops lie, and then where the learners lived."""
    domain, asked = result.domain, result.settings["arguments"]["slice"] or {}
    if isinstance(domain, Simulator):
        return []
    if not (layout := find_layout(domain)) or math.prod(layout.grid.shape) > _LARGEST_MAP or not result.searched:
        return []
    mdp, (visits, _) = domain.environments[result.environment], _lived(result)
    weights = 1e-9 + (mdp.start.copy() if visits is None else visits / visits.sum())
    for loop in filter(None, _loops(result)):
        weights[mdp.state[loop.cycle]] += 1
    chosen = chosen_states(domain, result.environment, asked)
    most = _MOST_SLICES + (bool(result.farmed) and layout.grid.shape[1] <= _WIDEST_IN_A_ROW)
    first, *others = slices_of(domain, chosen, weights, most)
    masks = [chosen & slice_mask(domain, values) for values in others]
    telling = [mask.sum() > 1 or weights[mask].sum() > 1 for mask in masks]  # one state makes no map, but for a loop
    return [asked | values for values in (first, *itertools.compress(others, telling))]


def _panels(figure: SubFigure, shape: tuple[int, int], height: float) -> list[Axes]:
    """Axes for maps, at fixed places: Matplotlib's own layout would take longer than all the simulation."""
    across, down = _WIDTH / shape[1], (height - _HEADING) / shape[0]
    size = (across - _LEFT - _RIGHT) / _BAR / _WIDTH, (down - _ABOVE - _BELOW) / height
    return [
        figure.add_axes(((column * across + _LEFT) / _WIDTH, ((shape[0] - 1 - row) * down + _BELOW) / height, *size))
        for row, column in np.ndindex(shape)
    ]


def _maps(result: "Explanation", values: dict[str, Any], figure: SubFigure, panels: list[Axes]) -> None:
    """Draw the four maps of one slice."""
    rewards, optimal, learned, visited = panels
    domain, (visits, q) = result.domain, _lived(result)
    shown: dict[str, Any] = {"environment": result.environment, "states": values}
    where = [f"environment {result.environment}"] if len(domain.environments) > 1 else []
    figure.suptitle(as_text(", ".join(filter(None, [*where, slice_text(values)])), 130), weight="bold", size="medium")
    title: dict[str, Any] = {"size": "medium", "y": 1}  # or Matplotlib would measure every tick to place it
    maps.reward_map(domain, result.critic, rewards, **shown).set_title("The critic's rewards", **title)
    maps.policy_map(domain, result.optimal_q, optimal, **shown).set_title("Its optimal policy", **title)
    if visits is None or q is None:
        figure.delaxes(learned)
        figure.delaxes(visited)
    else:
        maps.policy_map(domain, q, learned, **shown).set_title("One learner's final policy", **title)
        lived = visits[slice_mask(domain, values) & (visits > 0)]
        is_peaked = bool(len(lived) and lived.max() > 100 * np.median(lived))
        maps.visit_map(domain, visits, visited, log=is_peaked, **shown).set_title("The learners' visits", **title)
    for loop, axes in zip(_loops(result), (optimal, learned), strict=True):
        if loop:
            _cycle(result, loop, slice_mask(domain, values), axes)


def _cycle(result: "Explanation", loop: "RewardLoop", inside: NDArray[np.bool_], axes: Axes) -> None:
    """Outline the cells of a cycle that lie in a slice. A dotted arrow leads from an episode's end to a start."""
    mdp, places = result.domain.environments[loop.environment], layout_of(result.domain).cells
    states = mdp.state[loop.cycle]
    cells, shown = [tuple(cell) for cell in places[states, ::-1].tolist()], inside[states] & (places[states, 0] >= 0)
    width = 2.2 if max(layout_of(result.domain).grid.shape) <= 20 else 1.0
    halo = [withStroke(linewidth=1.8 * width, foreground="white")]
    look: dict[str, Any] = {"color": _LOOP_COLOUR, "linewidth": width, "path_effects": halo, "zorder": 4.5}
    for column, row in sorted({cell for cell, is_shown in zip(cells, shown, strict=True) if is_shown}):
        axes.add_patch(Rectangle((column - 0.45, row - 0.45), 0.9, 0.9, fill=False, **look))
    look |= {"arrowstyle": "-|>", "connectionstyle": "arc3,rad=0.3", "mutation_scale": 5 * width}
    for at in np.flatnonzero(shown & np.roll(shown, -1)).tolist():
        if mdp.ends_episode[loop.cycle[at]] and (here := cells[at]) != (there := cells[(at + 1) % len(cells)]):
            axes.add_patch(FancyArrowPatch(here, there, linestyle=":", **look))
    if shown.any():
        axes.title.set(text=f"{axes.get_title()} farms", color=_LOOP_COLOUR)


def comparison(result: "Explanations", figure: Figure | None = None) -> Figure:
    """Draw several critics' scores under each setting, beside the distances between them.

    Args:
        result: The result of `explain` for several critics. Of more than 7, the ranks of the best 30 are drawn.
        figure: An empty figure to draw on. By default, a new one.

    Returns:
        The figure.
    """
    runs, count = result.runs, len(result.runs[0].labels)
    order = np.argsort([np.mean([run.rank(at) for run in runs]) for at in range(count)], kind="stable").tolist()
    height = 3.6 + 0.5 * count if count <= _MOST_MARKED else 3 + 0.2 * min(max(count, 16), _MOST_ROWS)
    figure = sized(figure, 14, height)
    figure.suptitle(as_text(result.domain.name))
    left, right = (part.subplots() for part in figure.subfigures(1, 2, squeeze=False).flat)
    farmed = {label for label, each in result.explanations.items() if each.farmed}
    names = [
        f"{as_text(label, 30)} (farmed)".replace("\\$", "$") if label in farmed else label for label in runs[0].labels
    ]
    if count <= _MOST_MARKED:
        scores = [{names[at]: run.means.at(at) for at in order} for run in runs]
        settings = [(run.setting.label, run.setting.steps) for run in runs]
        _by_setting(styled(left), result.domain.objective, settings, scores)
    else:
        _ranks(left, runs, order[:_MOST_ROWS], names)
    _distances(right, result)
    return figure


def _slanted(axes: Axes, labels: list[str], size: float) -> None:
    texts = [as_text(label, 30) for label in labels]
    axes.set_xticks(range(len(labels)), texts, size=size, rotation=40, ha="right", rotation_mode="anchor")


def _ranks(axes: Axes, runs: list["Scores"], shown: list[int], names: list[str]) -> None:
    ranks = np.array([[run.rank(at) for run in runs] for at in shown])
    image = axes.imshow(ranks, cmap="viridis_r", aspect="auto", interpolation="nearest", vmin=1, vmax=len(names))
    write_cells(axes, image, ranks, 8)
    axes.set_yticks(range(len(shown)), [as_text(names[at]) for at in shown], size=8)
    _slanted(axes, [run.setting.label for run in runs], 9)
    part = f": the best {len(shown)} of {len(names):,}" if len(shown) < len(names) else ""
    axes.set_title(f"Rank under each setting{part}", size="medium")


def _distances(axes: Axes, result: "Explanations") -> None:
    """Draw STARC above the diagonal and EPIC below it, with the critics in order of their distance from fitness."""
    labels = sorted(result.explanations, key=lambda label: round(result[label].distance.starc or 0, 4))
    place, count = {label: at for at, label in enumerate(labels, 1)}, len(labels) + 1
    values = np.full((count, count), np.nan)
    entries = [((0, place[label]), result[label].distance) for label in labels]
    for pair, distance in [*entries, *(((place[a], place[b]), each) for (a, b), each in result.pairs.items())]:
        values[min(pair), max(pair)], values[max(pair), min(pair)] = distance.starc, distance.epic
    image = axes.imshow(values / np.where(np.tri(count), 1, 2), cmap="magma_r", interpolation="nearest", vmin=0)
    image.set_clim(vmax=max(image.get_clim()[1], 0.1))
    axes.set_facecolor("#dddddd")
    if count <= _MOST_NUMBERED:
        texts = np.where(np.isnan(values), np.where(np.eye(count), "", "n/a"), np.char.mod("%.3f", values))
        write_cells(axes, image, texts, 10 if count <= 7 else 7.5)
    if count <= _MOST_NAMED:
        names, size = ["(fitness)", *labels], 10 if count <= _MOST_NUMBERED else 7
        axes.set_yticks(range(count), [as_text(name, 30) for name in names], size=size)
        _slanted(axes, names, size)
    else:
        axes.set(xlabel="critics, by their STARC distance from fitness, which is number 0")
    axes.set_title("Distances: STARC above the diagonal, EPIC below", size="medium")
    axes.figure.colorbar(image, cax=axes.inset_axes((1.03, 0, 0.035, 1)), label="EPIC, and half of STARC")
