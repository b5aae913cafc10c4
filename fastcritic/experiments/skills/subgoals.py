"""Subgoals found by diverse density, the options that reach them, and their worth once the goal has moved."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fastcritic._support.errors import InputError, require_memory
from fastcritic._support.validation import Chance, Steps, Whole
from fastcritic.domains import MDP
from fastcritic.experiments.base import Discount, LifetimeResult, Rate, RunContext, Size, setting
from fastcritic.experiments.domain_experiment import DomainExperiment, domain_setting, sampler_of
from fastcritic.experiments.skills import geography, rooms
from fastcritic.experiments.skills.kernels.options import BEHAVIOUR, NONE, Skills, new_skills
from fastcritic.experiments.skills.kernels.subgoals import DiverseDensity, EpisodeHistory, SubgoalParams, run_episodes
from fastcritic.kernels.bellman import Backup, Model, back_up

NEAR_DOOR = 2  # cells
_STEPS_PER_CALL = 4_000_000


class Subgoals(DomainExperiment):
    """Subgoals found by diverse density on one task, and used as options on the next (McGovern and Barto 2001)."""

    name = "subgoals"
    clock = "episode"
    headline = "steps_after_move"
    lower_better = ("steps_before_move", "steps_after_move", "first_found_in", "door_distance")
    higher_better = ("near_door",)
    descriptive = ("subgoals",)
    baselines = ({"options": 0},)
    own_domains: ClassVar = {"two-rooms": rooms.two_rooms, "four-rooms": rooms.four_rooms}

    domain: Any = domain_setting("two-rooms", "two-rooms, four-rooms, a map file or any domain with a goal.")
    episodes: Steps = setting(100, "Episodes before the goal moves, and again after.")
    options: Annotated[Whole, Field(ge=0, le=32)] = setting(1, "The most options to create.")
    alpha: Rate = setting(0.05, "Learning rate.")
    gamma: Discount = setting(0.9, "Discount.")
    epsilon: Chance = setting(0.1, "Exploration rate.")
    decay: Discount = setting(0.9, "How much of its record as a peak a state keeps after each episode.")
    threshold: Size = setting(8.0, "The record at which a peak becomes a subgoal; below decay / (1 - decay).")
    radius: Annotated[Whole, Field(ge=0)] = setting(5, "No subgoal is this near the goal, a sole start or another one.")
    skip_starts: bool = setting(True, "No subgoal is a start state, unless episodes start all over the map.")
    lookback: Steps = setting(20, "An option may start from the states this many steps before a visit to its subgoal.")
    return_visits: bool = setting(False, "Look back from every visit, not just an episode's first.")
    longest: Steps = setting(50, "Steps after which an option gives up.")
    episode_limit: Annotated[Steps, Field(le=10**7)] = setting(
        50_000, "Steps after which an episode fails, unless the domain's own limit is lower."
    )

    def model_post_init(self, _context: Any) -> None:
        if self.threshold >= (most := self.decay / (1 - self.decay)):
            raise InputError(f"threshold should be below decay / (1 - decay), which is {most:.6g}: no peak passes it.")
        if not self.eligible.any():
            raise InputError(f"Every state of {self.world.name} is near its goal or its start. Lower the radius.")

    @property
    def duration(self) -> int:
        return 2 * self.episodes

    @property
    def label(self) -> str:
        return "options" if self.options else "actions only"

    def working_bytes(self) -> float:
        tables = (self.options + 1) * len(self.world.states) * (len(self.world.actions) + self.options)
        return 8 * tables + 32 * self.episodes + 16 * self.episode_limit

    @property
    def later_environments(self) -> Sequence[MDP]:
        """The environments that the goal may move to, after the first."""
        return self.world.held_out or self.world.environments[1:]

    @functools.cached_property
    def eligible(self) -> NDArray[np.bool_]:
        """By state, whether it may be a subgoal. This static filter leaves out the surroundings of the goal and the
        start, which every episode passes through."""
        mdp = self.world.environments[0]
        wins = mdp.possible & mdp.ends_episode & (mdp.fitness > 0)
        if not wins.any():
            raise InputError(f"{self.world.name} has no goal to reach: no step both ends an episode and pays fitness.")
        last_states, starts = np.unique(mdp.state[wins]), np.flatnonzero(mdp.start)
        eligible = mdp.reachable & (geography.steps_between(mdp, last_states) >= self.radius)
        away = geography.steps_between(mdp, starts) > (self.radius if len(starts) == 1 else 0)
        starts_anywhere = len(starts) > 1 and not (eligible & away).any()
        return eligible & away if self.skip_starts and not starts_anywhere else eligible

    @functools.cached_property
    def _neighbours(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        similarity = geography.similarity(self.world)
        return similarity.indptr.astype(np.int64), similarity.indices.astype(np.int64), 1 - similarity.data

    @functools.cached_property
    def doors(self) -> NDArray[np.int64]:
        """The (row, column) of each door on the grid."""
        return np.reshape(geography.doors(self.world.grid.grid) if self.world.grid else [], (-1, 2))

    def run_lifetime(self, context: RunContext) -> LifetimeResult:
        first, others = self.world.environments[0], self.later_environments
        moved = others[context.number % len(others)] if others else first
        size = first.n_states
        skills = new_skills(size, first.n_actions, self.options, self.options + 1)
        log_density, persistence, lateness, miss = np.zeros((4, size))
        eligible, last_bag = self.eligible.copy(), np.full(size, NONE)
        density = DiverseDensity(*self._neighbours, eligible, log_density, persistence, lateness, last_bag, miss)
        lengths = np.zeros((2, self.episodes), np.int64)

        found = self._learn_task(first, skills, density, self.options, lengths[0], context)
        skills.q[BEHAVIOUR] = 0
        self._learn_task(moved, skills, density, 0, lengths[1], context)

        measures = {"steps_before_move": lengths[0].sum(), "steps_after_move": lengths[1].sum()}
        measures |= {"subgoals": len(found), "first_found_in": min(found.values(), default=math.nan)}
        own = slice(first.n_actions, first.n_actions + len(found))
        learned = {
            "subgoals": list(found),
            "log_density": log_density,
            "initiation": skills.available[:, own].T.copy(),
            "option_values": skills.q[: len(found), :, : first.n_actions].copy(),
        }
        measures |= self._door_measures(list(found))
        return LifetimeResult(measures, {"steps": self.binned(lengths.reshape(-1))}, learned)

    def _door_measures(self, subgoals: list[int]) -> dict[str, float]:
        if not (self.world.grid and len(self.doors)):
            return {}
        cells = [self.world.grid.cell_of_state[state] for state in subgoals[:1]]
        distance = min((abs(self.doors - cell).sum(axis=1).min() for cell in cells), default=math.nan)
        return {"door_distance": distance, "near_door": distance <= NEAR_DOOR if self.options else math.nan}

    def _learn_task(
        self, mdp: MDP, skills: Skills, density: DiverseDensity, wanted: int, lengths: NDArray[Any], context: RunContext
    ) -> dict[int, int]:
        """Run one task's episodes, making up to `wanted` options. Returns the episode in which each subgoal was
        found."""
        limit = min(self.episode_limit, mdp.time_limit or self.episode_limit)
        params = self._params(SubgoalParams, episode_limit=limit)
        history = EpisodeHistory(np.zeros(self.episodes + 1, np.int64), *np.empty((2, 2 * limit), np.int32))
        found: dict[int, int] = {}
        for episode, end in context.chunks(self.episodes, _STEPS_PER_CALL // (limit + mdp.n_states)):
            while episode < end:
                if history.first_step[episode] + limit > len(history.states):
                    history = _doubled(history)
                searching, span = len(found) < wanted, (episode, end)
                episode, subgoal = run_episodes(
                    sampler_of(mdp), skills, params, history, density, searching, lengths, span, context.stream
                )
                if subgoal != NONE:
                    self._create_option(mdp, skills, len(found), subgoal, history, episode)
                    found[subgoal] = episode
                    if len(found) < wanted:
                        density.eligible[geography.steps_between(mdp, np.array([subgoal])) <= self.radius] = False
        return found

    def _create_option(
        self, mdp: MDP, skills: Skills, option: int, subgoal: int, history: EpisodeHistory, done: int
    ) -> None:
        """Set an option's initiation set and values from the first `done` episodes."""
        first_steps = history.first_step[: done + 1]
        states, outcomes = history.states[: first_steps[-1]], history.outcomes[: first_steps[-1]]
        visits = np.flatnonzero(states == subgoal)
        began = first_steps[np.searchsorted(first_steps, visits, "right") - 1]
        if not self.return_visits:
            began, firsts = np.unique(began, return_index=True)
            visits = visits[firsts]
        earliest = np.maximum(visits - self.lookback, began)
        covered = np.cumsum(np.bincount(earliest, minlength=len(states)) - np.bincount(visits, minlength=len(states)))
        inside = np.bincount(states[covered > 0], minlength=mdp.n_states) > 0
        inside[subgoal] = False
        skills.available[:, mdp.n_actions + option] = inside
        skills.q[option] = -math.inf  # it calls no other option
        counts = np.bincount(outcomes, minlength=len(mdp.probability))
        skills.q[option, :, : mdp.n_actions] = replayed_values(mdp, counts, inside, subgoal, self.gamma)

    def details(self, lives: Mapping[str, list[LifetimeResult]]) -> dict[str, dict[str, Any]]:
        """For each state: its density, how often it became a subgoal, and the values of the first option made."""
        learned, size = [result.learned for result in lives[self.label]], len(self.world.states)
        found = np.array([state for each in learned for state in each["subgoals"]], int)
        columns = {
            "state": list(map(str, self.world.states)),
            "log_density": np.mean([each["log_density"] for each in learned], axis=0),
            "share_found": np.bincount(found, minlength=size) / len(learned),
        }
        if example := next((each for each in learned if each["subgoals"]), None):
            values = np.where(example["initiation"][0], example["option_values"][0].T, math.nan)
            columns |= {f"value of {action}": row for action, row in zip(self.world.actions, values, strict=True)}
        return {"states": columns}


def _doubled(history: EpisodeHistory) -> EpisodeHistory:
    require_memory(16 * len(history.states), "Storing the episodes until a subgoal is found")
    return history._replace(states=np.tile(history.states, 2), outcomes=np.tile(history.outcomes, 2))


def replayed_values(
    mdp: MDP, counts: NDArray[np.int64], inside: NDArray[np.bool_], subgoal: int, gamma: float
) -> NDArray[np.float64]:
    """An option's action values where experience replay converges, given how often each outcome was seen. A step
    costs 1 until the subgoal. Leaving the initiation set `inside`, or an untried action, costs as much as never
    arriving."""
    tried = np.bincount(mdp.row, counts)
    chance, never = counts / np.maximum(tried, 1)[mdp.row], -1 / (1 - gamma)
    goes_on = ~mdp.ends_episode & inside[mdp.next_state]
    reward = np.where(goes_on, -1.0, np.where(~mdp.ends_episode & (mdp.next_state == subgoal), 0.0, never))
    payoff = np.where(tried > 0, np.bincount(mdp.row, chance * reward), never).reshape(mdp.n_states, -1)
    successor = np.where(goes_on, mdp.next_state, mdp.n_states + 1)
    values, q = np.full(mdp.n_states + 2, never), np.zeros_like(payoff)
    model, backup = Model(mdp.row_start, chance, successor, payoff, mdp.start), Backup(gamma, 0.0, 0.0, 0.0)
    while True:
        before = values[:-2].copy()
        back_up(model, backup, 10, values, q)
        if abs(values[:-2] - before).max() <= 1e-10 * -never:
            return q
