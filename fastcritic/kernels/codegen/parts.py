"""Statistics, signals and learners are parts: small functions on lane values that say what they need.

A part's decorator gives a source for each parameter: a `Setting`, a `Derived` number, `Kept` memory, `Channels`, or
another part, whose result is passed in. A parameter with no source takes what the step loop offers under its name,
or else, in a learner, the agent's attribute of that name.
"""

import inspect
import math
import pkgutil
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

from fastcritic._support.errors import InputError
from fastcritic.kernels.codegen.digest import frozen, is_ours, source_digest
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.simd import Ints, Mask, Reals, Row

PLACES = ("life", "observation", "arrival", "pair", "transition")


class Setting(NamedTuple):
    """A number that may differ from lane to lane, so a new value compiles nothing."""

    default: float
    low: float = -math.inf
    high: float = math.inf


class Derived(NamedTuple):
    """A number worked out once, in Python, from the settings that come before it and those that `size` is given."""

    formula: Callable[[Mapping[str, float]], float]


class Kept(NamedTuple):
    """Numbers that start at 0 and last a lifetime: so many `words` for each of some place.

    A signal or statistic is given the row for the step at hand. A learner is given the whole table, or for "life"
    the row. `words` may be a function of the part's number of channels.
    """

    per: Literal["life", "observation", "arrival", "pair", "transition"]
    words: int | Callable[[int], int] = 1


class Channels(NamedTuple):
    """Some of the domain's channels, as `Senses`: those that the user names, or else all that have this role."""

    role: Literal["sensed", "regulated", "cue"] = "sensed"


class Senses(NamedTuple):
    before: Row  # each channel less its set point, in the state that the step left
    after: Row
    span: Reals  # the greatest distance that the channels' ranges allow


class Seen(NamedTuple):
    """A step as a signal sees it. The reward is not in it, so no signal depends on a weight."""

    number: Reals  # counting from 1
    action: Reals
    fitness: Reals
    terminated: Mask
    observations: Reals  # how many the domain has; a jump to a start state counts as one more


class Lesson(NamedTuple):
    """A step as a learner sees it, once Q has been updated."""

    number: Reals  # counting from 1
    observation: Ints
    action: Ints
    ahead: Ints  # the observation that was bootstrapped from
    next: Ints  # the observation in which to choose; it differs from `ahead` after a time limit
    reward: Reals
    discount: Reals  # gamma, or 0 after a terminal step
    old: Reals  # Q(observation, action) before the update
    new: Reals
    alpha: Reals


Size: TypeAlias = float | Callable[[Mapping[str, float]], float] | None


@dataclass(frozen=True, eq=False, repr=False)
class Part:
    function: Callable[..., Any]
    sources: Mapping[str, Any]  # for each parameter in order; None for one that the step loop offers
    size: Size = None

    @cached_property
    def compiled(self) -> Callable[..., Any]:
        return inline(self.function) if is_ours(self.function) else frozen(self.function, {})

    @cached_property
    def digest(self) -> str:
        sources = [(name, repr(each) if isinstance(each, Part) else each) for name, each in self.sources.items()]
        return source_digest(self.compiled, sources, self.size)

    def __reduce__(self) -> tuple[Any, ...]:
        """A user's part travels to a cluster's workers whole, with the hash that it has here."""
        if is_ours(self.function):
            return pkgutil.resolve_name, (f"{self.function.__module__}:{self.function.__name__}",)
        return Part, (self.compiled, self.sources, self.size), {"digest": self.digest}

    def __repr__(self) -> str:
        """The package's own sources are hashed as a whole, by the compiler."""
        return self.function.__name__ + ("" if is_ours(self.function) else f"#{self.digest}")


class Rule(NamedTuple):
    """A learner. `appraise` gives the value to bootstrap from, Q is updated, and `decide` weighs the next actions."""

    appraise: Part
    decide: Part


SIGNALS: dict[str, Part] = {}
LEARNERS: dict[str, Rule] = {}

_OF_THE_AGENT = Setting(math.nan)
FOR_SIGNALS = ("step",)
FOR_APPRAISAL = ("q", "weights", "exploration", "ahead")
FOR_DECISION = ("q", "weights", "exploration", "mass", "updated", "value", "lesson", "table", "transition", "dice")


def _part(function: Callable[..., Any], given: Mapping[str, Any], offered: Collection[str], size: Size = None) -> Part:
    title, names = function.__name__, list(inspect.signature(function).parameters)
    allowed = (Setting, Derived, Kept, Channels, Part) if offered is FOR_SIGNALS else (Kept,)
    for name, source in given.items():
        if name not in names:
            raise InputError(f"{title} has no parameter {name!r}.")
        if not isinstance(source, allowed):
            kinds = ", ".join(kind.__name__ for kind in allowed)
            raise InputError(f"The source of {name!r} in {title} should be one of {kinds}, not {source!r:.60}.")
        if isinstance(source, Kept) and source.per not in PLACES:
            raise InputError(f"{title} can keep numbers per {', '.join(PLACES)}, but not per {source.per!r}.")
    sources = {name: given.get(name, None if name in offered else _OF_THE_AGENT) for name in names}
    for name, source in sources.items():
        if source is _OF_THE_AGENT and offered is FOR_SIGNALS:
            raise InputError(f"{title} needs a source for {name!r}, such as {name}=Setting(1.0) in its decorator.")
    return Part(function, sources, size)


def _claim(what: str, name: str, holder: Part | None) -> None:
    """A user's name may be defined again, as happens in a notebook."""
    if not re.fullmatch(r"[a-z][a-z0-9+-]*", name):
        raise InputError(f"The name of a {what} should be lower-case words joined by hyphens, not {name!r}.")
    if holder is not None and is_ours(holder.function):
        raise InputError(f"There is a built-in {what} called {name!r}: choose another name.")


def statistic(**sources: Any) -> Callable[[Callable[..., Any]], Part]:
    """A running statistic. However many signals read it with the same settings, it runs once a step."""
    return lambda function: _part(function, sources, FOR_SIGNALS)


def signal(*, size: Size = None, **sources: Any) -> Callable[[Callable[..., Any]], Part]:
    """A signal, known by the function's name with hyphens.

    `size` bounds its magnitude, or is a function of its settings, "span", "channels", "observations" and "fitness"
    that does. It sets the scale of a search, and allows float32 where that is safe.
    """

    def register(function: Callable[..., Any]) -> Part:
        name = function.__name__.replace("_", "-")
        _claim("signal", name, SIGNALS.get(name))
        SIGNALS[name] = _part(function, sources, FOR_SIGNALS, size)
        return SIGNALS[name]

    return register


def appraisal(**sources: Any) -> Callable[[Callable[..., Any]], Part]:
    """The first half of a learner. It returns (mass, the value to bootstrap from), and may run twice in a step."""
    return lambda function: _part(function, sources, FOR_APPRAISAL)


def learner(*names: str, appraise: Part, **sources: Any) -> Callable[[Callable[..., Any]], Part]:
    """The second half, for the agents of these names. It fills `weights`, and returns their sum.

    `Kept` memory is shared with `appraise` by name.
    """

    def register(function: Callable[..., Any]) -> Part:
        decide = _part(function, sources, FOR_DECISION)
        for name in names:
            _claim("learner", name, LEARNERS[name].decide if name in LEARNERS else None)
            LEARNERS[name] = Rule(appraise, decide)
        return decide

    return register
