"""Optimal values by trying every deterministic policy, with dense linear algebra."""

import itertools

import numpy as np

from fastcritic.mdp import RESTART


def dense(mdp):
    """Expected fitness by (state, action), and three kinds of chance by (state, action, next state): of an
    ordinary step, of a jump, and of a restart after a terminal step."""
    pay = np.zeros((mdp.n_states, mdp.n_actions))
    step, jump, restart = np.zeros((3, *pay.shape, mdp.n_states))
    for row, pair in enumerate(np.ndindex(pay.shape)):
        for outcome in range(mdp.row_start[row], mdp.row_start[row + 1]):
            chance = mdp.probability[outcome]
            pay[pair] += chance * mdp.fitness[outcome]
            if mdp.terminated[outcome]:
                restart[pair] += chance * mdp.start
            elif mdp.next_state[outcome] == RESTART:
                jump[pair] += chance * mdp.start
            else:
                step[pair][mdp.next_state[outcome]] += chance
    return pay, step, jump, restart


def _policies(mdp):
    """Each as an index into (state, action) tables."""
    choices = itertools.product(range(mdp.n_actions), repeat=mdp.n_states)
    return [(np.arange(mdp.n_states), np.array(actions)) for actions in choices]


def action_values(mdp, gamma):
    pay, step, jump, _ = dense(mdp)
    ahead, identity = gamma * (step + jump), np.eye(mdp.n_states)
    values = np.max([np.linalg.solve(identity - ahead[policy], pay[policy]) for policy in _policies(mdp)], axis=0)
    return pay + ahead @ values


def _long_run(chain):
    """The limit of the powers of a chain, made lazy so that there is one."""
    chain = (chain + np.eye(len(chain))) / 2
    for _ in range(40):
        chain = chain @ chain
        chain /= chain.sum(axis=1, keepdims=True)
    return chain


def gain(mdp):
    pay, *parts = dense(mdp)
    chance = sum(parts)
    return max(mdp.start @ _long_run(chance[policy]) @ pay[policy] for policy in _policies(mdp))


def gain_under_time_limit(mdp):
    """The best ratio of an episode's fitness to its length, over policies that may watch the clock."""
    pay, step, _, _ = dense(mdp)
    rates = []
    for plan in itertools.product(_policies(mdp), repeat=mdp.time_limit):
        alive, fitness, length = mdp.start, 0, 0
        for policy in plan:
            fitness, length, alive = fitness + alive @ pay[policy], length + alive.sum(), alive @ step[policy]
        rates.append(fitness / length)
    return max(rates)
