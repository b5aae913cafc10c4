"""Intrinsically motivated RL (Singh, Barto and Chentanez 2004): an option and a model for each salient event.

Option k belongs to event k. An ending is a step on which some event fires, known by its next state and its events.
"""

from typing import NamedTuple

from fastcritic.experiments.kernels.learning import bin_of, td_updated
from fastcritic.experiments.kernels.sampling import Sampler, draw_start, sample_outcome
from fastcritic.experiments.skills.kernels import options
from fastcritic.experiments.skills.kernels.options import BEHAVIOUR, NONE, Skills, best_action_value, best_value, learn
from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.simd.types import Array

STATE, DEPTH, AGE = range(3)  # what `EventLog.position` holds between calls


class PlayroomParams(NamedTuple):
    """The settings that the kernel reads."""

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


class EventTables(NamedTuple):
    """Which events each outcome of an environment fires."""

    fired: Array  # by outcome: a bit for each event
    ending: Array  # (outcome, event): which of the event's endings this is
    first_ending: Array  # for each event, and the end
    ending_state: Array  # by ending; NONE if the episode ends with it
    ending_fired: Array


class OptionModels(NamedTuple):
    """Each option's model: its expected discounted reward, and where it ends."""

    events: EventTables
    known: Array  # by event: whether it has an option
    reward: Array  # (state, option)
    chance: Array  # (state, ending), discounted
    value: Array  # (owner, state): the best value, kept up to date since every backup through a model needs many


class EventLog(NamedTuple):
    """What is recorded of a lifetime, and where it stands between calls of the kernel."""

    position: Array
    first_seen: Array  # by event
    count: Array  # by event
    surprise: Array  # (event, occurrence), for the first few
    fitness: Array  # by bin


class EventStep(NamedTuple):
    """One transition, as the models and values learn from it."""

    state: int
    action: int
    outcome: int
    reward: float  # extrinsic, less the cost of a step
    next_state: int
    discount: float  # 0 if the episode ended
    fired: int  # a bit for each event


@inline
def _endings(models: OptionModels, option: int) -> range:
    return range(models.events.first_ending[option], models.events.first_ending[option + 1])


@inline
def _log_event(log: EventLog, event: int, step: int, surprise: float) -> None:
    if log.count[event] == 0:
        log.first_seen[event] = step + 1
    if log.count[event] < log.surprise.shape[1]:
        log.surprise[event, log.count[event]] = surprise
    log.count[event] += 1


@inline
def _update_model(models: OptionModels, params: PlayroomParams, option: int, step: EventStep) -> None:
    """Move an option's model towards one step, which ends the option if its event fired."""
    discount = 0.0 if step.fired >> option & 1 else step.discount
    for ending in _endings(models, option):
        arrived = params.gamma if ending == models.events.ending[step.outcome, option] else 0.0
        old, next_value = models.chance[step.state, ending], models.chance[step.next_state, ending]
        models.chance[step.state, ending] = td_updated(old, params.model_rate, arrived, discount, next_value)
    old, next_value = models.reward[step.state, option], models.reward[step.next_state, option]
    models.reward[step.state, option] = td_updated(old, params.model_rate, step.reward, discount, next_value)


@inline
def _plan(skills: Skills, models: OptionModels, params: PlayroomParams, owner: int, state: int) -> None:
    """Back up each option that can start in the state through its model, in one owner's table."""
    for option in range(len(models.known)):
        if option != owner and skills.available[state, skills.n_actions + option]:
            next_value = 0.0
            for ending in _endings(models, option):
                chance, after = models.chance[state, ending], models.events.ending_state[ending]
                if owner != BEHAVIOUR and models.events.ending_fired[ending] >> owner & 1:
                    next_value += chance * params.terminal_value
                elif after != NONE:
                    next_value += chance * models.value[owner, after]
            choice = skills.n_actions + option
            learn(skills, owner, state, choice, params.alpha, models.reward[state, option], 1.0, next_value)


@inline
def _learn_models(
    skills: Skills, models: OptionModels, params: PlayroomParams, log: EventLog, step: EventStep, t: int
) -> float:
    """Log the events of step `t`, and update each option's initiation set and model. Returns the intrinsic reward."""
    intrinsic = 0.0
    for option in range(len(models.known)):
        column, happened = skills.n_actions + option, step.fired >> option & 1
        if happened:
            predicted = models.chance[step.state, models.events.ending[step.outcome, option]]
            surprise = 1.0 - params.undiscount * predicted
            intrinsic += params.tau * surprise
            _log_event(log, option, t, surprise)
            models.known[option] = params.options
        if models.known[option]:
            skills.available[step.state, column] |= happened or skills.available[step.next_state, column]
            greedy = skills.q[option, step.state, step.action] >= best_action_value(skills, option, step.state)
            if greedy and skills.available[step.state, column]:
                _update_model(models, params, option, step)
    return intrinsic


@inline
def _learn_values(
    skills: Skills, models: OptionModels, params: PlayroomParams, step: EventStep, intrinsic: float
) -> None:
    """Update the behaviour, and then each option that can start here. Only the behaviour gets the intrinsic reward."""
    for owner in range(BEHAVIOUR, len(models.known)):
        if owner == BEHAVIOUR or skills.available[step.state, skills.n_actions + owner]:
            reward = step.reward + intrinsic if owner == BEHAVIOUR else step.reward
            achieved = owner != BEHAVIOUR and step.fired >> owner & 1
            next_value = params.terminal_value if achieved else models.value[owner, step.next_state]
            discount = params.gamma if achieved else step.discount
            learn(skills, owner, step.state, step.action, params.alpha, reward, discount, next_value)
            _plan(skills, models, params, owner, step.state)
            models.value[owner, step.state] = best_value(skills, owner, step.state)


@kernel
def play(
    sampler: Sampler,
    skills: Skills,
    models: OptionModels,
    params: PlayroomParams,
    log: EventLog,
    span: tuple[int, int],
    stream: Array,
) -> None:
    """Take the steps in `span`."""
    state, depth, age = log.position[STATE], log.position[DEPTH], log.position[AGE]
    for t in range(*span):
        if age == 0:
            state, depth = draw_start(sampler, stream), 0
        action, depth = options.act(skills, state, params.epsilon, depth, t, stream)
        outcome = sample_outcome(sampler, state, action, stream)
        fitness, ended = sampler.fitness[outcome], sampler.ends[outcome]
        log.fitness[bin_of(t, params.steps, len(log.fitness))] += fitness

        next_state, discount = (state, 0.0) if ended else (sampler.next_state[outcome], params.gamma)
        fired = models.events.fired[outcome]
        step = EventStep(state, action, outcome, fitness - params.step_cost, next_state, discount, fired)
        intrinsic = _learn_models(skills, models, params, log, step, t)
        _learn_values(skills, models, params, step, intrinsic)

        state = next_state
        age = 0 if ended or age + 1 == params.time_limit else age + 1
        depth = options.still_running(skills, state, depth, t + 1, params.longest, fired)
    log.position[STATE], log.position[DEPTH], log.position[AGE] = state, depth, age
