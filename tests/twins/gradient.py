"""Derivatives of the surrogate objective along a lifetime's own trajectory, found in two unrelated ways."""

from typing import Any, NamedTuple

import numpy as np

from tests.twins.lifetime import eligibility, first_q, setting_at, softmax

_NUDGE = 1e-100


class Derivative(NamedTuple):
    objective: float
    rewards: Any
    initial_q: Any
    sizes: Any = None  # |dQ[s, a]| as the sweep met each step


def complex_step(life, begin=0):
    """Nudge each reward from step `begin` on, and each entry of Q at that step, along the imaginary axis.

    The tables' last axis has one replay for each thing nudged. A cohort with a guide scores its policy on that.
    """
    cohort, agent = life.cohort, life.cohort.agent
    n_kinds, shape = len(cohort.rewards), cohort.domain.q_shape
    nudges = 1j * _NUDGE * np.eye(n_kinds + shape[0] * shape[1])
    q = first_q(cohort)[..., None] + 0 * nudges[0]
    f, guided = np.zeros_like(q), 0
    for now, step in enumerate(life.steps):
        if now == begin:
            q += nudges[n_kinds:].reshape(q.shape)
        alpha, tau = (setting_at(setting, now, cohort.steps) for setting in (agent.alpha, agent.tau))
        policy, discount = softmax(q[step.ahead], tau), 0 if step.terminated else agent.gamma
        reward = cohort.rewards[step.kind] + (now >= begin) * nudges[step.kind]
        for table, payoff in ((q, reward), (f, step.fitness)):
            error = payoff + discount * (policy * table[step.ahead]).sum(axis=0) - table[step.cell]
            for cell, trace in eligibility(agent, life.steps[: now + 1]):
                table[cell] += alpha * trace * error
        if cohort.guide is not None:
            guided += cohort.guide[life.environment, step.ahead] @ policy
    objective = f.sum(axis=(0, 1)) if cohort.guide is None else guided
    slopes = objective.imag / _NUDGE
    return Derivative(objective[0].real, slopes[:n_kinds], slopes[n_kinds:].reshape(shape))


def plain_sweep(life, form="exact"):
    """Appendix B of Dabney and Barto (2010), for constant settings and no traces, with nothing rescaled.

    "corrected" weighs each cross term by visits(s') / visits(s, a); "printed" also assigns to the row of s'; and
    "literal" then credits the next step.
    """
    cohort, agent = life.cohort, life.cohort.agent
    alpha, gamma, tau = agent.alpha, agent.gamma, agent.tau
    q = first_q(cohort)
    f, visits, history = np.zeros_like(q), np.zeros_like(q), []
    for step in life.steps:
        p, q_ahead, f_ahead = softmax(q[step.ahead], tau), q[step.ahead].copy(), f[step.ahead].copy()
        history.append((step, p, q_ahead, f_ahead))
        discount = 0 if step.terminated else gamma
        q[step.cell] += alpha * (cohort.rewards[step.kind] + discount * p @ q_ahead - q[step.cell])
        f[step.cell] += alpha * (step.fitness + discount * p @ f_ahead - f[step.cell])
        visits[step.cell] += 1

    dq, df, d_rewards, sizes = np.zeros_like(q), np.ones_like(f), np.zeros(len(cohort.rewards)), []
    following = None
    for step, p, q_ahead, f_ahead in reversed(history):
        bq, bf = dq[step.cell], df[step.cell]
        sizes.append(abs(bq))
        dq[step.cell], df[step.cell] = (1 - alpha) * bq, (1 - alpha) * bf
        rate = alpha * (1 if form == "exact" else visits[step.ahead].sum() / visits[step.cell])
        if not step.terminated:
            if form in ("printed", "literal"):
                dq[step.ahead] = df[step.ahead] = 0
            dp = rate * gamma * (bq * q_ahead + bf * f_ahead)
            dq[step.ahead] += rate * gamma * bq * p + p * (dp - p @ dp) / tau
            df[step.ahead] += rate * gamma * bf * p
        if form != "literal":
            d_rewards[step.kind] += rate * bq
        elif following:
            d_rewards[following[0].kind] += following[1] * dq[following[0].cell]
        following = step, rate
    return Derivative(f.sum(), d_rewards, dq, np.array(sizes[::-1]))
