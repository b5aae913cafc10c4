"""Bellman backups on an environment's tables, for the exact solvers."""

from typing import NamedTuple

from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.simd.types import Array

ROUNDING = 2.0**-50  # of a sum of a few floats, relative to the sum of their sizes
SMALLEST = 1e-300  # below this, a float has no relative accuracy


class Model(NamedTuple):
    """`successor` indexes a vector of values with two more entries than states: a jump's, and a terminal step's."""

    row_start: Array
    probability: Array
    successor: Array
    payoff: Array  # (state, action): the expected payoff
    start: Array


class Backup(NamedTuple):
    """How the value of what follows a step counts."""

    discount: float
    restarts: float  # the weight of the start states' value after a terminal step: 0 or 1
    jumps: float  # likewise after a jump
    inertia: float  # the share of a state's old value that it keeps, which breaks periodic chains


@inline
def _start_value(model: Model, values: Array) -> float:
    value = 0.0
    for state in range(len(model.start)):
        value += model.start[state] * values[state]
    return value


@inline
def _look_ahead(model: Model, discount: float, values: Array, q: Array) -> None:
    n_states, n_actions = q.shape
    for state in range(n_states):
        for action in range(n_actions):
            row, ahead = state * n_actions + action, 0.0
            for outcome in range(model.row_start[row], model.row_start[row + 1]):
                ahead += model.probability[outcome] * values[model.successor[outcome]]
            q[state, action] = model.payoff[state, action] + discount * ahead


@inline
def _best(q: Array, state: int) -> float:
    best = q[state, 0]
    for action in range(1, q.shape[1]):
        best = q[state, action] if q[state, action] > best else best
    return best


@inline
def _note_endings(model: Model, backup: Backup, values: Array) -> None:
    at_start, n_states = _start_value(model, values), len(model.start)
    values[n_states], values[n_states + 1] = backup.jumps * at_start, backup.restarts * at_start


@kernel
def back_up(model: Model, backup: Backup, passes: int, values: Array, q: Array) -> None:
    """Apply the optimality operator to `values`, in place. `q` is left as the last pass saw it."""
    for _ in range(passes):
        _note_endings(model, backup, values)
        _look_ahead(model, backup.discount, values, q)
        for state in range(len(q)):
            values[state] = backup.inertia * values[state] + (1.0 - backup.inertia) * _best(q, state)


@kernel
def back_up_until_repeat(
    model: Model, backup: Backup, passes: int, values: Array, q: Array, rise: Array, watched: Array
) -> tuple[int, bool]:
    """As `back_up`, but stop once a pass adds `rise[0]` again to each `watched` state. Returns the passes made, and
    whether that happened. `rise[1]` is left as what the last pass added."""
    for made in range(1, passes + 1):
        _note_endings(model, backup, values)
        _look_ahead(model, backup.discount, values, q)
        repeats = True
        for state in range(len(q)):
            best = _best(q, state)
            rise[1, state], values[state] = best - values[state], best
            if repeats and watched[state]:
                repeats = abs(rise[1, state] - rise[0, state]) <= 8 * ROUNDING * abs(best) + SMALLEST
        if repeats:
            return made, True
    return passes, False


@kernel
def renew(model: Model, time_limit: int, totals: Array, values: Array, q: Array) -> None:
    """Fill `totals[n]` with the best total of n steps from a start, where episodes have a time limit."""
    n_states = len(q)
    totals[0] = 0.0
    for steps in range(1, len(totals)):
        length = min(steps, time_limit)
        for state in range(n_states):
            values[state] = totals[steps - length]
        for left in range(steps - length, steps):  # after the step that is backed up
            values[n_states] = values[n_states + 1] = totals[left]
            _look_ahead(model, 1.0, values, q)
            for state in range(n_states):
                values[state] = _best(q, state)
        totals[steps] = _start_value(model, values)


@inline
def _repeated_action(model: Model, discount: float, values: Array, state: int, action: int) -> tuple[float, float]:
    """The value of taking an action until it leaves the state, and the sum of the sizes of that value's terms."""
    row, staying = state * model.payoff.shape[1] + action, 0.0
    value, size = model.payoff[state, action], abs(model.payoff[state, action])
    for outcome in range(model.row_start[row], model.row_start[row + 1]):
        weight, ahead = discount * model.probability[outcome], model.successor[outcome]
        if ahead == state:
            staying += weight
        else:
            value += weight * values[ahead]
            size += weight * abs(values[ahead])
    if staying == 0.0:
        return value, size
    return value / (1.0 - staying), size / (1.0 - staying)


@kernel
def relax(model: Model, discount: float, order: Array, passes: int, tolerance: float, values: Array) -> bool:
    """Gauss-Seidel passes towards the optimal discounted values, along `order` and back in turn. True once a pass
    changes no state's value by more than `tolerance` times the size of its own terms."""
    n_states, n_actions = model.payoff.shape
    for made in range(passes):
        values[n_states], settled = _start_value(model, values), True
        for turn in range(n_states):
            state = order[n_states - 1 - turn if made & 1 else turn]
            best, best_size = _repeated_action(model, discount, values, state, 0)
            for action in range(1, n_actions):
                value, size = _repeated_action(model, discount, values, state, action)
                if value > best:
                    best, best_size = value, size
            settled &= abs(best - values[state]) <= tolerance * best_size + SMALLEST
            values[state] = best
        if settled:
            return True
    return False


@kernel
def measure_distances(model: Model, distance: Array, queue: Array) -> None:
    """Fill `distance` with the fewest steps from a start state to each state, or -1 where there is no way."""
    n_states, n_actions = model.payoff.shape
    done = size = 0
    for state in range(n_states):
        distance[state] = 0 if model.start[state] > 0 else -1
        queue[size] = state
        size += model.start[state] > 0
    while done < size:
        source = queue[done]
        done += 1
        for outcome in range(model.row_start[source * n_actions], model.row_start[(source + 1) * n_actions]):
            state = model.successor[outcome]
            if state < n_states and model.probability[outcome] > 0 and distance[state] < 0:
                distance[state] = distance[source] + 1
                queue[size] = state
                size += 1
