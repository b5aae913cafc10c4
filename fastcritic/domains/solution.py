"""Solving a whole domain exactly."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fastcritic._support import formatting
from fastcritic._support.results import Block, Content, Saved, data_frame
from fastcritic._support.validation import Settings, Steps
from fastcritic.domains.domain import run_settings
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.solvers import discounted_values
from fastcritic.domains.finite.solvers.discounted import Values
from fastcritic.domains.loading import DomainLike, load_domain
from fastcritic.domains.objectives import SCORE_NAMES, TOTAL

if TYPE_CHECKING:
    import pandas as pd


class _SolveRequest(Settings):
    gamma: float = Field(ge=0, lt=1)
    steps: Steps


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Saved):
    """The optimal discounted values of fitness, and an optimal policy.

    Attributes:
        domain: The domain that was solved.
        gamma: The discount.
        steps: The length of the lifetime that `ceiling` is for.
        solved: The solver's result for each environment.
        settings: What repeats the run, as settings.json holds it.
    """

    domain: FiniteDomain
    gamma: float
    steps: int
    solved: Sequence[Values]
    settings: dict[str, Any]

    @cached_property
    def q(self) -> NDArray[np.float64]:
        """The optimal action values, of shape (environment, state, action)."""
        return np.array([each.actions for each in self.solved])

    @property
    def values(self) -> NDArray[np.float64]:
        """The optimal state values, of shape (environment, state)."""
        return self.q.max(axis=2)

    @property
    def policy(self) -> NDArray[np.int64]:
        """The number of an optimal action, of shape (environment, state)."""
        return np.array([each.policy for each in self.solved])

    @property
    def start_value(self) -> float:
        """The mean optimal value over start states and environments."""
        starts = np.array([mdp.start for mdp in self.domain.environments])
        return float(self.domain.shares @ (starts * self.values).sum(axis=1))

    @property
    def ceiling(self) -> float | None:
        """The best mean score of a lifetime, by the domain's objective. None where that would be slow to find."""
        return self.domain.ceiling(self.steps)

    @property
    def inferred(self) -> dict[str, str]:
        """What was assumed where the domain's source said nothing."""
        return {name: text for name, text in self.domain.inferred.items() if name != "tau"}

    def to_data(self) -> dict[str, Any]:
        """The summary that `fastcritic solve --json` prints.

        Returns:
            The start value, the ceiling and the settings, as plain data.
        """
        return {
            "domain": self.domain.name,
            "objective": self.domain.objective,
            "start_value": self.start_value,
            "ceiling": self.ceiling,
            "ceiling_name": self.domain.ceiling_name,
            "gamma": self.gamma,
            "steps": self.steps,
            "inferred": self.inferred,
        }

    def table(self) -> "pd.DataFrame":
        """The values and the policy as a table.

        Returns:
            The environment, state, value and an optimal action, with a row for each state that can be reached.
        """
        environment, state = np.nonzero([mdp.reachable for mdp in self.domain.environments])
        names = np.array([str(name) for name in self.domain.states], object)[state]
        values = self.values[environment, state]
        actions = np.array(self.domain.actions, object)[self.policy[environment, state]]
        return data_frame({"environment": environment, "state": names, "value": values, "action": actions})

    def _files(self) -> dict[str, Content]:
        return {"values.csv": self.table(), "solution.json": self.to_data()}

    def _blocks(self) -> list[Block]:
        ceiling = "left out, as it would be slow to find" if self.ceiling is None else formatting.number(self.ceiling)
        objective = self.domain.objective
        lifetime = f"a lifetime of {self.domain.lifetime_text(self.steps)}"
        scored = lifetime if objective == TOTAL else f"the {SCORE_NAMES[objective]}"
        lines = (
            self.domain.name,
            f"optimal start value at gamma {self.gamma:g}: {self.start_value:.7g}",
            f"{self.domain.ceiling_name} for {scored}: {ceiling}",
            formatting.inferences(self.inferred),
        )
        return ["\n".join(filter(None, lines))]


def solve(
    domain: DomainLike,
    *,
    gamma: float | None = None,
    steps: int | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Solution:
    """Solve a finite domain exactly, as an agent that knew its environment could.

    Args:
        domain: A domain, or anything that `fastcritic.domain` takes.
        gamma: The discount, below 1. By default, that of the domain's learner.
        steps: The length of the lifetime for the ceiling. By default, the domain's.
        out: A folder to save the result in.

    Returns:
        The optimal values, an optimal policy and the ceiling.
    """
    domain = load_domain(domain)
    gamma = domain.agent.gamma if gamma is None else gamma
    request = _SolveRequest(gamma=gamma, steps=domain.steps if steps is None else steps)
    solved = [discounted_values(mdp, request.gamma) for mdp in domain.environments]
    settings = run_settings("solve", domain, **request.model_dump())
    solution = Solution(domain, request.gamma, request.steps, solved, settings)
    if out is not None:
        solution.save(out)
    return solution
