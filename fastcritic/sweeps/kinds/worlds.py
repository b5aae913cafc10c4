"""What the kinds that live in a domain share: their keys, and how a spec's names and paths become objects."""

import inspect
import os
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from fastcritic._support.errors import InputError, resolve_name
from fastcritic._support.validation import Steps, Whole
from fastcritic.agents import AGENTS
from fastcritic.critics.critic import Critic, RandomCritic
from fastcritic.domains.critics import load_critic, named_critics
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.loaders.files import READERS
from fastcritic.domains.loaders.gym_table import make_environment
from fastcritic.domains.loading import BUILT_IN, GYM_PREFIX, load_domain
from fastcritic.sweeps.kinds.base import SEED, Kind, Setting, fields_of, typed

PARTS = ("weights", "signals")  # of a critic, whose entries are dials
_KEPT_DOMAINS = 32


def critic_content(domain: FiniteDomain, critic: Critic | RandomCritic) -> dict[str, Any]:
    """What a critic pays. Its own learner is left out, since the cell's learner stands for it."""
    content = {f"{part}.{name}": weight for part in PARTS for name, weight in getattr(critic, part, {}).items()}
    features, tested = domain.features(critic.features), domain.test and domain.test.features(critic.features)
    rest = critic.model_dump(exclude={*PARTS, "agent", "features"}, exclude_defaults=True)
    return content | {
        "features": (features.names, features.fingerprint, tested and tested.fingerprint),
        "critic": (type(critic).__name__, rest),
    }


def _agent(value: Any) -> Any:
    return resolve_name("agent", value, AGENTS) if isinstance(value, str) else value


_COMMON_PARAMETERS = {"objective": str, "episodes": Steps, "time_limit": Steps, "split": str}


def _maker(source: Any) -> Any:
    """The function whose arguments are a domain's own parameters."""
    if isinstance(source, Path):
        return READERS.get(source.suffix.lower())
    if not isinstance(source, str):
        return None
    if source.startswith(GYM_PREFIX):
        with make_environment(source.removeprefix(GYM_PREFIX)) as environment:
            return type(environment.unwrapped)
    return BUILT_IN[source]


def _parameters(source: Any) -> dict[str, Any]:
    """The type of each parameter that a domain takes."""
    maker = _maker(source)
    own = inspect.signature(maker).parameters if maker else {}
    is_foreign = isinstance(maker, type)  # Gymnasium's annotations are not to be relied on
    kinds = {name: Any if is_foreign else each.annotation for name, each in own.items() if name != "path"}
    return kinds | _COMMON_PARAMETERS


def _bare(source: Any) -> Any:
    return source["name"] if isinstance(source, Mapping) else source


def _identity(source: Any) -> Any:
    return source if isinstance(source, str | Path) else id(source)


class InDomain(Kind):
    def __init__(self, given: Mapping[str, Sequence[Any]], folder: Path) -> None:
        super().__init__(given, folder)
        sources = [_bare(self._source(each)) for each in given["domain"]]
        self._parameters = {_identity(source): _parameters(source) for source in sources}
        parameters = {name: kind for each in self._parameters.values() for name, kind in each.items()}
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
        self._domains: dict[Any, FiniteDomain] = {}

    @abstractmethod
    def own_settings(self) -> dict[str, Setting]: ...

    def _source(self, source: Any) -> Any:
        """A name in its usual spelling, or a path from the spec's folder."""
        if isinstance(source, Mapping):
            return {**source, "name": self._source(source.get("name", ""))}
        if isinstance(source, list | tuple | int | float):
            raise InputError(f"domain should be one name or file, not {source!r:.60}.")
        if not isinstance(source, str | os.PathLike):
            return source
        text = os.fspath(source).strip()
        if text.lower().startswith(GYM_PREFIX):
            return GYM_PREFIX + text[len(GYM_PREFIX) :].strip()
        path = Path(text).expanduser()
        return self.folder / path if path.suffix or path.parent.name else resolve_name("domain", text, BUILT_IN)

    def domain(self, values: Mapping[str, Any]) -> tuple[FiniteDomain, frozenset[str]]:
        """The domain, and the parameters that were given for other domains."""
        source = values["domain"]
        known = self._parameters[_identity(_bare(source))]
        given = {name: name.removeprefix("parameters.") for name in values if name.startswith("parameters.")}
        parameters = {short: values[name] for name, short in given.items() if short in known}
        key = _identity(source), repr(parameters)
        self._domains[key] = self._domains.pop(key) if key in self._domains else load_domain(source, **parameters)
        if len(self._domains) > _KEPT_DOMAINS:
            del self._domains[next(iter(self._domains))]
        return self._domains[key], frozenset(name for name, short in given.items() if short not in known)

    def critic(self, domain: FiniteDomain, given: Any, features: str | None) -> Critic | RandomCritic:
        """A file is looked for beside the spec, and never in the working folder."""
        if not isinstance(given, str | os.PathLike):
            try:
                return load_critic(domain, given, features)
            except (TypeError, ValueError) as error:
                hint = " A list of critics belongs under [grid]." if isinstance(given, list) else ""
                raise InputError(f"critic = {given!r:.60}: {error}{hint}") from None
        path = Path(given).expanduser()
        if given in named_critics(domain) or not ((self.folder / path).exists() or path.suffix or path.parent.name):
            return load_critic(
                domain,
                named_critics(domain)[resolve_name(f"critic of {domain.name}", str(given), named_critics(domain))],
            )
        return load_critic(domain, self.folder / path)
