"""Proximal policy optimization (Schulman et al. 2017), with the details of Stable-Baselines3. One lifetime a call."""

import math
from typing import NamedTuple

import numpy as np

from fastcritic.kernels.compiler import inline, kernel, subroutine
from fastcritic.kernels.simd.types import Array
from fastcritic.kernels.simulators import frame as at
from fastcritic.kernels.simulators.life import DIVERGED, LIVING, STATUS, TAKEN, Life, begin_episodes, take_step
from fastcritic.kernels.simulators.network import ERRORS, INPUTS, STRIDE, Arena, adam_step, backward, forward
from fastcritic.kernels.simulators.normalizing import Normalizer, feed, note_step, read_observation, scaled_reward

LOG_CHANCE, REWARD, GOES_ON, VALUE, ADVANTAGE = range(5)  # the columns of `steps`


class Ppo(NamedTuple):
    """A learner, and its rollout."""

    arena: Arena
    policy: Array  # the layers of each network. Both have the same INPUTS
    value: Array
    outputs: Array  # (example, output)
    observations: Array  # (step, input), normalized
    actions: Array  # (step, part)
    legal: Array  # (step, action); with no columns if actions are continuous
    steps: Array
    bounds: Array  # (part, low or high) of continuous actions
    log_std: int  # where in memory theirs are
    gamma: float
    gae_lambda: float
    clip_range: float
    ent_coef: float
    vf_coef: float
    max_grad_norm: float
    normalize_advantage: bool


@inline
def _softmax(ppo: Ppo, example: int, step: int) -> None:
    """Turn an example's outputs into the chances of the legal actions."""
    outputs, row, greatest, total = ppo.outputs, np.uint64(example), np.float32(-np.inf), np.float32(0.0)
    for action in range(ppo.legal.shape[1]):
        outputs[row, action] = outputs[row, action] if ppo.legal[step, action] else -np.inf
        greatest = max(greatest, outputs[row, action])
    for action in range(ppo.legal.shape[1]):
        outputs[row, action] = math.exp(outputs[row, action] - greatest)
        total += outputs[row, action]
    for action in range(ppo.legal.shape[1]):
        outputs[row, action] /= total


@inline
def _act(life: Life, ppo: Ppo, step: int, noise: Array) -> float:
    """Draw an action from the policy's outputs. Returns the logarithm of its chance, up to a constant."""
    log_chance, memory = 0.0, ppo.arena.memory
    for part in range(len(ppo.bounds)):
        log_std = memory[ppo.log_std + part]
        action = ppo.actions[step, part] = ppo.outputs[0, part] + math.exp(log_std) * noise[step, part]
        life.frame[at.ACTION + part, 0] = min(max(action, ppo.bounds[part, 0]), ppo.bounds[part, 1])
        log_chance += 0.0 * action - 0.5 * noise[step, part] ** 2 - log_std
    if len(ppo.bounds):
        return log_chance
    for action in range(ppo.legal.shape[1]):
        ppo.legal[step, action] = life.frame[life.rows.legal + action, 0] > 0
    _softmax(ppo, 0, step)
    chosen, left = 0, noise[step, 0]
    for action in range(ppo.legal.shape[1]):
        if left >= 0 and ppo.outputs[0, action] > 0:
            chosen, left = action, left - ppo.outputs[0, action]
    ppo.actions[step, 0] = life.frame[at.ACTION, 0] = chosen
    return math.log(ppo.outputs[0, chosen])


@inline
def _collect(life: Life, ppo: Ppo, normalizer: Normalizer, noise: Array) -> None:
    """Fill the rollout. Where a time limit or the rollout's end cuts an episode, the value ahead joins the reward."""
    frame, memory, inputs, n_steps = life.frame, ppo.arena.memory, ppo.policy[0, INPUTS], len(ppo.steps)
    for step in range(n_steps):
        read_observation(normalizer, frame, ppo.observations, step)
        feed(normalizer, ppo.observations, step, memory, inputs)
        for column in range(ppo.observations.shape[1]):
            ppo.observations[step, column] = memory[inputs + column]
        forward(ppo.arena, ppo.policy, 1, ppo.outputs)
        ppo.steps[step, LOG_CHANCE] = _act(life, ppo, step, noise)
        if not math.isfinite(ppo.steps[step, LOG_CHANCE]):
            life.clock[STATUS] = DIVERGED
            return
        has_ended = take_step(life)
        if not math.isfinite(frame[at.REWARD, 0]) and life.clock[STATUS] == LIVING:
            life.clock[STATUS] = DIVERGED
        if life.clock[STATUS] != LIVING:
            return
        read_observation(normalizer, frame, ppo.observations, step + 1)
        if has_ended:
            begin_episodes(life)
            if life.clock[STATUS] != LIVING:
                return
        note_step(normalizer, frame, False)
        reward, is_last = scaled_reward(normalizer, frame[at.REWARD, 0]), has_ended or step == n_steps - 1
        if is_last and not frame[at.TERMINATED, 0]:
            feed(normalizer, ppo.observations, step + 1, memory, inputs)
            forward(ppo.arena, ppo.value, 1, ppo.outputs)
            reward += ppo.gamma * ppo.outputs[0, 0]
        ppo.steps[step, REWARD], ppo.steps[step, GOES_ON] = reward, not is_last


@inline
def _load(ppo: Ppo, example: int, step: int) -> None:
    first = ppo.policy[0, INPUTS] + example * ppo.policy[0, STRIDE]
    for column in range(ppo.observations.shape[1]):
        ppo.arena.memory[np.uint64(first + column)] = ppo.observations[np.uint64(step), np.uint64(column)]


@inline
def _estimate_advantages(ppo: Ppo) -> None:
    """Generalized advantage estimation (Schulman et al. 2016)."""
    steps, ahead, advantage = ppo.steps, 0.0, 0.0
    for first in range(0, len(steps), len(ppo.outputs)):
        count = min(len(ppo.outputs), len(steps) - first)
        for example in range(count):
            _load(ppo, example, first + example)
        forward(ppo.arena, ppo.value, count, ppo.outputs)
        for example in range(count):
            steps[first + example, VALUE] = ppo.outputs[example, 0]
    for step in range(len(steps) - 1, -1, -1):
        onward = ppo.gamma * steps[step, GOES_ON] * (ahead + ppo.gae_lambda * advantage)
        advantage, ahead = steps[step, REWARD] + onward - steps[step, VALUE], steps[step, VALUE]
        steps[step, ADVANTAGE] = advantage


@inline
def _pull(ppo: Ppo, ratio: float, advantage: float) -> float:
    """The derivative of the clipped loss by the logarithm of the action's chance."""
    is_clipped = ((advantage > 0) & (ratio > 1 + ppo.clip_range)) | ((advantage < 0) & (ratio < 1 - ppo.clip_range))
    return 0.0 if is_clipped else -advantage * ratio


@inline
def _discrete_errors(ppo: Ppo, example: int, step: int, advantage: float, share: float) -> None:
    _softmax(ppo, example, step)
    chances, n_actions, taken, entropy = ppo.outputs, ppo.legal.shape[1], int(ppo.actions[step, 0]), 0.0
    pull = _pull(ppo, chances[example, taken] * math.exp(-ppo.steps[step, LOG_CHANCE]), advantage)
    for action in range(n_actions if ppo.ent_coef else 0):
        entropy -= chances[example, action] * math.log(chances[example, action] + 1e-30)
    for action in range(n_actions):
        chance = chances[example, action]
        error = pull * ((action == taken) - chance)
        if ppo.ent_coef:
            error += ppo.ent_coef * chance * (math.log(chance + 1e-30) + entropy)
        ppo.arena.memory[np.uint64(ppo.policy[-1, ERRORS] + example * n_actions + action)] = share * error


@inline
def _gaussian_errors(ppo: Ppo, example: int, step: int, advantage: float, share: float) -> None:
    memory, n_parts, log_chance = ppo.arena.memory, len(ppo.bounds), 0.0
    errors = ppo.policy[-1, ERRORS] + example * n_parts
    for part in range(n_parts):
        memory[errors + part] = math.exp(-memory[ppo.log_std + part])
        ppo.outputs[example, part] = (ppo.actions[step, part] - ppo.outputs[example, part]) * memory[errors + part]
        log_chance -= 0.5 * ppo.outputs[example, part] ** 2 + memory[ppo.log_std + part]
    pull = _pull(ppo, math.exp(log_chance - ppo.steps[step, LOG_CHANCE]), advantage)
    for part in range(n_parts):
        score = ppo.outputs[example, part]
        memory[errors + part] *= share * pull * score
        memory[ppo.arena.size + ppo.log_std + part] += share * (pull * (score * score - 1) - ppo.ent_coef)


@subroutine
def _find_gradient(ppo: Ppo, order: Array, first: int, count: int) -> None:
    """Of the loss on the steps `order[first:first + count]`."""
    steps, memory, mean, square, scale = ppo.steps, ppo.arena.memory, 0.0, 0.0, 1.0
    for example in range(count):
        _load(ppo, example, order[first + example])
    if ppo.normalize_advantage and count > 1:
        for example in range(count):
            mean += steps[order[first + example], ADVANTAGE]
        mean /= count
        for example in range(count):
            square += (steps[order[first + example], ADVANTAGE] - mean) ** 2
        scale = 1 / (math.sqrt(square / (count - 1)) + 1e-8)
    for part in range(len(ppo.bounds)):
        memory[ppo.arena.size + ppo.log_std + part] = 0.0
    forward(ppo.arena, ppo.policy, count, ppo.outputs)
    for example in range(count):
        step = order[first + example]
        if len(ppo.bounds):
            _gaussian_errors(ppo, example, step, (steps[step, ADVANTAGE] - mean) * scale, 1 / count)
        else:
            _discrete_errors(ppo, example, step, (steps[step, ADVANTAGE] - mean) * scale, 1 / count)
    backward(ppo.arena, ppo.policy, count)
    forward(ppo.arena, ppo.value, count, ppo.outputs)
    for example in range(count):
        step = order[first + example]
        error = ppo.outputs[example, 0] - (steps[step, ADVANTAGE] + steps[step, VALUE])
        memory[ppo.value[-1, ERRORS] + example] = 2 * ppo.vf_coef / count * error
    backward(ppo.arena, ppo.value, count)


@kernel
def live(life: Life, ppo: Ppo, normalizer: Normalizer, noise: Array, order: Array, learning_rate: float) -> None:
    """One rollout, and the epochs on it. `noise` picks the actions, and `order` lists each epoch's steps."""
    if life.clock[TAKEN] == 0:
        begin_episodes(life)
        note_step(normalizer, life.frame, True)
    if life.clock[STATUS] == LIVING:
        _collect(life, ppo, normalizer, noise)
    if life.clock[STATUS] != LIVING:
        return
    _estimate_advantages(ppo)
    n_steps, batch_size = len(ppo.steps), len(ppo.outputs)
    for epoch in range(0, len(order), n_steps):
        for first in range(0, n_steps, batch_size):
            _find_gradient(ppo, order, epoch + first, min(batch_size, n_steps - first))
            if not adam_step(ppo.arena, learning_rate, ppo.max_grad_norm, 1e-5):
                life.clock[STATUS] = DIVERGED
                return
