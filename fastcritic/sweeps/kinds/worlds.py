"""What the kinds that live in a domain share: their keys, and how a spec's names and paths become objects."""

import inspect
import os
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from fastcritic.agents import AGENTS
from fastcritic.critics import Critic, RandomCritic
from fastcritic.domains import BUILT_IN, load_domain
from fastcritic.domains.domain import Domain
from fastcritic.errors import InputError, resolve_name
from fastcritic.sweeps.kinds.base import SEED, Kind, Setting, fields_of, typed
from fastcritic.validation import Steps, Whole

_KEPT_DOMAINS = 32


def critic_content(domain: Domain, critic: Critic | RandomCritic) -> dict[str, Any]:
    """What a critic pays. Its own learner is left out, since the cell's learner stands for it."""
    content = {f"weights.{name}": weight for name, weight in getattr(critic, "weights", {}).items()}
    features = domain.features(critic.features)
    rest = critic.model_dump(exclude={"weights", "agent", "features"}, exclude_defaults=True)
    return content | {"features": (features.fingerprint, features.names), "critic": (type(critic).__name__, rest)}


def _agent(value: Any) -> Any:
    return resolve_name("agent", value, AGENTS) if isinstance(value, str) else value


def _parameters(source: Any) -> dict[str, Any]:
    """The type of each parameter that a domain takes."""
    if isinstance(source, Mapping):
        return _parameters(source["name"])
    if isinstance(source, Domain):
        return {}
    return {name: each.annotation for name, each in inspect.signature(BUILT_IN[source]).parameters.items()}


class InDomain(Kind):
    def __init__(self, given: Mapping[str, Sequence[Any]], folder: Path) -> None:
        super().__init__(given, folder)
        parameters = {name: kind for each in given["domain"] for name, kind in _parameters(self._source(each)).items()}
        learner = fields_of(*AGENTS.values(), are_dials=True)
        del learner["name"]
        self.settings = {
            **{name: typed(f"parameters.{name}", kind) for name, kind in parameters.items()},
            **{f"parameters.{name}": typed(f"parameters.{name}", kind) for name, kind in parameters.items()},
            "domain": Setting("domain", self._source),
            "agent": Setting("agent", _agent),
            "features": typed("features", str),
            "curve_points": typed("curve_points", Annotated[Whole, Field(ge=0, le=10_000)]),
            "steps": typed("steps", Steps, is_dial=True),
            "seed": SEED,
            **learner,
            **self.own_settings(),
        }
        self._domains: dict[Any, Domain] = {}

    @abstractmethod
    def own_settings(self) -> dict[str, Setting]: ...

    def _source(self, source: Any) -> Any:
        if isinstance(source, Mapping):
            return {**source, "name": self._source(source.get("name", ""))}
        return source if isinstance(source, Domain) else resolve_name("domain", str(source), BUILT_IN)

    def domain(self, values: Mapping[str, Any]) -> tuple[Domain, frozenset[str]]:
        """The domain, and the parameters that were given for other domains."""
        source, known = values["domain"], _parameters(values["domain"])
        given = {name: name.removeprefix("parameters.") for name in values if name.startswith("parameters.")}
        parameters = {short: values[name] for name, short in given.items() if short in known}
        key = id(source), repr(parameters)
        self._domains[key] = self._domains.pop(key) if key in self._domains else load_domain(source, **parameters)
        if len(self._domains) > _KEPT_DOMAINS:
            del self._domains[next(iter(self._domains))]
        return self._domains[key], frozenset(name for name, short in given.items() if short not in known)

    def critic(self, domain: Domain, given: Any, features: str | None) -> Critic | RandomCritic:
        """A file is looked for beside the spec, and never in the working folder."""
        if not isinstance(given, str | os.PathLike):
            try:
                return domain.critic(given, features)
            except (TypeError, ValueError) as error:
                hint = " A list of critics belongs under [grid]." if isinstance(given, list) else ""
                raise InputError(f"critic = {given!r:.60}: {error}{hint}") from None
        path = Path(given).expanduser()
        if given in domain.critics or not ((self.folder / path).exists() or path.suffix or path.parent.name):
            return domain.critic(domain.critics[resolve_name(f"critic of {domain.name}", str(given), domain.critics)])
        return domain.critic(self.folder / path)
