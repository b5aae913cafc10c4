"""From a critic's signals, or a learner's settings, to a graph and the numbers that go into it."""

import functools
import math
import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from fastcritic._support.errors import InputError, resolve_name
from fastcritic.agents import Agent
from fastcritic.critics import signals
from fastcritic.domains import RESTART, FiniteDomain
from fastcritic.kernels.codegen.call_graph import KEYED, Argument, Call, CallGraph, Region
from fastcritic.kernels.codegen.parts import SIGNALS, Channels, Derived, Kept, LearningRule, Part, Setting

_MOST_WORDS = 4096  # that one part keeps for one place
_PIECE = 4  # words that one load or store moves


class SignalPlan(NamedTuple):
    """The graph's numbers are `observations`, the weights, and then `settings`."""

    graph: CallGraph
    observations: int
    settings: tuple[float, ...]
    selections: tuple[tuple[str, ...], ...]  # of channels, in the order of `Buffers.senses`
    sizes: tuple[float | None, ...]  # a bound on each signal, where one is known
    single_is_enough: bool  # whether the settings, the channels and a drive's powers of them suit float32


def whole_pieces(words: int) -> int:
    """A record is read as it was written, or the read would wait for the write to finish."""
    return words if words <= 2 else words + -words % _PIECE


def _words(part: Part, kept: Kept, n_channels: int) -> int:
    words = kept.words(n_channels) if callable(kept.words) else kept.words
    if not isinstance(words, int) or not 1 <= words <= _MOST_WORDS:
        raise InputError(f"{part.function.__name__} can keep 1 to {_MOST_WORDS} words for a place, not {words}.")
    return words


def count_observations(domain: FiniteDomain) -> int:
    """A jump to a start state counts as one more."""
    return domain.q_shape[0] + any((mdp.next_state[mdp.possible] == RESTART).any() for mdp in domain.environments)


class _Planner:
    def __init__(self, domain: FiniteDomain, first_number: int) -> None:
        self.domain, self.first_number = domain, first_number
        self.calls: list[Call] = []
        self.settings: list[float] = []
        self.words: dict[str, int] = {}  # by place
        self.senses: dict[tuple[str, ...], Argument] = {}
        self.known: dict[Any, int] = {}

    def _number(self, value: float) -> int:
        self.settings.append(float(value))
        return self.first_number + len(self.settings) - 1

    def _chosen(self, term: signals.Term, name: str, source: Channels) -> tuple[str, ...]:
        channels, domain = self.domain.all_channels, self.domain.name
        usual = tuple(sorted(key for key, channel in channels.items() if channel.has_role(source.role)))
        if not (usual or (channels and name in term.settings)):
            raise InputError(f"The signal {term.name} needs a {source.role} channel, and {domain} has none.")
        chosen = tuple(resolve_name(f"channel of {domain}", each, channels) for each in term.settings.get(name, usual))
        if source.role == "regulated" and (loose := set(chosen) - set(usual)):
            raise InputError(f"The signal {term.name} needs a set point, and the channel {loose.pop()!r} has none.")
        return chosen

    def _span(self, chosen: tuple[str, ...], role: str) -> float:
        """The diagonal of the channels' ranges, which for regulated ones reach to the set point."""
        channels = [self.domain.all_channels[name] for name in chosen]
        ranges = [
            np.append(each.values, each.set_point or 0) if role == "regulated" else each.values for each in channels
        ]
        return float(np.linalg.norm([np.ptp(each) for each in ranges])) or 1.0

    def add(self, part: Part, term: signals.Term, given: dict[str, float]) -> int:
        """The call's number. A part that is already there with the same inputs is not added again."""
        inputs: dict[str, Any] = {}
        for name, source in part.sources.items():
            if isinstance(source, Part):
                inputs[name] = self.add(source, term, given)
            elif isinstance(source, Setting):
                inputs[name] = given[name] = term.settings.get(name, source.default)
            elif isinstance(source, Derived):
                inputs[name] = float(source.formula(given))
            elif isinstance(source, Channels):
                inputs[name] = self._chosen(term, name, source)
                given.setdefault("span", self._span(inputs[name], source.role))
                given.setdefault("channels", len(inputs[name]))
        if (key := (part, *inputs.values())) not in self.known:
            n_channels = next((len(each) for each in inputs.values() if isinstance(each, tuple)), 0)
            arguments = (self._argument(part, name, inputs.get(name), n_channels) for name in part.sources)
            self.calls.append(Call(part, tuple(arguments)))
            self.known[key] = len(self.calls) - 1
        return self.known[key]

    def _argument(self, part: Part, name: str, value: Any, n_channels: int) -> Argument:
        source = part.sources[name]
        if isinstance(source, Kept):
            first, words = self.words.get(source.per, 0), _words(part, source, n_channels)
            self.words[source.per] = first + words
            if source.per == "life":
                return Argument("life", 0, first, words)
            return Argument("record", [per for per in self.words if per != "life"].index(source.per), first, words)
        if isinstance(source, Channels):
            if value not in self.senses:
                first = 2 * sum(map(len, self.senses))
                self.senses[value] = Argument("senses", self._number(self._span(value, "sensed")), first, len(value))
            return self.senses[value]
        if isinstance(source, Setting | Derived):
            return Argument("number", self._number(value))
        return Argument("offered", name) if source is None else Argument("result", value)


_plans: WeakKeyDictionary[FiniteDomain, dict[Any, SignalPlan]] = WeakKeyDictionary()


def plan_signals(domain: FiniteDomain, names: tuple[str, ...]) -> SignalPlan:
    """Refuses signals that the domain cannot give."""
    known, key = _plans.setdefault(domain, {}), (names, signals.edition())
    if key not in known:
        known[key] = _plan_signals(domain, [signals.parse(name) for name in names])
    return known[key]


def _plan_signals(domain: FiniteDomain, terms: list[signals.Term]) -> SignalPlan:
    planner, outputs, sizes = _Planner(domain, 1 + len(terms)), [], []
    observations, fitness = count_observations(domain), float(abs(domain.outcomes.fitness).max())
    channels = domain.channels.values()
    single = all(abs(each.values - (each.set_point or 0)).max() <= 100 * np.ptp(each.values) for each in channels)
    for term in terms:
        given: dict[str, float] = {"observations": observations, "fitness": fitness}
        outputs.append(planner.add(term.part, term, given))
        single &= abs(math.log10(given.get("span", 1.0))) * given.get("n", 2.0) < 12
        single &= all(not value or 1e-3 <= abs(value) <= 1e6 for value in given.values())
        size = SIGNALS[term.name].size
        sizes.append(size(given) if callable(size) else size)
    regions = tuple(Region(per, whole_pieces(words)) for per, words in planner.words.items() if per != "life")
    graph = CallGraph(
        tuple(planner.calls),
        tuple(outputs),
        regions,
        keys=tuple(per for per, _ in regions if per in KEYED),
        n_numbers=planner.first_number + len(planner.settings),
        n_life=planner.words.get("life", 0),
        n_senses=2 * sum(map(len, planner.senses)),
    )
    return SignalPlan(graph, observations, tuple(planner.settings), tuple(planner.senses), tuple(sizes), single)


@functools.cache
def plan_learner(rule: LearningRule) -> tuple[CallGraph, tuple[str, ...]]:
    """The graph, and the agent's attributes that are its numbers."""
    arguments: dict[str, Argument] = {}
    attributes, regions, n_life = list[str](), list[Region](), 0
    for part in rule.parts:
        for name, source in part.sources.items():
            if name in arguments:
                continue
            if isinstance(source, Setting):
                arguments[name] = Argument("number", len(attributes))
                attributes.append(name)
            elif source is None:
                arguments[name] = Argument("offered", name)
            elif source.per == "life":
                arguments[name] = Argument("life", 0, n_life, _words(part, source, 0))
                n_life += arguments[name].words
            else:
                arguments[name] = Argument("table", len(regions))
                regions.append(Region(source.per, _words(part, source, 0)))
    calls = tuple(Call(part, tuple(arguments[name] for name in part.sources)) for part in rule.parts)
    keys = ("transition",) if "transition" in rule.decide.sources else ()
    return CallGraph(calls, (), tuple(regions), keys, len(attributes), n_life, 0), tuple(attributes)


def learner_numbers(agent: Agent) -> list[Any]:
    """The values of those of the agent's attributes that its equations take."""
    values: Mapping[str, Any] = {name: getattr(agent, name, None) for name in plan_learner(agent.rule)[1]}
    for name, value in values.items():
        if not isinstance(value, numbers.Real | np.ndarray):
            raise InputError(f"The rule of {agent.name} takes {name!r}, which should be a number of its agent.")
    return list(values.values())
