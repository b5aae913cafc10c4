"""What is particular to MiniGrid: its state's variables, its actions' names, and a quick way to save its grid."""

from collections.abc import Hashable
from typing import Any

from fastcritic.domains.loaders.snapshots import Snapshots, StateReader, attributes, frozen

ACTIONS = ("left", "right", "forward", "pick up", "drop", "toggle", "done")
COUNTER = "step_count"
NAMED = ("row", "column", "direction", "load", "front")  # kept even where they never change
_OWN = frozenset({"agent_pos", "agent_dir", "carrying", "grid", "room_grid", COUNTER})
_SCENERY = frozenset({"wall", "floor", "goal", "lava"})


def is_minigrid(env: Any) -> bool:
    """Whether the environment is one of MiniGrid's, or derives from one."""
    return any(kind.__name__ == "MiniGridEnv" for kind in type(env.unwrapped).__mro__)


def _thing(thing: Any) -> str:
    """With what a box holds, which MiniGrid's own encoding leaves out."""
    held = f" of {_thing(thing.contains)}" if thing.contains else ""
    return f"{thing.color} {thing.type}{held}"


def _own_variables(env: Any) -> dict[str, Any]:
    """Position, direction, load, what is in front, each door from the top left, and where the other things lie."""
    if isinstance(env, dict):
        return env
    env = env.unwrapped
    grid, (column, row), scenery = env.grid, env.front_pos, ("wall", "floor", "goal", "lava")
    things = [(at, thing) for at, thing in enumerate(grid.grid) if thing is not None and thing.type not in scenery]
    doors = [each for _, each in things if each.type == "door"]
    doors = ["open" if each.is_open else "locked" if each.is_locked else "closed" for each in doors]
    places = [f"{_thing(each)} r{at // grid.width}c{at % grid.width}" for at, each in things if each.type != "door"]
    front = grid.get(column, row) if 0 <= column < grid.width and 0 <= row < grid.height else None
    return {
        "row": int(env.agent_pos[1]),
        "column": int(env.agent_pos[0]),
        "direction": ("east", "south", "west", "north")[env.agent_dir],
        "load": env.carrying.type if env.carrying else "nothing",
        "front": front.type if front else "nothing",
        **({"door": doors[0]} if len(doors) == 1 else {f"door_{at}": each for at, each in enumerate(doors)}),
        **({"doors_open": doors.count("open")} if len(doors) > 1 else {}),
        "things": " and ".join(places + ([f"{_thing(env.carrying)} held"] if env.carrying else [])) or "none",
    }


READING = _thing, _own_variables  # an exported reward holds their source, so they use nothing else


def _other(value: Any) -> Hashable:
    """An attribute of a task. Where it names a thing, that thing's place and state are the grid's to tell."""
    if isinstance(value, list | tuple):
        return tuple(map(_other, value))
    return _thing(value) if hasattr(value, "can_overlap") else frozen(value)


class MiniGridReader(StateReader):
    """MiniGrid's own variables, and then whatever else a task keeps."""

    def parts(self, env: Any) -> dict[str, Hashable]:
        own = _own_variables(env)
        wanted = self.names is None or not own.keys() >= set(self.names)
        return own | {name: _other(value) for name, value in (attributes(env, self.ignored | _OWN) if wanted else ())}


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
