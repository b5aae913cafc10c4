"""Defaults for a user's own tables, scaled to their size and their fitness, and the means to change any domain's."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fastcritic._support.errors import InputError
from fastcritic.agents import AgentLike, ExpectedSarsa, resolve_agent
from fastcritic.domains.domain import Lengths
from fastcritic.domains.finite import features as feature_sets
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.features import Described, Transition
from fastcritic.domains.finite.mdp import MDP
from fastcritic.domains.finite.objectives import default_objective
from fastcritic.domains.phrases import state_names
from fastcritic.domains.variables import VariablesLike, tabulate_variables

Describe = Callable[[Transition], Described]

_VISITS = 200  # to each state and action, in a lifetime
_STEPS = (10_000, 1_000_000)
_MOST_STATE_FEATURES = 2_000
_TEMPERATURE = 0.01  # of a small payoff
_USUAL_EPISODE = 100  # steps, for a guess at the cost of a lifetime
_EPISODES_AT_THE_LIMIT = 10  # fill the usual lifetime, where a time limit has to be chosen


def new_domain(name: str, environments: Sequence[MDP], inferred: Mapping[str, str] = {}, **fields: Any) -> FiniteDomain:
    """A domain of a user's tables, with a lifetime, learner, objective and feature set chosen to suit them.

    Args:
        inferred: What the loader assumed.
        fields: Further attributes of `FiniteDomain`.
    """
    n_states = np.mean([np.count_nonzero(mdp.reachable) for mdp in environments])
    steps = np.clip(_VISITS * n_states * environments[0].n_actions, *_STEPS)
    tau = float(f"{_TEMPERATURE * _small_payoff(environments):.2g}")
    objective = default_objective(environments)
    if barred := [np.flatnonzero(~mdp.legal.all(axis=1)) for mdp in environments if mdp.legal is not None]:
        lacking = state_names(fields.get("states") or range(environments[0].n_states), np.concatenate(barred))
        inferred = {**inferred, "illegal actions": f"in {lacking}"}
    return FiniteDomain(
        name=name,
        environments=environments,
        steps=int(float(f"{steps:.1g}")),
        agent=ExpectedSarsa(alpha=0.1, gamma=0.99, tau=tau),
        objective=objective,
        inferred={**inferred, "objective": objective, "tau": f"{tau:g}"},
        default_features="state" if len(environments) == 1 and n_states <= _MOST_STATE_FEATURES else "events",
        **fields,
    )


def _small_payoff(environments: Sequence[MDP]) -> float:
    """The size of the smaller nonzero payoffs. A softmax ignores payoffs below its temperature, so these set it."""
    sizes = np.concatenate([abs(mdp.fitness[mdp.possible & (mdp.fitness != 0)]) for mdp in environments])
    if not len(sizes):
        return 1.0
    small = min(np.median(sizes), np.quantile(np.unique(sizes), 0.1, method="lower"))
    return float(np.clip(small, 1e-100, 1e100))


def customise(
    domain: FiniteDomain,
    *,
    objective: str | None = None,
    steps: int | None = None,
    episodes: int | None = None,
    time_limit: int | None = None,
    agent: AgentLike = None,
    features: str | Describe | Mapping[str, Describe] | None = None,
    events: Mapping[str, Callable[[Transition], bool]] | None = None,
    variables: VariablesLike | None = None,
) -> FiniteDomain:
    """`domain`, changed by the options that `load_domain` documents for every domain."""
    sizes = Lengths(steps=steps, episodes=episodes, time_limit=time_limit)
    sizes.check(domain)
    changes: dict[str, Any] = {"steps": sizes.steps, "episodes": sizes.episodes, "objective": objective}
    recorded = changes | {"time_limit": sizes.time_limit}
    limit = sizes.time_limit or (sizes.episodes and _missing_time_limit(domain))
    if agent is not None:
        changes["agent"] = resolve_agent(agent, domain.agent)
        recorded["agent"] = changes["agent"].model_dump()
    if isinstance(features, str):
        changes["default_features"] = recorded["features"] = domain.feature_set_name(features)
    elif features is not None:
        named = features if isinstance(features, Mapping) else {"custom": features}
        makers = {name: feature_sets.from_function(_callable(describe)) for name, describe in named.items()}
        changes |= {"feature_makers": {**domain.feature_makers, **makers}, "default_features": next(iter(makers), None)}
    if variables is not None:
        changes["given_variables"] = domain.given_variables | tabulate_variables(variables, domain.states)
    if limit or events:
        for half in ("environments", "held_out"):
            changes[half] = [_with_limit_and_events(domain, mdp, limit, events or {}) for mdp in getattr(domain, half)]
    if not (changes := _given(changes)):
        return domain
    changed = domain.replace(**changes, parameters={**domain.parameters, **_given(recorded)})
    return _with_lengths(changed, sizes, limit)


def _with_lengths(changed: FiniteDomain, sizes: Lengths, limit: int | None) -> FiniteDomain:
    """With what follows from a new count of episodes, or a new time limit."""
    if sizes.episodes:
        changed = changed.replace(steps=min(changed.life_steps(1), sizes.episodes * _USUAL_EPISODE))
    if not limit:
        return changed
    inferred = {name: text for name, text in changed.inferred.items() if name != "time limit"}
    inferred |= {} if sizes.time_limit else {"time limit": f"{limit:,}"}
    if "objective" in inferred:  # under a time limit, a slow policy may fail to arrive
        inferred["objective"] = default_objective(changed.environments)
    return changed.replace(objective=inferred.get("objective", changed.objective), inferred=inferred)


def _missing_time_limit(domain: FiniteDomain) -> int | None:
    """A time limit for an episodic domain that has none, so that a learner that stalls reaches its last episode."""
    if any(mdp.time_limit for mdp in domain.environments) or not any(mdp.episodic for mdp in domain.environments):
        return None
    return max(domain.steps // _EPISODES_AT_THE_LIMIT, 1000)


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _callable(function: Any) -> Any:
    if not callable(function):
        raise InputError(f"Features and events are given by functions of a transition, not by {function!r:.60}.")
    return function


def _with_limit_and_events(domain: FiniteDomain, mdp: MDP, time_limit: int | None, events: Mapping[str, Any]) -> MDP:
    # A change of world may leave the agent in a state that is otherwise out of reach.
    anywhere = mdp.replace(entries=~mdp.idle) if events else mdp
    alone = FiniteDomain(
        name=domain.name, environments=[anywhere], steps=1, states=domain.states, actions=domain.action_values
    )
    flags = dict(mdp.events)
    for name, happens in events.items():
        described, transition = feature_sets.describe_transitions(alone, _callable(happens))
        [flags[name]] = alone.by_environment(np.array(described, bool)[transition])
    return mdp.replace(time_limit=time_limit or mdp.time_limit, events=flags)
