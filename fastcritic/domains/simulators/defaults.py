"""Changing a simulator by the options that `load_domain` documents for every domain."""

from typing import Any

from fastcritic._support.errors import InputError
from fastcritic.agents import resolve_agent
from fastcritic.domains.domain import Lengths
from fastcritic.domains.objectives import AUTO
from fastcritic.domains.simulators.domain import Simulator
from fastcritic.domains.variables import identifier


def customise_simulator(domain: Simulator, **options: Any) -> Simulator:
    """As `customise`. Here `variables` renames them: a list, or text with commas."""
    if not (given := {name: value for name, value in options.items() if value is not None}):
        return domain
    if "events" in given or not isinstance(given.get("features", ""), str):
        raise domain.no_table("A function of transitions", f"write rules on {', '.join(domain.variables)}")
    lengths = Lengths(**{name: given[name] for name in Lengths.model_fields if name in given})
    lengths.check(domain)
    changes = given | lengths.model_dump(exclude_none=True)
    recorded = dict(changes)
    if "agent" in given:
        changes["agent"] = resolve_agent(given["agent"], domain.agent)
        recorded["agent"] = changes["agent"].model_dump()
    if "features" in given:
        changes["default_features"] = domain.feature_set_name(changes.pop("features"))
    if "variables" in given:
        changes["variables"] = _renamed(domain, given["variables"])
    if episodes := lengths.episodes or domain.episodes:
        changes["steps"] = episodes * min(lengths.time_limit or domain.time_limit or 1, 200)  # a guess at its cost
    changed = domain.replace(**changes, parameters={**domain.parameters, **recorded})
    if "objective" not in changed.inferred:
        return changed
    objective = changed.replace(objective=AUTO).objective  # a time limit makes episodes
    return changed.replace(objective=objective, inferred={**changed.inferred, "objective": objective})


def _renamed(domain: Simulator, names: Any) -> dict[str, tuple[float, float]]:
    names = names.split(",") if isinstance(names, str) else names
    if not isinstance(names, list | tuple) or len(names) != len(domain.variables):
        raise InputError(f"variables should list {len(domain.variables)} names for {domain.name}, not {names!r:.60}.")
    return dict(zip(map(identifier, names), domain.variables.values(), strict=True))
