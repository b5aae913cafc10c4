"""The region tree of Intelligent Adaptive Curiosity (Oudeyer, Kaplan and Hafner 2007).

Each leaf predicts by the nearest of its own examples, and judges itself by a list of its latest errors.
"""

import math
from typing import NamedTuple

from fastcritic.experiments.kernels.draws import draw_below
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.simd.types import Array

LEAF = -1
_HIGHEST = 2**63 - 1
_GAPS = (701, 301, 132, 57, 23, 10, 4, 1)  # Ciura's, for Shell's sort
_EVENNESS = 1e-9  # of equally good cuts, the most even is taken


class RegionTree(NamedTuple):
    """A binary tree over the inputs, with every example so far. Each leaf has a region."""

    inputs: Array  # (example, sensors and then motors)
    outputs: Array  # (example, sensor)
    n_leaves: Array  # one entry. There are 2 * n_leaves - 1 nodes.
    axis: Array  # by node: the input that it cuts, or LEAF
    cut: Array
    below: Array  # the lower child, with the upper next to it; or a leaf's region
    size: Array  # by region, like the rest
    members: Array  # (region, capacity + 1)
    coordinates: Array  # (region, input, capacity + 1): the members' inputs, laid out for a fast search
    n_errors: Array
    errors: Array  # (region, slot): a ring
    interest: Array
    order: Array  # scratch, like the rest
    keys: Array
    key_bits: Array  # the same memory, as int64
    sums: Array  # (2, sensor)


@inline
def leaf_of(tree: RegionTree, point: Array) -> int:
    """The leaf that holds a point."""
    node = 0
    while tree.axis[node] != LEAF:
        node = tree.below[node] + (point[tree.axis[node]] > tree.cut[node])
    return node


@inline
def squared_error(tree: RegionTree, region: int, example: int) -> float:
    """The squared error of a region's nearest-neighbour prediction for an example. An empty region predicts 0."""
    size, distances = tree.size[region], tree.keys
    for slot in range(size):
        distances[slot] = 0.0
    for axis in range(tree.inputs.shape[1]):
        coordinates, target = tree.coordinates[region, axis], tree.inputs[example, axis]
        for slot in range(size):
            distances[slot] += (coordinates[slot] - target) ** 2
    # Floats that are not negative sort as their bits do, and the least of integers vectorises.
    bits, least, nearest = tree.key_bits, _HIGHEST, -1
    for slot in range(size):
        least = min(least, bits[slot])
    for slot in range(size):
        if bits[slot] == least:
            nearest = tree.members[region, slot]
            break
    error = 0.0
    for sensor in range(tree.outputs.shape[1]):
        error += (tree.outputs[example, sensor] - (tree.outputs[nearest, sensor] if nearest >= 0 else 0.0)) ** 2
    return error


@inline
def add_example(tree: RegionTree, region: int, example: int) -> None:
    """Make an example a member of a region."""
    slot = tree.size[region]
    tree.members[region, slot], tree.size[region] = example, slot + 1
    for axis in range(tree.inputs.shape[1]):
        tree.coordinates[region, axis, slot] = tree.inputs[example, axis]


@inline
def mean_error(tree: RegionTree, region: int, ago: int, count: int) -> float:
    """The mean of `count` errors of a region, the last of them `ago` entries back. The ring's length is a power of
    two."""
    total, end = 0.0, tree.n_errors[region] - ago
    for entry in range(end - count, end):
        total += tree.errors[region, entry & (tree.errors.shape[1] - 1)]
    return total / count


@inline
def _sort_members(tree: RegionTree, region: int, axis: int) -> None:
    """Fill `order` and `keys`. NumPy's sorts would allocate."""
    order, keys = tree.order, tree.keys
    for slot in range(len(order)):
        order[slot], keys[slot] = tree.members[region, slot], tree.coordinates[region, axis, slot]
    for gap in _GAPS:
        for slot in range(gap, len(order)):
            member, key, hole = order[slot], keys[slot], slot
            while hole >= gap and keys[hole - gap] > key:
                order[hole], keys[hole] = order[hole - gap], keys[hole - gap]
                hole -= gap
            order[hole], keys[hole] = member, key


@inline
def _best_cut(tree: RegionTree, least: int) -> tuple[float, float]:
    """Along the sorted members: the most of the outputs' sum of squares that a cut explains, and that cut."""
    size, n_sensors, mean, lower = len(tree.order), tree.outputs.shape[1], tree.sums[0], tree.sums[1]
    for sensor in range(n_sensors):
        mean[sensor] = lower[sensor] = 0.0
        for member in tree.order:
            mean[sensor] += tree.outputs[member, sensor]
        mean[sensor] /= size
    most, cut = -math.inf, math.nan
    for count in range(1, size - least + 1):
        squares = 0.0
        for sensor in range(n_sensors):
            lower[sensor] += tree.outputs[tree.order[count - 1], sensor] - mean[sensor]
            squares += lower[sensor] ** 2
        if count >= least and tree.keys[count - 1] < tree.keys[count]:
            explained = squares * size / (count * (size - count))
            explained = explained - _EVENNESS * (explained + _EVENNESS) * abs(2 * count - size) / size
            if explained > most:
                middle = (tree.keys[count - 1] + tree.keys[count]) / 2
                most, cut = explained, middle if middle < tree.keys[count] else tree.keys[count - 1]  # it may round up
    return most, cut


@inline
def split(tree: RegionTree, leaf: int, least: int, stream: Array) -> None:
    """Cut an overfull leaf in two, which both inherit its errors. If no cut leaves `least` examples on either side,
    forget the oldest example instead."""
    region, n_axes = tree.below[leaf], tree.inputs.shape[1]
    first_axis, most, axis, cut = draw_below(stream, n_axes), -math.inf, LEAF, 0.0  # a tie goes to a random axis
    for offset in range(n_axes):
        _sort_members(tree, region, (first_axis + offset) % n_axes)
        explained, place = _best_cut(tree, least)
        if explained > most + _EVENNESS**2 + 1e-12 * abs(explained):
            most, axis, cut = explained, (first_axis + offset) % n_axes, place
    if axis == LEAF:
        tree.size[region] = 0
        for slot in range(1, tree.members.shape[1]):
            add_example(tree, region, tree.members[region, slot])
        return

    upper, child = tree.n_leaves[0], 2 * tree.n_leaves[0] - 1
    tree.n_leaves[0] += 1
    tree.axis[leaf], tree.cut[leaf], tree.below[leaf] = axis, cut, child
    tree.axis[child], tree.axis[child + 1], tree.below[child], tree.below[child + 1] = LEAF, LEAF, region, upper
    tree.n_errors[upper], tree.interest[upper] = tree.n_errors[region], tree.interest[region]
    for slot in range(tree.errors.shape[1]):
        tree.errors[upper, slot] = tree.errors[region, slot]
    tree.size[region] = tree.size[upper] = 0
    for slot in range(tree.members.shape[1]):
        member = tree.members[region, slot]
        add_example(tree, upper if tree.inputs[member, axis] > cut else region, member)
