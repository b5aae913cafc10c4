"""Finding where a critic's optimal policy settles into a loop that forgoes fitness."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from fastcritic.critics import Critic
from fastcritic.domains import MDP, FiniteDomain, critic_rewards
from fastcritic.domains.finite.solvers import discounted_values, greedy_policy, policy_values

MAX_GAMMA = 0.9999  # stands in for a larger gamma, which has no finite values or is slow to solve
_FORGONE = 1 / 3  # the share of the optimal value that a loop must lose. A policy that is only slow loses less
_NEGLIGIBLE = 1e-8  # a loss below this share of the smallest fitness is rounding error
_POWER_ITERATIONS = 500
_MOST_WORK = 5e7  # outcomes times the horizon, over all the environments that are searched


class RewardLoop(NamedTuple):
    """States that the critic's optimal policy never leaves, though episodes may end and begin again in them.

    Attributes:
        environment: The index of the environment that it lies in.
        cycle: The outcomes along the likeliest way round. `Explanation.cycle` names them.
        n_states: How many states it has.
        reward_rate: The critic's reward per step, in the long run.
        fitness_rate: The fitness per step, in the long run.
        value: The policy's discounted fitness, averaged over its time in the loop.
        best_value: The optimal discounted fitness from the same states.
    """

    environment: int
    cycle: list[int]
    n_states: int
    reward_rate: float
    fitness_rate: float
    value: float
    best_value: float


def find_loops(domain: FiniteDomain, critic: Critic, learner_gamma: float) -> tuple[list[RewardLoop], int]:
    """The worst loop of each environment that has one, and how many environments there was time to search."""
    features, rewards = critic_rewards(domain, critic)
    gammas = min(learner_gamma, MAX_GAMMA), min(domain.agent.gamma, MAX_GAMMA)
    sizes = np.cumsum([len(mdp.probability) for mdp in domain.environments])
    searched = int((sizes <= _MOST_WORK * (1 - max(gammas))).sum())
    loops = (worst_loop(domain.environments[i], i, rewards[features.kinds[i]], *gammas) for i in range(searched))
    return [loop for loop in loops if loop], searched


def worst_loop(
    mdp: MDP, environment: int, rewards: NDArray[np.float64], learner_gamma: float, gamma: float
) -> RewardLoop | None:
    """The loop of the reward's optimal policy that forgoes most fitness, or None if none forgoes much.

    Args:
        mdp: The environment.
        environment: Its index in the domain.
        rewards: The critic's reward for each outcome.
        learner_gamma: The discount of the reward.
        gamma: The discount of fitness.
    """
    policy = greedy_policy(discounted_values(mdp, learner_gamma, rewards).best)  # shares ties, as a learner does
    chance = policy.ravel()[mdp.row] * mdp.probability
    source = mdp.row // mdp.n_actions
    restart = mdp.n_states  # an extra node, which leads to the start states
    target = np.where(mdp.ends_episode, restart, mdp.next_state)
    moves = sparse.csr_array((chance, (source, target)), shape=(restart, restart + 1))
    chain = sparse.vstack([moves, sparse.csr_array(np.append(mdp.start, 0)[None])], format="csr")
    chain.sum_duplicates()  # SciPy 1.13.0 leaves them, and its search for strong components then never ends
    chain.eliminate_zeros()
    group, share = _recurrent_classes(chain)

    own, best = policy_values(mdp, policy, gamma), discounted_values(mdp, gamma).states
    forgone = np.bincount(group, share * (best - own))
    scale = np.maximum(np.bincount(group, share * abs(best)), np.bincount(group, share * abs(own)))
    smallest = abs(mdp.fitness[mdp.fitness != 0]).min(initial=np.inf)
    costly = forgone > np.maximum(_FORGONE * scale, _NEGLIGIBLE * smallest)
    if not costly.any():
        return None
    members = group == np.argmax(np.where(costly, forgone, 0))
    inside = np.where(members, share, 0)
    cycle = _likeliest_cycle(mdp, chance, target, inside)
    reward_rate, fitness_rate = (float(inside[source] * chance @ paid) for paid in (rewards, mdp.fitness))
    value, best_value = float(inside @ own), float(inside @ best)
    return RewardLoop(environment, cycle, int(members.sum()), reward_rate, fitness_rate, value, best_value)


def _recurrent_classes(chain: sparse.csr_array) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Each state's strongly connected group, and its stationary probability within the group.

    That is 0 unless the group can be reached and cannot be left. The last node is the restart, which takes no time.
    """
    restart = chain.shape[0] - 1
    _, group = csgraph.connected_components(chain, connection="strong")
    source, target = chain.nonzero()
    share = np.zeros(restart + 1)
    share[csgraph.breadth_first_order(chain, restart, return_predecessors=False)] = 1
    share[np.isin(group, group[source[group[source] != group[target]]])] = 0
    onward = chain.T.tocsr()
    for _ in range(_POWER_ITERATIONS):
        share = (share + onward @ share) / 2  # a lazy chain, since a periodic one would not converge
    group, share = group[:restart], share[:restart]
    return group, share / np.maximum(np.bincount(group, share), 1e-300)[group]


def _likeliest_cycle(
    mdp: MDP, chance: NDArray[np.float64], target: NDArray[np.int64], share: NDArray[np.float64]
) -> list[int]:
    """The outcomes of the cycle that is found by following likeliest outcomes from the most visited state.

    A tie goes to the outcome whose next state is visited most.
    """
    state, taken = int(share.argmax()), dict[int, int]()
    ahead = np.where(target == mdp.n_states, np.argmax(mdp.start), target)
    while state not in taken:
        own = np.arange(mdp.row_start[state * mdp.n_actions], mdp.row_start[(state + 1) * mdp.n_actions])
        taken[state] = int(own[np.lexsort((share[ahead[own]], chance[own].round(9)))[-1]])
        state = int(ahead[taken[state]])
    return list(taken.values())[list(taken).index(state) :]
