"""Defaults for a user's own tables, scaled to their size and their fitness, and the means to change any domain's."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fastcritic import features as feature_sets
from fastcritic.agents import AgentLike, ExpectedSarsa, resolve_agent
from fastcritic.domains.domain import Domain
from fastcritic.domains.objectives import AUTO
from fastcritic.errors import InputError
from fastcritic.features import Described, Transition
from fastcritic.mdp import MDP
from fastcritic.validation import Settings, Steps

Describe = Callable[[Transition], Described]

_VISITS = 200  # to each state and action, in a lifetime
_STEPS = (10_000, 1_000_000)
_MOST_STATE_FEATURES = 2_000
_TEMPERATURE = 0.01  # of a typical step's fitness


class Changes(Settings):
    steps: Steps | None
    time_limit: Steps | None


def new_domain(name: str, environments: Sequence[MDP], inferred: Mapping[str, str] = {}, **fields: Any) -> Domain:
    n_states = np.mean([np.count_nonzero(mdp.reachable) for mdp in environments])
    steps = np.clip(_VISITS * n_states * environments[0].n_actions, *_STEPS)
    paid = np.concatenate([abs(mdp.fitness[mdp.possible & (mdp.fitness != 0)]) for mdp in environments])
    typical = np.clip(np.median(paid), 1e-100, 1e100) if len(paid) else 1.0
    return Domain(
        name=name,
        environments=environments,
        steps=int(float(f"{steps:.1g}")),
        agent=ExpectedSarsa(alpha=0.1, gamma=0.99, tau=float(f"{_TEMPERATURE * typical:.2g}")),
        objective=AUTO,
        inferred=dict(inferred),
        default_features="state" if len(environments) == 1 and n_states <= _MOST_STATE_FEATURES else "events",
        **fields,
    )


def customise(
    domain: Domain,
    *,
    objective: str | None = None,
    steps: int | None = None,
    time_limit: int | None = None,
    agent: AgentLike = None,
    features: str | Describe | Mapping[str, Describe] | None = None,
    events: Mapping[str, Callable[[Transition], bool]] | None = None,
) -> Domain:
    """The options of `load_domain` that apply to every domain."""
    sizes = Changes(steps=steps, time_limit=time_limit)
    changes: dict[str, Any] = {"steps": sizes.steps, "objective": objective}
    recorded = changes | {"time_limit": sizes.time_limit}
    if agent is not None:
        changes["agent"] = resolve_agent(agent, domain.agent)
        recorded["agent"] = changes["agent"].model_dump()
    if isinstance(features, str):
        changes["default_features"] = recorded["features"] = domain.feature_set_name(features)
    elif features is not None:
        named = features if isinstance(features, Mapping) else {"custom": features}
        makers = {name: feature_sets.from_function(_callable(describe)) for name, describe in named.items()}
        changes |= {"feature_makers": {**domain.feature_makers, **makers}, "default_features": next(iter(makers), None)}
    if sizes.time_limit or events:
        for half in ("environments", "held_out"):
            changes[half] = [_amended(domain, mdp, sizes.time_limit, events or {}) for mdp in getattr(domain, half)]
    if not (changes := _given(changes)):
        return domain
    return domain.replace(**changes, parameters={**domain.parameters, **_given(recorded)})


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _callable(function: Any) -> Any:
    if not callable(function):
        raise InputError(f"Features and events are given by functions of a transition, not by {function!r:.60}.")
    return function


def _amended(domain: Domain, mdp: MDP, time_limit: int | None, events: Mapping[str, Any]) -> MDP:
    alone = Domain(name=domain.name, environments=[mdp], steps=1, states=domain.states, actions=domain.action_values)
    flags = dict(mdp.events)
    for name, happens in events.items():
        said, transition = feature_sets.describe_transitions(alone, _callable(happens))
        [flags[name]] = alone.by_environment(np.array(said, bool)[transition])
    return mdp.replace(time_limit=time_limit or mdp.time_limit, events=flags)
