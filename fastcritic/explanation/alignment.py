"""How well a reward stands for fitness: by its optimal policy, and by the order in which it puts other policies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastcritic.domains import MDP, FiniteDomain
from fastcritic.domains.finite.solvers import discounted_values, greedy_policy
from fastcritic.explanation.chains import MAX_GAMMA, Chains, Floats, World
from fastcritic.explanation.loops import Payments

_MOST_WORLDS = 3  # in which policies are ordered
_NOISES = (0.0, 0.1, 0.3, 0.6)
_MISTAKES = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7)
_MOST_TARGETS, _MOST_OUTCOMES = 16, 2e5  # the second is over all targets
_TIE = 1e-6  # of the range of a sum over the policies


class Rated(NamedTuple):
    """A behaviour, with its discounted sums from the start.

    Attributes:
        behaviour: In words.
        reward: The critic's.
        fitness: The task's.
    """

    behaviour: str
    reward: float
    fitness: float


class Misranking(NamedTuple):
    """Two behaviours that the reward puts in the wrong order.

    Attributes:
        environment: The index of the one in which it does.
        preferred: That with more reward.
        fitter: That with more fitness.
    """

    environment: int
    preferred: Rated
    fitter: Rated


class Alignment(NamedTuple):
    """How well a reward stands for fitness.

    Attributes:
        score: That of the reward's optimal policy, by the domain's objective. None where it is slow to find.
        ceiling: The best possible score, or None likewise.
        value: The discounted fitness of the reward's optimal policy.
        best_value: The most discounted fitness that is possible.
        agreement: Of the pairs of policies that differ in fitness, the share that the reward orders as fitness does.
            A tie counts as half. None if no two differ.
        policies: How many were ordered, in each environment.
        misranking: The plainest pair that it orders wrongly, or None if there is none.
    """

    score: float | None
    ceiling: float | None
    value: float
    best_value: float
    agreement: float | None
    policies: int
    misranking: Misranking | None


class _Policies:
    """Named policies of one environment, ready to be rated by any reward."""

    def __init__(self, world: World, policies: dict[str, Floats]) -> None:
        self.names, self._chains = list(policies), Chains(world, np.array(list(policies.values())))
        self._counts: dict[float, sparse.csr_array] = {}
        self.fitness = self.sums(world.mdp.fitness, world.gamma)

    def sums(self, payoffs: Floats, gamma: float) -> Floats:
        """Each policy's discounted sum of a payoff for each outcome, from the start."""
        if gamma not in self._counts:
            chains = self._chains
            counts = chains.occupancy(chains.over_nodes(chains.world.mdp.start), gamma)
            shape = len(self.names), len(payoffs)
            self._counts[gamma] = sparse.csr_array((counts, (chains.policy, chains.outcome)), shape=shape)
        sums = self._counts[gamma] @ payoffs
        return np.where(abs(sums) > 1e-12 * abs(payoffs).max(), sums, 0.0)


def _with_noise(world: World, name: str, policy: Floats) -> dict[str, Floats]:
    uniform = world.uniform.policies[0]
    return {
        f"{name}, with {noise:.0%} random actions" if noise else name: (1 - noise) * policy + noise * uniform
        for noise in _NOISES
    }


def _spread(domain: FiniteDomain, world: World, seed: int) -> _Policies:
    """Policies from the best to the worst, and those that make for some one state. No critic has a say in them."""
    mdp, rng = world.mdp, np.random.default_rng([seed, world.index])
    best, uniform = world.best.policies[0], world.uniform.policies[0]
    worst = greedy_policy(discounted_values(mdp, world.gamma, -mdp.fitness).best)
    policies = _with_noise(world, "the best policy for fitness", best) | {"acting at random": uniform}
    policies |= _with_noise(world, "the worst policy for fitness", worst)
    for part in _MISTAKES:
        habits = greedy_policy(np.where(mdp.legal_actions, rng.random(best.shape), -1))
        name = f"the best policy, with a fixed random action in {part:.0%} of states"
        policies[name] = np.where(rng.random((mdp.n_states, 1)) < part, habits, best)
    targets = np.unique(mdp.next_state[world.outcomes])
    most = int(np.clip(_MOST_OUTCOMES / len(mdp.probability), 2, _MOST_TARGETS))
    for target in rng.permutation(targets[targets >= 0])[:most].tolist():
        wanted = discounted_values(mdp, min(world.gamma, 0.95), (mdp.next_state == target).astype(float))
        policies[f"making for {domain.label(target)}"] = greedy_policy(wanted.best)
    return _Policies(world, policies)


class Aligner:
    """Measures the alignment of any number of critics in one domain."""

    def __init__(self, domain: FiniteDomain, steps: int, seed: int) -> None:
        self.domain, self.steps, self.seed = domain, steps, seed
        self._spreads: dict[int, _Policies] = {}

    def __call__(self, payments: Sequence[Payments], gamma: float) -> Alignment:
        """`payments` are the critic's in each environment that there is time for, and `gamma` is its learner's."""
        optimal = [each.optimal_policy(gamma) for each in payments]
        values, best = np.zeros((2, len(payments)))
        for at, (each, policy) in enumerate(zip(payments, optimal, strict=True)):
            world, chains = each.world, Chains(each.world, policy[None])
            values[at] = chains.over_nodes(world.mdp.start) @ chains.values(world.mdp.fitness, world.gamma)
            best[at] = world.mdp.start @ world.best_values
        shares = np.array([each.world.share for each in payments]) + 1e-300
        chosen = np.unique(np.linspace(0, len(payments) - 1, _MOST_WORLDS).round().astype(int)).tolist()
        orders = [self._order(payments[at], optimal[at], min(gamma, MAX_GAMMA)) for at in chosen]
        pairs = sum(order.pairs for order in orders)
        return Alignment(
            score=self._score(optimal),
            ceiling=self.domain.ceiling(self.steps),
            value=float(np.average(values, weights=shares)),
            best_value=float(np.average(best, weights=shares)),
            agreement=sum(order.agreeing for order in orders) / pairs if pairs else None,
            policies=orders[0].policies,
            misranking=max(orders, key=lambda order: order.plainness).misranking,
        )

    def _score(self, policies: Sequence[Floats]) -> float | None:
        """The ceiling of the worlds in which the policies leave nothing to choose."""
        domain = self.domain
        if domain.changes or len(policies) < len(domain.environments):
            return None
        followed = list(map(_followed, domain.environments, policies))
        kept = {name: getattr(domain, name) for name in ("name", "steps", "episodes", "agent", "weights")}
        fixed = FiniteDomain(environments=followed, **kept)
        vars(fixed)["objective"] = domain.objective  # it would be refused where the policy never ends an episode
        return fixed.ceiling(self.steps)

    def _order(self, payments: Payments, optimal: Floats, gamma: float) -> "_Order":
        world = payments.world
        if world.index not in self._spreads:
            self._spreads[world.index] = _spread(self.domain, world, self.seed)
        sets = self._spreads[world.index], _Policies(world, _with_noise(world, "the reward's optimal policy", optimal))
        names = [name for each in sets for name in each.names]
        fitness = np.concatenate([each.fitness for each in sets])
        reward = np.concatenate([each.sums(payments.rewards, gamma) for each in sets])
        fitter, better_paid = _gaps(fitness), _gaps(reward)
        differ = fitter > 0
        wrong = np.minimum(fitter, -better_paid)  # so that both differences are plain
        first, second = np.unravel_index(wrong.argmax(), wrong.shape)
        rated = [Rated(names[at], float(reward[at]), float(fitness[at])) for at in (second, first)]
        misranking = Misranking(world.index, *rated) if wrong.max() > 0 else None
        agreeing = float((np.sign(better_paid[differ]) + 1).sum() / 2)
        return _Order(len(names), int(differ.sum()), agreeing, float(wrong.max()), misranking)


class _Order(NamedTuple):
    policies: int
    pairs: int
    agreeing: float
    plainness: float
    misranking: Misranking | None


def _gaps(sums: Floats) -> Floats:
    """Each sum minus each other, as a part of their range. Ties are 0."""
    gaps = sums[:, None] - sums
    gaps[abs(gaps) <= max(_TIE * np.ptp(sums), 1e-9 * abs(sums).max())] = 0
    return gaps / (np.ptp(sums) or 1)


def _followed(mdp: MDP, policy: Floats) -> MDP:
    """The environment of one action that following a policy makes."""
    chance = policy.ravel()[mdp.row] * mdp.probability
    taken = np.flatnonzero(chance)
    return MDP(
        n_actions=1,
        row_start=np.searchsorted(taken, mdp.row_start[:: mdp.n_actions]),
        probability=chance[taken],
        next_state=mdp.next_state[taken],
        fitness=mdp.fitness[taken],
        terminated=mdp.terminated[taken],
        start=mdp.start,
        time_limit=mdp.time_limit,
    )
