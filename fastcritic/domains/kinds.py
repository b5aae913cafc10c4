"""The two kinds of domain, for code that takes either."""

from typing import Any, TypeAlias

from fastcritic.domains.finite.defaults import customise
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.simulators.defaults import customise_simulator
from fastcritic.domains.simulators.domain import Simulator

AnyDomain: TypeAlias = FiniteDomain | Simulator
Loaded: TypeAlias = FiniteDomain | Any  # or a Simulator, which a caller who knows its source need not rule out


def customise_any(domain: AnyDomain, **options: Any) -> AnyDomain:
    """`customise`, for either kind of domain."""
    return customise_simulator(domain, **options) if isinstance(domain, Simulator) else customise(domain, **options)
