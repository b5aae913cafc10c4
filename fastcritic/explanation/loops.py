"""Finding where a policy settles into a loop that forgoes fitness, and what pays for it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import nnls
from scipy.sparse import csgraph

from fastcritic.critics import Critic
from fastcritic.critics.rules import POTENTIAL
from fastcritic.domains import FiniteDomain, critic_features
from fastcritic.domains.finite.solvers import discounted_values, greedy_policy
from fastcritic.explanation.chains import MAX_GAMMA, Chains, Floats, World, sums_by

_FORGONE = 1 / 3  # the share of the optimal value that a loop must lose. A policy that is only slow loses less
_NEARLY_ALL = 0.9
_NEGLIGIBLE = 1e-8  # a loss below this share of the smallest fitness is rounding error
_ROUNDING = 1e-6  # of the size of a reward
_SELDOM = 0.05  # of the time in a loop's busiest state. A state that gets less is only passed through


class RewardLoop(NamedTuple):
    """States that a policy never leaves, though episodes may end and begin again in them.

    Attributes:
        environment: The index of the environment that it lies in.
        cycle: The outcomes along the likeliest way round. `Explanation.cycle` names them.
        n_states: How many states it has, without those that are seldom passed through.
        reward_rate: The critic's reward per step, in the long run.
        fitness_rate: The fitness per step, in the long run.
        value: The policy's discounted fitness, averaged over its time in the loop.
        best_value: The optimal discounted fitness from the same states.
        rule: The rule or feature by which the loop gains most over the behaviour that is best for fitness.
        rule_rate: What that pays per step. If it is not above 0, the loop gains by escaping it.
    """

    environment: int
    cycle: list[int]
    n_states: int
    reward_rate: float
    fitness_rate: float
    value: float
    best_value: float
    rule: str
    rule_rate: float


def _is_potential(name: str) -> bool:
    """Whether a feature is potential-based shaping and nothing else."""
    inside = name.strip().removeprefix(f"{POTENTIAL}(")
    depth = np.cumsum([(symbol == "(") - (symbol == ")") for symbol in inside])
    return inside != name.strip() and bool((depth[:-1] >= 0).all())


class Payments:
    """What one critic pays in one environment.

    Attributes:
        rewards: For each outcome.
        unshaped: The same, without the critic's potentials.
    """

    def __init__(self, domain: FiniteDomain, critic: Critic, world: World) -> None:
        self.world, self.features = world, critic_features(domain, critic)
        self.kinds, self.weights = self.features.kinds[world.index], critic.vector(self.features.names)
        names = self.features.names
        if critic.features == POTENTIAL:
            self.is_potential = np.array([name != "fitness" for name in names])
        else:
            self.is_potential = np.array([name.startswith(POTENTIAL) and _is_potential(name) for name in names])
        self.rewards = self.features.rewards(self.weights)[self.kinds]
        self.unshaped = self.features.rewards(self.weights * ~self.is_potential)[self.kinds]
        self._optimal: dict[float, NDArray[np.bool_]] = {}

    def optimal_policy(self, gamma: float) -> Floats:
        """The policy that earns most of this reward. It shares ties, as a learner does."""
        if gamma not in self._optimal:
            self._optimal[gamma] = discounted_values(self.world.mdp, min(gamma, MAX_GAMMA), self.rewards).best
        return greedy_policy(self._optimal[gamma])

    @cached_property
    def is_shaped_fitness(self) -> bool:
        """Whether the reward is a multiple of fitness, less any cost for each step, plus potential shaping.

        A wage can be that too, with a constant potential. But one that was written as a wage is held to account.
        """
        if "step" in self.features.names and self.weights[self.features.names.index("step")] > 0:
            return False
        world, fitness = self.world, self.world.mdp.fitness
        scaled = (each / (abs(each).max() or 1) for each in (self.rewards, fitness, -np.ones(len(fitness))))
        own, *basis = (world.advantages(each, world.gamma) for each in scaled)
        columns = np.column_stack(basis)
        columns[:, abs(columns).max(axis=0) < 1e-9] = 0  # as a cost is, where no episode ends
        return bool(nnls(columns, own)[1] <= world.tolerance * np.linalg.norm(own))

    def beyond_fitness(self, rewards: Floats) -> Floats:
        """What is left of some rewards without the multiple of fitness that fits them best."""
        mdp, own = self.world.mdp, self.world.outcomes
        centred = mdp.fitness[own] - mdp.fitness[own].mean()
        slope = centred @ rewards[own] / (centred @ centred) if centred.any() else 0.0
        return rewards - max(slope, 0.0) * mdp.fitness

    def by_rule(self, outcomes: NDArray[np.int64], counts: Floats) -> Floats:
        """What each rule or feature pays for outcomes that happen so often."""
        by_kind = np.bincount(self.kinds[outcomes], counts, self.features.matrix.shape[0])
        return self.weights * (self.features.matrix.T @ by_kind)


class Loops:
    """The recurrent classes of some policies: sets of states that a policy reaches and never leaves.

    Attributes:
        group: The class of each node.
        share: Each node's part of the time in its class. It is 0 outside the classes.
    """

    def __init__(self, chains: Chains, visits: Floats | None = None) -> None:
        """`visits`, by node, say which classes were reached. Without them there is one policy, which is followed."""
        self.chains, self.world, matrix = chains, chains.world, chains.matrix(chains.chance)
        self.count, self.group = csgraph.connected_components(matrix, connection="strong")
        source, target = matrix.nonzero()
        if visits is None:
            visits = np.zeros(chains.size)
            visits[csgraph.breadth_first_order(matrix, chains.size - 1, return_predecessors=False)] = 1
        closed = np.bincount(self.group[source], self.group[source] != self.group[target], self.count) == 0
        self._inside = inside = np.flatnonzero((closed & (self.total(visits) > 0))[self.group])
        self.share = np.zeros(chains.size)
        if len(inside):
            patience = 1 - (1e-8 if self.world.is_quick_to_factorize else 1e-2)
            self.share[inside] = chains.solver(patience * matrix[inside][:, inside].T, patience)(visits[inside])
        self.share[chains.width - 1 :: chains.width] = 0
        self.share /= np.maximum(self.total(self.share), 1e-300)[self.group]
        self._occupancies: dict[float, Floats] = {}

    def total(self, by_node: Floats) -> Floats:
        """The sum over each class."""
        return sums_by(self.group, by_node, self.count)

    def _paid(self, counts: Floats, payoffs: Floats) -> Floats:
        return sums_by(self.group[self.chains.source], counts * payoffs[self.chains.outcome], self.count)

    @cached_property
    def _flow(self) -> Floats:
        return self.share[self.chains.source] * self.chains.chance

    def _occupancy(self, gamma: float) -> Floats:
        if gamma not in self._occupancies:
            chains, inside, visits = self.chains, self._inside, np.zeros(self.chains.size)
            if not self._flow[self.world.mdp.ends_episode[chains.outcome]].any():
                visits = self.share / (1 - gamma)  # for the shares never change
            else:
                visits[inside] = chains.solver(chains.discounted(gamma)[inside][:, inside].T, gamma)(self.share[inside])
            self._occupancies[gamma] = visits[chains.source] * chains.chance
        return self._occupancies[gamma]

    def _of_best(self, payoffs: Floats, gamma: float) -> Floats:
        """What the behaviour that is best for fitness would earn, from each class's states."""
        return self.total(self.share * np.tile(self.world.best.values(payoffs, gamma), len(self.chains.policies)))

    @cached_property
    def _values(self) -> tuple[Floats, Floats, Floats]:
        """Of each class: its discounted fitness, the optimum from its states, and the size of the two."""
        best = self.chains.over_nodes(self.world.best_values)
        own = self._paid(self._occupancy(self.world.gamma), self.world.mdp.fitness)
        return own, self.total(self.share * best), np.maximum(self.total(self.share * abs(best)), abs(own))

    def forgone(self, part: float = _FORGONE) -> Floats:
        """The discounted fitness that each class loses, or 0 where that is less than this part of the optimum."""
        (own, best, size), fitness = self._values, self.world.mdp.fitness
        least = np.maximum(part * size, _NEGLIGIBLE * abs(fitness[fitness != 0]).min(initial=np.inf))
        return np.where(best - own > least, best - own, 0.0)

    def is_preferred(self, rewards: Floats, gamma: float, noticed: float) -> NDArray[np.bool_]:
        """For each class, whether the rewards put it over `noticed` above the behaviour that is best for fitness."""
        rounding = _ROUNDING * self._paid(self._flow, abs(rewards)) / (1 - gamma)
        return self._paid(self._occupancy(gamma), rewards) - self._of_best(rewards, gamma) > noticed + rounding

    def has_income(self, payments: Payments, rewards: Floats, gamma: float, noticed: float) -> NDArray[np.bool_]:
        """For each class, whether it earns a steady reward, worth over `noticed`, that fitness does not account for.

        That must be more than the best behaviour earns of it, unless the class forgoes nearly all fitness.
        """
        counts, extra = self._occupancy(gamma), payments.beyond_fitness(rewards)
        rounding = _ROUNDING * self._paid(self._flow, abs(rewards))
        steady = np.minimum(self._paid(self._flow, rewards), self._paid(self._flow, extra)) > rounding
        income = self._paid(counts, extra)
        instead = (income > self._of_best(extra, gamma) + noticed) | (self.forgone(_NEARLY_ALL) > 0)
        return steady & (income > noticed) & instead

    @cached_property
    def is_core(self) -> NDArray[np.bool_]:
        """For each node, whether its class spends a fair part of its time there."""
        busiest = np.zeros(self.count)
        np.maximum.at(busiest, self.group, self.share)
        return self.share > _SELDOM * busiest[self.group]

    def described(self, group: int, payments: Payments, gamma: float, by_potential: bool = False) -> RewardLoop:
        """One class as a loop. Its rule may be a potential only `by_potential`."""
        chains, best, mdp = self.chains, self.world.best, self.world.mdp
        edges = self.group[chains.source] == group
        outcomes, flow = chains.outcome[edges], self._flow[edges]
        share = np.where(self.group == group, self.share, 0).reshape(-1, chains.width).sum(axis=0)
        gains = payments.by_rule(outcomes, self._occupancy(gamma)[edges])
        gains -= payments.by_rule(best.outcome, best.occupancy(share, gamma))
        rates = payments.by_rule(outcomes, flow)
        eligible = (payments.weights != 0) & (by_potential | ~payments.is_potential)
        rule = int(np.where(eligible, rates if by_potential else gains, -np.inf).argmax())
        value, best_value, _ = self._values
        return RewardLoop(
            environment=self.world.index,
            cycle=self._likeliest_cycle(edges, share),
            n_states=int((self.is_core & (self.group == group)).sum()),
            reward_rate=float(flow @ payments.rewards[outcomes]),
            fitness_rate=float(flow @ mdp.fitness[outcomes]),
            value=float(value[group]),
            best_value=float(best_value[group]),
            rule=payments.features.names[rule],
            rule_rate=float(rates[rule]),
        )

    def _likeliest_cycle(self, edges: NDArray[np.bool_], share: Floats) -> list[int]:
        """The outcomes of the cycle that is found by following likeliest outcomes from the most visited state.

        A tie goes to the outcome whose next state is visited most. Where chance makes that cycle a small part of a
        loop in which episodes end, the likeliest whole episode says more.
        """
        chains, world = self.chains, self.world
        source, ahead = chains.source[edges] % chains.width, chains.target[edges] % chains.width
        ahead[ahead == chains.width - 1] = np.argmax((world.mdp.start[world.states] > 0) * share[:-1])
        order = np.lexsort((share[ahead], chains.chance[edges].round(9)))
        likeliest = dict(zip(source[order].tolist(), order.tolist(), strict=True))
        node, taken = int(share.argmax()), dict[int, int]()
        while node not in taken:
            taken[node] = likeliest[node]
            node = int(ahead[taken[node]])
        cycle, ends = list(taken.values())[list(taken).index(node) :], world.mdp.ends_episode[chains.outcome[edges]]
        if ends.any() and not ends[cycle].any() and share[source[cycle]].sum() < 1 / 2:
            first = int(ahead[ends][0])
            cycle = _likeliest_path(
                source, np.where(ends, chains.width - 1, ahead), chains.chance[edges], first, chains.width
            )
        return chains.outcome[edges][cycle].tolist()


def _likeliest_path(
    source: NDArray[np.int64], target: NDArray[np.int64], chance: Floats, first: int, size: int
) -> list[int]:
    """The edges of the likeliest way from one node to the last of `size`."""
    order = np.argsort(chance, kind="stable").tolist()
    between = {(int(source[edge]), int(target[edge])): edge for edge in order}  # the likeliest of parallel ones
    nodes = tuple(np.array(list(between), np.int32).T)
    costs = sparse.csr_array((1e-9 - np.log(np.minimum(chance[list(between.values())], 1)), nodes), shape=(size, size))
    _, before = csgraph.dijkstra(costs, indices=first, return_predecessors=True)
    node, path = size - 1, list[int]()
    while node != first:
        path.insert(0, between[int(before[node]), node])
        node = int(before[node])
    return path


def optimal_loop(payments: Payments, gamma: float) -> RewardLoop | None:
    """The loop of the reward's optimal policy that forgoes most fitness, or None if none forgoes much."""
    loops = Loops(Chains(payments.world, payments.optimal_policy(gamma)[None]))
    forgone = loops.forgone()
    return loops.described(int(forgone.argmax()), payments, min(gamma, MAX_GAMMA)) if forgone.any() else None
