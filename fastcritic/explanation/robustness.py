"""How a critic holds up against plain fitness under learners and lifetimes that it was not tuned for."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator
from typing import NamedTuple, get_args

from fastcritic._support.errors import InputError
from fastcritic._support.validation import MAX_STEPS
from fastcritic.agents import Agent, Decay, resolve_agent
from fastcritic.domains import FiniteDomain, fixed_critic
from fastcritic.evaluation.comparison import Comparison
from fastcritic.evaluation.statistics import Estimate

_RATE_FACTOR, _LIFETIME_FACTOR = 3, 4


class RobustnessTrial(NamedTuple):
    """The critic and plain fitness on the same lifetimes, with one thing changed.

    Attributes:
        setting: What was changed.
        agent: The learner of both.
        steps: The length of a lifetime.
        lifetimes: How many each was run for.
        critic: The critic's score.
        naive: The score with plain fitness as the reward.
        gain: The first minus the second, paired by lifetime.
    """

    setting: str
    agent: Agent
    steps: int
    lifetimes: int
    critic: Estimate
    naive: Estimate
    gain: Estimate

    @property
    def verdict(self) -> str:
        """By the gain's 95% interval: "better", "worse" or "no clear difference". Or else "diverged"."""
        if math.isnan(self.gain.mean):
            return "diverged"
        return "better" if self.gain.ci_low > 0 else "worse" if self.gain.ci_high < 0 else "no clear difference"


def _changes(agent: Agent) -> Iterator[tuple[str, dict[str, float | Decay]]]:
    """Labelled changes, which make each of the learner's rates and its horizon smaller and larger.

    A rate is a setting whose declared type allows a schedule, or the epsilon that `Agent.exploration` reads.
    """
    for name, field in type(agent).model_fields.items():
        if Decay not in get_args(field.annotation) and name != "epsilon":
            continue
        rate, most = getattr(agent, name), 1e200 if name == "tau" else 1.0
        for factor in (1 / _RATE_FACTOR, _RATE_FACTOR):
            if isinstance(rate, Decay):
                scaled = rate.replace(start=min(rate.start * factor, most), end=min(rate.end * factor, most))
                yield f"{name} {scaled}", {name: scaled}
            else:
                yield f"{name} {min(rate * factor, most):.3g}", {name: min(rate * factor, most)}
    for gamma in (max(0.0, 1 - _RATE_FACTOR * (1 - agent.gamma)), 1 - (1 - agent.gamma) / _RATE_FACTOR):
        yield f"gamma {gamma:.4g}", {"gamma": gamma}


def other_learners(tuned: Agent, usual: Agent) -> dict[str, Agent]:
    """Distinct learners by label: `tuned`, the domain's `usual` one, and those that differ from `tuned` in one way."""
    learners = {"as tuned": tuned, "the domain's learner": usual}
    for label, change in _changes(tuned):
        with contextlib.suppress(InputError):  # the learner's own limits rule it out
            learners[label] = tuned.replace(**change)
    if tuned.temperature is None:  # the other way to explore
        softmax = {"name": "expected-sarsa", "tau": getattr(usual, "tau", 0.01)}
        learners["expected-sarsa"] = resolve_agent(softmax, tuned)
    else:
        learners["q-learning"] = resolve_agent("q-learning", tuned)
    first = {learner: label for label, learner in reversed(learners.items())}
    return {label: learner for label, learner in learners.items() if first[learner] == label}


def robustness_trials(
    domain: FiniteDomain, base: Comparison, lifetimes: int, further_steps: float | None
) -> Iterator[RobustnessTrial]:
    """A trial for each other learner, for a shorter and a longer lifetime, and for the test environments.

    Args:
        domain: The domain that the critic was tuned in.
        base: The run that each trial changes, with one critic under the label "critic".
        lifetimes: As for `Comparison.report`.
        further_steps: Likewise.
    """
    rivals = {"critic": base.critics["critic"], "naive": fixed_critic(domain, "naive")}
    tuned = base.learners["critic"]

    def compare(variant: FiniteDomain, agents: dict[str, Agent], steps: int) -> Iterator[RobustnessTrial]:
        critics = {f"{rival}: {label}": rivals[rival] for label in agents for rival in rivals}
        learners = {f"{rival}: {label}": agents[label] for label in agents for rival in rivals}
        comparison = dataclasses.replace(base, critics=critics, learners=learners, steps=steps)
        report = comparison.report(variant, lifetimes, further_steps, test=False)
        for label, agent in agents.items():
            own, naive = f"critic: {label}", f"naive: {label}"
            scores = report[own].estimate, report[naive].estimate, report.difference(own, naive)
            yield RobustnessTrial(label, agent, steps, report.n_lifetimes, *scores)

    yield from compare(domain, other_learners(tuned, domain.agent), base.steps)
    for wanted in (1 / _LIFETIME_FACTOR, _LIFETIME_FACTOR):
        factor = min(wanted, MAX_STEPS / domain.life_steps(base.steps))
        variant, steps = domain, max(1, int(base.steps * factor))
        if domain.episodes:
            variant = domain.replace(episodes=max(1, int(domain.episodes * factor)), steps=steps)
        yield from compare(variant, {variant.lifetime_text(steps): tuned}, steps)
    if domain.test:
        yield from compare(domain.test, {"test environments": tuned}, base.steps)
