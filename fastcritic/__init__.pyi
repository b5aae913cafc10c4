# The public names. Type checkers read this file, and so does `__init__.py`.
import typing

if typing.TYPE_CHECKING:  # so that mypy does not take the whole package for one cycle of imports
    from . import gym as gym
    from . import plot as plot
    from . import plugins as plugins
    from ._support.errors import InputError as InputError
    from .agents import DQN as DQN
    from .agents import PPO as PPO
    from .agents import ActorCritic as ActorCritic
    from .agents import Decay as Decay
    from .agents import DynaQ as DynaQ
    from .agents import DynaQPlus as DynaQPlus
    from .agents import EntropyBalance as EntropyBalance
    from .agents import ExpectedSarsa as ExpectedSarsa
    from .agents import QLearning as QLearning
    from .agents import Sarsa as Sarsa
    from .agents import TDDeltaPi as TDDeltaPi
    from .agents import TileSarsa as TileSarsa
    from .critics.critic import Critic as Critic
    from .critics.critic import RandomCritic as RandomCritic
    from .domains.channels import Channel as Channel
    from .domains.critics import load_critic as load_critic
    from .domains.domain import Domain as Domain
    from .domains.finite.changes import changing as changing
    from .domains.finite.combine import combine as combine
    from .domains.finite.combine import generate as generate
    from .domains.finite.domain import FiniteDomain as FiniteDomain
    from .domains.finite.features import Transition as Transition
    from .domains.finite.mdp import MDP as MDP
    from .domains.loaders.arrays import from_arrays as from_arrays
    from .domains.loaders.function import Outcome as Outcome
    from .domains.loaders.function import from_function as from_function
    from .domains.loaders.gym_env import from_gymnasium as from_gymnasium
    from .domains.loaders.table import from_table as from_table
    from .domains.loaders.text_map import from_map as from_map
    from .domains.loading import domain as domain
    from .domains.simulators.domain import Simulator as Simulator
    from .domains.simulators.function import from_simulator as from_simulator
    from .domains.solution import Solution as Solution
    from .domains.solution import solve as solve
    from .engine.meter import SignalMeter as SignalMeter
    from .evaluation.comparison import evaluate as evaluate
    from .evaluation.report import Report as Report
    from .experiments.findings import experiment as experiment
    from .explanation import explain as explain
    from .exports import export as export
    from .inverse import infer as infer
    from .optimizers.differentiable import CriticFunction as CriticFunction
    from .optimizers.driver import optimize as optimize
    from .optimizers.objective import Objective as Objective
    from .optimizers.result import Optimized as Optimized
    from .sensorimotor import Robot as Robot
    from .sweeps import load_sweep as load_sweep
    from .sweeps import sweep as sweep

__version__: str
LIFETIMES_VERSION: str
