"""The step rate with each signal on alone, and of each learner, beside the plain kernel's. One core."""

import functools
from typing import Any

import fastcritic as fc
from bench.timing import in_turns
from fastcritic.critics.signals import catalogue

_REPEATS = 5
_LEARNERS = ("q-learning", "sarsa", "actor-critic", "dyna-q", "dyna-q+", "td-delta-pi", "entropy-balance")


def _world() -> fc.FiniteDomain:
    """Hunger-thirst, with two regulated channels and a cue beside its row and column, so that every signal runs."""
    channels = {
        "hungry": fc.Channel(lambda state: not state.fed, set_point=0),
        "thirsty": fc.Channel(lambda state: state.thirsty, set_point=0),
        "cue": fc.Channel(lambda state: state.fed, cue=True),
    }
    return fc.domain("hunger-thirst").replace(channels=channels)


def _rates(world: fc.FiniteDomain, critics: list[fc.Critic], lifetimes: int, steps: int) -> list[float]:
    """Millions of steps a second, at best."""

    def seconds(critic: fc.Critic) -> float:
        return fc.evaluate(world, critic, lifetimes=lifetimes, steps=steps, curve_points=0, jobs=1).seconds

    clocks = (functools.partial(seconds, critic) for critic in critics)
    return [lifetimes * steps / min(times) / 1e6 for times in in_turns(*clocks, repeats=_REPEATS)]


def run(quick: bool = False) -> list[dict[str, Any]]:
    world, (lifetimes, steps) = _world(), (8, 200) if quick else (96, 75_000)
    plain = fc.Critic({"fitness": 1.1, "step": -0.1})
    rivals = {}
    for row in catalogue()[: 1 if quick else None]:
        sensing = "of=" in row["settings"] and "band" not in row["settings"]
        rivals[row["signal"]] = plain.replace(signals={row["signal"] + "(of=row+column)" * sensing: 1e-4})
    rivals |= {name: plain.replace(agent={"name": name}) for name in _LEARNERS[: 1 if quick else None]}
    rows = []
    for name, critic in rivals.items():
        own, usual = _rates(world, [critic, plain], lifetimes, steps)
        kind = "signal" if critic.signals else "learner"
        rows.append({"kind": kind, "name": name, "million_steps_a_second": own, "share_of_plain": own / usual})
    return rows
