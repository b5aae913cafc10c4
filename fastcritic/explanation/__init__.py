"""Why a critic does as it does: its weights, its maps, the loops it would farm, and how far its gain carries."""

import dataclasses
import math
import os

from fastcritic._support.errors import InputError
from fastcritic._support.files import Numbered, claimed
from fastcritic._support.validation import Whole
from fastcritic.agents import AgentLike
from fastcritic.domains import CriticLike, DomainLike, FiniteDomain, fixed_critic, load_domain, run_settings
from fastcritic.engine import Recording, learner_of
from fastcritic.evaluation.comparison import Comparison, RunArguments
from fastcritic.evaluation.report import Result
from fastcritic.explanation.loops import RewardLoop, find_loops
from fastcritic.explanation.result import Explanation
from fastcritic.explanation.robustness import robustness_trials

__all__ = ["Explanation", "RewardLoop", "explain"]

_LIFETIMES, _FURTHER_STEPS = 48, 3e8
_LARGEST_MAP = 2_500  # cells: beyond this an arrow is a dot, and slow to draw


class _ExplainArguments(RunArguments):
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
    """Show a critic's weights, any reward loop that it invites, and whether its gain holds under other settings.

    Args:
        domain: A domain, or anything that `fastcritic.domain` takes.
        critic: A name, a file or a results folder, a `Critic`, weights by name, or a vector of weights.
        environment: The index of the one to draw. By default the first with a loop, or else the first.
        lifetimes: For each setting. By default 48 in whole rounds of the environments, or more if scores are skewed.
        steps: The length of a lifetime. By default, the domain's.
        episodes: The length of a lifetime in episodes, in place of `steps`.
        agent: A learner; or a learner's name or a mapping of settings, which amend the default one.
        seed: With a lifetime's index, it fixes the environment and every random draw.
        jobs: Threads. By default, one for each CPU that the process may use. It changes no result.
        progress: Show progress bars on stderr.
        out: A folder for the tables, the figure and the settings.

    Returns:
        The weights, the loops, and the gain over plain fitness under each setting.
    """
    domain = load_domain(domain, episodes=episodes)
    steps = domain.steps if steps is None else steps
    asked = _ExplainArguments(lifetimes=lifetimes, steps=steps, seed=seed, environment=environment)
    domain.check_environment(asked.environment or 0)
    critic = fixed_critic(domain, critic)
    learner = learner_of(domain, critic, agent)
    critic = critic.replace(agent=learner)
    settings = run_settings("explain", domain, critic=critic.to_data(), **asked.model_dump())

    base = Comparison({"critic": critic}, {"critic": learner}, asked.steps, asked.seed, Recording(), jobs, progress)
    first = asked.lifetimes or domain.whole_rounds(_LIFETIMES)
    with claimed(out, settings) as folder:
        loops, searched = find_loops(domain, critic, learner.gamma)
        trials = list(robustness_trials(domain, base, first, None if asked.lifetimes else _FURTHER_STEPS))
    shown = next((loop.environment for loop in loops), 0) if asked.environment is None else asked.environment
    mapped = _lifetimes_for_maps(domain, base, first)
    explanation = Explanation(domain, critic, learner, loops, searched, trials, shown, mapped, settings)
    if folder:
        explanation.save(folder)
    return explanation


def _lifetimes_for_maps(domain: FiniteDomain, base: Comparison, most: int) -> Result | None:
    """A few lifetimes with their visits and final Q, or None if there is no map to draw them on."""
    if not domain.grid or math.prod(domain.grid.grid.shape) > _LARGEST_MAP:
        return None
    lifetimes = min(domain.whole_rounds(most), max(_LIFETIMES // 4 * domain.round_size, _LIFETIMES))
    comparison = dataclasses.replace(base, record=Recording(visits=True, q=True))
    return comparison.report(domain, lifetimes, None, test=False)["critic"]
