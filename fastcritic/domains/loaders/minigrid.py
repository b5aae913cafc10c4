"""What is particular to MiniGrid: its state's variables, its actions' names, and a quick way to save its grid."""

from collections.abc import Hashable
from typing import Any

from fastcritic.domains.loaders.snapshots import Snapshots, StateReader, attributes, frozen

ACTIONS = ("left", "right", "forward", "pick up", "drop", "toggle", "done")
COUNTER = "step_count"
NAMED = ("row", "column", "direction", "load", "front")  # kept even where they never change
_DIRECTIONS = ("east", "south", "west", "north")
_OWN = frozenset({"agent_pos", "agent_dir", "carrying", "grid", "room_grid", COUNTER})
_SCENERY = frozenset({"wall", "floor", "goal", "lava"})


def is_minigrid(env: Any) -> bool:
    """Whether the environment is one of MiniGrid's, or derives from one."""
    return any(kind.__name__ == "MiniGridEnv" for kind in type(env.unwrapped).__mro__)


def _door(door: Any) -> str:
    return "open" if door.is_open else "locked" if door.is_locked else "closed"


def _thing(thing: Any) -> str:
    """With what a box holds, which MiniGrid's own encoding leaves out."""
    held = f" of {_thing(thing.contains)}" if thing.contains else ""
    return f"{thing.color} {thing.type}{held}"


def _other(value: Any) -> Hashable:
    """An attribute of a task. Where it names a thing, that thing's place and state are the grid's to tell."""
    if isinstance(value, list | tuple):
        return tuple(map(_other, value))
    return _thing(value) if hasattr(value, "can_overlap") else frozen(value)


class MiniGridReader(StateReader):
    """Position, direction, load, what is in front, each door from the top left, and where the other things lie."""

    def parts(self, env: Any) -> dict[str, Hashable]:
        inner = env.unwrapped
        cells, width = inner.grid.grid, inner.grid.width
        things = [(at, thing) for at, thing in enumerate(cells) if thing is not None and thing.type not in _SCENERY]
        doors = [_door(thing) for _, thing in things if thing.type == "door"]
        lying = (f"{_thing(thing)} r{at // width}c{at % width}" for at, thing in things if thing.type != "door")
        front = inner.grid.get(*inner.front_pos) if self._has_front(inner) else None
        own: dict[str, Hashable] = {
            "row": int(inner.agent_pos[1]),
            "column": int(inner.agent_pos[0]),
            "direction": _DIRECTIONS[inner.agent_dir],
            "load": inner.carrying.type if inner.carrying else "nothing",
            "front": front.type if front else "nothing",
        }
        own |= {"door": doors[0]} if len(doors) == 1 else {f"door_{at}": each for at, each in enumerate(doors)}
        own |= {"doors_open": doors.count("open")} if len(doors) > 1 else {}
        own["things"] = (
            " and ".join([*lying, *([f"{_thing(inner.carrying)} held"] if inner.carrying else [])]) or "none"
        )
        wanted = self.names is None or not own.keys() >= set(self.names)
        return own | {name: _other(value) for name, value in (attributes(env, self.ignored | _OWN) if wanted else ())}

    @staticmethod
    def _has_front(inner: Any) -> bool:
        column, row = inner.front_pos
        return 0 <= column < inner.grid.width and 0 <= row < inner.grid.height


def snapshots_of(env: Any, ignored: frozenset[str]) -> Snapshots:
    """For a copy that is only explored. It draws no view, and its step count is 0 in each step, so success pays 1."""
    inner = env.unwrapped
    inner.gen_obs, inner.step_count = (lambda: {}), -1
    kind, shape = type(inner.grid), {"width": inner.grid.width, "height": inner.grid.height}
    scenery = [thing if thing is not None and thing.type in _SCENERY else None for thing in inner.grid.grid]

    def rebuilt(others: list[tuple[int, Any]]) -> Any:
        grid = object.__new__(kind)
        vars(grid).update(shape, grid=scenery.copy())
        for at, thing in others:
            grid.grid[at] = thing
        return grid

    def reduce(value: Any) -> Any:
        if type(value) is not kind:
            return NotImplemented
        return rebuilt, ([(at, thing) for at, thing in enumerate(value.grid) if thing is not scenery[at]],)

    return Snapshots(env, ignored | {"room_grid"}, reduce)
