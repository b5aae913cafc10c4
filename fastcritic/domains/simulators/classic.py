"""Gymnasium's classic control tasks, compiled."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic.domains.simulators.dynamics import Dynamics, Spaces, World
from fastcritic.kernels.simulators.classic import STATE_ROWS, TASKS, acting
from fastcritic.kernels.simulators.frame import compile_world


class Names(NamedTuple):
    """What the parts of an environment's observations and actions are called."""

    variables: tuple[str, ...]
    actions: tuple[str, ...]


_PUSHES, _CAR = ("left", "none", "right"), ("position", "velocity")
_JOINTS = ("cos_shoulder", "sin_shoulder", "cos_elbow", "sin_elbow", "shoulder_velocity", "elbow_velocity")
NAMES = {  # by the name of Gymnasium's class
    "MountainCarEnv": Names(_CAR, _PUSHES),
    "Continuous_MountainCarEnv": Names(_CAR, ("force",)),
    "CartPoleEnv": Names((*_CAR, "angle", "angular_velocity"), ("left", "right")),
    "PendulumEnv": Names(("cos_angle", "sin_angle", "angular_velocity"), ("torque",)),
    "AcrobotEnv": Names(_JOINTS, _PUSHES),
    "LunarLander": Names(
        ("x", "y", "x_velocity", "y_velocity", "angle", "angular_velocity", "left_leg", "right_leg"),
        ("none", "left", "main", "right"),
    ),
}
# Where a variable's bounds are infinite, or far wider than an episode ever goes.
RANGES = {"CartPoleEnv": ((-2.4, 2.4), (-3.0, 3.0), (-0.21, 0.21), (-3.5, 3.5))}


@dataclass(frozen=True)
class Classic(Dynamics):
    """One of `TASKS`."""

    task: str
    spaces: Spaces
    is_compiled = True

    @property
    def digest(self) -> str:  # type: ignore[override]
        return self.task

    def world(
        self, frame: NDArray[np.float64], counters: NDArray[np.uint64], environments: Sequence[Mapping[str, float]]
    ) -> World:
        return World(_address(self.task, self.spaces))


@functools.cache
def _address(task: str, spaces: Spaces) -> int:
    rows = spaces.rows
    return compile_world(acting(TASKS[task], rows.after, rows.own), rows.legal, f"{task} {rows}")


def classic_dynamics(env: Any, spaces: Spaces) -> Classic | None:
    """The compiled form of an environment without wrappers, if it is one of Gymnasium's own, unchanged.

    `env` is run, so it should be a copy.
    """
    kind = type(env)
    if kind.__name__ not in TASKS or not kind.__module__.startswith("gymnasium.envs.classic_control."):
        return None
    running = {"state", "steps_beyond_terminated", "last_u", "render_mode", "screen", "surf", "clock", "isopen", "spec"}
    fresh = kind()
    for name in vars(env).keys() - running - {"_np_random", "_np_random_seed", "metadata"}:
        if not (hasattr(fresh, name) and np.array_equal(_plain(getattr(env, name)), _plain(getattr(fresh, name)))):
            return None
    return Classic(kind.__name__, spaces._replace(n_own=STATE_ROWS)) if _steps_alike(env) else None


def _plain(value: Any) -> Any:
    return repr(value) if hasattr(value, "sample") else value  # a space


def _steps_alike(env: Any) -> bool:
    """Whether some steps agree with ours. That finds a changed class, or another release's equations."""
    task, states, actions, found = TASKS[type(env).__name__], [], [], []
    env.action_space.seed(0)
    for episode in range(8):
        env.reset(seed=episode)
        if (abs(env.state - task.centre[: len(env.state)]) > np.add(task.spread, 1e-6)[: len(env.state)]).any():
            return False
        for _ in range(40):
            states.append(np.pad(np.array(env.state, float), (0, STATE_ROWS - len(env.state))))
            actions.append(action := env.action_space.sample())
            observation, reward, terminated, truncated, _ = env.step(action)
            found.append([*observation, reward, terminated, truncated])
            if terminated:
                break
    state, fitness, terminated = task.step(tuple(np.transpose(states)), np.ravel(actions).astype(float))
    return np.allclose(np.transpose([*task.observe(state), fitness, terminated, 0 * fitness]), found, 1e-5, 1e-6)
