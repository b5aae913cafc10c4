"""Soft-optimal planning on dense arrays."""

import numpy as np
from scipy.special import logsumexp


def dense(mdp):
    """(state, action, next state). A terminal outcome leads nowhere, and a jump to the start states."""
    transitions = np.zeros((mdp.n_states, mdp.n_actions, mdp.n_states))
    for row, chance, after, ended in zip(mdp.row, mdp.probability, mdp.next_state, mdp.terminated, strict=True):
        if not ended:
            transitions[divmod(row, mdp.n_actions)] += chance * (
                mdp.start if after < 0 else np.eye(mdp.n_states)[after]
            )
    return transitions


def plan(transitions, reward, gamma, horizon):
    """The values at time 0, and the policy at each time."""
    values, policies = np.zeros(len(transitions)), []
    for _ in range(horizon):
        q = reward + gamma * transitions @ values
        values = logsumexp(q, axis=1) - np.log(q.shape[1])
        policies.insert(0, np.exp(q - logsumexp(q, axis=1, keepdims=True)))
    return values, np.array(policies)


def occupancy(transitions, policies, start, gamma):
    total, visits = 0, start
    for policy in policies:
        total = total + visits[:, None] * policy
        visits = gamma * np.einsum("s,sa,sax->x", visits, policy, transitions)
    return total
