"""Deep Q-learning (Mnih et al. 2015), with the details of Stable-Baselines3. One lifetime a call."""

import math
from typing import NamedTuple

import numpy as np

from fastcritic.kernels.compiler import inline, kernel, subroutine
from fastcritic.kernels.random import GOLDEN, scramble
from fastcritic.kernels.simd.types import Array
from fastcritic.kernels.simulators import frame as at
from fastcritic.kernels.simulators.life import DIVERGED, LIVING, STATUS, TAKEN, Life, begin_episodes, take_step
from fastcritic.kernels.simulators.network import ERRORS, INPUTS, STRIDE, WEIGHTS, Arena, adam_step, backward, forward
from fastcritic.kernels.simulators.normalizing import Normalizer, feed, note_step, read_observation, scaled_reward

ACTION, REWARD, GOES_ON = range(3)  # the columns of `steps`


class Dqn(NamedTuple):
    """A learner, and its replay buffer."""

    arena: Arena
    online: Array  # the layers of each network. They differ only in their WEIGHTS
    target: Array
    outputs: Array  # (example, action)
    batch: Array  # the entries of the buffer that are being replayed
    targets: Array
    before: Array  # (entry, input), not normalized
    after: Array
    legal: Array  # (entry, action), after the step
    steps: Array
    gamma: float
    tau: float
    max_grad_norm: float
    initial_epsilon: float
    final_epsilon: float
    exploration_steps: float
    learning_starts: int
    train_freq: int
    gradient_steps: int
    target_update_interval: int


@inline
def _draw(life: Life) -> float:
    """As `draw_uniform`, for the first lane alone."""
    counter = life.counters[at.OF_LEARNER, 0]
    life.counters[at.OF_LEARNER, 0] = counter + GOLDEN
    return np.int64(scramble(counter) >> np.uint64(33)) * 2.0**-31


@inline
def _act(life: Life, dqn: Dqn, normalizer: Normalizer, entry: int) -> int:
    frame, legal, taken, n_actions = life.frame, life.rows.legal, life.clock[TAKEN], dqn.outputs.shape[1]
    progress = min(taken / dqn.exploration_steps, 1.0)
    epsilon = dqn.initial_epsilon + progress * (dqn.final_epsilon - dqn.initial_epsilon)
    if _draw(life) < epsilon or taken < dqn.learning_starts:
        for action in range(n_actions):
            dqn.outputs[0, action] = _draw(life)
    else:
        feed(normalizer, dqn.before, entry, dqn.arena.memory, dqn.online[0, INPUTS])
        forward(dqn.arena, dqn.online, 1, dqn.outputs)
    best = -1
    for action in range(n_actions):
        if frame[legal + action, 0] and (best < 0 or dqn.outputs[0, action] > dqn.outputs[0, best]):
            best = action
    return max(best, 0)


@subroutine
def _find_gradient(dqn: Dqn, normalizer: Normalizer) -> None:
    """Of the Huber loss on the entries in `batch`."""
    memory, (count, n_actions), steps = dqn.arena.memory, dqn.outputs.shape, dqn.steps
    inputs, stride, errors = dqn.online[0, INPUTS], dqn.online[0, STRIDE], dqn.online[-1, ERRORS]
    for example in range(count):
        feed(normalizer, dqn.after, dqn.batch[example], memory, inputs + example * stride)
    forward(dqn.arena, dqn.target, count, dqn.outputs)
    for example in range(count):
        entry, best = dqn.batch[example], np.float32(-np.inf)
        for action in range(n_actions):
            best = max(best, dqn.outputs[example, action]) if dqn.legal[entry, action] else best
        ahead = dqn.gamma * best if steps[entry, GOES_ON] else 0.0
        dqn.targets[example] = scaled_reward(normalizer, steps[entry, REWARD]) + ahead
        feed(normalizer, dqn.before, entry, memory, inputs + example * stride)
    forward(dqn.arena, dqn.online, count, dqn.outputs)
    for example in range(count):
        taken = int(steps[dqn.batch[example], ACTION])
        error = dqn.outputs[example, taken] - dqn.targets[example]
        error = (math.copysign(1.0, error) if abs(error) > 1 else error) + 0.0 * error  # an infinity stays visible
        for action in range(n_actions):
            memory[np.uint64(errors + example * n_actions + action)] = error / count if action == taken else 0.0
    backward(dqn.arena, dqn.online, count)


@inline
def _step(life: Life, dqn: Dqn, normalizer: Normalizer) -> None:
    """Take a step, and put it in the buffer."""
    frame, entry = life.frame, life.clock[TAKEN] % len(dqn.steps)
    read_observation(normalizer, frame, dqn.before, entry)
    dqn.steps[entry, ACTION] = frame[at.ACTION, 0] = _act(life, dqn, normalizer, entry)
    has_ended = take_step(life)
    read_observation(normalizer, frame, dqn.after, entry)
    dqn.steps[entry, REWARD], dqn.steps[entry, GOES_ON] = frame[at.REWARD, 0], 1 - frame[at.TERMINATED, 0]
    for action in range(dqn.legal.shape[1]):
        dqn.legal[entry, action] = frame[life.rows.legal + action, 0] > 0
    if life.clock[STATUS] == LIVING and not math.isfinite(dqn.steps[entry, REWARD]):
        life.clock[STATUS] = DIVERGED
    if life.clock[STATUS] == LIVING and has_ended:
        begin_episodes(life)
    note_step(normalizer, frame, False)


@kernel
def live(life: Life, dqn: Dqn, normalizer: Normalizer, until: int, learning_rate: float) -> None:
    """Go on to step `until`, or to the end of life."""
    memory, target = dqn.arena.memory, dqn.target[0, WEIGHTS]
    if life.clock[TAKEN] == 0:
        begin_episodes(life)
        note_step(normalizer, life.frame, True)
    while life.clock[STATUS] == LIVING and life.clock[TAKEN] < until:
        _step(life, dqn, normalizer)
        taken = life.clock[TAKEN]
        for weight in range(dqn.arena.size if taken % dqn.target_update_interval == 0 else 0):
            memory[target + weight] = (1 - dqn.tau) * memory[target + weight] + dqn.tau * memory[weight]
        is_due = taken % dqn.train_freq == 0 and taken > dqn.learning_starts and life.clock[STATUS] == LIVING
        for _ in range(dqn.gradient_steps if is_due else 0):
            for example in range(len(dqn.batch)):
                dqn.batch[example] = int(_draw(life) * min(taken, len(dqn.steps)))
            _find_gradient(dqn, normalizer)
            if not adam_step(dqn.arena, learning_rate, dqn.max_grad_norm, 1e-8):
                life.clock[STATUS] = DIVERGED
                return
