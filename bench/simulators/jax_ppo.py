"""PPO on MountainCar in JAX, with the defaults of Stable-Baselines3: `scan` over steps and minibatches, under `jit`."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

N_STEPS, _BATCH, _EPOCHS, _WIDTH, _ACTIONS = 2048, 64, 10, 64, 3


def _new_network(key: jax.Array, n_outputs: int, gain: float) -> list[tuple[jax.Array, jax.Array]]:
    shapes, gains = ((2, _WIDTH), (_WIDTH, _WIDTH), (_WIDTH, n_outputs)), (2**0.5, 2**0.5, gain)
    layers = zip(jax.random.split(key, 3), shapes, gains, strict=True)
    return [(jax.nn.initializers.orthogonal(size)(own, shape), jnp.zeros(shape[1])) for own, shape, size in layers]


def _apply(network: Any, inputs: jax.Array) -> jax.Array:
    for matrix, bias in network[:-1]:
        inputs = jnp.tanh(inputs @ matrix + bias)
    return inputs @ network[-1][0] + network[-1][1]


def _collect(policy: Any, world: Any, key: jax.Array) -> tuple[Any, Any]:
    """All noise is drawn first, and values are found afterwards, each in one operation."""

    def step(world: Any, noise: Any) -> tuple[Any, Any]:
        (state, age), (gumbel, start) = world, noise
        action = jnp.argmax(_apply(policy, state) + gumbel)
        velocity = jnp.clip(state[1] + 0.001 * (action - 1) - 0.0025 * jnp.cos(3 * state[0]), -0.07, 0.07)
        position = jnp.clip(state[0] + velocity, -1.2, 0.6)
        following = jnp.stack([position, jnp.where((position <= -1.2) & (velocity < 0), 0.0, velocity)])
        terminated = position >= 0.5
        ended = terminated | (age == 199)
        onward = jnp.where(ended, jnp.stack([start, 0.0]), following), jnp.where(ended, 0, age + 1)
        return onward, (state, action, following, terminated, ended)

    first, second = jax.random.split(key)
    noise = jax.random.gumbel(first, (N_STEPS, _ACTIONS)), jax.random.uniform(second, N_STEPS, minval=-0.6, maxval=-0.4)
    return jax.lax.scan(step, world, noise)


def _loss(weights: Any, batch: jax.Array) -> jax.Array:
    state, taken, (old, advantage, aim) = batch[:, :2], batch[:, 2:5], batch[:, 5:].T
    ratio = jnp.exp((jax.nn.log_softmax(_apply(weights[0], state)) * taken).sum(axis=1) - old)
    advantage = (advantage - advantage.mean()) / (advantage.std(ddof=1) + 1e-8)
    gain = jnp.minimum(advantage * ratio, advantage * jnp.clip(ratio, 0.8, 1.2))
    return 0.5 * ((_apply(weights[1], state)[:, 0] - aim) ** 2).mean() - gain.mean()


def _update(learner: Any, batch: jax.Array) -> tuple[Any, None]:
    weights, mean, square, count = learner
    gradient, count = jax.grad(_loss)(weights, batch), count + 1
    scale = jnp.minimum(1, 0.5 / (jnp.sqrt(sum((each**2).sum() for each in jax.tree.leaves(gradient))) + 1e-6))
    mean = jax.tree.map(lambda old, new: 0.9 * old + 0.1 * scale * new, mean, gradient)
    square = jax.tree.map(lambda old, new: 0.999 * old + 0.001 * (scale * new) ** 2, square, gradient)
    rate, correction = 3e-4 / (1 - 0.9**count), (1 - 0.999**count) ** -0.5
    weights = jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v) * correction + 1e-5), weights, mean, square)
    return (weights, mean, square, count), None


def _round(carry: Any, draws: Any) -> tuple[Any, jax.Array]:
    (learner, world), (key, order) = carry, draws
    policy, value = learner[0]
    world, (state, action, following, terminated, ended) = _collect(policy, world, key)
    taken, values = jax.nn.one_hot(action, _ACTIONS), _apply(value, state)[:, 0]
    reward = -0.01 + 8 * (action - 1) * state[:, 1]
    errors = reward + 0.99 * ~terminated * _apply(value, following)[:, 0] - values
    _, advantage = jax.lax.scan(
        lambda ahead, now: (now[0] + now[1] * ahead,) * 2, 0.0, (errors, 0.9405 * ~ended), reverse=True
    )
    old = (jax.nn.log_softmax(_apply(policy, state)) * taken).sum(axis=1)
    table = jnp.column_stack([state, taken, old, advantage, advantage + values])
    learner, _ = jax.lax.scan(_update, learner, table[order.reshape(-1, _BATCH)])
    return (learner, world), terminated.sum()


def _lifetime(key: jax.Array, orders: jax.Array) -> jax.Array:
    first, second, rest = jax.random.split(key, 3)
    weights = _new_network(first, _ACTIONS, 0.01), _new_network(second, 1, 1.0)
    zeros = jax.tree.map(jnp.zeros_like, weights)
    start = (weights, zeros, zeros, 0.0), (jnp.array([-0.5, 0.0]), 0)
    return jax.lax.scan(_round, start, (jax.random.split(rest, len(orders)), orders))[1].sum()


def runner(lifetimes: int, rounds: int) -> Callable[[], Any]:
    """Runs lifetimes under `vmap`, and gives each one's count of goals. NumPy shuffles, which XLA does slowly."""
    compiled, keys = (
        jax.jit(jax.vmap(_lifetime) if lifetimes > 1 else _lifetime),
        jax.random.split(jax.random.key(0), lifetimes),
    )
    steps = np.tile(np.arange(N_STEPS, dtype=np.int32), (lifetimes, rounds, _EPOCHS, 1))
    shuffled = functools.partial(np.random.default_rng(0).permuted, steps, axis=-1)
    own = slice(None) if lifetimes > 1 else 0
    return lambda: np.asarray(compiled(keys[own], shuffled()[own]))
