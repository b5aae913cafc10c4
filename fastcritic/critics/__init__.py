"""A critic, which is a reward function: its weights, its signals and its file."""

from fastcritic.critics.critic import SIGNAL, Critic, RandomCritic, critic_from
from fastcritic.critics.signals import in_order, listed, spelling
