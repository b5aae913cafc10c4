"""Policies over a row of action values. Each fills `weights`, which need not sum to 1.

An illegal action has the value `illegal_value`, so that no maximum takes it and a softmax gives it no weight.
"""

from fastcritic.kernels.compiler import inline
from fastcritic.kernels.numerics import half_power, half_power_scale
from fastcritic.kernels.simd.arithmetic import convert, full, is_single, maximum, minimum, multiply_add, where
from fastcritic.kernels.simd.memory import is_masked, new_row
from fastcritic.kernels.simd.types import Ints, Mask, Reals, Row

ILLEGAL_SINGLE, ILLEGAL_DOUBLE = -(2.0**100), -(2.0**1000)  # finite, so that its product with a weight of 0 is 0


@inline
def illegal_value(like: Reals) -> float:
    """What Q holds for an illegal action."""
    return ILLEGAL_SINGLE if is_single(like) else ILLEGAL_DOUBLE


@inline
def is_legal(q: Row, action: int) -> Mask:
    """Whether an action may be taken.

    Args:
        q: A row of action values.
        action: Its place there.

    Returns:
        True in the lanes whose state has that action.
    """
    return q[action] > 0.5 * illegal_value(q[action]) if is_masked(q) else full(q[action], 0.0) == 0.0


@inline
def keep_legal(q: Row, values: Row) -> None:
    """Rule out the illegal actions in a row of other values, before a policy is made from those.

    Args:
        q: A row of action values.
        values: A row for the same observation, which is changed in place.
    """
    for action in range(len(q)):
        values[action] = where(is_legal(q, action), values[action], illegal_value(values[action]))


@inline
def count_legal(q: Row) -> Reals:
    """The number of legal actions in a row of action values."""
    count = full(q[0], 0.0)
    for action in range(len(q)):
        count = where(is_legal(q, action), count + 1.0, count)
    return count


@inline
def nth_legal(q: Row, rank: Reals, like: Ints) -> Ints:
    """The legal action that has `rank`, rounded down, legal ones before it."""
    weights = new_row(rank, q)
    for action in range(len(q)):
        weights[action] = where(is_legal(q, action), full(rank, 1.0), 0.0)
    return sample(weights, rank, like)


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
    for action in range(len(q)):
        gaps[action] = where(is_legal(q, action), gaps[action], widest_gap(best))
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
        epsilon: The chance of a uniform choice among the legal actions.
        weights: Filled with a weight for each action.

    Returns:
        The sum of the weights.
    """
    best = greatest(q)
    ties = full(best, -0.0)
    for action in range(len(q)):
        ties = where(q[action] == best, ties + 1.0, ties)
    explored = epsilon * ties * (1.0 / count_legal(q))
    exploited = explored + (1.0 - epsilon)
    for action in range(len(q)):
        weights[action] = where(q[action] == best, exploited, where(is_legal(q, action), explored, 0.0))
    return total(weights, best)


@inline
def prefer_first(q: Row, wanted: Mask) -> None:
    """In the `wanted` lanes, lower every best value of a row but the first, so that a greedy policy takes that one."""
    best, taken = greatest(q), ~wanted & wanted
    lower = best - abs(best) - 1.0
    for action in range(len(q)):
        is_best = q[action] == best
        q[action] = where(is_best & taken, lower, q[action])
        taken = taken | (is_best & wanted)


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
