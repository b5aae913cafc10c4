"""One lifetime of Expected SARSA(lambda) or Q-learning, in float64."""

from typing import Any, NamedTuple

import numpy as np

from fastcritic.agents import Decay, ExpectedSarsa
from fastcritic.domains.finite.mdp import RESTART
from tests.twins import draws


class Step(NamedTuple):
    state: int
    outcome: int
    cell: tuple[int, int]  # (observation, action)
    ahead: int  # the observation that the target looks at
    kind: int
    fitness: float
    terminated: bool
    cuts_trace: bool
    ends_episode: bool


class Life(NamedTuple):
    cohort: Any
    environment: int
    steps: list[Step]
    q: Any


def setting_at(setting, now, lifetime):
    if not isinstance(setting, Decay):
        return setting
    done = min(now / (setting.steps or lifetime), 1)
    if setting.shape == "exponential":
        return setting.start * (setting.end / setting.start) ** done
    if setting.shape == "harmonic":
        return 1 / ((1 - done) / setting.start + done / setting.end)
    return (1 - done) * setting.start + done * setting.end


def softmax(row, tau):
    """Over the first axis. The row may be complex."""
    weights = np.exp((row - row.real.max(axis=0)) / tau)
    return weights / weights.sum(axis=0)


def epsilon_greedy(row, epsilon):
    best = row == row.max()
    return epsilon / len(row) + (1 - epsilon) * best / best.sum()


def eligibility(agent, steps):
    """(cell, trace) for the last of `steps`, and for each earlier one whose trace is still kept."""
    traces = [(steps[-1].cell, 1.0)]
    if isinstance(agent, ExpectedSarsa):
        for age in range(1, len(steps)):
            step, trace = steps[-1 - age], (agent.gamma * agent.trace_decay) ** age
            if step.cuts_trace or trace < agent.trace_cutoff:
                break
            traces.append((step.cell, trace))
    return traces


def first_q(cohort):
    table = 0 if cohort.initial_q is None else cohort.initial_q
    return np.full(cohort.domain.q_shape, cohort.agent.initial_q) + table


def _move(mdp, kinds, state, action, age, luck):
    """The step, and the state that life goes on from. This is step number `age` of its episode."""
    outcome = draws.pick_outcome(mdp, state, action, draws.next_lattice_point(luck))
    terminated, reached = mdp.terminated[outcome], mdp.next_state[outcome]
    leaves = terminated or reached == RESTART
    truncated = age == mdp.time_limit and not leaves
    following = (
        draws.pick_start(mdp, draws.next_lattice_point(draws.next_lattice_point(luck)))
        if leaves or truncated
        else reached
    )
    cell, ahead = (mdp.observation[state], action), mdp.observation[following if leaves else reached]
    flags = terminated, terminated or truncated, leaves or truncated
    return Step(state, outcome, cell, ahead, kinds[outcome], mdp.fitness[outcome], *flags), following


def live(cohort, index, environment):
    agent, mdp, kinds = cohort.agent, cohort.domain.environments[environment], cohort.features.kinds[environment]
    words, q, steps, age = draws.words(cohort.seed, index), first_q(cohort), [], 0
    state = draws.pick_start(mdp, next(words))
    action = draws.pick_first_action(mdp.n_actions, luck := next(words))
    for now in range(cohort.steps):
        step, state = _move(mdp, kinds, state, action, age + 1, luck)
        steps.append(step)
        age = 0 if step.ends_episode else age + 1

        if isinstance(agent, ExpectedSarsa):  # chooses on Q as it is before the update
            tau = setting_at(agent.tau, now, cohort.steps)
            value_ahead = softmax(q[step.ahead], tau) @ q[step.ahead]
            policy = softmax(q[mdp.observation[state]], tau)
        else:
            value_ahead = q[step.ahead].max()
        error = cohort.rewards[step.kind] + (0 if step.terminated else agent.gamma * value_ahead) - q[step.cell]
        for cell, trace in eligibility(agent, steps):
            q[cell] += setting_at(agent.alpha, now, cohort.steps) * trace * error
        if not isinstance(agent, ExpectedSarsa):
            policy = epsilon_greedy(q[mdp.observation[state]], setting_at(agent.epsilon, now, cohort.steps))
        action = draws.pick_next_action(policy, luck := next(words))
    return Life(cohort, environment, steps, q)


def live_all(cohorts, environments):
    """In the engine's order. `environments` has an entry for each lifetime."""
    births = [(cohort, index) for cohort in cohorts for index in cohort.indices]
    return [live(*birth, environment) for birth, environment in zip(births, environments, strict=True)]
