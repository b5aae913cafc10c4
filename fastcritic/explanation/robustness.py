"""The learners and lifetimes that critics are tried under, beside those that they were tuned for."""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, get_args

from fastcritic._support.errors import InputError
from fastcritic._support.validation import MAX_STEPS
from fastcritic.agents import Agent, AgentLike, Decay, resolve_agent
from fastcritic.domains import Loaded, Simulator
from fastcritic.evaluation.statistics import Estimate

AS_TUNED, LONGER = "as tuned", 10
_RATE_FACTOR, _SHORTER = 3, 1 / 4
_LEARNERS = ("expected-sarsa", "q-learning", "sarsa", "actor-critic")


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

    A rate is a setting whose declared type allows a schedule, or alpha, or the epsilon that `Agent.exploration` reads.
    """
    for name, field in type(agent).model_fields.items():
        if Decay not in get_args(field.annotation) and name not in ("epsilon", "alpha"):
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


class Setting(NamedTuple):
    """One way to run all the critics.

    Attributes:
        label: What differs from the run as tuned.
        change: The sort of difference: "nothing", "learner", "rate", "shorter", "longer" or "environments".
        domain: Where they are run.
        steps: The length of a lifetime.
        learners: By the critic's label.
    """

    label: str
    change: str
    domain: Loaded
    steps: int
    learners: Mapping[str, Agent]


def other_rates(tuned: Agent) -> dict[str, Agent]:
    """The learners that differ from `tuned` in one rate or in their horizon, by label."""
    learners = {}
    for label, change in _changes(tuned):
        with contextlib.suppress(InputError):  # the learner's own limits rule it out
            learners[label] = tuned.replace(**change)
    return learners


def other_learners(tuned: Agent, usual: Agent, asked: Sequence[AgentLike] | None = None) -> dict[str, Agent]:
    """By label, those `asked` for. By default, the domain's `usual` one and the textbook ones at `tuned`'s rates."""
    learners = {"the domain's learner": usual} if asked is None else {}
    for given in [name for name in _LEARNERS if name != tuned.name] if asked is None else asked:
        learner = usual if given == usual.name == "tile-sarsa" else resolve_agent(given, tuned)
        if given == "expected-sarsa" and tuned.name != given:  # its temperature must suit the domain's payoffs
            learner = learner.replace(tau=getattr(usual, "tau", 0.01))
        learners[learner.name if isinstance(given, str) else str(learner)] = learner
    return learners


def settings_of(
    domain: Loaded, steps: int, own: Mapping[str, Agent], shared: Agent, asked: Sequence[AgentLike] | None
) -> list[Setting]:
    """The distinct settings, starting with that in which each critic has its own learner.

    Args:
        domain: The domain that the critics were tuned in.
        steps: The length of its lifetime.
        own: Each critic's learner.
        shared: The learner that is varied.
        asked: As for `other_learners`.
    """
    settings = [Setting(AS_TUNED, "nothing", domain, steps, own)]
    if asked is None and isinstance(domain, Simulator):
        kinds = () if domain.action_bounds else dict.fromkeys([domain.agent.name, "ppo", "dqn"])
        asked = [name for name in kinds if name != shared.name]
    others = {"one learner for all": shared} | other_learners(shared, domain.agent, asked)
    for change, learners in (("learner", others), ("rate", other_rates(shared))):
        for label, learner in learners.items():
            if (for_all := dict.fromkeys(own, learner)) not in [setting.learners for setting in settings]:
                settings.append(Setting(label, change, domain, steps, for_all))
    for change, wanted in (("shorter", _SHORTER), ("longer", LONGER)):
        factor = min(wanted, MAX_STEPS / domain.life_steps(steps))
        variant, length = domain, max(1, int(steps * factor))
        if domain.episodes:
            variant = domain.replace(episodes=max(1, int(domain.episodes * factor)), steps=length)
        settings.append(Setting(variant.lifetime_text(length), change, variant, length, own))
    if domain.test:
        settings.append(Setting("test environments", "environments", domain.test, steps, own))
    return settings
