"""Policies over a row of action values. Each fills `weights`, which need not sum to 1."""

from fastcritic.kernels.compiler import inline
from fastcritic.kernels.numerics import half_power, half_power_scale
from fastcritic.kernels.simd.arithmetic import convert, full, is_single, maximum, minimum, multiply_add, where
from fastcritic.kernels.simd.memory import new_row
from fastcritic.kernels.simd.types import Ints, Reals, Row


@inline
def greatest(q: Row) -> Reals:
    """The maximum of a row.

    Args:
        q: A row of action values.

    Returns:
        Its greatest entry.
    """
    best = q[0]
    for action in range(1, len(q)):
        best = maximum(q[action], best)
    return best


@inline
def widest_gap(like: Reals) -> float:
    """A gap is held to this, so that no product with its weight is subnormal."""
    return 40.0 if is_single(like) else 200.0


@inline
def measure_gaps(q: Row, inverse_temperature: Reals, gaps: Row) -> Reals:
    """The first stage of a softmax. Returns max q, and leaves inverse_temperature * (max q - q) in `gaps`."""
    best = greatest(q)
    for action in range(len(q)):
        gap = convert((best - q[action]) * inverse_temperature, gaps[0])
        gaps[action] = minimum(gap, widest_gap(gap))
    return best


@inline
def weigh_gaps(gaps: Row, weights: Row) -> tuple[Reals, Reals]:
    """The second stage: weights in proportion to 2**-gap. Returns their sum, and the weighted sum of the gaps."""
    normalizer = weighted_gaps = full(gaps[0], -0.0)  # adding to -0.0 is free, as it changes nothing
    for action in range(len(gaps)):
        gap = gaps[action]
        weights[action] = weight = half_power(gap)
        normalizer, weighted_gaps = normalizer + weight, multiply_add(weight, gap, weighted_gaps)
    return normalizer, weighted_gaps


@inline
def mean_value(best: Reals, inverse_temperature: Reals, normalizer: Reals, weighted_gaps: Reals) -> Reals:
    """The last stage: the mean of q under the weights."""
    return best - convert(weighted_gaps, best) / (convert(normalizer, best) * inverse_temperature)


@inline
def exact_weights(gaps: Row, weights: Row) -> None:
    """2**-gap: just 1 for no gap, and just 0 for the widest."""
    for action in range(len(gaps)):
        gap = gaps[action]
        weights[action] = where(gap < widest_gap(gap), half_power(gap) * (1 / half_power_scale(gap)), 0.0)


@inline
def total(weights: Row, like: Reals) -> Reals:
    """The sum of the weights, in the type of `like`."""
    normalizer = full(like, -0.0)
    for action in range(len(weights)):
        normalizer = normalizer + convert(weights[action], like)
    return normalizer


@inline
def softmax(q: Row, inverse_temperature: Reals, weights: Row) -> tuple[Reals, Reals]:
    """Weights 2**(inverse_temperature * (q - max q)).

    Args:
        q: A row of action values.
        inverse_temperature: log2(e) / tau.
        weights: Filled with a weight for each action.

    Returns:
        The weights' sum, and the mean of `q` under them.
    """
    gaps = new_row(q[0], q)
    best = measure_gaps(q, inverse_temperature, gaps)
    exact_weights(gaps, weights)
    normalizer = total(weights, best)
    flat = inverse_temperature == 0.0  # then the gaps say nothing of q
    mean = mean_value(best, where(flat, 1.0, inverse_temperature), normalizer, weighted_sum(weights, gaps))
    return normalizer, where(flat, expectation(weights, normalizer, q), mean)


@inline
def epsilon_greedy(q: Row, epsilon: Reals, weights: Row) -> Reals:
    """An epsilon-greedy policy, in which tied actions share the greedy part equally.

    Args:
        q: A row of action values.
        epsilon: The chance of a uniform action.
        weights: Filled with a weight for each action.

    Returns:
        The sum of the weights.
    """
    best = greatest(q)
    ties = full(best, -0.0)
    for action in range(len(q)):
        ties = where(q[action] == best, ties + 1.0, ties)
    explored = epsilon * ties * (1.0 / len(q))
    exploited = explored + (1.0 - epsilon)
    for action in range(len(q)):
        weights[action] = where(q[action] == best, exploited, explored)
    return total(weights, best)


@inline
def weighted_sum(weights: Row, values: Row) -> Reals:
    """The dot product, in the type of `values`."""
    result = full(values[0], -0.0)
    for action in range(len(weights)):
        result = multiply_add(convert(weights[action], result), values[action], result)
    return result


@inline
def expectation(weights: Row, normalizer: Reals, values: Row) -> Reals:
    """The mean of some values under a policy.

    Args:
        weights: One for each action.
        normalizer: Their sum.
        values: One for each action.

    Returns:
        Their weighted sum, over `normalizer`.
    """
    return weighted_sum(weights, values) / normalizer


@inline
def sample(weights: Row, cut: Reals, like: Ints) -> Ints:
    """The action at `cut`, from 0 up to but not at the weights' sum. In range even if they are NaN."""
    action = full(like, 0)
    reached = full(cut, -0.0)
    for candidate in range(len(weights) - 1):
        reached = reached + weights[candidate]
        action = where(reached <= cut, action + 1, action)
    return action


@inline
def choose(weights: Row, normalizer: Reals, random_bits: Ints) -> Ints:
    """Draw an action, as the step loop does.

    Args:
        weights: One for each action.
        normalizer: Their sum.
        random_bits: 32 of them. An appraisal is offered those that will pick the next action.

    Returns:
        The action that the bits pick.
    """
    # Never quite 0, which would pick a weight that is held at the widest gap.
    share = multiply_add(convert(random_bits >> 8, normalizer), 2.0**-24, 2.0**-26)
    return sample(weights, share * normalizer, random_bits)
