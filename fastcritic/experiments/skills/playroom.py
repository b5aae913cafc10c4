"""The playroom, in which each skill needs the ones before it: light, music, bell, and at last the monkey's cry."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from fastcritic.agents import QLearning
from fastcritic.domains import FiniteDomain, Transition
from fastcritic.domains.finite.defaults import customise
from fastcritic.domains.loaders.function import Outcome, explore

OBJECTS = ("switch", "blue", "red", "ball", "bell")
ACTIONS = ("look around", "eye to hand", "eye to marker", "hand to eye", "marker to eye", "use")


class Room(NamedTuple):
    """A state of the playroom. The bell and the monkey sound for one step."""

    eye: str
    hand: str
    marker: str
    light: bool = False
    music: bool = False
    bell: bool = False
    monkey: bool = False


def _used(room: Room) -> Room:
    if room.eye != room.hand:
        return room
    if room.hand == "switch":
        return room._replace(light=not room.light)
    if room.hand in ("blue", "red") and room.light:
        return room._replace(music=room.hand == "blue")
    if room.hand == "ball" and room.marker == "bell":
        return room._replace(bell=True, monkey=room.music and not room.light)
    return room


def _after(room: Room, action: str) -> list[Room]:
    """The equally likely results of an action."""
    room = room._replace(bell=False, monkey=False)
    if action == "look around":
        return [room._replace(eye=seen) for seen in OBJECTS]
    if action == "use":
        return [_used(room)]
    moved, target = action.split(" to ")
    return [room._replace(**{moved: getattr(room, target)})]


_EVENTS: dict[str, Callable[[Transition], bool]] = {
    "light on": lambda step: step.next_state.light > step.state.light,
    "light off": lambda step: step.next_state.light < step.state.light,
    "music on": lambda step: step.next_state.music > step.state.music,
    "music off": lambda step: step.next_state.music < step.state.music,
    "bell": lambda step: step.next_state.bell,
    "monkey": lambda step: step.next_state.monkey,
}


@functools.cache
def playroom(resets: bool = True) -> FiniteDomain:
    """The playroom as a domain. The monkey's cry pays 1 and, if the room `resets`, makes it dark and silent again."""

    def outcomes(room: Room, action: str) -> list[Outcome]:
        ends = _after(room, action)
        return [Outcome(1 / len(ends), end, float(end.monkey), resets and end.monkey) for end in ends]

    starts = [Room(eye, hand, marker) for eye in OBJECTS for hand in OBJECTS for marker in OBJECTS]
    states, environments = explore([outcomes], ACTIONS, starts)
    domain = FiniteDomain(
        name="playroom" if resets else "endless-playroom",
        environments=environments,
        states=states,
        actions=ACTIONS,
        steps=100_000,
        agent=QLearning(alpha=0.1, gamma=0.99, epsilon=0.1),
    )
    return customise(domain, events=_EVENTS)
