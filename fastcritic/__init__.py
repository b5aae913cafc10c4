"""Find the reward under which a tabular learner does best, by simulating whole lifetimes fast."""

import ast
import functools
import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"
# Stored lifetimes are keyed by this: the last version in which a seed gave other lifetimes in every domain.
LIFETIMES_VERSION = "0.2.0"

# The public names. Type checkers read this block, and so does `_public_names`.
if TYPE_CHECKING:
    from fastcritic import gym as gym
    from fastcritic import plot as plot
    from fastcritic import plugins as plugins
    from fastcritic._support.errors import InputError as InputError
    from fastcritic.agents import Decay as Decay
    from fastcritic.agents import DynaQ as DynaQ
    from fastcritic.agents import DynaQPlus as DynaQPlus
    from fastcritic.agents import EntropyBalance as EntropyBalance
    from fastcritic.agents import ExpectedSarsa as ExpectedSarsa
    from fastcritic.agents import QLearning as QLearning
    from fastcritic.agents import TDDeltaPi as TDDeltaPi
    from fastcritic.critics.critic import Critic as Critic
    from fastcritic.critics.critic import RandomCritic as RandomCritic
    from fastcritic.domains.channels import Channel as Channel
    from fastcritic.domains.critics import load_critic as load_critic
    from fastcritic.domains.domain import Domain as Domain
    from fastcritic.domains.finite.changes import changing as changing
    from fastcritic.domains.finite.combine import combine as combine
    from fastcritic.domains.finite.combine import generate as generate
    from fastcritic.domains.finite.domain import FiniteDomain as FiniteDomain
    from fastcritic.domains.finite.features import Transition as Transition
    from fastcritic.domains.finite.mdp import MDP as MDP
    from fastcritic.domains.finite.solution import Solution as Solution
    from fastcritic.domains.finite.solution import solve as solve
    from fastcritic.domains.loaders.arrays import from_arrays as from_arrays
    from fastcritic.domains.loaders.function import Outcome as Outcome
    from fastcritic.domains.loaders.function import from_function as from_function
    from fastcritic.domains.loaders.gym_table import from_gymnasium as from_gymnasium
    from fastcritic.domains.loaders.table import from_table as from_table
    from fastcritic.domains.loaders.text_map import from_map as from_map
    from fastcritic.domains.loading import load_domain
    from fastcritic.engine.meter import SignalMeter as SignalMeter
    from fastcritic.evaluation.comparison import evaluate as evaluate
    from fastcritic.evaluation.report import Report as Report
    from fastcritic.experiments import experiment as experiment
    from fastcritic.explanation import explain as explain
    from fastcritic.inverse import infer as infer
    from fastcritic.optimizers.differentiable import CriticFunction as CriticFunction
    from fastcritic.optimizers.driver import optimize as optimize
    from fastcritic.optimizers.objective import Objective as Objective
    from fastcritic.optimizers.result import Optimized as Optimized
    from fastcritic.sensorimotor import Robot as Robot
    from fastcritic.sweeps import load_sweep as load_sweep
    from fastcritic.sweeps import sweep as sweep

    domain = load_domain


@functools.cache
def _public_names() -> dict[str, tuple[str, str]]:
    """The module and the attribute behind each name in the block above."""
    names: dict[str, tuple[str, str]] = {}
    [block] = [each for each in ast.parse(Path(__file__).read_bytes()).body if isinstance(each, ast.If)]
    for statement in block.body:
        match statement:
            case ast.ImportFrom(module=str(module), names=imported):
                names |= {each.name: (module, each.name) for each in imported}
            case ast.Assign(targets=[ast.Name(id=alias)], value=ast.Name(id=original)):
                names[alias] = names.pop(original)
    return names


def __getattr__(name: str) -> Any:
    """Import a name on first use, so that `fastcritic --help` waits for neither Numba nor pandas."""
    if name == "__all__":
        return __dir__()
    if name not in _public_names():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, attribute = _public_names()[name]
    if module == __name__:
        return importlib.import_module(f"{module}.{attribute}")
    return getattr(importlib.import_module(module), attribute)


def __dir__() -> list[str]:
    return [name for name in _public_names() if name != "gym"]  # which needs an optional extra
