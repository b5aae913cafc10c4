"""What networks are fed: observations and rewards, scaled by running moments as in Stable-Baselines3."""

import math
from typing import NamedTuple

import numpy as np

from fastcritic.kernels.compiler import inline, subroutine
from fastcritic.kernels.simd.types import Array
from fastcritic.kernels.simulators import frame as at

MEAN, VARIANCE, COUNT, SCALE, LATEST = range(5)
_CLIP = 10.0


class Normalizer(NamedTuple):
    """`moments` has a column for each input, and a last one for the discounted return."""

    moments: Array
    first_row: int  # of the inputs, in the frame
    of_observations: bool
    of_rewards: bool
    gamma: float


@inline
def _include(moments: Array, column: int, value: float) -> None:
    count, gap = moments[COUNT, column], value - moments[MEAN, column]
    moments[COUNT, column] = count + 1
    moments[MEAN, column] += gap / (count + 1)
    moments[VARIANCE, column] = count / (count + 1) * (moments[VARIANCE, column] + gap * gap / (count + 1))
    moments[SCALE, column] = 1 / math.sqrt(moments[VARIANCE, column] + 1e-8)


@inline
def read_observation(normalizer: Normalizer, frame: Array, out: Array, row: int) -> None:
    """Copy the first lane's inputs, as they are, into a row of `out`."""
    for column in range(out.shape[1]):
        out[row, column] = frame[normalizer.first_row + column, 0]


@subroutine
def note_step(normalizer: Normalizer, frame: Array, is_first: bool) -> None:
    """Count the observation from which the next step is taken, and the reward of the last one."""
    moments, last = normalizer.moments, normalizer.moments.shape[1] - 1
    for column in range(last if normalizer.of_observations else 0):
        _include(moments, column, frame[normalizer.first_row + column, 0])
    if normalizer.of_rewards and not is_first:
        returned = normalizer.gamma * moments[LATEST, last] + frame[at.REWARD, 0]
        _include(moments, last, returned)
        moments[LATEST, last] = 0.0 if frame[at.ENDED, 0] else returned


@inline
def _clipped(value: float) -> float:
    return math.copysign(_CLIP, value) if abs(value) > _CLIP else value


@inline
def feed(normalizer: Normalizer, observations: Array, row: int, memory: Array, first: int) -> None:
    """Write a row of `observations`, normalized, into `memory`."""
    moments = normalizer.moments
    for column in range(observations.shape[1]):
        value = observations[np.uint64(row), np.uint64(column)]
        if normalizer.of_observations:
            value = _clipped((value - moments[MEAN, column]) * moments[SCALE, column])
        memory[np.uint64(first + column)] = value


@inline
def scaled_reward(normalizer: Normalizer, reward: float) -> float:
    """A reward as the learner sees it."""
    return _clipped(reward * normalizer.moments[SCALE, -1]) if normalizer.of_rewards else reward
