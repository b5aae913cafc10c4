"""Turning a short vector for each lane (a piece) into a vector over lanes for each entry (a column), and back.

Shuffles stay inside blocks as wide as a piece, which every vector unit does in one cheap instruction.
"""

from typing import Any

from llvmlite import ir

from fastcritic.kernels.simd.types import INT32, shuffle

PIECE_BYTES = 16


def _join(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        halves = zip(parts[::2], parts[1::2], strict=True)
        parts = [shuffle(builder, low, high, range(2 * low.type.count)) for low, high in halves]
    return parts[0]


def _transpose_blocks(builder: Any, vectors: list[Any]) -> list[Any]:
    """Transpose the square that the vectors form in each block, by rounds of interleaving."""
    width, count = len(vectors), vectors[0].type.count
    half = width // 2
    for _ in range(width.bit_length() - 1):
        vectors = [
            shuffle(
                builder,
                vectors[k],
                vectors[k + half],
                (at - at % width + side + at % width // 2 + at % 2 * count for at in range(count)),
            )
            for k in range(half)
            for side in (0, half)
        ]
    return vectors


def _pick_across(builder: Any, vectors: list[Any], count: int) -> list[Any]:
    """The plain transpose, for fewer lanes than a piece has entries."""
    joined, width = _join(builder, vectors), vectors[0].type.count
    return [shuffle(builder, joined, joined, range(k, joined.type.count, width)) for k in range(count)]


def _are_half_pieces(vector: Any, width: int, n_lanes: int) -> bool:
    """Pairs of 4-byte entries, so that a block holds two lanes' pieces."""
    return width == 2 and n_lanes >= 8 and vector.type.element in (ir.FloatType(), INT32)


def _low_lanes(count: int) -> list[int]:
    """Those in the lower half of a block."""
    return [lane for lane in range(count) if lane % 4 < 2]


def pieces_to_columns(builder: Any, pieces: list[Any]) -> list[Any]:
    """From a piece for each lane to a vector for each entry of a piece."""
    width = pieces[0].type.count
    if len(pieces) < width:
        return _pick_across(builder, pieces, width)
    if _are_half_pieces(pieces[0], width, len(pieces)):
        count = len(pieces)
        low, high = (_join(builder, [pieces[first + k] for k in _low_lanes(count)]) for first in (0, 2))
        firsts = [block + half + at for block in range(0, count, 4) for half in (0, count) for at in (0, 2)]
        return [shuffle(builder, low, high, (k + at for at in firsts)) for k in range(2)]
    return _transpose_blocks(builder, [_join(builder, pieces[k::width]) for k in range(width)])


def columns_to_pieces(builder: Any, columns: list[Any]) -> list[Any]:
    """Pieces are padded with zeros to a power of two."""
    width, count = 1 << (len(columns) - 1).bit_length(), columns[0].type.count
    columns = columns + [ir.Constant(columns[0].type, None)] * (width - len(columns))
    if count < width:
        return _pick_across(builder, columns, count)
    if _are_half_pieces(columns[0], width, count):
        order = [lane + side for lane in _low_lanes(count) for side in (0, count)]
        low, high = (shuffle(builder, columns[0], columns[1], (first + at for at in order)) for first in (0, 2))
        places = [(half, at) for block in range(0, count, 4) for half in (low, high) for at in (block, block + 2)]
        return [shuffle(builder, half, half, (at, at + 1)) for half, at in places]
    vectors = _transpose_blocks(builder, columns)
    blocks = range(0, count, width)
    return [shuffle(builder, vector, vector, range(first, first + width)) for first in blocks for vector in vectors]
