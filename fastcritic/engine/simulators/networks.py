"""The memory of a learner's networks, laid out as `kernels/simulators/network.py` reads it."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import require_memory
from fastcritic.agents.approximate import NetworkLearner
from fastcritic.domains.simulators.dynamics import Spaces
from fastcritic.engine.buffers import aligned_zeros
from fastcritic.kernels.simulators import normalizing
from fastcritic.kernels.simulators.network import ERRORS, INPUTS, N_IN, N_OUT, PADDING, STRIDE, WEIGHTS, Arena
from fastcritic.kernels.simulators.normalizing import Normalizer


def _padded(size: int) -> int:
    return size + -size % PADDING


class Networks:
    """Networks with the same inputs and hidden widths, which take turns with one set of activations.

    Attributes:
        layers: Each network's.
        extra: Where some further weights lie, after the networks'.
        copy: Where there is room for a copy of all weights.
    """

    def __init__(self, widths: Sequence[int], outputs: Sequence[int], n_extra: int, batch: int, is_relu: bool) -> None:
        """`widths` are those of the inputs and of the hidden layers, and `outputs` has a count for each network."""
        self.widths, self._used = widths, 0
        fed = [widths[0], *map(_padded, widths[1:])]
        self.layers = [np.zeros((len(fed), 6), np.int64) for _ in outputs]
        for layers, n_outputs in zip(self.layers, outputs, strict=True):
            layers[:, N_IN], layers[:, N_OUT] = fed, [*fed[1:], n_outputs]
            layers[:, STRIDE] = [_padded(width + 1) for width in fed]
            sizes = [*((layers[:-1, N_IN] + 1) * layers[:-1, N_OUT]), n_outputs * layers[-1, STRIDE]]
            layers[:, WEIGHTS] = list(map(self._take, sizes))
        self.extra, size = self._take(n_extra), self._used
        self._take(3 * size)
        self.copy, scratch = self._take(size), self._take(max(fed[1:], default=0) ** 2)
        inputs = [self._take(batch * _padded(width + 1)) for width in fed]
        errors = [self._take(batch * width) for width in (*fed[1:], max(outputs))]
        require_memory(4.0 * self._used, "A learner's networks")
        self.arena = Arena(aligned_zeros((self._used,), np.float32), np.zeros(1, np.int64), size, scratch, is_relu)
        for layers in self.layers:
            layers[:, INPUTS], layers[:, ERRORS] = inputs, errors
        for first, width in zip(inputs, fed, strict=True):
            self.arena.memory[first + width :: _padded(width + 1)][:batch] = 1

    def _take(self, size: int) -> int:
        first, self._used = self._used, self._used + _padded(int(size))
        return first

    def weights(self, network: int, shift: int = 0) -> list[tuple[NDArray[np.float32], NDArray[np.float32]]]:
        """Views of each layer's weights (input, output) and biases, without padding. `shift` moves them in memory."""
        layers, views = self.layers[network], []
        for index, (n_in, n_out, stride, first) in enumerate(layers[:, [N_IN, N_OUT, STRIDE, WEIGHTS]]):
            block = self.arena.memory[first + shift :]
            if index == len(layers) - 1:
                matrix = block[: n_out * stride].reshape(n_out, stride).T
            else:
                matrix = block[: (n_in + 1) * n_out].reshape(-1, n_out)[:, : self.widths[index + 1]]
            views.append((matrix[: self.widths[index]], matrix[n_in]))
        return views


def orthogonal(shape: tuple[int, ...], random: np.random.Generator) -> NDArray[np.float64]:
    """A random matrix with orthonormal rows or columns. Gram-Schmidt, as LAPACK's bits vary with its threads."""
    rows = random.normal(size=sorted(shape))
    for index, row in enumerate(rows):
        row /= math.sqrt((row * row).sum())
        rows[index + 1 :] -= (rows[index + 1 :] * row).sum(axis=1)[:, None] * row
    return rows if rows.shape == shape else rows.T


def new_normalizer(agent: NetworkLearner, spaces: Spaces) -> Normalizer:
    """Moments that have seen next to nothing."""
    moments = np.zeros((5, len(spaces.inputs) + 1))
    moments[[normalizing.VARIANCE, normalizing.SCALE]], moments[normalizing.COUNT] = 1, 1e-4
    return Normalizer(moments, spaces.inputs.start, agent.norm_obs, agent.norm_reward, agent.gamma)
