"""Finding where a critic's optimal policy settles into a loop that forgoes fitness."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from fastcritic.domains.finite.mdp import MDP
from fastcritic.domains.finite.solvers import discounted_values, greedy_policy, policy_values

LONGEST_SIGHT = 0.9999  # the gamma that stands in for a larger one, which has no finite values or is slow to solve
_FORGONE = 1 / 3  # of the value that is to be had. A policy that is only a little slow loses less
_NEGLIGIBLE = 1e-8  # of the smallest payoff
_SWEEPS = 500


class Loop(NamedTuple):
    """States that the policy never leaves, though episodes may end and begin again in them."""

    environment: int
    cycle: list[int]  # outcomes along the likeliest way round
    n_states: int
    reward_rate: float  # a step, in the long run
    fitness_rate: float
    value: float  # the policy's discounted fitness, in the mean over its time in the loop
    best_value: float  # and the optimal one


def optimal_policy(mdp: MDP, rewards: NDArray[np.float64], gamma: float) -> NDArray[np.float64]:
    """The chance of each (state, action), for a reward given by outcome. Ties are shared, as a learner shares them."""
    return greedy_policy(discounted_values(mdp, gamma, rewards).best)


def worst_loop(
    mdp: MDP, environment: int, rewards: NDArray[np.float64], learner_gamma: float, gamma: float
) -> Loop | None:
    """The loop of the reward's optimal policy that forgoes most fitness, if any forgoes much."""
    policy = optimal_policy(mdp, rewards, learner_gamma)
    chance, source, hub = policy.ravel()[mdp.row] * mdp.probability, mdp.row // mdp.n_actions, mdp.n_states
    target = np.where(mdp.ends_episode, hub, mdp.next_state)
    moves = sparse.csr_array((chance, (source, target)), shape=(hub, hub + 1))
    chain = sparse.vstack([moves, sparse.csr_array(np.append(mdp.start, 0)[None])], format="csr")
    chain.sum_duplicates()  # SciPy 1.13.0 leaves them, and its search for strong components then never ends
    chain.eliminate_zeros()
    group, share = _closed_groups(chain)

    def mean(values: NDArray[np.float64]) -> NDArray[Any]:
        return np.bincount(group, share * values)

    own, best = policy_values(mdp, policy, gamma), discounted_values(mdp, gamma).states
    forgone = mean(best - own)
    smallest = abs(mdp.fitness[mdp.fitness != 0]).min(initial=np.inf)
    least = np.maximum(_FORGONE * np.maximum(mean(abs(best)), mean(abs(own))), _NEGLIGIBLE * smallest)
    if not (forgone > least).any():
        return None
    worst = int(np.argmax(forgone * (forgone > least)))
    inside = share * (group == worst)
    reward_rate, fitness_rate = (float(inside[source] * chance @ paid) for paid in (rewards, mdp.fitness))
    cycle, size = _likeliest_cycle(mdp, chance, target, inside), int((group == worst).sum())
    return Loop(environment, cycle, size, reward_rate, fitness_rate, float(inside @ own), float(inside @ best))


def _closed_groups(chain: sparse.csr_array) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Each state's strongly connected group, and its share of the time spent there. That is 0 unless the group
    can be reached and cannot be left. The chain's last node leads to the start states, and takes no time."""
    hub = chain.shape[0] - 1
    _, group = csgraph.connected_components(chain, connection="strong")
    source, target = chain.nonzero()
    share = np.zeros(hub + 1)
    share[csgraph.breadth_first_order(chain, hub, return_predecessors=False)] = 1
    share[np.isin(group, group[source[group[source] != group[target]]])] = 0
    onward = chain.T.tocsr()
    for _ in range(_SWEEPS):
        share = (share + onward @ share) / 2  # half stays, or a cycle would never settle
    group, share = group[:hub], share[:hub]
    return group, share / np.maximum(np.bincount(group, share), 1e-300)[group]


def _likeliest_cycle(
    mdp: MDP, chance: NDArray[np.float64], target: NDArray[np.int64], share: NDArray[np.float64]
) -> list[int]:
    """From the busiest state, each time by the likeliest outcome; of equals, that to the busiest state."""
    state, taken = int(share.argmax()), dict[int, int]()
    ahead = np.where(target == mdp.n_states, np.argmax(mdp.start), target)
    while state not in taken:
        own = np.arange(mdp.row_start[state * mdp.n_actions], mdp.row_start[(state + 1) * mdp.n_actions])
        taken[state] = int(own[np.lexsort((share[ahead[own]], chance[own].round(9)))[-1]])
        state = int(ahead[taken[state]])
    return list(taken.values())[list(taken).index(state) :]
