"""Exact solvers for one environment: what an agent that already knew it could do."""

from fastcritic.domains.finite.solvers.average import average_reward, best_rate
from fastcritic.domains.finite.solvers.discounted import best_value, discounted_values, greedy_policy, policy_values
from fastcritic.domains.finite.solvers.horizon import best_return, best_total
from fastcritic.domains.finite.solvers.models import QUICK, steps_to
