"""Intrinsically motivated RL: surprise at salient events drives the learning of an option for each."""

import functools
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic._support.validation import Chance, Steps
from fastcritic.domains.finite.features import distinct_rows
from fastcritic.domains.finite.mdp import MDP
from fastcritic.experiments.base import Discount, Life, Rate, RunContext, Size, Tables, setting
from fastcritic.experiments.skills import playroom
from fastcritic.experiments.skills.kernels.options import new_skills
from fastcritic.experiments.skills.kernels.salience import NONE, Events, Models, Record, Rule, play
from fastcritic.experiments.terrain import InDomain, domain_setting, terrain_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_EVENTS = 32
OCCURRENCES = 50  # of each event, whose surprise is kept
_WORK_A_CALL = 10**8  # entries of tables


class Playroom(InDomain):
    name: ClassVar[str] = "playroom"
    own_domains: ClassVar = {
        "playroom": playroom.playroom,
        "endless-playroom": functools.partial(playroom.playroom, resets=False),
    }

    domain: Any = domain_setting("playroom", "playroom, endless-playroom, or any domain with named events.")
    steps: Steps = setting(30_000, "Steps in a lifetime.")
    tau: Size = setting(0.1, "The intrinsic reward for an event that the model did not foresee at all.")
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
        if not 1 <= len(self.world.events) <= MAX_EVENTS:
            raise InputError(
                f"{self.world.name} has {len(self.world.events)} named events, and needs 1 to {MAX_EVENTS}."
            )

    @property
    def headline(self) -> str:
        return "fitness"

    @property
    def duration(self) -> int:
        return self.steps

    @property
    def label(self) -> str:
        if self.tau:
            return "intrinsic" if self.options else "surprise only"
        return "options only" if self.options else "outside reward"

    def baselines(self) -> list[dict[str, Any]]:
        return [{"tau": 0, "options": False}, {"tau": 0, "options": True}]

    def working_bytes(self) -> float:
        n_events, n_endings = len(self.world.events), max(events.first_ending[-1] for events in self._tables)
        return 8 * len(self.world.states) * ((n_events + 1) * (n_events + len(self.world.actions)) + n_endings)

    @functools.cached_property
    def _tables(self) -> list[Events]:
        flags, kinds = self.world.event_kinds
        pairs = zip(self.world.environments, kinds, strict=True)
        return [_tabulate(mdp, flags[kind] & mdp.possible[:, None]) for mdp, kind in pairs]

    def _rule(self, mdp: MDP) -> Rule:
        shared = {name: getattr(self, name) for name in Rule._fields if name in type(self).model_fields}
        return Rule(**shared, undiscount=1 / self.gamma if self.undiscounted else 1.0, time_limit=mdp.time_limit or 0)

    def live(self, birth: RunContext) -> Life:
        environment = self.environment_of(birth)
        mdp, events, names = self.world.environments[environment], self._tables[environment], self.world.events
        n_events, n_endings = len(names), events.first_ending[-1]
        skills = new_skills(mdp.n_states, mdp.n_actions, n_events, n_events + 1)
        reward, chance = np.zeros((mdp.n_states, n_events)), np.zeros((mdp.n_states, n_endings))
        models = Models(np.zeros(n_events, bool), reward, chance, np.zeros((n_events + 1, mdp.n_states)))
        for option in range(n_events):
            skills.q[option, :, mdp.n_actions + option] = -math.inf  # no option calls itself
        first_seen, surprise = np.full(n_events, math.nan), np.full((n_events, OCCURRENCES), math.nan)
        count, fitness = np.zeros(n_events, np.int64), np.zeros(len(self.ticks))
        record = Record(np.zeros(3, np.int64), first_seen, count, surprise, fitness)
        work = (n_events + 1) * (n_endings + n_events + mdp.n_actions)
        for span in birth.stretches(self.steps, _WORK_A_CALL // int(work)):
            play(terrain_of(mdp), skills, events, models, self._rule(mdp), record, span, birth.stream)

        measures = {"fitness": fitness.sum()}
        measures |= {f"first {name}": step for name, step in zip(names, first_seen, strict=True)}
        late = surprise[:, OCCURRENCES // 2 :].mean(axis=1)
        measures |= {f"late surprise at {name}": level for name, level in zip(names, late, strict=True)}
        learned = {"surprise": surprise, "counts": count, "values": models.value.astype(np.float32)}
        return Life(measures, {"fitness": fitness / self.spans}, learned)

    def details(self, lives: Mapping[str, list[Life]]) -> dict[str, dict[str, Any]]:
        surprise = np.ma.masked_invalid([life.learned["surprise"] for life in lives[self.label]]).mean(axis=0)
        event, before = np.indices(surprise.shape).reshape(2, -1)
        labels = {"event": np.array(self.world.events)[event], "occurrence": before + 1}
        return {"surprise": labels | {"surprise": surprise.filled(math.nan).ravel()}}

    def draw(self, tables: Tables, figure: "Figure | None") -> "Figure":
        from fastcritic.experiments.skills import figures

        return figures.playroom(self, tables, figure)


def _tabulate(mdp: MDP, happens: NDArray[np.bool_]) -> Events:
    """Number each event's endings, so that a model needs no entry for a state in which its event cannot end."""
    after = np.where(mdp.ends_episode, NONE, mdp.next_state)
    (outcome, event), n_events = np.nonzero(happens), happens.shape[1]
    fired = happens @ (1 << np.arange(n_events))
    examples, number = distinct_rows(event, after[outcome], fired[outcome])
    ending = np.full((len(fired), n_events), NONE)
    ending[outcome, event] = number
    first_ending = np.searchsorted(event[examples], np.arange(n_events + 1))
    return Events(fired, ending, first_ending, after[outcome[examples]], fired[outcome[examples]])
