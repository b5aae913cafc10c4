"""Find the reward under which a tabular learner does best, by simulating whole lifetimes fast."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"
# Stored lifetimes are keyed by this: the last version in which a seed gave other lifetimes in every domain.
LIFETIMES_VERSION = "0.2.0"

# Each name loads on first use, so that `fastcritic --help` waits for neither Numba nor pandas.
_HOMES = {
    "Channel": "domains.channels:Channel",
    "Critic": "critics.critic:Critic",
    "CriticFunction": "optimizers.differentiable:CriticFunction",
    "Decay": "agents:Decay",
    "Domain": "domains.finite.domain:FiniteDomain",
    "DynaQ": "agents:DynaQ",
    "DynaQPlus": "agents:DynaQPlus",
    "EntropyBalance": "agents:EntropyBalance",
    "ExpectedSarsa": "agents:ExpectedSarsa",
    "InputError": "_support.errors:InputError",
    "MDP": "domains.finite.mdp:MDP",
    "Objective": "optimizers.objective:Objective",
    "Optimized": "optimizers.result:Optimized",
    "Outcome": "domains.loaders.function:Outcome",
    "QLearning": "agents:QLearning",
    "RandomCritic": "critics.critic:RandomCritic",
    "Report": "evaluation.report:Report",
    "Robot": "sensorimotor:Robot",
    "SignalMeter": "engine.meter:SignalMeter",
    "Solution": "domains.finite.solution:Solution",
    "TDDeltaPi": "agents:TDDeltaPi",
    "Transition": "domains.finite.features:Transition",
    "changing": "domains.finite.changes:changing",
    "combine": "domains.finite.combine:combine",
    "domain": "domains.loading:load_domain",
    "evaluate": "evaluation.comparison:evaluate",
    "experiment": "experiments:experiment",
    "explain": "explanation:explain",
    "from_arrays": "domains.loaders.arrays:from_arrays",
    "from_function": "domains.loaders.function:from_function",
    "from_gymnasium": "domains.loaders.gym_table:from_gymnasium",
    "from_map": "domains.loaders.text_map:from_map",
    "from_table": "domains.loaders.table:from_table",
    "generate": "domains.finite.combine:generate",
    "gym": "gym:",
    "infer": "inverse:infer",
    "load_critic": "domains.critics:load_critic",
    "load_sweep": "sweeps:load_sweep",
    "optimize": "optimizers.driver:optimize",
    "plot": "plot:",
    "plugins": "plugins:",
    "solve": "domains.finite.solution:solve",
    "sweep": "sweeps:sweep",
}
__all__ = [name for name in _HOMES if name != "gym"]  # which needs an optional extra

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
    from fastcritic.domains.finite.changes import changing as changing
    from fastcritic.domains.finite.combine import combine as combine
    from fastcritic.domains.finite.combine import generate as generate
    from fastcritic.domains.finite.domain import FiniteDomain as Domain  # noqa: F401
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


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module_name, attribute = _HOMES[name].split(":")
    module = importlib.import_module(f"{__name__}.{module_name}")
    return getattr(module, attribute) if attribute else module


def __dir__() -> list[str]:
    return __all__
