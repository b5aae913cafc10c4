"""A critic, which is a reward function: its weights, its signals and its file."""

from fastcritic.critics.critic import SIGNAL, Critic, FunctionCritic, RandomCritic, critic_from
from fastcritic.critics.rules import RULES
from fastcritic.critics.signals import in_order, listed, spelling
