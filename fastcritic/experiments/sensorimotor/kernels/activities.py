"""Choosing among activities by the progress of a delta-rule predictor."""

import math
from typing import NamedTuple

from fastcritic.experiments.kernels.draws import draw_below, draw_greedy
from fastcritic.experiments.kernels.learning import averaged
from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.simd.types import Array

PROGRESS, MAX_ERROR, RANDOM = range(3)
NOISE = 2  # the activity whose target is redrawn each time


class ActivityParams(NamedTuple):
    """The settings that the kernel reads."""

    drive: int
    epsilon: float
    rate: float
    slow_rate: float
    fast_rate: float
    warm_up: int


class ActivityLearner(NamedTuple):
    """The items' targets and predictions, each activity's average errors, and the log of choices."""

    first_item: Array  # for each activity, and the end
    target: Array  # by item
    prediction: Array
    samples: Array  # by activity
    slow_error: Array
    fast_error: Array
    interest: Array
    weights: Array
    choices: Array  # by step


@inline
def _draw_target(stream: Array) -> float:
    return 2.0 * draw_below(stream, 2) - 1.0


@kernel
def practise(params: ActivityParams, learner: ActivityLearner, stream: Array, begin: int, end: int) -> None:
    """Take the steps from `begin` to `end`. The first call draws the targets."""
    slow, fast = learner.slow_error, learner.fast_error
    if begin == 0:
        for item in range(len(learner.target)):
            learner.target[item] = _draw_target(stream)
    for step in range(begin, end):
        for activity in range(len(slow)):
            interest = slow[activity] - fast[activity] if params.drive == PROGRESS else fast[activity]
            learner.interest[activity] = math.inf if learner.samples[activity] < params.warm_up else interest
        epsilon = 1.0 if params.drive == RANDOM else params.epsilon
        activity = draw_greedy(stream, learner.interest, len(slow), epsilon, learner.weights)
        learner.choices[step] = activity

        first = learner.first_item[activity]
        item = first + draw_below(stream, learner.first_item[activity + 1] - first)
        if activity == NOISE:
            learner.target[item] = _draw_target(stream)
        error = (learner.target[item] - learner.prediction[item]) ** 2
        learner.prediction[item] = averaged(learner.prediction[item], params.rate, learner.target[item])
        learner.samples[activity] += 1
        slow[activity] = averaged(slow[activity], max(1 / learner.samples[activity], params.slow_rate), error)
        fast[activity] = averaged(fast[activity], max(1 / learner.samples[activity], params.fast_rate), error)
