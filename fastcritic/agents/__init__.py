"""The learners. Each file holds one's settings, as a subclass of `Agent`, and its equations, under `@learner`.

A new file here is a new learner: importing this package registers them all.
"""

import importlib
import pkgutil

from fastcritic.agents.actor_critic import ActorCritic
from fastcritic.agents.approximate import Approximator, NetworkLearner
from fastcritic.agents.base import AGENTS, Agent, AgentLike, agent_from, resolve_agent
from fastcritic.agents.dqn import DQN
from fastcritic.agents.dyna import DynaQ, DynaQPlus
from fastcritic.agents.entropy_balance import EntropyBalance
from fastcritic.agents.expected_sarsa import ExpectedSarsa
from fastcritic.agents.ppo import PPO
from fastcritic.agents.q_learning import QLearning
from fastcritic.agents.sarsa import Sarsa
from fastcritic.agents.schedules import Decay, ends
from fastcritic.agents.td_delta_pi import TDDeltaPi
from fastcritic.agents.tile_sarsa import TileSarsa

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
