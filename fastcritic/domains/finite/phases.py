"""The phases of a world that changes: blocks of a domain's environments, lived in one after another."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic.domains.finite.tables import DomainTables


def phase_steps(changes: Sequence[int], steps: int) -> list[int]:
    """How many of a lifetime's steps each phase of a changing world takes."""
    return np.diff(np.minimum([0, *changes, steps], steps)).tolist()


def check_changes(domain: DomainTables) -> None:
    """Refuse changes that are out of order, or that would leave the agent in a state with no outcomes."""
    if not domain.changes:
        return
    steps, environments = [0, *domain.changes], domain.environments
    in_order = all(isinstance(step, int) for step in steps) and sorted(set(steps)) == steps
    if not in_order or len(environments) % len(steps) or domain.held_out:
        raise InputError("A changing world needs rising steps, as many environments in each phase, and none held out.")
    for before, after in zip(environments, environments[domain.n_per_phase :], strict=False):
        if before.time_limit != after.time_limit or (before.reachable & ~after.reachable).any():
            raise InputError("A change must keep the time limit, and every state that was in reach: see `changing`.")


def steps_of(domain: DomainTables, first: int, outcomes: NDArray[np.uint32]) -> dict[str, NDArray[Any]]:
    """The columns of a trajectory, by name.

    Args:
        first: The environment in which the lifetime began.
        outcomes: For each step, the number of its outcome in the environment of that time.
    """
    phases = zip(domain.environments[first :: domain.n_per_phase], np.split(outcomes, domain.changes), strict=True)
    parts = [
        (*np.divmod(mdp.row[taken], mdp.n_actions), mdp.next_state[taken], mdp.fitness[taken], mdp.terminated[taken])
        for mdp, taken in phases
    ]
    columns = map(np.concatenate, zip(*parts, strict=True))
    return dict(zip(("state", "action", "next_state", "fitness", "terminated"), columns, strict=True))
