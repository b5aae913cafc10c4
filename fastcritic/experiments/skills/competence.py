"""Competence-based motivation: an agent sets itself goals, and is paid by how its attempts at them end."""

import functools
import math
from typing import Annotated, Any, ClassVar, Literal, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from fastcritic._support.errors import InputError, require_memory, resolve_name
from fastcritic._support.validation import Chance, Steps
from fastcritic.domains.grid import Cell
from fastcritic.experiments.base import Discount, LifetimeResult, Rate, RunContext, setting
from fastcritic.experiments.domain_experiment import DomainExperiment, domain_setting, sampler_of
from fastcritic.experiments.skills import rooms
from fastcritic.experiments.skills.kernels.competence import CompetenceParams, GoalState, attempt_goals
from fastcritic.experiments.skills.kernels.options import new_skills

Drive = Literal["progress", "incompetence", "competence", "random"]  # in the order of the kernel's codes
MAX_GOALS = 1024
_GARDEN_GOALS = {"near": "r1c2", "middle": "r6c5", "far": "r4c13", "walled off": "r12c12"}
_UPDATES_PER_CALL = 10**7


def _listed(goals: Any) -> Any:
    if isinstance(goals, str):
        return goals.replace(",", " ").split()
    if not isinstance(goals, list | tuple):
        return goals
    return [str(Cell(*goal)) if isinstance(goal, list | tuple) and len(goal) == 2 else goal for goal in goals]


class Competence(DomainExperiment):
    """An agent on a grid that chooses which goal to practise (Oudeyer and Kaplan 2007)."""

    name = "competence"
    clock = "attempt"
    curve_points = 30
    headline = "goals_mastered"
    higher_better = ("goals_mastered", "success")
    descriptive = ("share of *",)
    baselines = tuple({"drive": drive} for drive in get_args(Drive))
    own_domains: ClassVar = {"garden": rooms.garden}

    domain: Any = domain_setting("garden", "garden, a map file or any domain on a grid.")
    goals: Annotated[tuple[str, ...], BeforeValidator(_listed), Field(max_length=MAX_GOALS)] | None = setting(
        None,
        "The cells to choose among, such as r1c2,r6c5. The garden has four.",
        json_schema_extra={"metavar": "CELLS"},
    )
    drive: Drive = setting("progress", "Seek progress, incompetence, competence, or nothing (random).")
    attempts: Steps = setting(300, "Attempts in a lifetime. Each begins in a start state.")
    timeout: Annotated[Steps, Field(le=10**6)] = setting(40, "Steps after which an attempt ends.")
    window: Annotated[Steps, Field(ge=2, le=10**4)] = setting(10, "The latest attempts at a goal that judge it.")
    random_share: Chance = setting(0.3, "The share of goals chosen at random.")
    alpha: Rate = setting(0.5, "Learning rate.")
    gamma: Discount = setting(0.95, "Discount.")
    epsilon: Chance = setting(0.1, "Exploration rate within an attempt.")

    def model_post_init(self, _context: Any) -> None:
        _ = self._distances

    @property
    def label(self) -> str:
        return self.drive

    def working_bytes(self) -> float:
        return 8 * self._distances.size * len(self.world.actions) + 32 * self.attempts

    @functools.cached_property
    def goal_cells(self) -> dict[str, tuple[int, int]]:
        """The (row, column) of each goal, by label."""
        if self.world.grid is None:
            raise InputError(f"{self.world.name} does not lie on a grid, so it has no distance to a goal.")
        cells = {str(cell): cell for cell in self.world.grid.grid.cells}
        if not self.goals and self.world is rooms.garden():
            return {label: cells[name] for label, name in _GARDEN_GOALS.items()}
        if not self.goals:
            raise InputError(f"{self.world.name} needs goals: a few cells, such as {list(cells)[-1]}.")
        names = [resolve_name(f"open cell of {self.world.name}", name, cells) for name in self.goals]
        return {name: cells[name] for name in names}

    @functools.cached_property
    def _distances(self) -> NDArray[np.float64]:
        """The Manhattan distances, by (state, goal)."""
        from scipy.spatial.distance import cdist

        goals = list(self.goal_cells.values())
        require_memory(8 * len(goals) * len(self.world.states), "The distances to the goals")
        assert self.world.grid is not None
        return cdist(self.world.grid.cell_of_state, goals, "cityblock")

    def run_lifetime(self, context: RunContext) -> LifetimeResult:
        mdp = self.world.environments[self.environment_of(context)]
        n_goals = len(self.goal_cells)
        skills = new_skills(mdp.n_states, mdp.n_actions, 0, n_goals)
        timeout = min(self.timeout, mdp.time_limit or self.timeout)
        params = self._params(CompetenceParams, drive=get_args(Drive).index(self.drive), timeout=timeout)
        tries, misses = np.zeros(n_goals, np.int64), np.zeros((n_goals, self.window))
        chosen, missed_by = np.zeros(self.attempts, np.int64), np.zeros(self.attempts)
        interest, weights = np.full(n_goals, math.inf), np.zeros(n_goals)
        goals = GoalState(self._distances, tries, misses, interest, weights, chosen, missed_by)
        for span in context.chunks(self.attempts, _UPDATES_PER_CALL // (timeout * n_goals + self.window)):
            attempt_goals(sampler_of(mdp), skills, goals, params, span, context.stream)

        mastered = (tries >= self.window) & ((misses == 0).mean(axis=1) >= 0.8)
        measures = {"goals_mastered": mastered.sum(), "success": np.mean(missed_by == 0)}
        measures |= {f"share of {label}": tries[goal] / self.attempts for goal, label in enumerate(self.goal_cells)}
        curves = {f"share of {label}": self.binned(chosen == goal) for goal, label in enumerate(self.goal_cells)}
        curves["success"] = self.binned(missed_by == 0)
        return LifetimeResult(measures, curves, {"q": skills.q.astype(np.float32)})
