"""The dynamics of Gymnasium's classic control tasks, on lane values.

Each has `step(state, action) -> (state, fitness, terminated)` and `observe(state) -> variables`.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from fastcritic.kernels.compiler import inline
from fastcritic.kernels.elementary import one_where, polynomial
from fastcritic.kernels.simd.arithmetic import full, maximum, minimum, multiply_add, where
from fastcritic.kernels.simd.types import Array, Mask, Reals
from fastcritic.kernels.simulators import frame as at
from fastcritic.kernels.simulators.frame import draw_uniform, get, put

State: TypeAlias = tuple[Reals, Reals, Reals, Reals]  # a smaller one is padded
Step: TypeAlias = tuple[State, Reals, Mask]
STATE_ROWS = 4

_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(9)))  # sin(x) / x, in powers of x**2
_ROUNDER = 1.5 * 2.0**52


@inline
def _nearest(x: Reals) -> Reals:
    return (x + _ROUNDER) - _ROUNDER


@inline
def _sin(x: Reals) -> Reals:
    half_turns = _nearest(x * (1 / math.pi))
    rest = multiply_add(half_turns, -math.pi, x)
    sine = rest * polynomial(rest * rest, _SINE)
    return where(_nearest(half_turns * 0.5) == half_turns * 0.5, sine, -sine)


@inline
def _cos(x: Reals) -> Reals:
    return _sin(x + math.pi / 2)


@inline
def _wrapped(angle: Reals) -> Reals:
    return angle - _nearest(angle * (0.5 / math.pi)) * (2 * math.pi)


@inline
def _clipped(x: Reals, low: float, high: float) -> Reals:
    return minimum(high, maximum(low, x))


@inline
def _drive(state: State, push: Reals) -> State:
    position, velocity, unused, _ = state
    velocity = _clipped(velocity + (push - 0.0025 * _cos(3.0 * position)), -0.07, 0.07)
    position = _clipped(position + velocity, -1.2, 0.6)
    return position, where((position == -1.2) & (velocity < 0.0), 0.0, velocity), unused, unused


@inline
def _mountain_car(state: State, action: Reals) -> Step:
    state = _drive(state, (action - 1.0) * 0.001)
    return state, full(action, -1.0), (state[0] >= 0.5) & (state[1] >= 0.0)


@inline
def _continuous_car(state: State, force: Reals) -> Step:
    state = _drive(state, force * 0.0015)
    arrived = (state[0] >= 0.45) & (state[1] >= 0.0)
    return state, 100.0 * one_where(arrived, force) - 0.1 * force * force, arrived


@inline
def _cart_pole(state: State, action: Reals) -> Step:
    """Barto, Sutton and Anderson (1983): a cart of 1 kg, and a pole of 0.1 kg and 1 m, in Euler steps of 20 ms."""
    position, velocity, angle, spin = state
    sine, cosine = _sin(angle), _cos(angle)
    thrust = (20.0 * action - 10.0 + 0.05 * spin * spin * sine) / 1.1
    turning = (9.8 * sine - cosine * thrust) / (0.5 * (4 / 3 - 0.1 / 1.1 * cosine * cosine))
    speeding = thrust - 0.05 / 1.1 * turning * cosine
    state = position + 0.02 * velocity, velocity + 0.02 * speeding, angle + 0.02 * spin, spin + 0.02 * turning
    return state, full(action, 1.0), (abs(state[0]) > 2.4) | (abs(state[2]) > math.pi / 15)


@inline
def _pendulum(state: State, torque: Reals) -> Step:
    angle, spin, unused, _ = state
    tilt = _wrapped(angle)
    cost = tilt * tilt + 0.1 * spin * spin + 0.001 * torque * torque
    spin = _clipped(spin + 0.05 * (15.0 * _sin(angle) + 3.0 * torque), -8.0, 8.0)
    return (angle + 0.05 * spin, spin, unused, unused), -cost, cost < 0.0


@inline
def _acrobot_rates(state: State, torque: Reals) -> State:
    """Sutton and Barto's (1998) equations, for links of unit mass, length and inertia."""
    shoulder, elbow, swing, bend = state
    sine, cosine = _sin(elbow), _cos(elbow)
    inertia, coupling = 3.5 + cosine, 1.25 + 0.5 * cosine
    outer = 4.9 * _sin(shoulder + elbow)
    inner = 14.7 * _sin(shoulder) - sine * bend * (0.5 * bend + swing) + outer
    share = coupling / inertia
    bending = (torque + share * inner - 0.5 * swing * swing * sine - outer) / (1.25 - share * coupling)
    return swing, bend, -(coupling * bending + inner) / inertia, bending


@inline
def _moved(state: State, rate: State, time: float) -> State:
    return state[0] + time * rate[0], state[1] + time * rate[1], state[2] + time * rate[2], state[3] + time * rate[3]


@inline
def _acrobot(state: State, action: Reals) -> Step:
    """One Runge-Kutta step of 0.2 s."""
    probe = end = state
    for share, ahead in ((1 / 6, 0.1), (1 / 3, 0.1), (1 / 3, 0.2), (1 / 6, 0.0)):
        rate = _acrobot_rates(probe, action - 1.0)
        probe, end = _moved(state, rate, ahead), _moved(end, rate, 0.2 * share)
    swing, bend = _clipped(end[2], -4 * math.pi, 4 * math.pi), _clipped(end[3], -9 * math.pi, 9 * math.pi)
    is_high = _cos(end[0]) + _cos(end[0] + end[1]) < -1.0
    return (_wrapped(end[0]), _wrapped(end[1]), swing, bend), one_where(is_high, action) - 1.0, is_high


@inline
def _first_two(state: State) -> tuple[Reals, ...]:
    return state[0], state[1]


@inline
def _whole(state: State) -> tuple[Reals, ...]:
    return state


@inline
def _one_joint(state: State) -> tuple[Reals, ...]:
    return _cos(state[0]), _sin(state[0]), state[1]


@inline
def _two_joints(state: State) -> tuple[Reals, ...]:
    return _cos(state[0]), _sin(state[0]), _cos(state[1]), _sin(state[1]), state[2], state[3]


class Task(NamedTuple):
    """A task's equations. Each part of a start state is uniform within `spread` of `centre`."""

    step: Callable[[State, Reals], Step]
    observe: Callable[[State], tuple[Reals, ...]]
    centre: tuple[float, ...]
    spread: tuple[float, ...]


_ORIGIN = (0.0, 0.0, 0.0, 0.0)
TASKS = {  # by the name of Gymnasium's class
    "MountainCarEnv": Task(_mountain_car, _first_two, (-0.5, 0.0, 0.0, 0.0), (0.1, 0.0, 0.0, 0.0)),
    "Continuous_MountainCarEnv": Task(_continuous_car, _first_two, (-0.5, 0.0, 0.0, 0.0), (0.1, 0.0, 0.0, 0.0)),
    "CartPoleEnv": Task(_cart_pole, _whole, _ORIGIN, (0.05,) * 4),
    "PendulumEnv": Task(_pendulum, _one_joint, _ORIGIN, (math.pi, 1.0, 0.0, 0.0)),
    "AcrobotEnv": Task(_acrobot, _two_joints, _ORIGIN, (0.1,) * 4),
}


def acting(task: Task, after: int, own: int) -> Callable[..., Any]:
    """The task as a world, whose variables begin at the row `after`, and whose state at `own`."""
    step, observe, centre, spread = task

    @inline
    def act(frame: Array, counters: Array, resetting: int) -> int:
        if resetting:
            ended = get(frame, at.ENDED) > 0.0
            for part in range(STATE_ROWS):
                drawn = centre[part] + spread[part] * (2.0 * draw_uniform(counters, at.OF_WORLD, ended) - 1.0)
                put(frame, own + part, where(ended, drawn, get(frame, own + part)))
        state = get(frame, own), get(frame, own + 1), get(frame, own + 2), get(frame, own + 3)
        if not resetting:
            state, fitness, terminated = step(state, get(frame, at.ACTION))
            put(frame, at.FITNESS, fitness)
            put(frame, at.TERMINATED, one_where(terminated, fitness))
            for part in range(STATE_ROWS):
                put(frame, own + part, state[part])
        variables = observe(state)
        for variable in range(len(variables)):
            put(frame, after + variable, variables[variable])
        return 0

    return act
