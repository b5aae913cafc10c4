"""What the cells that run in a domain share: their keys, and how a spec's names and paths become objects."""

import inspect
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from fastcritic._support.errors import InputError, resolve_name
from fastcritic._support.validation import Steps, Whole
from fastcritic.agents import AGENTS, TileSarsa
from fastcritic.critics import Critic, RandomCritic
from fastcritic.domains import (
    BUILT_IN,
    GYM_PREFIX,
    AnyDomain,
    Simulator,
    critic_features,
    load_any_domain,
    load_critic,
    named_critics,
)
from fastcritic.domains.loaders.files import READERS
from fastcritic.domains.loaders.gym_env import make_environment
from fastcritic.sweeps.kinds.base import SEED, CellKind, SpecSetting, fields_of, typed

PARTS = ("weights", "signals")  # of a critic, whose entries are overrides
_KEPT_DOMAINS = 32
_COMMON_PARAMETERS = {"objective": str, "episodes": Steps, "time_limit": Steps, "split": str}


def critic_content(domain: AnyDomain, critic: Critic | RandomCritic) -> dict[str, Any]:
    """A critic's entries in a template's content. Its own learner is left out, since the cell's stands for it."""
    content = {f"{part}.{name}": weight for part in PARTS for name, weight in getattr(critic, part, {}).items()}
    rest = critic.model_dump(exclude={*PARTS, "agent", "features"}, exclude_defaults=True)
    if isinstance(domain, Simulator):  # the order of a sum shows in its last bit
        return content | {"features": list(content), "critic": (type(critic).__name__, rest)}
    features, tested = critic_features(domain, critic), domain.test and critic_features(domain.test, critic)
    return content | {
        "features": (features.names, features.fingerprint, tested and tested.fingerprint),
        "critic": (type(critic).__name__, rest),
    }


def _agent(value: Any) -> Any:
    return resolve_name("agent", value, AGENTS) if isinstance(value, str) else value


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


def _without_parameters(source: Any) -> Any:
    return source["name"] if isinstance(source, Mapping) else source


def _identity(source: Any) -> Any:
    return source if isinstance(source, str | Path) else id(source)


class DomainCells(CellKind):
    """Cells that have a domain and a learner."""

    def __init__(self, given: Mapping[str, Sequence[Any]], folder: Path) -> None:
        super().__init__(given, folder)
        sources = [_without_parameters(self._source(each)) for each in given["domain"]]
        self._parameters = {_identity(source): _parameters(source) for source in sources}
        types = {name: kind for each in self._parameters.values() for name, kind in each.items()}
        parameters = {name: typed(f"parameters.{name}", kind) for name, kind in types.items()}
        learner = fields_of(*AGENTS.values(), are_overrides=True)
        if all(isinstance(each, Path) or (isinstance(each, str) and each in BUILT_IN) for each in sources):
            # These are finite, so a value that only tile coding allows is a mistake.
            learner |= fields_of(*(kind for kind in AGENTS.values() if kind is not TileSarsa), are_overrides=True)
        del learner["name"]
        self.settings = {
            **parameters,
            **{setting.name: setting for setting in parameters.values()},
            "domain": SpecSetting("domain", self._source),
            "agent": SpecSetting("agent", _agent),
            "features": typed("features", str),
            "curve_points": typed("curve_points", Annotated[Whole, Field(ge=0, le=10_000)]),
            "steps": typed("steps", Steps, is_override=True),
            "seed": SEED,
            **learner,
        }
        self._domains: dict[Any, AnyDomain] = {}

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
            identifier = text[len(GYM_PREFIX) :].strip()
            if (module := identifier.rpartition(":")[0]) and module not in (*sys.modules, "minigrid"):
                raise InputError(
                    f"A spec runs no code, so it cannot import {module}: pass --plugin {module}, or import it."
                )
            return GYM_PREFIX + identifier
        path = Path(text).expanduser()
        return self.folder / path if path.suffix or path.parent.name else resolve_name("domain", text, BUILT_IN)

    def domain(self, values: Mapping[str, Any]) -> tuple[AnyDomain, frozenset[str]]:
        """The domain, and the parameters that were given for other domains."""
        source = values["domain"]
        known = self._parameters[_identity(_without_parameters(source))]
        given = {name: name.removeprefix("parameters.") for name in values if name.startswith("parameters.")}
        parameters = {short: values[name] for name, short in given.items() if short in known}
        key = _identity(source), repr(parameters)
        self._domains[key] = self._domains.pop(key) if key in self._domains else load_any_domain(source, **parameters)
        if len(self._domains) > _KEPT_DOMAINS:
            del self._domains[next(iter(self._domains))]
        return self._domains[key], frozenset(name for name, short in given.items() if short not in known)

    def critic(self, domain: AnyDomain, given: Any, features: str | None) -> Critic | RandomCritic:
        """The critic that a spec gives. A file is looked for beside the spec, and never in the working folder."""
        if isinstance(given, str | os.PathLike):
            path, named = Path(given).expanduser(), named_critics(domain)
            if given not in named and ((self.folder / path).exists() or path.suffix or path.parent.name):
                return load_critic(domain, self.folder / path)
            return load_critic(domain, resolve_name(f"critic of {domain.name}", str(given), named))
        try:
            return load_critic(domain, given, features)
        except (TypeError, ValueError) as error:
            hint = " A list of critics belongs under [grid]." if isinstance(given, list) else ""
            raise InputError(f"critic = {given!r:.60}: {error}{hint}") from None
