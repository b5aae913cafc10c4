"""Worlds that change during a lifetime."""

from collections.abc import Mapping
from typing import Any

from fastcritic._support.errors import InputError
from fastcritic._support.validation import Settings, Steps
from fastcritic.domains.finite.combine import combine, kept_defaults
from fastcritic.domains.finite.defaults import customise
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.mdp import MDP


class _ChangeSteps(Settings):
    changes: list[Steps]


def changing(first: FiniteDomain, later: Mapping[int, FiniteDomain], **options: Any) -> FiniteDomain:
    """A world that changes during a lifetime, without the learner being told.

    At a change, the lifetime goes on in the environment of the same number and the state of the same name.

    Args:
        first: The domain in which lifetimes begin.
        later: For a number of steps, the domain that holds after so many.
        options: Those that `fastcritic.domain` takes for any domain.

    Returns:
        A domain with the defaults and critics of `first`, but for those whose feature set a later domain lacks.
    """
    if not isinstance(later, Mapping) or not later:
        raise InputError("Give the later domains by the step at which each begins, as in {1000: domain}.")
    steps = _ChangeSteps(changes=list(later)).changes
    timed = sorted(zip(steps, later.values(), strict=True), key=lambda pair: pair[0])
    phases = [first, *(domain for _, domain in timed)]
    whole = combine(phases)
    per_phase = len(first.environments)
    if any(len(each.environments) != per_phase for each in phases):
        raise InputError("Each phase of a changing world needs the same number of environments.")
    environments = list(whole.environments)
    for at in range(per_phase, len(environments)):
        environments[at] = _entered(environments[at - per_phase], environments[at], whole)
    kept = kept_defaults(whole, phases, [first]) | {"weights": first.weights}
    lost = set(first.feature_sets) - set(whole.feature_sets)
    kept["default_features"] = (whole if first.default_features in lost else first).default_features
    kept["hand_made"] = {name: critic for name, critic in first.hand_made.items() if critic.features not in lost}
    changed = whole.replace(environments=environments, changes=tuple(step for step, _ in timed), **kept)
    return customise(changed, **options)


def _entered(before: MDP, after: MDP, domain: FiniteDomain) -> MDP:
    """`after`, with the states marked in which the change may leave the agent."""
    stranded = before.reachable & ~after.reachable
    if (trapped := stranded & after.idle & ~before.idle).any():
        state = int(trapped.argmax())
        raise InputError(
            f"A change may find the agent in state {domain.states[state]}, which the later domain has no way out of. "
            "If that domain comes from a function, list the state among its starts, with the chance 0."
        )
    return after.replace(entries=stranded) if stranded.any() else after
