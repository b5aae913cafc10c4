"""Optimal values by trying every deterministic policy, with dense linear algebra."""

import itertools
from fractions import Fraction

import numpy as np

from fastcritic.domains.finite.mdp import RESTART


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


def _solved(matrix):
    """Gauss-Jordan on rows that end in their right-hand side."""
    for at, pivot in enumerate(matrix):
        pivot[:] = [entry / pivot[at] for entry in pivot]
        for row in matrix:
            if row is not pivot:
                row[:] = [entry - row[at] * other for entry, other in zip(row, pivot, strict=True)]
    return np.array([row[-1] for row in matrix])


def exact_action_values(mdp, gamma):
    """Policy iteration in rational numbers. Also the same values with every payoff counted as a gain, for a scale."""
    exact = np.vectorize(Fraction, otypes=[object])
    pay, step, jump, _ = dense(mdp)
    pay, ahead = exact(pay), exact(gamma) * exact(step + jump)
    states, policy = np.arange(mdp.n_states), np.zeros(mdp.n_states, int)
    while True:
        system = np.eye(mdp.n_states, dtype=int) - ahead[states, policy]
        q = pay + ahead @ _solved(np.column_stack([system, pay[states, policy]]).tolist())
        if not (better := q.max(axis=1) > q[states, policy]).any():
            sizes = abs(pay) + ahead @ _solved(np.column_stack([system, abs(pay[states, policy])]).tolist())
            return q.astype(float), sizes.astype(float)
        policy = np.where(better, q.argmax(axis=1), policy)


def best_total(phases):
    """Backward induction over every step of life, and every age of an episode. `phases` has (environment, steps)."""
    limit = phases[0][0].time_limit
    values = np.zeros((limit or 1, phases[0][0].n_states))  # (age, state)
    for mdp, steps in reversed(phases):
        pay, step, jump, restart = dense(mdp)
        for _ in range(steps):
            onward = np.vstack([values[1:], np.full(mdp.n_states, mdp.start @ values[0])]) if limit else values
            values = (pay + (jump + restart) @ values[0] + np.einsum("san,kn->ksa", step, onward)).max(axis=2)
    return phases[0][0].start @ values[0]


def best_return(mdp, steps):
    (pay, step, _, _), values = dense(mdp), np.zeros(mdp.n_states)
    for _ in range(min(mdp.time_limit or steps, steps)):
        values = (pay + step @ values).max(axis=1)
    return mdp.start @ values
