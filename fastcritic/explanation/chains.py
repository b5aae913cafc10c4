"""The Markov chains that policies make of one environment, and sums along them."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import splu

from fastcritic.domains import MDP, FiniteDomain
from fastcritic.domains.finite.solvers import discounted_values, greedy_policy
from fastcritic.domains.finite.solvers.discounted import Values
from fastcritic.domains.finite.solvers.elimination import elimination_effort

Floats = NDArray[np.float64]

MAX_GAMMA = 0.9999  # stands in for a larger gamma, which has no finite values or is slow to solve
_MOST_WORK = 5e7  # outcomes times the horizon, over all the environments that are analysed
_MOST_ENVIRONMENTS = 256
_SMALL = 500  # states, up to which even a dense matrix is quick to factorize


def sums_by(group: NDArray[np.int64], values: Floats, count: int) -> Floats:
    """The sum of the values in each of so many groups."""
    return np.bincount(group, values, count).astype(float, copy=False)


def tolerance_at(gamma: float) -> float:
    """The STARC distance up to which two rewards are the same. It is wider where `MAX_GAMMA` stands in."""
    return 1e-5 + 100 * max(0.0, gamma - MAX_GAMMA)


class World:
    """One environment, with what is known of it before any critic is.

    Attributes:
        index: Its number in the domain.
        mdp: Its tables.
        share: Of the domain's lifetimes.
        gamma: The discount of fitness.
        tolerance: The share of a reward that may be left, once shaping is taken out, for it to count as none.
        outcomes: Those that can happen.
        node: Each reachable state's number among them.
    """

    def __init__(self, domain: FiniteDomain, index: int) -> None:
        self.index, self.share = index, float(domain.shares[index])
        self.mdp: MDP = domain.environments[index]
        self.gamma = min(domain.agent.gamma, MAX_GAMMA)
        self.tolerance = tolerance_at(domain.agent.gamma)
        self.outcomes, self.states = np.flatnonzero(self.mdp.possible), np.flatnonzero(self.mdp.reachable)
        self.node = np.cumsum(self.mdp.reachable) - 1

    @cached_property
    def best_values(self) -> Floats:
        """The optimal discounted fitness of each state."""
        return self._solved.states

    @cached_property
    def _solved(self) -> Values:
        return discounted_values(self.mdp, self.gamma)

    @cached_property
    def best(self) -> "Chains":
        """The chain of the policy that is optimal for fitness."""
        return Chains(self, greedy_policy(self._solved.best)[None])

    @cached_property
    def uniform(self) -> "Chains":
        """The chain of the policy that takes any legal action alike."""
        return Chains(self, greedy_policy(self.mdp.legal_actions)[None])

    @cached_property
    def ahead(self) -> NDArray[np.int64]:
        """The node that each of `outcomes` leads to. One that ends the episode leads to the last, the restart."""
        mdp, own = self.mdp, self.outcomes
        return np.where(mdp.ends_episode[own], len(self.states), self.node[mdp.next_state[own]])

    def advantages(self, rewards: Floats, gamma: float) -> Floats:
        """E[R + gamma V(S')] - V(s) for each legal action of each reachable state, with V of the uniform policy.

        Potential shaping leaves them as they are.
        """
        mdp, own, values = self.mdp, self.outcomes, self.uniform.values(rewards, gamma)
        errors = rewards[own] + gamma * values[self.ahead] * ~mdp.terminated[own] - values[self.node[mdp.state[own]]]
        return np.add.reduceat(mdp.probability[own] * errors, np.flatnonzero(np.diff(mdp.row[own], prepend=-1)))

    @cached_property
    def is_quick_to_factorize(self) -> bool:
        """Whether elimination beats iteration here."""
        passes = 10 / (1 - self.gamma)
        return len(self.states) <= _SMALL or elimination_effort(self.mdp.model) < passes * len(self.outcomes)


def worlds_of(domain: FiniteDomain, gamma: float) -> list[World]:
    """As many of the environments, from the first, as there is time to solve at this discount."""
    horizon = 1 / (1 - min(max(gamma, domain.agent.gamma), MAX_GAMMA))
    work = np.cumsum([len(mdp.probability) for mdp in domain.environments[:_MOST_ENVIRONMENTS]]) * horizon
    return [World(domain, index) for index in range(int((work <= _MOST_WORK).sum()))]


class Chains:
    """The chains of several policies, side by side as one graph.

    Each policy has a node for every reachable state, and then one for the restart, which takes no time. Its edges are
    the outcomes that it may meet.

    Attributes:
        policies: The chance of each action, by (policy, state, action).
        width: The nodes of one policy.
        policy: For each edge, whose it is.
        outcome: Its outcome.
        chance: Its chance, given its source.
        source: The node that it leaves.
        target: The node that it leads to, which is the restart if it ends the episode.
    """

    def __init__(self, world: World, policies: Floats) -> None:
        mdp, own = world.mdp, world.outcomes
        self.world, self.policies, self.width = world, policies, len(world.states) + 1
        self.size = self.width * len(policies)
        chances = policies.reshape(len(policies), -1)[:, mdp.row[own]] * mdp.probability[own]
        self.policy, taken = np.nonzero(chances)
        self.outcome, self.chance = own[taken], chances[self.policy, taken]
        self.source = self.policy * self.width + world.node[mdp.state[self.outcome]]
        self.target = self.policy * self.width + world.ahead[taken]
        self._solvers: dict[tuple[float, bool], Callable[[Floats], Floats]] = {}

    def over_nodes(self, values: Floats) -> Floats:
        """Values by state, or by (policy, state), as a value for each node. The restarts get 0."""
        nodes = np.zeros((len(self.policies), self.width))
        nodes[:, :-1] = values[..., self.world.states]
        return nodes.ravel()

    def matrix(self, weights: Floats) -> sparse.csr_array:
        """From node to node: a weight for each edge, and from each restart the chances of the start states."""
        start = self.over_nodes(self.world.mdp.start)
        first = np.flatnonzero(start)
        rows = np.append(self.source, first // self.width * self.width + self.width - 1).astype(np.int32)
        columns = np.append(self.target, first).astype(np.int32)
        matrix = sparse.csr_array((np.append(weights, start[first]), (rows, columns)), shape=(self.size, self.size))
        matrix.sum_duplicates()  # SciPy 1.13.0 leaves them, and its search for strong components then never ends
        matrix.eliminate_zeros()
        return matrix

    def discounted(self, gamma: float) -> sparse.csr_array:
        """The matrix along which a learner bootstraps: through a jump, but not past a terminal step."""
        return self.matrix(gamma * self.chance * ~self.world.mdp.terminated[self.outcome])

    def solver(self, matrix: sparse.csr_array, gamma: float) -> Callable[[Floats], Floats]:
        """The function from b to the x = b + matrix @ x. `gamma` bounds how slowly the series of that sum falls."""
        if self.world.is_quick_to_factorize:
            system = sparse.csc_array(sparse.eye_array(matrix.shape[0], format="csr") - matrix)
            system.indices, system.indptr = system.indices.astype(np.int32), system.indptr.astype(np.int32)
            return splu(system).solve

        def iterate(term: Floats) -> Floats:
            total, small = term.copy(), 1e-11 * abs(term).max(axis=0)
            for _ in range(math.ceil(25 / (1 - gamma))):
                total += (term := matrix @ term)
                if (abs(term).max(axis=0) <= small).all():
                    break
            return total

        return iterate

    def _kept_solver(self, gamma: float, backwards: bool) -> Callable[[Floats], Floats]:
        if (gamma, backwards) not in self._solvers:
            matrix = self.discounted(gamma)
            self._solvers[gamma, backwards] = self.solver(matrix if backwards else matrix.T.tocsr(), gamma)
        return self._solvers[gamma, backwards]

    def values(self, payoffs: Floats, gamma: float) -> Floats:
        """The discounted sum, from each node, of a payoff for each outcome."""
        return self._kept_solver(gamma, True)(sums_by(self.source, self.chance * payoffs[self.outcome], self.size))

    def occupancy(self, start: Floats, gamma: float) -> Floats:
        """How often each edge is taken, discounted, from a weight on each node."""
        return self._kept_solver(gamma, False)(start)[self.source] * self.chance
