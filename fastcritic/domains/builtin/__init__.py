"""The built-in worlds. To add one, write a file with a function that returns it, and name that function below.

The function's arguments become the domain's parameters, and are validated against their annotations. They must be
hashable, and the domain's `name` must be its key below.
"""

from collections.abc import Callable

from fastcritic.domains.builtin import (
    boxes,
    cued_shock,
    hunger_thirst,
    light_ring,
    mazes,
    river_swim,
    switching_bandit,
    three_rooms,
)
from fastcritic.domains.finite.domain import FiniteDomain

BUILT_IN: dict[str, Callable[..., FiniteDomain]] = {
    "three-rooms": three_rooms.three_rooms,
    "hunger-thirst": hunger_thirst.hunger_thirst,
    "boxes": boxes.boxes,
    "boxes-step": boxes.boxes_step,
    "river-swim": river_swim.river_swim,
    "dyna-maze": mazes.dyna_maze,
    "blocking-maze": mazes.blocking_maze,
    "shortcut-maze": mazes.shortcut_maze,
    "noisy-tv": mazes.noisy_tv,
    "moving-goal": mazes.moving_goal,
    "cued-shock": cued_shock.cued_shock,
    "light-ring": light_ring.light_ring,
    "switching-bandit": switching_bandit.switching_bandit,
}
