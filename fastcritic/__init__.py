"""Find the reward under which a tabular learner does best, by simulating whole lifetimes fast."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"
# Stored lifetimes are keyed by this: the last version in which a seed gave other lifetimes in every domain.
LIFETIMES_VERSION = "0.2.0"

# Each name loads on first use, so that `fastcritic --help` waits for neither Numba nor pandas.
_HOMES = {
    "Channel": "domains.channels:Channel",
    "Critic": "critics:Critic",
    "CriticFunction": "optimizers.differentiable:CriticFunction",
    "Decay": "agents:Decay",
    "Domain": "domains.domain:Domain",
    "DynaQ": "agents:DynaQ",
    "DynaQPlus": "agents:DynaQPlus",
    "EntropyBalance": "agents:EntropyBalance",
    "ExpectedSarsa": "agents:ExpectedSarsa",
    "InputError": "errors:InputError",
    "MDP": "mdp:MDP",
    "Objective": "optimizers.objective:Objective",
    "Optimized": "optimizers.result:Optimized",
    "Outcome": "domains.explore:Outcome",
    "QLearning": "agents:QLearning",
    "RandomCritic": "critics:RandomCritic",
    "Report": "report:Report",
    "Robot": "sensorimotor:Robot",
    "SignalMeter": "meter:SignalMeter",
    "Solution": "solution:Solution",
    "TDDeltaPi": "agents:TDDeltaPi",
    "Transition": "features:Transition",
    "changing": "domains.changes:changing",
    "combine": "domains.combine:combine",
    "domain": "domains:load_domain",
    "evaluate": "evaluation:evaluate",
    "experiment": "experiments:experiment",
    "explain": "explanation:explain",
    "from_arrays": "domains.arrays:from_arrays",
    "from_function": "domains.explore:from_function",
    "from_gymnasium": "domains.gym_table:from_gymnasium",
    "from_map": "domains.text_map:from_map",
    "from_table": "domains.table:from_table",
    "generate": "domains.combine:generate",
    "gym": "gym:",
    "infer": "inverse:infer",
    "load_sweep": "sweeps:load_sweep",
    "optimize": "optimizers.driver:optimize",
    "plot": "plot:",
    "plugins": "plugins:",
    "solve": "solution:solve",
    "sweep": "sweeps:sweep",
}
__all__ = [name for name in _HOMES if name != "gym"]  # which needs an optional extra

if TYPE_CHECKING:
    from fastcritic import gym as gym
    from fastcritic import plot as plot
    from fastcritic import plugins as plugins
    from fastcritic.agents import Decay as Decay
    from fastcritic.agents import DynaQ as DynaQ
    from fastcritic.agents import DynaQPlus as DynaQPlus
    from fastcritic.agents import EntropyBalance as EntropyBalance
    from fastcritic.agents import ExpectedSarsa as ExpectedSarsa
    from fastcritic.agents import QLearning as QLearning
    from fastcritic.agents import TDDeltaPi as TDDeltaPi
    from fastcritic.critics import Critic as Critic
    from fastcritic.critics import RandomCritic as RandomCritic
    from fastcritic.domains import load_domain
    from fastcritic.domains.arrays import from_arrays as from_arrays
    from fastcritic.domains.changes import changing as changing
    from fastcritic.domains.channels import Channel as Channel
    from fastcritic.domains.combine import combine as combine
    from fastcritic.domains.combine import generate as generate
    from fastcritic.domains.domain import Domain as Domain
    from fastcritic.domains.explore import Outcome as Outcome
    from fastcritic.domains.explore import from_function as from_function
    from fastcritic.domains.gym_table import from_gymnasium as from_gymnasium
    from fastcritic.domains.table import from_table as from_table
    from fastcritic.domains.text_map import from_map as from_map
    from fastcritic.errors import InputError as InputError
    from fastcritic.evaluation import evaluate as evaluate
    from fastcritic.experiments import experiment as experiment
    from fastcritic.explanation import explain as explain
    from fastcritic.features import Transition as Transition
    from fastcritic.inverse import infer as infer
    from fastcritic.mdp import MDP as MDP
    from fastcritic.meter import SignalMeter as SignalMeter
    from fastcritic.optimizers.differentiable import CriticFunction as CriticFunction
    from fastcritic.optimizers.driver import optimize as optimize
    from fastcritic.optimizers.objective import Objective as Objective
    from fastcritic.optimizers.result import Optimized as Optimized
    from fastcritic.report import Report as Report
    from fastcritic.sensorimotor import Robot as Robot
    from fastcritic.solution import Solution as Solution
    from fastcritic.solution import solve as solve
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
