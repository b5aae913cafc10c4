"""What a reward must pass before a search may answer with it."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fastcritic.domains import TOTAL
from fastcritic.optimizers.rules.terms import Reward
from fastcritic.optimizers.rules.trials import LONGER, OWN, Trials

_TOLERATED = 0.1  # of the range of scores: a smaller loss in a long life is not taken for farming
_SURE = 2.0  # standard errors
_LEAST_GAIN = 0.2  # of the largest, so that no learner takes all the lifetimes of a test


def _mean_and_error(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    count = values.shape[-1]
    return values.mean(axis=-1), values.std(axis=-1) / np.sqrt(max(count - 1, 1))


def _paired(
    trials: Trials, reward: Reward, other: Reward, lifetimes: int, length: int = 1
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each reward's fitness by (learner, lifetime). A life that diverges under the other counts as the worst."""
    found, others = trials.alike([reward, other], lifetimes, length).swapaxes(0, 1)
    return found, np.nan_to_num(others, nan=-1e100)


def _gains(
    trials: Trials, reward: Reward, other: Reward, lifetimes: int, length: int = 1
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each learner, the mean gain of one reward over another, and its standard error."""
    found, others = _paired(trials, reward, other, lifetimes, length)
    return _mean_and_error(found - others)


def harm(trials: Trials, reward: Reward, lifetimes: float) -> Literal["loss", "collapse"] | None:
    """How some learner seems to do worse under a reward than under the task's own, in about so many lifetimes.

    A few paired ones show a plain loss. The rest go to the reward alone, as one life in a thousand may collapse.
    """
    search, n_learners = trials.search, len(trials.learners)
    few = search.sample_size(max(lifetimes / n_learners / 10, min(lifetimes / n_learners / 2, 48)))
    found, own = _paired(trials, reward, OWN, few)
    (gain, error), (own_mean, own_error) = _mean_and_error(found - own), _mean_and_error(own)
    if not (gain >= -0.25 * error).all():  # so that a larger sample will hardly show a loss
        return "loss"
    if (rest := lifetimes - 2 * few * n_learners) < 2 * few * n_learners:
        return None
    # The smaller a learner's gain, the rarer a collapse that undoes it, and the more lifetimes it takes to meet one.
    needs = 1 / np.maximum(gain, max(_LEAST_GAIN * gain.max(), 1e-100))
    counts = map(search.sample_size, rest * needs / needs.sum())
    means = [each.mean() for each in trials.fitness([reward], zip(trials.learners, counts, strict=True))]
    return None if (means >= own_mean - _SURE * own_error).all() else "collapse"


def gains_surely(trials: Trials, reward: Reward, start: Reward, lifetimes: int) -> bool:
    """Whether a reward is surely better than another over the learners, and seems no worse for any."""
    gain, error = _gains(trials, reward, start, lifetimes)
    return bool(gain @ trials.shares > _SURE * np.linalg.norm(error * trials.shares) and (gain >= -error).all())


def improves(trials: Trials, reward: Reward, start: Reward, lifetimes: int) -> bool:
    """Whether a reward is surely better than another over the learners, and in a usual life not surely worse."""
    bounds, lifetimes = [], min(lifetimes // 4, 600)
    if 2 * len(trials.learners) * (max(lifetimes, 4 * trials.length) + max(lifetimes, 4)) > trials.search.left:
        return False
    for length, sign in ((trials.length, -1), (1, 1)):
        gain, error = _gains(trials, reward, start, max(lifetimes // length, 4), length)
        bounds.append(gain @ trials.shares + sign * _SURE * np.linalg.norm(error * trials.shares))
    return bool(bounds[0] > 0 and bounds[1] >= 0)


def unfarmed(trials: Trials, rewards: Sequence[Reward], lifetimes: int) -> NDArray[np.bool_]:
    """For each reward, whether no learner does worse in a long life than in a usual one, or than under OWN."""
    per_lifetime = LONGER if trials.search.domain.objective == TOTAL else 1
    usual_mean, usual_error = _mean_and_error(trials.alike([OWN, *rewards], lifetimes).swapaxes(0, 1))
    long = trials.alike([OWN, *rewards], lifetimes, LONGER).swapaxes(0, 1) / per_lifetime
    long_mean, long_error = _mean_and_error(long)  # all four are by (reward, learner)
    size = _TOLERATED * np.maximum(abs(usual_mean[1:]), abs(long_mean[0]))
    fades = usual_mean[1:] - long_mean[1:] > size + _SURE * np.hypot(usual_error[1:], long_error[1:])
    trails = long_mean[0] - long_mean[1:] > size + _SURE * np.hypot(long_error[0], long_error[1:])
    return (np.isfinite(long_mean[1:]) & ~trails & ~(fades & (long_mean[0] >= usual_mean[0] - size))).all(axis=1)


def farming_cost(trials: Trials, n_rewards: int, lifetimes: int) -> int:
    """The lifetimes that `unfarmed` spends."""
    return (1 + n_rewards) * len(trials.learners) * lifetimes * (1 + LONGER) + 1
