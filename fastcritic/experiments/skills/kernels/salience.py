"""Intrinsically motivated RL (Singh, Barto and Chentanez 2004): an option and a model for each salient event.

Option k belongs to event k. An ending is a step on which some event fires, known by its next state and its events.
"""

from typing import NamedTuple

from fastcritic.experiments.kernels.learning import backed_up, stretch_of
from fastcritic.experiments.kernels.walking import Terrain, draw_start, walk
from fastcritic.experiments.skills.kernels.options import (
    BEHAVIOUR,
    Skills,
    act,
    best_action_value,
    best_value,
    learn,
    still_running,
)
from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.simd import Array

NONE = -1
STATE, DEPTH, AGE = range(3)  # what `Record.position` holds between calls


class Rule(NamedTuple):
    alpha: float
    model_rate: float
    gamma: float
    epsilon: float
    tau: float
    undiscount: float  # multiplies the model's chance of an event, before the surprise is taken
    terminal_value: float
    longest: int
    options: bool
    step_cost: float
    time_limit: int
    steps: int


class Events(NamedTuple):
    fired: Array  # by outcome: a bit for each event
    ending: Array  # (outcome, event): which of the event's endings this is
    first_ending: Array  # for each event, and the end
    ending_state: Array  # by ending; NONE if the episode ends with it
    ending_fired: Array


class Models(NamedTuple):
    known: Array  # by event: whether it has an option
    reward: Array  # (state, option)
    chance: Array  # (state, ending), discounted
    value: Array  # (owner, state): the best value, kept up to date since every backup through a model needs many


class Record(NamedTuple):
    position: Array
    first_seen: Array  # by event
    count: Array  # by event
    surprise: Array  # (event, occurrence), for the first few
    fitness: Array  # by stretch


@inline
def _note_event(record: Record, event: int, step: int, surprise: float) -> None:
    if record.count[event] == 0:
        record.first_seen[event] = step + 1
    if record.count[event] < record.surprise.shape[1]:
        record.surprise[event, record.count[event]] = surprise
    record.count[event] += 1


@inline
def _update_model(
    events: Events, models: Models, rule: Rule, option: int, move: tuple[int, int, int], reward: float, onward: float
) -> None:
    """`onward` is gamma, or 0 if the option or the episode ended with the step."""
    state, outcome, after = move
    for ending in range(events.first_ending[option], events.first_ending[option + 1]):
        arrived = rule.gamma if ending == events.ending[outcome, option] else 0.0
        old, ahead = models.chance[state, ending], models.chance[after, ending]
        models.chance[state, ending] = backed_up(old, rule.model_rate, arrived, onward, ahead)
    old, ahead = models.reward[state, option], models.reward[after, option]
    models.reward[state, option] = backed_up(old, rule.model_rate, reward, onward, ahead)


@inline
def _plan(skills: Skills, events: Events, models: Models, rule: Rule, owner: int, state: int) -> None:
    """Back up each option that can start in the state through its model, in one owner's table."""
    for option in range(len(models.known)):
        if option != owner and skills.available[state, skills.n_actions + option]:
            ahead = 0.0
            for ending in range(events.first_ending[option], events.first_ending[option + 1]):
                chance, after = models.chance[state, ending], events.ending_state[ending]
                if owner != BEHAVIOUR and events.ending_fired[ending] >> owner & 1:
                    ahead += chance * rule.terminal_value
                elif after != NONE:
                    ahead += chance * models.value[owner, after]
            learn(skills, owner, state, skills.n_actions + option, rule.alpha, models.reward[state, option], 1.0, ahead)


def _play(
    terrain: Terrain,
    skills: Skills,
    events: Events,
    models: Models,
    rule: Rule,
    record: Record,
    span: tuple[int, int],
    stream: Array,
) -> None:
    state, depth, age = record.position[STATE], record.position[DEPTH], record.position[AGE]
    n_events = len(models.known)
    for step in range(*span):
        if age == 0:
            state, depth = draw_start(terrain, stream), 0
        action, depth = act(skills, state, rule.epsilon, depth, step, stream)
        outcome = walk(terrain, state, action, stream)
        reward, fired, ended = terrain.fitness[outcome], events.fired[outcome], terrain.ends[outcome]
        after, discount = (state, 0.0) if ended else (terrain.next_state[outcome], rule.gamma)
        record.fitness[stretch_of(step, rule.steps, len(record.fitness))] += reward
        reward -= rule.step_cost

        intrinsic = 0.0
        for option in range(n_events):
            column, happened = skills.n_actions + option, fired >> option & 1
            if happened:
                surprise = 1.0 - rule.undiscount * models.chance[state, events.ending[outcome, option]]
                intrinsic += rule.tau * surprise
                _note_event(record, option, step, surprise)
                models.known[option] = rule.options
            if models.known[option]:
                skills.available[state, column] |= happened or skills.available[after, column]
                greedy = skills.q[option, state, action] >= best_action_value(skills, option, state)
                if greedy and skills.available[state, column]:
                    move = state, outcome, after
                    _update_model(events, models, rule, option, move, reward, 0.0 if happened else discount)

        # The behaviour first, then each option that can start here. Only the behaviour is paid for surprise.
        for owner in range(BEHAVIOUR, n_events):
            if owner == BEHAVIOUR or skills.available[state, skills.n_actions + owner]:
                paid = reward + intrinsic if owner == BEHAVIOUR else reward
                achieved = owner != BEHAVIOUR and fired >> owner & 1
                ahead = rule.terminal_value if achieved else models.value[owner, after]
                learn(skills, owner, state, action, rule.alpha, paid, rule.gamma if achieved else discount, ahead)
                _plan(skills, events, models, rule, owner, state)
                models.value[owner, state] = best_value(skills, owner, state)

        state, age = after, 0 if ended or age + 1 == rule.time_limit else age + 1
        depth = still_running(skills, state, depth, step + 1, rule.longest, fired)
    record.position[STATE], record.position[DEPTH], record.position[AGE] = state, depth, age


play = kernel(_play)
