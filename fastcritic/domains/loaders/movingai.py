"""A domain from a map of the MovingAI benchmarks (Sturtevant 2012)."""

import re
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from fastcritic._support.errors import InputError
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.loaders.text_map import FLOOR, GOAL, START, WALL, from_map

_PASSABLE, _BLOCKED = ".GS", "@OTW"  # ground and swamp; out of bounds, trees and water


def _cell(given: Any) -> Any:
    return re.findall(r"-?\d+", given) if isinstance(given, str) else given


Place = Annotated[tuple[int, int] | None, BeforeValidator(_cell)]


def read_movingai(
    path: Path, start: Place = None, goal: Place = None, slip: float = 0.0, veer: float = 0.0, step_fitness: float = 0.0
) -> FiniteDomain:
    """The gridworld of a .map file. `start` and `goal` are (row, column); by default, the first and the last cell of
    its largest open part."""
    from scipy import ndimage

    header, found, body = path.read_text(encoding="utf-8-sig").replace("\r", "").partition("\nmap")
    sizes = {key.lower(): int(size) for key, size in re.findall(r"(height|width)\s+(\d+)", header, re.IGNORECASE)}
    if not found or len(sizes) < 2:
        raise InputError("It should begin with the lines type, height, width and map. Save a map of your own as .toml.")
    rows, shape = body.split(), (sizes["height"], sizes["width"])
    if [len(row) for row in rows] != [shape[1]] * shape[0]:
        raise InputError(f"Its header promises {shape[0]} rows of {shape[1]} cells: mend that, or the rows below it.")
    if unknown := sorted(set("".join(rows)) - set(_PASSABLE + _BLOCKED)):
        raise InputError(f"It has the unknown terrain {unknown[0]!r}: use {' '.join(_PASSABLE + _BLOCKED)}.")
    is_open = np.isin(np.array(list(map(list, rows))), list(_PASSABLE))
    for what, place in (("start", start), ("goal", goal)):
        if place and not (0 <= place[0] < shape[0] and 0 <= place[1] < shape[1] and is_open[place]):
            raise InputError(f"The {what} {place} is no open cell. Give it as ROW,COLUMN, from 0 at the top left.")
    parts, _ = ndimage.label(is_open)
    known = start or goal
    cells = np.argwhere(
        is_open & (parts == (parts[known] if known else np.bincount(parts[is_open], minlength=1).argmax()))
    )
    free = [
        cell
        for cell in map(tuple, cells[[0, 1, -2, -1]].tolist() if len(cells) > 1 else ())
        if cell not in (start, goal)
    ]
    if start == goal if start and goal else not free:
        raise InputError("The start and the goal should be two open cells that are joined: choose others.")
    symbols, first, last = np.where(is_open, FLOOR, WALL), start or free[0], goal or free[-1]
    symbols[first], symbols[last] = START, GOAL
    domain = from_map("\n".join(map("".join, symbols)), slip=slip, veer=veer, step_fitness=step_fitness)
    chosen = {
        what: "r{}c{}".format(*cell)
        for what, cell, given in (("start", first, start), ("goal", last, goal))
        if not given
    }
    return domain.replace(inferred=chosen | dict(domain.inferred))
