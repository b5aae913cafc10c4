"""Tasks. `domain` says what every one offers, and `loading` is what `fastcritic.domain` calls.

finite/   domains whose environments are tables, and their exact solvers
simulators/  domains that can only be stepped
builtin/  one file for each built-in world, or family of worlds
loaders/  one file for each way to bring in a world of one's own
"""

from fastcritic.domains.builtin import BUILT_IN
from fastcritic.domains.critics import (
    CriticLike,
    as_rules,
    baselines,
    critic_features,
    critic_rewards,
    fixed_critic,
    load_critic,
)
from fastcritic.domains.domain import Domain, named_critics, run_settings
from fastcritic.domains.finite.ceilings import lifetimes_needed
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.features import FeatureSet, Transition
from fastcritic.domains.finite.mdp import MDP, RESTART
from fastcritic.domains.finite.tables import distinct_rows
from fastcritic.domains.kinds import AnyDomain, Loaded
from fastcritic.domains.loading import GYM_PREFIX, DomainLike, load_any_domain, load_domain
from fastcritic.domains.objectives import EPISODE_RETURN, POLICY_VALUE, SCORE_NAMES, TOTAL
from fastcritic.domains.simulators.domain import Simulator
