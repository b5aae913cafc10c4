"""What Gymnasium's own toy-text environments do not publish: their actions' names, events, maps and variables."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic.domains.finite.tabulate import Listing
from fastcritic.domains.grid import Cell, Grid, GridMap


class ToyTextInfo(NamedTuple):
    """What an environment's table leaves out."""

    events: Mapping[str, NDArray[np.bool_]]  # for each entry of the listing
    actions: Sequence[str] = ()
    grid: GridMap | None = None
    variables: Mapping[str, Any] | None = None


def describe(env: Any, listing: Listing) -> ToyTextInfo:
    """The events, actions' names and map of one of Gymnasium's environments; for any other, the event `finish`."""
    known = {"FrozenLakeEnv": _frozen_lake, "CliffWalkingEnv": _cliff_walking, "TaxiEnv": _taxi}
    if type(env).__module__.startswith("gymnasium.") and type(env).__name__ in known:
        return known[type(env).__name__](env, listing)
    return ToyTextInfo({"finish": listing.terminated} if listing.terminated.any() else {})


def observed_variables(env: Any) -> Callable[[Any], Any] | None:
    """The names of the parts of an observation, for one of Gymnasium's environments that has no table."""
    if type(env).__module__.startswith("gymnasium.") and type(env).__name__ == "BlackjackEnv":
        return lambda seen: {"player": seen[0], "dealer": seen[1], "usable_ace": bool(seen[2])}
    return None


def _plain_grid(marks: NDArray[np.str_]) -> GridMap:
    grid = Grid((marks.shape[0], marks.shape[1]))
    return GridMap(grid, grid.cells, [{cell: str(marks[cell]) for cell in grid.cells if marks[cell]}])


def _frozen_lake(env: Any, listing: Listing) -> ToyTextInfo:
    marks = np.select([env.desc == letter for letter in (b"S", b"G", b"H")], ["start", "goal", "hole"], "")
    events = {name: marks.ravel()[listing.next_state] == name for name in ("goal", "hole")}
    return ToyTextInfo(events, ("left", "down", "right", "up"), _plain_grid(marks))


def _cliff_walking(env: Any, listing: Listing) -> ToyTextInfo:
    marks = np.full(env.shape, "", "U5")
    marks[-1], marks[-1, 0], marks[-1, -1] = "cliff", "start", "goal"
    events = {"goal": listing.terminated, "cliff": listing.fitness < -1}
    return ToyTextInfo(events, ("up", "right", "down", "left"), _plain_grid(marks))


def _taxi(env: Any, listing: Listing) -> ToyTextInfo:
    fences = np.argwhere(env.desc[1:-1, 2:-1:2] == b"|").tolist()
    grid = Grid((5, 5), thin_walls=frozenset((Cell(row, column), Cell(row, column + 1)) for row, column in fences))
    cells = [Cell(*tuple(env.decode(state))[:2]) for state in range(env.observation_space.n)]
    stops = {Cell(*place): colour for place, colour in zip(env.locs, ("red", "green", "yellow", "blue"), strict=True)}
    events = {"delivery": listing.terminated, "illegal": listing.fitness < -1}
    _, _, passenger, destination = np.array([list(env.decode(state)) for state in range(len(cells))]).T
    places = np.array([*stops.values(), "taxi"])
    variables = {"passenger": places[passenger], "destination": places[destination]}
    actions = "down", "up", "right", "left", "pick up", "drop off"
    return ToyTextInfo(events, actions, GridMap(grid, cells, [stops]), variables)
