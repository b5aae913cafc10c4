"""Exact solvers for one environment: what an agent that already knew it could do."""

from fastcritic.domains.finite.solvers.average import average_reward as average_reward
from fastcritic.domains.finite.solvers.average import best_rate as best_rate
from fastcritic.domains.finite.solvers.discounted import Values as Values
from fastcritic.domains.finite.solvers.discounted import best_value as best_value
from fastcritic.domains.finite.solvers.discounted import discounted_values as discounted_values
from fastcritic.domains.finite.solvers.discounted import greedy_policy as greedy_policy
from fastcritic.domains.finite.solvers.discounted import policy_values as policy_values
from fastcritic.domains.finite.solvers.horizon import best_return as best_return
from fastcritic.domains.finite.solvers.horizon import best_total as best_total
from fastcritic.domains.finite.solvers.models import QUICK as QUICK
from fastcritic.domains.finite.solvers.models import steps_to as steps_to
