"""JAX: `scan` over steps and `vmap` over lifetimes, under `jit`, in float32. `jax.grad` gives the sweep."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bench.peers.task import Runner, Task

_IN_BOUNDS: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def _uniform(key: jax.Array, counter: jax.Array) -> jax.Array:
    """Murmur3's finaliser of a counter. It fuses into the step, which `jax.random` does not."""
    bits = key + counter * jnp.uint32(0x9E3779B9)
    bits = (bits ^ bits >> 16) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ bits >> 13) * jnp.uint32(0xC2B2AE35)
    return ((bits ^ bits >> 16) >> 8).astype(jnp.float32) * 2.0**-24


def _at(table: Any, index: Any) -> jax.Array:
    return jnp.asarray(table).at[index].get(**_IN_BOUNDS)


def _lifetime(
    task: Task, steps: int, n_tables: int, reward: Callable[..., jax.Array], environment: jax.Array, key: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The sum of the last table, and the fitness. The tables are Q and, for a gradient, the fitness values."""
    _, n_states, n_actions, n_outcomes = task.successor.shape
    thresholds = task.threshold.reshape(-1, n_outcomes).T[:-1].astype(np.float32)
    successor, fitness = task.successor.ravel(), task.fitness.ravel().astype(np.float32)

    def start(counter: jax.Array) -> jax.Array:
        return _at(task.starts, (_uniform(key, counter) * len(task.starts)).astype(jnp.int32))

    def step(carry: Any, now: jax.Array) -> tuple[Any, None]:
        # The last step's update is written first, so that XLA need not copy the table for this step's reads.
        tables, last_cell, change, state, action, total = carry
        tables = tables.at[last_cell].add(change, unique_indices=True, **_IN_BOUNDS)
        cell = state * n_actions + action
        row, draw = environment * n_states * n_actions + cell, _uniform(key, 3 * now)
        outcome = row * n_outcomes + sum((_at(threshold, row) <= draw).astype(jnp.int32) for threshold in thresholds)
        ahead, paid = _at(successor, outcome), _at(fitness, outcome)
        if successor.min() < 0:
            ahead = jnp.where(ahead < 0, start(3 * now + 1), ahead)

        # Lists over actions, as XLA fuses sums of a few terms better than reductions over a short axis.
        if n_tables == 1:
            block, old = _at(tables.reshape(n_states, n_actions, 1), ahead), _at(tables, cell)
        else:  # in the derivative each read of the table costs a pass over all of it, so there is one read
            block = _at(tables, jnp.append(ahead * n_actions + jnp.arange(n_actions), cell))
            old = block[-1]
        values = [block[other] for other in range(n_actions)]
        top = jax.lax.stop_gradient(functools.reduce(jnp.maximum, [value[0] for value in values]))
        weights = [jnp.exp(jnp.maximum((value[0] - top) * (1 / task.tau), -40)) for value in values]
        mass = sum(weights)
        expected = sum(weight * value for weight, value in zip(weights, values, strict=True)) / mass
        payoffs = jnp.stack([reward(outcome), paid][:n_tables])
        change = task.alpha * (payoffs + task.gamma * expected - old)

        cut, reached, action = _uniform(key, 3 * now + 2) * mass, 0.0, jnp.int32(0)
        for weight in weights[:-1]:
            reached = reached + weight
            action += reached <= cut
        return (tables, cell, change, ahead, action, total + paid), None

    action = (_uniform(key, jnp.uint32(0)) * n_actions).astype(jnp.int32)
    born = jnp.zeros((n_states * n_actions, n_tables)), 0, jnp.zeros(n_tables), start(jnp.uint32(1)), action, 0.0
    (tables, cell, change, _, _, total), _ = jax.lax.scan(step, born, jnp.arange(1, steps + 1, dtype=jnp.uint32))
    return tables.at[cell].add(change)[:, -1].sum(), total


def _compiled(task: Task, batch: int, lifetime: Callable[..., Any]) -> Runner:
    environments = jnp.arange(batch) % len(task.reward)

    def batched(seed: jax.Array) -> Any:
        keys = jax.random.bits(jax.random.key(seed), (batch,))
        return jax.vmap(lifetime)(environments, keys)

    compiled = jax.jit(batched).lower(0).compile()
    return lambda seed: np.asarray(jax.block_until_ready(compiled(seed))[1])


def forward(task: Task, batch: int, steps: int) -> Runner:
    reward = functools.partial(_at, task.reward.ravel().astype(np.float32))
    return _compiled(task, batch, functools.partial(_lifetime, task, steps, 1, reward))


def gradient(task: Task, batch: int, steps: int) -> Runner:
    """The derivative for one reward of each kind, as fastcritic takes it, and not for each outcome."""
    levels, kind = np.unique(task.reward.ravel(), return_inverse=True)

    def lifetime(environment: jax.Array, key: jax.Array) -> Any:
        def objective(by_kind: jax.Array) -> Any:
            return _lifetime(task, steps, 2, lambda outcome: _at(by_kind, _at(kind, outcome)), environment, key)

        return jax.grad(objective, has_aux=True)(jnp.asarray(levels, jnp.float32))

    return _compiled(task, batch, lifetime)


def scorer(task: Task, population: int, lifetimes: int, steps: int, n_kinds: int) -> Callable[[Any, int], Any]:
    """From rewards by (candidate, kind) and a seed to each candidate's mean fitness, on lifetimes that they share.
    `task.reward` holds each outcome's kind. Each of JAX's devices, which stand for cores, takes some candidates."""
    kind, each = task.reward.ravel().astype(np.int32), population // jax.device_count()
    candidate, turn = np.divmod(np.arange(each * lifetimes, dtype=np.int32), lifetimes)

    def scores(rewards: jax.Array, seed: jax.Array) -> jax.Array:
        def lifetime(first_kind: jax.Array, environment: jax.Array, key: jax.Array) -> jax.Array:
            def reward(outcome: jax.Array) -> jax.Array:
                return _at(rewards.ravel(), first_kind + _at(kind, outcome))

            return _lifetime(task, steps, 1, reward, environment, key)[1]

        keys, environments = jax.random.bits(jax.random.key(seed), (lifetimes,)), seed * lifetimes + turn
        fitness = jax.vmap(lifetime)(candidate * n_kinds, environments % len(task.reward), keys[turn])
        return fitness.reshape(each, lifetimes).mean(axis=1)

    shape = jax.device_count(), each, n_kinds
    compiled = jax.pmap(scores, in_axes=(0, None)).lower(np.zeros(shape, np.float32), 0).compile()
    return lambda rewards, seed: np.asarray(compiled(rewards.astype(np.float32).reshape(shape), seed)).ravel()
