"""Channels: named numbers that describe a state, for the signals that sense or regulate them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastcritic._support.errors import InputError
from fastcritic.domains.grid import GridMap

_LARGEST = 1e12


class Channel(NamedTuple):
    """A number that describes each state, for the signals that sense or regulate it.

    Attributes:
        values: A function of a state, or a number for each state.
        set_point: The value that the agent should keep it at. With one, the channel is regulated.
        cue: Whether this is a warning: it is nonzero in a state whose next step disturbs the regulated channels.
    """

    values: Any
    set_point: float | None = None
    cue: bool = False

    def has_role(self, role: str) -> bool:
        """Whether a signal that reads channels of some role reads this one.

        Args:
            role: "sensed", "regulated" or "cue".

        Returns:
            True if the channel has that role.
        """
        return {"sensed": not self.cue, "regulated": self.set_point is not None, "cue": self.cue}[role]


ChannelLike = Channel | Callable[[Any], float] | Sequence[float]


def tabulate_channels(given: Mapping[str, ChannelLike], states: Sequence[Hashable]) -> dict[str, Channel]:
    """The validated channels, each with a read-only array of its value in every state."""
    channels = {}
    for name, each in given.items():
        channel = each if isinstance(each, Channel) else Channel(each)
        if not isinstance(name, str) or name != name.strip() or not name or set(name) & set("(),=+"):
            raise InputError(f"A channel cannot be called {name!r}: signals name it among the marks ( ) , = +.")
        listed = list(map(channel.values, states)) if callable(channel.values) else channel.values
        try:
            values = np.array(listed, float)
            fits = values.shape == (len(states),) and (abs(values - (channel.set_point or 0)) <= _LARGEST).all()
        except (TypeError, ValueError):
            fits = False
        if not fits:
            wanted = f"a number for each of the {len(states):,} states, within {_LARGEST:g} of its set point"
            raise InputError(f"The channel {name!r} should give {wanted}.")
        values.flags.writeable = False
        channels[name] = channel._replace(values=values)
    return channels


def grid_channels(grid: GridMap | None) -> dict[str, Channel]:
    """The agent's `row` and `column`, which every domain on a grid has as channels."""
    if grid is None:
        return {}
    rows, columns = np.array(grid.cell_of_state, float).T
    return {"row": Channel(rows), "column": Channel(columns)}
