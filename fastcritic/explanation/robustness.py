"""How a critic holds up against plain fitness under learners and lifetimes that it was not tuned for."""

import math
from collections.abc import Callable
from typing import NamedTuple

from fastcritic._support.validation import MAX_STEPS
from fastcritic.agents import Agent, Decay, resolve_agent
from fastcritic.critics.critic import Critic
from fastcritic.domains.critics import load_critic
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.evaluation.report import Report
from fastcritic.evaluation.statistics import Estimate

AS_TUNED = "as tuned"
_RATE_FACTOR, _LIFETIME_FACTOR = 3, 4


class Trial(NamedTuple):
    setting: str
    agent: Agent
    steps: int
    lifetimes: int
    critic: Estimate
    naive: Estimate
    gain: Estimate  # paired

    @property
    def verdict(self) -> str:
        if math.isnan(self.gain.mean):
            return "diverged"
        return "better" if self.gain.ci_low > 0 else "worse" if self.gain.ci_high < 0 else "no clear difference"


def _scaled(rate: float | Decay, factor: float, most: float) -> float | Decay:
    if isinstance(rate, Decay):
        return rate.replace(start=min(rate.start * factor, most), end=min(rate.end * factor, most))
    return min(rate * factor, most)


def _shown(rate: float | Decay) -> str:
    return str(rate) if isinstance(rate, Decay) else f"{rate:.3g}"


def other_learners(tuned: Agent, usual: Agent) -> dict[str, Agent]:
    """Each differs from `tuned` in one respect. `usual` is the domain's own."""
    softmax = tuned.temperature is not None
    learners = {AS_TUNED: tuned, "the domain's learner": usual}
    for name, most in (("alpha", 1.0), ("tau", 1e200) if softmax else ("epsilon", 1.0)):
        for factor in (1 / _RATE_FACTOR, _RATE_FACTOR) if hasattr(tuned, name) else ():
            rate = _scaled(getattr(tuned, name), factor, most)
            learners[f"{name} {_shown(rate)}"] = tuned.replace(**{name: rate})
    for gamma in (max(0.0, 1 - _RATE_FACTOR * (1 - tuned.gamma)), 1 - (1 - tuned.gamma) / _RATE_FACTOR):
        learners[f"gamma {gamma:.4g}"] = tuned.replace(gamma=gamma)
    other = "q-learning" if softmax else "expected-sarsa"
    learners[other] = resolve_agent({"name": other} | ({} if softmax else {"tau": getattr(usual, "tau", 0.01)}), tuned)
    first = {learner: label for label, learner in reversed(learners.items())}
    return {label: learner for label, learner in learners.items() if first[learner] == label}


def try_settings(
    domain: FiniteDomain, critic: Critic, tuned: Agent, steps: int, run: Callable[..., Report]
) -> list[Trial]:
    """`run` evaluates critics, each under its own learner, in a domain and for so many steps."""

    def compare(part: FiniteDomain, learners: dict[str, Agent], steps: int) -> list[Trial]:
        rivals = {"critic": critic, "naive": load_critic(domain, "naive")}
        critics = {
            f"{who}: {label}": rival.replace(agent=learner)
            for label, learner in learners.items()
            for who, rival in rivals.items()
        }
        report, trials = run(part, critics, steps), []
        for label, learner in learners.items():
            own, plain = (f"{who}: {label}" for who in rivals)
            scores = report[own].estimate, report[plain].estimate, report.difference(own, plain)
            trials.append(Trial(label, learner, steps, report.n_lifetimes, *scores))
        return trials

    trials = compare(domain, other_learners(tuned, domain.agent), steps)
    for factor in (1 / _LIFETIME_FACTOR, _LIFETIME_FACTOR):
        longer = min(factor, MAX_STEPS / domain.life_steps(steps))
        part, length = domain, max(1, int(steps * longer))
        if domain.episodes:
            part = domain.replace(episodes=max(1, int(domain.episodes * longer)), steps=length)
        trials += compare(part, {part.lifetime_text(length): tuned}, length)
    return trials + (compare(domain.test, {"test environments": tuned}, steps) if domain.test else [])
