"""Episodes of SMDP Q-learning, and the diverse density of their states (McGovern and Barto 2001)."""

import math
from typing import NamedTuple

from fastcritic.experiments.kernels.sampling import Sampler, draw_start, sample_outcome
from fastcritic.experiments.skills.kernels import options
from fastcritic.experiments.skills.kernels.options import BEHAVIOUR, NONE, Skills, best_value, learn
from fastcritic.kernels.compiler import inline, kernel
from fastcritic.kernels.simd.types import Array

_FLOOR = 1e-12  # of a bag's probability
_PEAK_WIDTH = 1e-6


class SubgoalParams(NamedTuple):
    """The settings that the kernel reads."""

    alpha: float
    gamma: float
    epsilon: float
    episode_limit: int
    longest: int
    decay: float
    threshold: float


class EpisodeHistory(NamedTuple):
    """The steps of past episodes, end to end."""

    first_step: Array  # for each episode, and the end
    states: Array  # by step
    outcomes: Array


class DiverseDensity(NamedTuple):
    """The diverse density of each state, where a bag is the set of states of one episode."""

    first_neighbour: Array  # for each state, and the end
    neighbour: Array
    distant: Array  # 1 less the Gaussian of the distance to the neighbour
    eligible: Array  # by state, like the rest
    log_density: Array
    persistence: Array  # the running average of being a peak
    lateness: Array  # the sum over bags of the share of the episode that came before the first visit
    last_bag: Array
    miss: Array  # scratch


@inline
def _run_episode(
    sampler: Sampler, skills: Skills, params: SubgoalParams, history: EpisodeHistory, first: int, stream: Array
) -> int:
    """Returns the number of steps. They are written into the history from `first` on."""
    state, depth = draw_start(sampler, stream), 0
    origin, option_return, discount = state, 0.0, 1.0
    for step in range(params.episode_limit):
        if not depth:
            origin, option_return, discount = state, 0.0, 1.0
        action, depth = options.act(skills, state, params.epsilon, depth, step, stream)
        outcome = sample_outcome(sampler, state, action, stream)
        history.states[first + step], history.outcomes[first + step] = state, outcome
        reward, ended = sampler.fitness[outcome], sampler.ends[outcome]
        after = sampler.next_state[outcome]
        next_value = 0.0 if ended else best_value(skills, BEHAVIOUR, after)
        learn(skills, BEHAVIOUR, state, action, params.alpha, reward, params.gamma, next_value)
        if depth:
            option_return, discount = option_return + discount * reward, discount * params.gamma
            depth = 0 if ended else options.still_running(skills, after, depth, step + 1, params.longest, 0)
            if not depth:
                choice = skills.n_actions + skills.running[0]
                learn(skills, BEHAVIOUR, origin, choice, params.alpha, option_return, discount, next_value)
        if ended:
            return step + 1
        state = after
    return params.episode_limit


@inline
def _add_bag(density: DiverseDensity, states: Array, first: int, length: int, bag: int, positive: bool) -> None:
    """Add an episode's noisy-or score to the log density, with each state counted once."""
    for state in range(len(density.miss)):
        density.miss[state] = 1.0
    for step in range(length):
        state = states[first + step]
        if density.last_bag[state] != bag:
            density.last_bag[state] = bag
            density.lateness[state] += step / length
            for pair in range(density.first_neighbour[state], density.first_neighbour[state + 1]):
                density.miss[density.neighbour[pair]] *= density.distant[pair]
    for state in range(len(density.miss)):
        chance = 1.0 - density.miss[state] if positive else density.miss[state]
        density.log_density[state] += math.log(max(chance, _FLOOR))


@inline
def _lasting_peak(density: DiverseDensity, params: SubgoalParams) -> int:
    """Of the states that have been peaks for long enough, the one that episodes reach last."""
    top, found = -math.inf, NONE
    for state in range(len(density.eligible)):
        top = max(top, density.log_density[state]) if density.eligible[state] else top
    for state in range(len(density.eligible)):
        peak = density.eligible[state] and density.log_density[state] >= top - _PEAK_WIDTH
        density.persistence[state] = params.decay * (density.persistence[state] + peak)
        lasting = peak and density.persistence[state] > params.threshold
        if lasting and (found == NONE or density.lateness[state] > density.lateness[found]):
            found = state
    return found


@kernel
def run_episodes(
    sampler: Sampler,
    skills: Skills,
    params: SubgoalParams,
    history: EpisodeHistory,
    density: DiverseDensity,
    searching: bool,
    lengths: Array,
    span: tuple[int, int],
    stream: Array,
) -> tuple[int, int]:
    """Run the span of episodes, or stop early: at a subgoal, or when the history may not hold one more episode.
    Returns the next episode, and the subgoal or NONE. The history grows only while `searching`."""
    for episode in range(*span):
        first = history.first_step[episode] if searching else 0
        if first + params.episode_limit > len(history.states):
            return episode, NONE
        length = lengths[episode] = _run_episode(sampler, skills, params, history, first, stream)
        if searching:
            history.first_step[episode + 1], last = first + length, history.outcomes[first + length - 1]
            succeeded = sampler.ends[last] and sampler.fitness[last] > 0
            _add_bag(density, history.states, first, length, episode, succeeded)
            subgoal = _lasting_peak(density, params)
            if subgoal != NONE:
                return episode + 1, subgoal
    return span[1], NONE
