"""Options and SMDP Q-learning (Sutton, Precup and Singh 1999).

A choice is an action or, numbered after the actions, an option. Each table of values over choices has an owner:
option k owns table k, and the agent's own behaviour the last.
"""

from typing import NamedTuple

import numpy as np

from fastcritic.experiments.kernels.draws import draw_greedy
from fastcritic.experiments.kernels.learning import td_updated
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.simd.types import Array

BEHAVIOUR = -1  # the owner of the last table
NONE = -1  # in place of an index


class Skills(NamedTuple):
    """The action values of the behaviour and of each option, and the stack of running options."""

    n_actions: int
    q: Array  # (owner, state, choice)
    available: Array  # (state, choice). An option's column is its initiation set.
    running: Array  # the options in progress, outermost first
    started: Array  # the step at which each of them began
    candidates: Array  # scratch, like the next two
    values: Array
    weights: Array


def new_skills(n_states: int, n_actions: int, n_options: int, n_owners: int) -> Skills:
    """Tables of zeros, with no option available yet."""
    n_choices = n_actions + n_options
    available = np.zeros((n_states, n_choices), bool)
    available[:, :n_actions] = True
    running, started, candidates = np.zeros((3, n_choices), np.int64)
    values, weights = np.zeros((2, n_choices))
    q = np.zeros((n_owners, n_states, n_choices))
    return Skills(n_actions, q, available, running, started, candidates, values, weights)


@inline
def best_action_value(skills: Skills, owner: int, state: int) -> float:
    """The highest value in a state, over the primitive actions."""
    top = skills.q[owner, state, 0]
    for action in range(1, skills.n_actions):
        top = max(top, skills.q[owner, state, action])
    return top


@inline
def best_value(skills: Skills, owner: int, state: int) -> float:
    """The highest value in a state, over the actions and the options that are available there."""
    top = best_action_value(skills, owner, state)
    for choice in range(skills.n_actions, skills.available.shape[1]):
        if skills.available[state, choice]:
            top = max(top, skills.q[owner, state, choice])
    return top


@inline
def learn(
    skills: Skills, owner: int, state: int, choice: int, alpha: float, reward: float, discount: float, next_value: float
) -> None:
    """Update one value. `reward` and `discount` are those of the whole choice: gamma**k if it took k steps."""
    skills.q[owner, state, choice] = td_updated(skills.q[owner, state, choice], alpha, reward, discount, next_value)


@inline
def choose(skills: Skills, owner: int, state: int, epsilon: float, depth: int, stream: Array) -> int:
    """An epsilon-greedy choice among those that are available and not among the `depth` running options."""
    count = 0
    for choice in range(skills.available.shape[1]):
        allowed = skills.available[state, choice]
        for level in range(depth):
            allowed &= skills.running[level] != choice - skills.n_actions
        skills.candidates[count], skills.values[count] = choice, skills.q[owner, state, choice]
        count += allowed
    return skills.candidates[draw_greedy(stream, skills.values, count, epsilon, skills.weights)]


@inline
def act(skills: Skills, state: int, epsilon: float, depth: int, now: int, stream: Array) -> tuple[int, int]:
    """Follow choices down to an action. Only the behaviour explores. Returns the action and the new depth."""
    while True:
        owner = skills.running[depth - 1] if depth else BEHAVIOUR
        choice = choose(skills, owner, state, 0.0 if depth else epsilon, depth, stream)
        if choice < skills.n_actions:
            return choice, depth
        skills.running[depth], skills.started[depth] = choice - skills.n_actions, now
        depth += 1


@inline
def still_running(skills: Skills, state: int, depth: int, now: int, longest: int, achieved: int) -> int:
    """How many options are still running after a step. One ends, with all that it called, when its bit of `achieved`
    is set, outside its initiation set, and after `longest` steps."""
    for level in range(depth):
        option = skills.running[level]
        inside = skills.available[state, skills.n_actions + option]
        if achieved >> option & 1 or not inside or now - skills.started[level] >= longest:
            return level
    return depth
