"""Competence-based motivation: an agent sets itself goals, and is paid by how its attempts at them end."""

import functools
import math
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from fastcritic._support.errors import InputError, require_memory, resolve_name
from fastcritic._support.validation import Chance, Steps
from fastcritic.domains.grid import Cell
from fastcritic.experiments.base import Discount, Life, Rate, RunContext, Tables, setting
from fastcritic.experiments.skills import rooms
from fastcritic.experiments.skills.kernels.competence import Goals, Rule, attempt_goals
from fastcritic.experiments.skills.kernels.options import new_skills
from fastcritic.experiments.terrain import InDomain, domain_setting, terrain_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Drive = Literal["progress", "incompetence", "competence", "random"]  # in the order of the kernel's codes
MAX_GOALS = 1024
_GARDEN_GOALS = {"near": "r1c2", "middle": "r6c5", "far": "r4c13", "walled off": "r12c12"}
_UPDATES_A_CALL = 10**7


def _listed(goals: Any) -> Any:
    if isinstance(goals, str):
        return goals.replace(",", " ").split()
    if not isinstance(goals, list | tuple):
        return goals
    return [str(Cell(*goal)) if isinstance(goal, list | tuple) and len(goal) == 2 else goal for goal in goals]


class Competence(InDomain):
    name: ClassVar[str] = "competence"
    clock: ClassVar[str] = "attempt"
    curve_points: ClassVar[int] = 30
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
    def headline(self) -> str:
        return "goals_mastered"

    @property
    def duration(self) -> int:
        return self.attempts

    @property
    def label(self) -> str:
        return self.drive

    def baselines(self) -> list[dict[str, Any]]:
        return [{"drive": drive} for drive in get_args(Drive)]

    def working_bytes(self) -> float:
        return 8 * self._distances.size * len(self.world.actions) + 32 * self.attempts

    @functools.cached_property
    def goal_cells(self) -> dict[str, tuple[int, int]]:
        """By label."""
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
        """(state, goal), in rows plus columns."""
        from scipy.spatial.distance import cdist

        goals = list(self.goal_cells.values())
        require_memory(8 * len(goals) * len(self.world.states), "The distances to the goals")
        assert self.world.grid is not None
        return cdist(self.world.grid.cell_of_state, goals, "cityblock")

    def live(self, birth: RunContext) -> Life:
        mdp, n_goals = self.world.environments[self.environment_of(birth)], len(self.goal_cells)
        skills = new_skills(mdp.n_states, mdp.n_actions, 0, n_goals)
        timeout = min(self.timeout, mdp.time_limit or self.timeout)
        rule = Rule(get_args(Drive).index(self.drive), self.random_share, self.alpha, self.gamma, self.epsilon, timeout)
        tries, misses = np.zeros(n_goals, np.int64), np.zeros((n_goals, self.window))
        chosen, missed_by = np.zeros(self.attempts, np.int64), np.zeros(self.attempts)
        goals = Goals(self._distances, tries, misses, np.full(n_goals, math.inf), np.zeros(n_goals), chosen, missed_by)
        for span in birth.stretches(self.attempts, _UPDATES_A_CALL // (timeout * n_goals + self.window)):
            attempt_goals(terrain_of(mdp), skills, goals, rule, span, birth.stream)

        mastered = (tries >= self.window) & ((misses == 0).mean(axis=1) >= 0.8)
        measures = {"goals_mastered": mastered.sum(), "success": np.mean(missed_by == 0)}
        measures |= {
            f"share of {label}": share for label, share in zip(self.goal_cells, tries / self.attempts, strict=True)
        }
        curves = {f"share of {label}": self.binned(chosen == goal) for goal, label in enumerate(self.goal_cells)}
        return Life(measures, curves | {"success": self.binned(missed_by == 0)}, {"q": skills.q.astype(np.float32)})

    def draw(self, tables: Tables, figure: "Figure | None") -> "Figure":
        from fastcritic.experiments.skills import figures

        return figures.competence(self, tables, figure)
