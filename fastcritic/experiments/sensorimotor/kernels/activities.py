"""Choosing among activities by the progress of a delta-rule predictor."""

import math
from typing import NamedTuple

from fastcritic.experiments.kernels.draws import draw_below, draw_greedy
from fastcritic.experiments.kernels.learning import averaged
from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.simd import Array

PROGRESS, MAX_ERROR, RANDOM = range(3)
NOISE = 2  # the activity whose target is redrawn each time


class Rule(NamedTuple):
    drive: int
    epsilon: float
    rate: float
    slow_rate: float
    fast_rate: float
    warm_up: int


class Pupil(NamedTuple):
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


def _practise(rule: Rule, pupil: Pupil, stream: Array, begin: int, end: int) -> None:
    slow, fast = pupil.slow_error, pupil.fast_error
    if begin == 0:
        for item in range(len(pupil.target)):
            pupil.target[item] = _draw_target(stream)
    for step in range(begin, end):
        for activity in range(len(slow)):
            interest = slow[activity] - fast[activity] if rule.drive == PROGRESS else fast[activity]
            pupil.interest[activity] = math.inf if pupil.samples[activity] < rule.warm_up else interest
        epsilon = 1.0 if rule.drive == RANDOM else rule.epsilon
        activity = draw_greedy(stream, pupil.interest, len(slow), epsilon, pupil.weights)
        pupil.choices[step] = activity

        first = pupil.first_item[activity]
        item = first + draw_below(stream, pupil.first_item[activity + 1] - first)
        if activity == NOISE:
            pupil.target[item] = _draw_target(stream)
        error = (pupil.target[item] - pupil.prediction[item]) ** 2
        pupil.prediction[item] = averaged(pupil.prediction[item], rule.rate, pupil.target[item])
        pupil.samples[activity] += 1
        slow[activity] = averaged(slow[activity], max(1 / pupil.samples[activity], rule.slow_rate), error)
        fast[activity] = averaged(fast[activity], max(1 / pupil.samples[activity], rule.fast_rate), error)


practise = kernel(_practise)
