"""Intrinsically motivated RL: surprise at salient events drives the learning of an option for each."""

import functools
import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic._support.validation import Chance, Steps
from fastcritic.domains import MDP, distinct_rows
from fastcritic.experiments.base import Discount, LifetimeResult, Rate, RunContext, Size, setting
from fastcritic.experiments.domain_experiment import DomainExperiment, domain_setting, sampler_of
from fastcritic.experiments.skills import playroom
from fastcritic.experiments.skills.kernels.options import NONE, new_skills
from fastcritic.experiments.skills.kernels.salience import EventLog, EventTables, OptionModels, PlayroomParams, play

MAX_EVENTS = 32
OCCURRENCES = 50  # of each event, whose surprise is kept
_WORK_PER_CALL = 10**8  # entries of tables


class Playroom(DomainExperiment):
    """An agent that is rewarded for surprising events, and learns an option for each (Singh et al. 2004)."""

    name = "playroom"
    headline = "fitness"
    lower_better = ("first *", "late surprise at *")
    higher_better = ("fitness",)
    baselines = ({"tau": 0, "options": False}, {"tau": 0, "options": True})
    own_domains: ClassVar = {
        "playroom": playroom.playroom,
        "endless-playroom": functools.partial(playroom.playroom, resets=False),
    }

    domain: Any = domain_setting("playroom", "playroom, endless-playroom, or any domain with named events.")
    steps: Steps = setting(30_000, "Steps in a lifetime.")
    tau: Size = setting(0.1, "The intrinsic reward for an event that the model did not predict at all.")
    options: bool = setting(True, "Whether to learn an option and a model for each event.")
    undiscounted: bool = setting(True, "Divide the model's chance by gamma, so that a sure event pays nothing.")
    step_cost: Size = setting(0.003, "Taken from the outside reward at each step, so that what is untried looks good.")
    alpha: Rate = setting(0.3, "Learning rate of the values.")
    model_rate: Rate = setting(0.9, "Learning rate of the option models.")
    gamma: Discount = setting(0.9, "Discount.", gt=0)
    epsilon: Chance = setting(0.05, "Exploration rate.")
    terminal_value: Size = setting(0.3, "What its own event is worth to an option.")
    longest: Steps = setting(10, "Steps after which an option gives up.")

    def model_post_init(self, _context: Any) -> None:
        if not 1 <= (count := len(self.world.events)) <= MAX_EVENTS:
            raise InputError(f"{self.world.name} has {count} named events, and needs 1 to {MAX_EVENTS}.")

    @property
    def label(self) -> str:
        if self.tau:
            return "intrinsic" if self.options else "surprise only"
        return "options only" if self.options else "outside reward"

    def working_bytes(self) -> float:
        n_events, n_endings = len(self.world.events), max(events.first_ending[-1] for events in self._tables)
        return 8 * len(self.world.states) * ((n_events + 1) * (n_events + len(self.world.actions)) + n_endings)

    @functools.cached_property
    def _tables(self) -> list[EventTables]:
        flags, kinds = self.world.event_kinds
        pairs = zip(self.world.environments, kinds, strict=True)
        return [_tabulate(mdp, flags[kind] & mdp.possible[:, None]) for mdp, kind in pairs]

    def run_lifetime(self, context: RunContext) -> LifetimeResult:
        environment = self.environment_of(context)
        mdp, events = self.world.environments[environment], self._tables[environment]
        names = self.world.events
        n_events, n_endings = len(names), events.first_ending[-1]
        skills = new_skills(mdp.n_states, mdp.n_actions, n_events, n_events + 1)
        reward, chance = np.zeros((mdp.n_states, n_events)), np.zeros((mdp.n_states, n_endings))
        value = np.zeros((n_events + 1, mdp.n_states))
        models = OptionModels(events, np.zeros(n_events, bool), reward, chance, value)
        for option in range(n_events):
            skills.q[option, :, mdp.n_actions + option] = -math.inf  # no option calls itself
        first_seen, surprise = np.full(n_events, math.nan), np.full((n_events, OCCURRENCES), math.nan)
        count, fitness = np.zeros(n_events, np.int64), np.zeros(len(self.ticks))
        log = EventLog(np.zeros(3, np.int64), first_seen, count, surprise, fitness)
        undiscount = 1 / self.gamma if self.undiscounted else 1.0
        params = self._params(PlayroomParams, undiscount=undiscount, time_limit=mdp.time_limit or 0)
        work = (n_events + 1) * (n_endings + n_events + mdp.n_actions)
        for span in context.chunks(self.steps, _WORK_PER_CALL // int(work)):
            play(sampler_of(mdp), skills, models, params, log, span, context.stream)

        measures = {"fitness": fitness.sum()}
        measures |= {f"first {name}": step for name, step in zip(names, first_seen, strict=True)}
        late = surprise[:, OCCURRENCES // 2 :].mean(axis=1)
        measures |= {f"late surprise at {name}": level for name, level in zip(names, late, strict=True)}
        learned = {"surprise": surprise, "counts": count, "values": models.value.astype(np.float32)}
        return LifetimeResult(measures, {"fitness": fitness / self.bin_widths}, learned)

    def details(self, lives: Mapping[str, list[LifetimeResult]]) -> dict[str, dict[str, Any]]:
        surprise = np.ma.masked_invalid([result.learned["surprise"] for result in lives[self.label]]).mean(axis=0)
        event, before = np.indices(surprise.shape).reshape(2, -1)
        labels = {"event": np.array(self.world.events)[event], "occurrence": before + 1}
        return {"surprise": labels | {"surprise": surprise.filled(math.nan).ravel()}}


def _tabulate(mdp: MDP, happens: NDArray[np.bool_]) -> EventTables:
    """The tables of events, given `happens` by (outcome, event). Each event's endings are numbered, so that a model
    needs no entry for a state in which its event cannot end."""
    after = np.where(mdp.ends_episode, NONE, mdp.next_state)
    outcome, event = np.nonzero(happens)
    n_events = happens.shape[1]
    fired = happens @ (1 << np.arange(n_events))
    examples, number = distinct_rows(event, after[outcome], fired[outcome])
    ending = np.full((len(fired), n_events), NONE)
    ending[outcome, event] = number
    first_ending = np.searchsorted(event[examples], np.arange(n_events + 1))
    return EventTables(fired, ending, first_ending, after[outcome[examples]], fired[outcome[examples]])
