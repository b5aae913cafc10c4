"""A small fully connected network in float32, its gradient, and Adam.

Everything lies in one array, `memory`. A hidden layer's weights are a matrix (input, unit) and the last layer's a
matrix (output, input). The inputs of each layer end in a constant 1, which stands for the biases. Widths are padded
with units whose weights are 0, and stay so. A sum is taken in the same order, whatever the width of the vectors.
"""

import math
from typing import NamedTuple

import numpy as np

from fastcritic.kernels.compiler import inline, subroutine
from fastcritic.kernels.elementary import polynomial
from fastcritic.kernels.numerics import flush
from fastcritic.kernels.simd.arithmetic import full, lane_numbers, lane_sum, maximum, minimum, multiply_add, sqrt, where
from fastcritic.kernels.simd.memory import gather_rows, load, new_row, store
from fastcritic.kernels.simd.types import Array, Reals
from fastcritic.kernels.simd.width import group_width

PADDING = 32
_VECTOR = 16
_WIDE = 2 * group_width()  # two registers

# The columns of a network's `layers`, which has a row for each, the last for its outputs. INPUTS is a matrix
# (example, STRIDE) of what the layer is fed, and ERRORS one (example, N_OUT) of the loss's derivatives by its sums.
N_IN, N_OUT, STRIDE, WEIGHTS, INPUTS, ERRORS = range(6)

# Lambert's continued fraction for tanh(x) / x, in powers of x**2. Up to _SATURATED, it errs by less than 1e-5.
_ABOVE, _BELOW = (1.0, 990.0, 135135.0, 4729725.0, 34459425.0), (45.0, 13860.0, 945945.0, 16216200.0, 34459425.0)
_SATURATED = 6.29


class Arena(NamedTuple):
    """A learner's memory. It begins with the weights, their gradient and Adam's two moments, each `size` long."""

    memory: Array
    updates: Array  # one entry: how many Adam has made
    size: int
    scratch: int  # room for a transposed matrix
    is_relu: bool  # or else tanh


@inline
def _row_times(memory: Array, out: int, left: int, step: int, right: int, stride: int, width: int, depth: int) -> None:
    like = lane_numbers(PADDING)
    for column in range(0, width, PADDING):
        total = full(load(memory, 0, like), 0.0)
        for k in range(depth):
            factor = memory[np.uint64(left + k * step)]
            total = multiply_add(load(memory, right + column + k * stride, like), factor, total)
        store(memory, out + column, total)


@subroutine
def _multiply(
    memory: Array, out: tuple[int, int], left: tuple[int, int, int], right: tuple[int, int], shape: tuple[int, int, int]
) -> None:
    """out = left @ right. A matrix is (first entry, step between rows); `left` also has a step between columns.

    `shape` is (rows, columns, terms in a sum). Four rows at a time keep eight registers of sums busy.
    """
    (height, width, depth), like = shape, lane_numbers(_WIDE)
    for row in range(0, height - 3, 4):
        for column in range(0, width, _WIDE):
            first = second = third = fourth = full(load(memory, 0, like), 0.0)
            entry, source = left[0] + row * left[1], right[0] + column
            for _ in range(depth):
                values = load(memory, source, like)
                first = multiply_add(values, memory[np.uint64(entry)], first)
                second = multiply_add(values, memory[np.uint64(entry + left[1])], second)
                third = multiply_add(values, memory[np.uint64(entry + 2 * left[1])], third)
                fourth = multiply_add(values, memory[np.uint64(entry + 3 * left[1])], fourth)
                entry, source = entry + left[2], source + right[1]
            target = out[0] + row * out[1] + column
            store(memory, target, first)
            store(memory, target + out[1], second)
            store(memory, target + 2 * out[1], third)
            store(memory, target + 3 * out[1], fourth)
    for row in range(height - height % 4, height):
        _row_times(memory, out[0] + row * out[1], left[0] + row * left[1], left[2], right[0], right[1], width, depth)


@inline
def _tanh(x: Reals) -> Reals:
    x = minimum(_SATURATED, maximum(-_SATURATED, x))
    return x * polynomial(x * x, _ABOVE) / polynomial(x * x, _BELOW)


@subroutine
def forward(arena: Arena, layers: Array, count: int, outputs: Array) -> None:
    """Fill `outputs` for the first `count` examples of the first layer's INPUTS."""
    memory, like, last = arena.memory, lane_numbers(_VECTOR), len(layers) - 1
    for layer in range(last):
        width, sums, stride = layers[layer, N_OUT], layers[layer + 1, INPUTS], layers[layer + 1, STRIDE]
        inputs, shape = (layers[layer, INPUTS], layers[layer, STRIDE], 1), (count, width, layers[layer, N_IN] + 1)
        _multiply(memory, (sums, stride), inputs, (layers[layer, WEIGHTS], width), shape)
        for example in range(count):
            for unit in range(sums + example * stride, sums + example * stride + width, _VECTOR):
                total = load(memory, unit, like)
                store(memory, unit, maximum(0.0, total) if arena.is_relu else _tanh(total))
    fed, weights, stride = layers[last, INPUTS], layers[last, WEIGHTS], layers[last, STRIDE]
    for example in range(count):
        for output in range(layers[last, N_OUT]):
            total = full(load(memory, 0, like), 0.0)
            for k in range(0, layers[last, N_IN] + 1, _VECTOR):
                values = load(memory, fed + example * stride + k, like)
                total = multiply_add(values, load(memory, weights + output * stride + k, like), total)
            outputs[np.uint64(example), np.uint64(output)] = lane_sum(total)


@subroutine
def backward(arena: Arena, layers: Array, count: int) -> None:
    """The gradient of a loss, after `forward`. The last layer's ERRORS, (example, output), hold its derivatives."""
    memory, like, last = arena.memory, lane_numbers(_VECTOR), len(layers) - 1
    for layer in range(last, -1, -1):
        n_in, n_out, stride = layers[layer, N_IN], layers[layer, N_OUT], layers[layer, STRIDE]
        weights, inputs, errors = layers[layer, WEIGHTS], layers[layer, INPUTS], layers[layer, ERRORS]
        gradient, onward = weights + arena.size, (weights, stride)
        if layer == last:
            _multiply(memory, (gradient, stride), (errors, 1, n_out), (inputs, stride), (n_out, stride, count))
        else:
            _multiply(memory, (gradient, n_out), (inputs, 1, stride), (errors, n_out), (n_in + 1, n_out, count))
        if layer == 0:
            return
        if layer < last:
            onward = arena.scratch, n_in
            _transpose(memory, arena.scratch, weights, n_in, n_out)
        below = layers[layer - 1, ERRORS]
        _multiply(memory, (below, n_in), (errors, n_out, 1), onward, (count, n_in, n_out))
        for example in range(count):
            for unit in range(0, n_in, _VECTOR):
                error = load(memory, below + example * n_in + unit, like)
                active = load(memory, inputs + example * stride + unit, like)
                error = where(active > 0.0, error, 0.0) if arena.is_relu else error * (1.0 - active * active)
                store(memory, below + example * n_in + unit, error)


@inline
def _transpose(memory: Array, out: int, source: int, height: int, width: int) -> None:
    columns = new_row(load(memory, 0, lane_numbers(8)), 8)
    for row in range(0, height, 8):
        for column in range(0, width, 8):
            gather_rows(memory, lane_numbers(8) * width + (source + row * width + column), (columns,))
            for each in range(8):
                store(memory, out + (column + each) * height + row, columns[each])


@subroutine
def adam_step(arena: Arena, learning_rate: float, most_norm: float, epsilon: float) -> bool:
    """Clip the gradient's norm and take a step of Adam (Kingma and Ba 2015). Returns whether that was finite."""
    memory, size, like = arena.memory, arena.size, lane_numbers(_VECTOR)
    squares = full(load(memory, 0, like), 0.0)
    for entry in range(size, 2 * size, _VECTOR):
        squares = multiply_add(load(memory, entry, like), load(memory, entry, like), squares)
    norm = math.sqrt(lane_sum(squares))
    arena.updates[0] += 1
    scale, updates = min(1.0, most_norm / (norm + 1e-6)), float(arena.updates[0])
    rate, correction = learning_rate / (1 - 0.9**updates), 1 / math.sqrt(1 - 0.999**updates)
    for entry in range(0, size, _VECTOR):
        slope = load(memory, size + entry, like) * scale
        mean = flush(multiply_add(load(memory, 2 * size + entry, like), 0.9, 0.1 * slope))
        square = flush(multiply_add(load(memory, 3 * size + entry, like), 0.999, 0.001 * slope * slope))
        store(memory, 2 * size + entry, mean)
        store(memory, 3 * size + entry, square)
        store(memory, entry, load(memory, entry, like) - rate * mean / multiply_add(sqrt(square), correction, epsilon))
    return math.isfinite(norm)
