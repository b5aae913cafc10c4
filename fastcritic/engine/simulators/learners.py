"""Each learner at birth, and the calls of its kernel. A call takes some tens of milliseconds."""

import math
from collections.abc import Callable

import numpy as np

from fastcritic._support.errors import require_memory
from fastcritic.agents import DQN, PPO, TileSarsa
from fastcritic.agents.schedules import value_at
from fastcritic.domains import Simulator
from fastcritic.domains.simulators.dynamics import Spaces
from fastcritic.engine.buffers import aligned_zeros
from fastcritic.engine.simulators.networks import Networks, new_normalizer, orthogonal
from fastcritic.kernels.simulators import dqn, ppo, tiles
from fastcritic.kernels.simulators import frame as at
from fastcritic.kernels.simulators.life import TAKEN, Life
from fastcritic.kernels.simulators.network import WEIGHTS

Advance = Callable[[], None]

_HASHED_BITS = 13  # a tiling with more tiles than this can number is hashed
_KNUTH = 2654435761
_TILE_STEPS, _DQN_STEPS = 50_000, 512  # in a call. The latter are also those between changes of a scheduled rate


def _progress(life: Life) -> float:
    """The steps or the episodes lived, by which a schedule goes."""
    return life.frame[at.EPISODES, 0] if life.counts_episodes else life.clock[TAKEN]


def tile_coder(agent: TileSarsa, domain: Simulator) -> tiles.TileCoder:
    """The weights of every lane, and how they are indexed."""
    (lows, highs), n_actions = np.transpose([*domain.variables.values()]), len(domain.actions)
    n_tiles = (agent.tiles + 1) ** len(lows)
    fits, n_blocks = n_tiles <= 2**_HASHED_BITS, math.ceil(n_actions / tiles.BLOCK)
    per_action = 2 if agent.trace_rate else 1
    tile_size = n_blocks * tiles.BLOCK * per_action
    tiling_size = min(n_tiles, 2**_HASHED_BITS) * tile_size
    size = agent.tilings * tiling_size
    require_memory(10.0 * size * at.LANES if size * at.LANES < 2**32 else math.inf, "Tile coding")
    weights = aligned_zeros((size * at.LANES + 1,), np.float64)
    if agent.initial_q:
        weights[::per_action] = agent.initial_q / agent.tilings
    numbers = aligned_zeros((tiles.FIRST_Q + n_blocks * tiles.BLOCK, at.LANES), np.float64)
    numbers[tiles.GROWTH] = 1
    offsets = np.outer(2 * np.arange(len(lows)) + 1, range(agent.tilings)) % agent.tilings / agent.tilings
    strides = [(1 if fits else _KNUTH) * (agent.tiles + 1) ** index % 2**32 for index in range(len(lows))]
    return tiles.TileCoder(
        weights=weights,
        numbers=numbers,
        active=aligned_zeros((2 * agent.tilings * at.LANES,), np.uint32),
        traced=np.zeros((at.LANES, size // 2 + 1), np.uint32),
        n_traced=np.zeros(at.LANES, np.uint32),
        lows=lows.copy(),
        scales=agent.tiles / np.maximum(highs - lows, 1e-300),
        strides=np.array(strides, np.uint32),
        offsets=offsets.astype(np.float32),
        n_tiles=agent.tiles,
        n_actions=n_actions,
        shift=0 if fits else 32 - _HASHED_BITS,
        tile_size=tile_size,
        tiling_size=tiling_size,
        step_size=agent.alpha / agent.tilings,
        gamma=agent.gamma,
        epsilon=agent.epsilon,
        trace_rate=agent.trace_rate,
    )


def advance_tiles(agent: TileSarsa, domain: Simulator, life: Life) -> Advance:
    """Sarsa(lambda) for all of a life's lifetimes."""
    coder = tile_coder(agent, domain)
    return lambda: tiles.live(life, coder, life.clock[TAKEN] + _TILE_STEPS)


def new_ppo(agent: PPO, spaces: Spaces, random: np.random.Generator) -> tuple[ppo.Ppo, Networks]:
    """Orthogonal weights, with the gains of Stable-Baselines3."""
    n_inputs, n_parts, batch = len(spaces.inputs), len(spaces.bounds), min(agent.batch_size, agent.n_steps)
    n_outputs = n_parts or spaces.n_actions
    require_memory(agent.n_steps * (4.0 * n_inputs + 17 * n_outputs + 8 * agent.n_epochs + 40), "A rollout")
    networks = Networks((n_inputs, *agent.net_arch), (n_outputs, 1), n_parts, batch, is_relu=False)
    for network, last_gain in enumerate((0.01, 1.0)):
        gains = [math.sqrt(2)] * len(agent.net_arch) + [last_gain]
        for (matrix, _), gain in zip(networks.weights(network), gains, strict=True):
            matrix[:] = gain * orthogonal(matrix.shape, random)
    learner = ppo.Ppo(
        networks.arena,
        policy=networks.layers[0],
        value=networks.layers[1],
        outputs=np.zeros((batch, n_outputs), np.float32),
        observations=np.zeros((agent.n_steps + 1, n_inputs), np.float32),
        actions=np.zeros((agent.n_steps, max(n_parts, 1))),
        legal=np.zeros((agent.n_steps, spaces.n_actions), bool),
        steps=np.zeros((agent.n_steps, 5)),
        bounds=np.reshape(spaces.bounds, (n_parts, 2)).astype(float),
        log_std=networks.extra,
        **{name: value for name, value in agent if name in ppo.Ppo._fields},
    )
    return learner, networks


def advance_ppo(agent: PPO, spaces: Spaces, life: Life, random: np.random.Generator) -> Advance:
    """One rollout and its epochs."""
    (learner, _), normalizer = new_ppo(agent, spaces, random), new_normalizer(agent, spaces)
    draw = random.standard_normal if spaces.bounds else random.random
    epochs = np.tile(np.arange(agent.n_steps), (agent.n_epochs, 1))

    def advance() -> None:
        noise, order = draw(learner.actions.shape), random.permuted(epochs, axis=1).ravel()
        lived = _progress(life) + (0 if life.counts_episodes else agent.n_steps)
        ppo.live(life, learner, normalizer, noise, order, value_at(agent.learning_rate, lived, life.length))

    return advance


def new_dqn(
    agent: DQN, spaces: Spaces, steps: int, most_steps: int, random: np.random.Generator
) -> tuple[dqn.Dqn, Networks]:
    """Uniform weights, as PyTorch draws them. The buffer need hold no more than `most_steps`."""
    n_inputs, size = len(spaces.inputs), min(agent.buffer_size, most_steps)
    require_memory(size * (8.0 * n_inputs + spaces.n_actions + 12), "A replay buffer")
    networks = Networks((n_inputs, *agent.net_arch), (spaces.n_actions,), 0, agent.batch_size, is_relu=True)
    for layer, copy in zip(networks.weights(0), networks.weights(0, networks.copy), strict=True):
        for own, other in zip(layer, copy, strict=True):
            own[:] = other[:] = random.uniform(-1, 1, own.shape) / math.sqrt(len(layer[0]))
    target = networks.layers[0].copy()
    target[:, WEIGHTS] += networks.copy
    learner = dqn.Dqn(
        networks.arena,
        online=networks.layers[0],
        target=target,
        outputs=np.zeros((agent.batch_size, spaces.n_actions), np.float32),
        batch=np.zeros(agent.batch_size, np.int64),
        targets=np.zeros(agent.batch_size),
        before=np.zeros((size, n_inputs), np.float32),
        after=np.zeros((size, n_inputs), np.float32),
        legal=np.zeros((size, spaces.n_actions), bool),
        steps=np.zeros((size, 3), np.float32),
        initial_epsilon=agent.exploration_initial_eps,
        final_epsilon=agent.exploration_final_eps,
        exploration_steps=max(agent.exploration_fraction * steps, 1e-9),
        **{name: value for name, value in agent if name in dqn.Dqn._fields},
    )
    return learner, networks


def advance_dqn(agent: DQN, spaces: Spaces, life: Life, steps: int, random: np.random.Generator) -> Advance:
    """Some steps, with their training."""
    beyond = 2 * life.time_limit * life.sums_returns  # the last episode that counts may begin after the last step
    most_steps = life.length * life.time_limit if life.counts_episodes else life.length + beyond
    (learner, _), normalizer = new_dqn(agent, spaces, steps, most_steps, random), new_normalizer(agent, spaces)

    def advance() -> None:
        rate = value_at(agent.learning_rate, _progress(life), life.length)
        dqn.live(life, learner, normalizer, life.clock[TAKEN] + _DQN_STEPS, rate)

    return advance
