"""Policies over a row of action values. Each fills `weights`, which need not sum to 1."""

from fastcritic.kernels.compiler import inline
from fastcritic.kernels.lanes import Ints, Reals, Row, full, is_single, maximum, multiply_add, where
from fastcritic.kernels.numerics import exp2


@inline
def greatest(q: Row) -> Reals:
    top = q[0]
    for action in range(1, len(q)):
        top = maximum(q[action], top)
    return top


@inline
def softmax(q: Row, sharpness: Reals, weights: Row) -> tuple[Reals, Reals]:
    """Weights 2**(sharpness * (q - max q)). Returns their sum, and the mean of q under them."""
    top = greatest(q)
    negligible = (
        -40.0 if is_single(top) else -200.0
    ) / sharpness  # dropped, so that no product with a weight is subnormal
    mass = shortfall = full(top, -0.0)  # adding to -0.0 is free: the compiler knows that it changes nothing
    for action in range(len(q)):
        gap = q[action] - top
        weight = where(gap > negligible, exp2(gap, sharpness), 0.0)
        weights[action] = weight
        mass = mass + weight
        shortfall = multiply_add(weight, gap, shortfall)
    return mass, top + shortfall / mass


@inline
def epsilon_greedy(q: Row, epsilon: Reals, weights: Row) -> Reals:
    """Tied actions share the greedy part equally. Returns the sum of the weights."""
    top = greatest(q)
    ties = mass = full(top, -0.0)
    for action in range(len(q)):
        ties = where(q[action] == top, ties + 1.0, ties)
    explored = epsilon * ties * (1.0 / len(q))
    exploited = explored + (1.0 - epsilon)
    for action in range(len(q)):
        weights[action] = where(q[action] == top, exploited, explored)
        mass = mass + weights[action]
    return mass


@inline
def expectation(weights: Row, mass: Reals, values: Row) -> Reals:
    total = weights[0] * values[0]
    for action in range(1, len(weights)):
        total = multiply_add(weights[action], values[action], total)
    return total / mass


@inline
def sample(weights: Row, cut: Reals, like: Ints) -> Ints:
    """The action at `cut`, from 0 up to but not at the weights' sum. In range even if they are NaN."""
    action = full(like, 0)
    reached = full(cut, -0.0)
    for candidate in range(len(weights) - 1):
        reached = reached + weights[candidate]
        action = where(reached <= cut, action + 1, action)
    return action
