"""The most fitness that any agent can expect in so many steps. Where an answer is not exact, it errs high."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastcritic.domains.finite.mdp import MDP
from fastcritic.domains.finite.solvers.average import best_rate
from fastcritic.domains.finite.solvers.models import EPISODE, LIFE, QUICK, blank_values, mean_ahead
from fastcritic.kernels.bellman import Backup, back_up, back_up_until_repeat, renew

_EXACT, _CLOSE = 1e-7, 0.01  # of a bound's size: the slack at which to stop, and the most when effort runs out
_FEW_EPISODES = 20  # with more in a life, the last one's share of the total is not worth exact treatment


def best_return(mdp: MDP, steps: int, effort: float = QUICK) -> float | None:
    """The best mean fitness of an episode that is cut at the time limit, or after `steps` if that is sooner.
    None if `effort` backups of an outcome do not find it."""
    values = blank_values(mdp.model)[0]
    found = _induct(mdp, EPISODE, min(mdp.time_limit or steps, steps), values, effort)
    return float(mdp.start @ values[:-2]) if found else None


def best_total(phases: Sequence[tuple[MDP, int]], effort: float = QUICK) -> float | None:
    """The best mean fitness of a life that spends so many steps in each environment in turn.
    None if `effort` backups of an outcome do not find it."""
    first, _ = phases[0]
    effort /= len(phases)
    if first.time_limit and first.time_limit < sum(steps for _, steps in phases):
        parts = [_total_of_episodes(mdp, steps, at > 0, effort) for at, (mdp, steps) in enumerate(phases)]
        return None if None in parts else float(sum(filter(None, parts)))
    values = blank_values(first.model)[0]
    found = all(_induct(mdp, LIFE, steps, values, effort) for mdp, steps in reversed(phases))
    return float(first.start @ values[:-2]) if found else None


def _induct(mdp: MDP, backup: Backup, steps: int, values: NDArray[np.float64], effort: float) -> bool:
    """Backward induction from `values`, in place. Returns whether `effort` was enough.

    What a step adds soon repeats, perhaps with a period. So it runs in blocks that double in length, each cut short
    by such a repeat (Brent's method), and after each it tries to bound all further blocks at once."""
    passes = int(effort / len(mdp.probability))
    if min(steps, 2 * mdp.distance.max()) > passes:
        return False
    _, q = blank_values(mdp.model)
    rises, block = np.full((2, mdp.n_states), np.inf), 1
    while steps:
        before = values[:-2].copy()
        made, repeats = back_up_until_repeat(mdp.model, backup, min(block, steps), values, q, rises, mdp.reachable)
        rises[0] = rises[1]
        steps, passes = steps - made, passes - made
        block = 2 * made if made == block else block
        last_try = steps > passes and block > passes
        if steps >= made and (repeats or last_try):
            rise, blocks = values[:-2] - before, steps // made
            most, least = _further_rise(mdp, backup, rise, made, blocks)
            slack = mdp.start @ (most - (blocks * rise if repeats else least))
            if slack <= (_CLOSE if last_try else _EXACT) * abs(mdp.start @ (values[:-2] + most)):
                values[:-2] += most
                back_up(mdp.model, backup, steps % made, values, q)
                return True
        if last_try and steps > made:
            return False
        if repeats and steps:  # a better policy has yet to show, so do not stop at each step to ask again
            ahead = min(block, steps)
            back_up(mdp.model, backup, ahead, values, q)
            steps, passes = steps - ahead, passes - ahead
            block *= 2
    return True


def _further_rise(
    mdp: MDP, backup: Backup, rise: NDArray[np.float64], length: int, blocks: int
) -> tuple[NDArray[np.float64], float]:
    """The most and the least that so many more blocks of steps can add, after one that added `rise`."""
    met = rise[mdp.reachable] if backup.restarts else np.append(rise[mdp.reachable], 0.0)
    # Where some moves are for ever, each state keeps its own rise, but for the most that a step can lead to a higher.
    gained = max(0.0, (mean_ahead(mdp.model, backup, rise).max(axis=1) - rise)[mdp.reachable].max())
    own = blocks * (rise + gained * length * (blocks + 1) / 2)
    return np.minimum(own, blocks * met.max()), blocks * met.min()


def _total_of_episodes(mdp: MDP, steps: int, from_anywhere: bool, effort: float) -> float | None:
    """A bound on the total under a time limit.

    No whole episode earns more than the best rate, so only the partial ones at either end of a lifetime add to that.
    """
    limit = mdp.time_limit or steps
    values, q = blank_values(mdp.model)
    if not from_anywhere and steps <= _FEW_EPISODES * limit and steps * limit * len(mdp.probability) <= effort:
        totals = np.empty(steps + 1)
        renew(mdp.model, limit, totals, values, q)
        return float(totals[-1])
    if (rate := best_rate(mdp, effort)) is None:
        return None
    priced = mdp.model._replace(payoff=mdp.model.payoff - rate)
    lasts, firsts = values, values.copy()
    first = last = 0.0
    for _ in range(min(limit, steps)):
        back_up(priced, LIFE, 1, lasts, q)
        last = max(last, float(mdp.start @ lasts[:-2]))
        if from_anywhere:
            back_up(priced, EPISODE, 1, firsts, q)
            first = max(first, firsts[:-2][mdp.reachable].max())
    return float(first + rate * steps + last)
