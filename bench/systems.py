"""Each experiment beside its plain NumPy twin on one core, and inverse RL beside the irl-maxent package."""

import importlib
from importlib.util import find_spec
from typing import Any
from unittest import mock

import numpy as np

import fastcritic as fc
from bench.timing import least_seconds, seconds_of, timed
from fastcritic.experiments import experiment_type
from fastcritic.experiments.base import RunContext
from fastcritic.inverse import infer

_QUICK = {"steps": 400, "episodes": 2, "attempts": 10, "tests": 10, "play": 100}
_SYSTEMS: list[tuple[str, dict[str, Any], str]] = [
    ("subgoals", {}, "skills"),
    ("playroom", {}, "skills"),
    ("competence", {}, "skills"),
    ("activities", {}, "robots"),
    ("curiosity", {"robot": "simple"}, "robots"),
    ("curiosity", {"robot": "playground"}, "robots"),
    ("homeokinesis", {"robot": "box"}, "robots"),
    ("behaviours", {}, "robots"),
]


def _row(system: str, own: float, peer: str, theirs: float) -> dict[str, Any]:
    return {"system": system, "seconds": own, "peer": peer, "peer_seconds": theirs, "speed_up": theirs / own}


def _beside_twin(name: str, given: dict[str, Any], home: str, quick: bool) -> dict[str, Any]:
    """One whole lifetime under the default settings, with the same random draws on both sides."""
    kind = experiment_type(name)
    settings: Any = kind(**given, **{key: size for key, size in _QUICK.items() if quick and key in kind.model_fields})
    twin = getattr(importlib.import_module(f"tests.twins.{home}"), name)
    chance = importlib.import_module("tests.twins.chance").Chance(0, 0)
    own = least_seconds(lambda: settings.lives(0, range(1), jobs=1), 2 if quick else 10)  # the first compiles
    frozen = [settings.snapshots(RunContext.of(0, 0))] if name == "behaviours" else []  # its twin is spared the play
    theirs = seconds_of(lambda: list(twin(settings, *frozen, chance)))
    return _row(" ".join([name, *given.values()]), own, "NumPy twin", theirs)


def _beside_irl_maxent(size: int, repeats: int) -> dict[str, Any]:
    """The package's own example: an icy grid, 200 demonstrations, a weight for each state and a discount of 0.7."""
    system = f"inverse RL {size}x{size}"
    if find_spec("irl_maxent") is None:
        return {"system": system, "peer": "irl-maxent", "skipped": "irl-maxent is not installed"}
    gridworld, maxent, optimizer, solver, trajectory = (
        importlib.import_module(f"irl_maxent.{name}")
        for name in ("gridworld", "maxent", "optimizer", "solver", "trajectory")
    )
    world, last = gridworld.IcyGridWorld(size, p_slip=0.2), size * size - 1
    reward = np.zeros(size * size)
    reward[[2 * size - 2, last]] = 0.65, 1.0
    values = solver.value_iteration(world.p_transition, reward, 0.7, eps=1e-9)
    expert = trajectory.stochastic_policy_adapter(solver.stochastic_policy_from_value(world, values, lambda x: x**5))
    with mock.patch.object(np.random, "choice", np.random.default_rng(0).choice):  # it draws from the global state
        episodes = list(trajectory.generate_trajectories(200, world, expert, 0, [last]))
    shown = [episode.transitions() for episode in episodes]
    state, action, _ = np.concatenate(shown).T

    with mock.patch.object(np, "float", float, create=True):  # it predates NumPy 1.24
        climb = optimizer.ExpSga(lr=optimizer.linear_decay(lr0=0.2))
        arguments = np.eye(size * size), [last], episodes, climb, optimizer.Constant(1.0), 0.7
        found, theirs = timed(lambda: maxent.irl_causal(world.p_transition, *arguments))
        their_policy = maxent.local_causal_action_probabilities(world.p_transition, [last], found, 0.7)

    transitions = world.p_transition.transpose(0, 2, 1)
    domain = fc.from_arrays(transitions, transitions @ reward, start=[0], terminal=[last])
    own = least_seconds(lambda: infer(domain, shown, features="state", gamma=0.7), repeats)
    policy = infer(domain, shown, features="state", gamma=0.7).policies[0]
    fits = {"log_likelihood": policy, "peer_log_likelihood": their_policy}
    return _row(system, own, "irl-maxent", theirs) | {
        name: float(np.log(chances[state, action]).mean()) for name, chances in fits.items()
    }


def run(quick: bool = False) -> list[dict[str, Any]]:
    rows = [_beside_twin(*system, quick) for system in _SYSTEMS]
    return [*rows, _beside_irl_maxent(3, 2) if quick else _beside_irl_maxent(5, 5)]
