"""The phases of a world that changes: blocks of a domain's environments, lived in one after another."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError

if TYPE_CHECKING:
    from fastcritic.domains.finite.domain import FiniteDomain


def phase_steps(changes: Sequence[int], steps: int) -> list[int]:
    """How many of a lifetime's steps each phase of a changing world takes."""
    return np.diff(np.minimum([0, *changes, steps], steps)).tolist()


def check_changes(domain: "FiniteDomain") -> None:
    if not domain.changes:
        return
    steps, environments = [0, *domain.changes], domain.environments
    in_order = all(isinstance(step, int) for step in steps) and sorted(set(steps)) == steps
    if not in_order or len(environments) % len(steps) or domain.held_out:
        raise InputError("A changing world needs rising steps, as many environments in each phase, and none held out.")
    for before, after in zip(environments, environments[domain.n_born :], strict=False):
        if before.time_limit != after.time_limit or (before.reachable & ~after.reachable).any():
            raise InputError("A change must keep the time limit, and every state that was in reach: see `changing`.")


def steps_of(domain: "FiniteDomain", born_in: int, outcomes: NDArray[np.uint32]) -> dict[str, NDArray[Any]]:
    """A trajectory's columns. Each of its outcomes is numbered by the environment of its time."""
    phases = [
        (*np.divmod(mdp.row[own], mdp.n_actions), mdp.next_state[own], mdp.fitness[own], mdp.terminated[own])
        for mdp, own in zip(
            domain.environments[born_in :: domain.n_born], np.split(outcomes, domain.changes), strict=True
        )
    ]
    columns = map(np.concatenate, zip(*phases, strict=True))
    return dict(zip(("state", "action", "next_state", "fitness", "terminated"), columns, strict=True))
