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
from fastcritic.kernels.simd.types import Ints, Mask, Reals, Row
from fastcritic.kernels.tables import td_error

PLACES = ("life", "observation", "arrival", "pair", "transition")


class Setting(NamedTuple):
    """A number that may differ from lane to lane, so a new value compiles nothing.

    Attributes:
        default: Its value, unless a critic gives one in the signal's name.
        low: The least that it may be.
        high: The greatest.
    """

    default: float
    low: float = -math.inf
    high: float = math.inf


class Derived(NamedTuple):
    """A number worked out once, in Python, from the settings that come before it and those that `size` is given.

    Attributes:
        formula: A function of a mapping of those.
    """

    formula: Callable[[Mapping[str, float]], float]


class Kept(NamedTuple):
    """Numbers that start at 0 and last a lifetime: so many `words` for each of some place.

    A signal or statistic is given the row for the step at hand. A learner is given the whole table, or for "life"
    the row.

    Attributes:
        per: What there is a row for.
        words: The length of a row, or a function of the part's number of channels that gives it.
    """

    per: Literal["life", "observation", "arrival", "pair", "transition"]
    words: int | Callable[[int], int] = 1


class Channels(NamedTuple):
    """Some of the domain's channels, as `Senses`: those that the user names, or else all that have a role.

    Attributes:
        role: Any but a cue is "sensed", and one with a set point is "regulated".
    """

    role: Literal["sensed", "regulated", "cue"] = "sensed"


class Senses(NamedTuple):
    """Some channels before and after a step."""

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
    """A function, and the source of each of its arguments."""

    function: Callable[..., Any]
    sources: Mapping[str, Any]  # for each parameter in order; None for one that the step loop offers
    size: Size = None

    @cached_property
    def compiled(self) -> Callable[..., Any]:
        """The function as kernels call it."""
        return inline(self.function) if is_ours(self.function) else frozen(self.function, {})

    @cached_property
    def digest(self) -> str:
        """A hash of its code and its sources."""
        sources = [(name, repr(each) if isinstance(each, Part) else each) for name, each in self.sources.items()]
        return source_digest(self.compiled, sources, self.size)

    def __reduce__(self) -> tuple[Any, ...]:
        """A user's part travels to a cluster's workers whole, with the hash that it has here."""
        if is_ours(self.function):
            name = f"{self.function.__module__}:{self.function.__name__}"
            is_decorated = pkgutil.resolve_name(name) is self
            return (pkgutil.resolve_name, (name,)) if is_decorated else (Part, (self.function, self.sources))
        return Part, (self.compiled, self.sources, self.size), {"digest": self.digest}

    def __repr__(self) -> str:
        """The package's own sources are hashed as a whole, by the compiler."""
        return self.function.__name__ + ("" if is_ours(self.function) else f"#{self.digest}")


class LearningRule(NamedTuple):
    """A learner's equations, in the order in which a step calls them, and what they allow."""

    prepare: Part  # begins work on the next observation's row of Q, while other groups wait for theirs
    appraise: Part  # gives the policy's normalizer there, and the value that `td_error` is given
    td_error: Part  # gives the error by which Q(s, a) then moves
    decide: Part  # weighs the next actions
    differentiable: bool  # whether `kernels.backward` is the derivative of this update
    allows_float32: bool  # whether `engine.precision` can tell when that is safe

    @property
    def parts(self) -> tuple[Part, ...]:
        """The four equations."""
        return self.prepare, self.appraise, self.td_error, self.decide


SIGNALS: dict[str, Part] = {}
LEARNERS: dict[str, LearningRule] = {}
_OF_THE_AGENT = Setting(math.nan)

# What the step loop offers to each kind of part.
FOR_SIGNALS = ("step",)
FOR_PREPARATION = ("q", "exploration", "gaps")
FOR_APPRAISAL = ("q", "weights", "exploration", "ahead", "gaps", "random_bits")
FOR_ERROR = ("old", "reward", "discount", "value", "mass", "prepared", "exploration")
FOR_DECISION = (
    "q",
    "weights",
    "exploration",
    "mass",
    "prepared",
    "updated",
    "value",
    "lesson",
    "table",
    "transition",
    "dice",
)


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
    """Define a running statistic. However many signals read it with the same settings, it runs once a step.

    Args:
        **sources: For each parameter but `step`: a `Setting`, `Derived`, `Kept`, `Channels` or another statistic.

    Returns:
        A decorator, whose result is a source for signals.
    """
    return lambda function: _part(function, sources, FOR_SIGNALS)


def signal(*, size: Size = None, **sources: Any) -> Callable[[Callable[..., Any]], Part]:
    """Define a signal, known by the function's name with hyphens.

    Args:
        size: A bound on its magnitude; or a function that gives one from its settings, "span", "channels",
            "observations" and "fitness". It sets the scale of a search, and allows float32 where that is safe.
        **sources: As for `statistic`.

    Returns:
        A decorator that registers the signal.
    """

    def register(function: Callable[..., Any]) -> Part:
        name = function.__name__.replace("_", "-")
        _claim("signal", name, SIGNALS.get(name))
        SIGNALS[name] = _part(function, sources, FOR_SIGNALS, size)
        return SIGNALS[name]

    return register


def appraisal(**sources: Any) -> Callable[[Callable[..., Any]], Part]:
    """Define what a learner bootstraps from. The function returns (mass, value), and may run twice in a step.

    Args:
        **sources: `Kept` memory, by the name of its parameter.

    Returns:
        A decorator, whose result is the `appraise` of a `learner`.
    """
    return lambda function: _part(function, sources, FOR_APPRAISAL)


def _prepare_nothing(exploration: Reals) -> Reals:
    return exploration


def _one_step_error(old: Reals, reward: Reals, discount: Reals, value: Reals) -> Reals:
    return td_error(old, reward, discount, value)


def learner(
    *names: str,
    appraise: Part,
    prepare: Callable[..., Any] = _prepare_nothing,
    td_error: Callable[..., Any] = _one_step_error,
    differentiable: bool = False,
    allows_float32: bool = False,
    **sources: Any,
) -> Callable[[Callable[..., Any]], Part]:
    """Define a learner by the function that weighs its next actions: it fills `weights`, and returns their sum.

    Args:
        *names: Of the `Agent` classes that learn so.
        appraise: Gives the value to bootstrap from. It shares `Kept` memory with the function, by name.
        prepare: A function of `q`, `exploration` and `gaps` that runs before `appraise`, and may fill `gaps` for it.
        td_error: A function of `old`, `reward`, `discount`, `exploration`, the appraisal's `mass` and `value`, and what
            was `prepared`. Q moves by alpha times its result: by default, reward + discount * value - old.
        differentiable: Whether the gradient method's backward sweep is the derivative of this update.
        allows_float32: Whether Q stays within the bounds of Q-learning's, so that float32 may be chosen.
        **sources: `Kept` memory, by the name of its parameter.

    Returns:
        A decorator that registers the learner.
    """

    def register(function: Callable[..., Any]) -> Part:
        first, error = _part(prepare, {}, FOR_PREPARATION), _part(td_error, {}, FOR_ERROR)
        for part in (first, error):
            if unknown := [name for name, source in part.sources.items() if source is not None]:
                raise InputError(f"{part.function.__name__} takes {unknown[0]!r}, which the step does not offer it.")
        decide = _part(function, sources, FOR_DECISION)
        for name in names:
            _claim("learner", name, LEARNERS[name].decide if name in LEARNERS else None)
            LEARNERS[name] = LearningRule(first, appraise, error, decide, differentiable, allows_float32)
        return decide

    return register
