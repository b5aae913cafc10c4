"""Sarsa(lambda) with tile coding on MountainCar, as the textbook's pseudocode reads, in Numba."""

import math
from typing import Any

import numba
import numpy as np

_TILINGS, _TILES, _ACTIONS = 8, 8, 3
_ALPHA, _GAMMA, _EPSILON, _LEAST_TRACE = 0.25, 0.99, 0.02, 0.01


@numba.njit
def _find_tiles(position: float, velocity: float, tiles: Any) -> None:
    across, up = (position + 1.2) / 1.8 * _TILES, (velocity + 0.07) / 0.14 * _TILES
    for tiling in range(_TILINGS):
        column, row = int(across + tiling / _TILINGS), int(up + 3 * tiling % _TILINGS / _TILINGS)
        tiles[tiling] = ((tiling * (_TILES + 1) + row) * (_TILES + 1) + column) * _ACTIONS


@numba.njit
def _value(weights: Any, tiles: Any, action: int) -> float:
    total = 0.0
    for tile in tiles:
        total += weights[tile + action]
    return total


@numba.njit
def _choose(weights: Any, tiles: Any) -> int:
    if np.random.random() < _EPSILON:  # noqa: NPY002
        return np.random.randint(_ACTIONS)  # noqa: NPY002
    best, chosen = -np.inf, 0
    for action in range(_ACTIONS):
        value = _value(weights, tiles, action)
        if value > best:
            best, chosen = value, action
    return chosen


@numba.njit
def _learn(weights: Any, traces: Any, traced: Any, count: int, change: float, decay: float) -> int:
    """Only the traces that are not yet negligible are visited. Returns how many those are."""
    kept = 0
    for cell in traced[:count]:
        weights[cell] += change * traces[cell]
        traces[cell] *= decay
        if traces[cell] < _LEAST_TRACE:
            traces[cell] = 0.0
        else:
            traced[kept], kept = cell, kept + 1
    return kept


@numba.njit
def lifetime(steps: int, trace_decay: float) -> int:
    """The number of episodes in a life."""
    size = _TILINGS * (_TILES + 1) ** 2 * _ACTIONS
    weights, traces, traced = np.zeros(size), np.zeros(size), np.zeros(size, np.int64)
    tiles, following, count, episodes = np.zeros(_TILINGS, np.int64), np.zeros(_TILINGS, np.int64), 0, 0
    while steps > 0:
        position, velocity, episodes = np.random.uniform(-0.6, -0.4), 0.0, episodes + 1  # noqa: NPY002
        _find_tiles(position, velocity, tiles)
        action = _choose(weights, tiles)
        for _ in range(200):
            velocity = min(max(velocity + 0.001 * (action - 1) - 0.0025 * math.cos(3 * position), -0.07), 0.07)
            position = min(max(position + velocity, -1.2), 0.6)
            velocity, steps = 0.0 if position == -1.2 and velocity < 0 else velocity, steps - 1
            _find_tiles(position, velocity, following)
            next_action = _choose(weights, following)
            ahead = 0.0 if position >= 0.5 else _GAMMA * _value(weights, following, next_action)
            change = _ALPHA / _TILINGS * (ahead - 1 - _value(weights, tiles, action))
            for tile in tiles:
                if trace_decay == 0:
                    weights[tile + action] += change
                    continue
                if traces[tile + action] == 0:
                    traced[count], count = tile + action, count + 1
                traces[tile + action] = 1.0
            count = _learn(weights, traces, traced, count, change, _GAMMA * trace_decay)
            tiles, following, action = following, tiles, next_action
            if position >= 0.5:
                break
        count = _learn(weights, traces, traced, count, 0.0, 0.0)
    return episodes
