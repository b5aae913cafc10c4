"""Why a critic does as it does: its weights, its maps, the loops it would farm, and how far its gain carries."""

import math
import os
from collections.abc import Mapping

import numpy as np

from fastcritic._support.errors import InputError
from fastcritic._support.files import Numbered, claim_folder, freed_if_refused, run_settings
from fastcritic._support.validation import Count, Seed, Settings, Steps, Whole
from fastcritic.agents import AgentLike
from fastcritic.critics.critic import Critic
from fastcritic.domains.critics import CriticLike, load_critic
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.loading import DomainLike, load_domain
from fastcritic.engine import Recording
from fastcritic.engine.trials import learner_of
from fastcritic.evaluation.comparison import Comparison
from fastcritic.evaluation.report import Report
from fastcritic.explanation.loops import LONGEST_SIGHT, Loop, worst_loop
from fastcritic.explanation.result import Explanation
from fastcritic.explanation.robustness import try_settings

__all__ = ["Explanation", "Loop", "explain"]

_LIFETIMES, _FURTHER_STEPS = 48, 3e8
_EFFORT = 5e7  # outcomes times the horizon, in the environments that are searched for loops
_LARGEST_MAP = 2_500  # cells: beyond this an arrow is a dot, and slow to draw


class _Request(Settings):
    lifetimes: Count | None
    steps: Steps
    seed: Seed
    environment: Whole | None


def explain(
    domain: DomainLike,
    critic: CriticLike,
    *,
    environment: int | None = None,
    lifetimes: int | None = None,
    steps: int | None = None,
    episodes: int | None = None,
    agent: AgentLike = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: bool = False,
    out: str | os.PathLike[str] | Numbered | None = None,
) -> Explanation:
    """`environment` is the one to draw: by default the first with a loop, or else the first. `lifetimes`, by
    default 48 in whole rounds or more if scores are skewed, are run for each setting. The other arguments are as
    for `evaluate`."""
    domain = load_domain(domain, episodes=episodes)
    request = _Request(
        lifetimes=lifetimes,
        steps=domain.steps if steps is None else steps,
        seed=seed,
        environment=environment,
    )
    if request.environment not in (None, *range(len(domain.environments))):
        raise InputError(f"{domain.name} has environments 0 to {len(domain.environments) - 1}, not {environment}.")
    chosen = one_critic(domain, critic)
    learner = learner_of(domain, chosen, agent)
    chosen = chosen.replace(agent=learner)
    settings = run_settings("explain", domain, critic=chosen.to_data(), **request.model_dump())
    folder = None if out is None else claim_folder(out, settings)

    first = request.lifetimes or domain.whole_rounds(_LIFETIMES)

    def run(part: FiniteDomain, critics: Mapping[str, Critic], steps: int) -> Report:
        learners = {label: learner_of(part, each, None) for label, each in critics.items()}
        comparison = Comparison(critics, learners, steps, request.seed, Recording(), jobs, progress)
        return comparison.report(part, first, None if request.lifetimes else _FURTHER_STEPS, test=False)

    with freed_if_refused(folder):
        loops, searched = _loops(domain, chosen, learner.gamma)
        trials = try_settings(domain, chosen, learner, request.steps, run)
    shown = next((loop.environment for loop in loops), 0) if request.environment is None else request.environment
    lived = None
    if domain.grid and math.prod(domain.grid.grid.shape) <= _LARGEST_MAP:
        enough = min(domain.whole_rounds(first), max(_LIFETIMES // 4 * domain.round_size, _LIFETIMES))
        record = Recording(visits=True, q=True)
        drawn = Comparison({"critic": chosen}, {"critic": learner}, request.steps, request.seed, record, jobs, progress)
        lived = drawn.report(domain, enough, None, test=False)["critic"]
    explanation = Explanation(domain, chosen, learner, loops, searched, trials, shown, lived, settings)
    if folder:
        explanation.save(folder)
    return explanation


def one_critic(domain: FiniteDomain, critic: CriticLike) -> Critic:
    if not isinstance(chosen := load_critic(domain, critic), Critic):
        raise InputError("An explanation is of one critic, and `random` is a new one in each lifetime.")
    return chosen


def _loops(domain: FiniteDomain, critic: Critic, learner_gamma: float) -> tuple[list[Loop], int]:
    """The worst loop of each environment that has one, and how many environments there was time to search."""
    features = domain.features(critic.features)
    rewards = features.rewards(critic.vector(features.names))
    gammas = min(learner_gamma, LONGEST_SIGHT), min(domain.agent.gamma, LONGEST_SIGHT)
    sizes = np.cumsum([len(mdp.probability) for mdp in domain.environments])
    searched = int((sizes <= _EFFORT * (1 - max(gammas))).sum())
    found = (
        worst_loop(mdp, index, rewards[features.kinds[index]], *gammas)
        for index, mdp in enumerate(domain.environments[:searched])
    )
    return [loop for loop in found if loop], searched
