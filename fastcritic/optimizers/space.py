"""One vector for all that a search may change: features' and signals' weights, initial Q, the learner's settings."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AllowInfNan, BeforeValidator, model_validator

from fastcritic._support.errors import InputError, canonical, resolve_name
from fastcritic._support.validation import Settings
from fastcritic.agents import Agent, Decay, ends
from fastcritic.critics import RULES, SIGNAL, Critic, listed, spelling
from fastcritic.domains import FiniteDomain, critic_features
from fastcritic.engine import Cohort
from fastcritic.engine.call_graphs import plan_signals
from fastcritic.optimizers.projection import Projection, outcome_rewards

Vector = NDArray[np.float64]
Bounds = tuple[float | None, float | None] | Mapping[str, tuple[float | None, float | None]] | None
Fixed = Mapping[str, float | None] | Iterable[str] | None
_Bound = Annotated[float, AllowInfNan(True)]

ALL_WEIGHTS, Q_TABLE = "*", "q_table"
_RANGES = {
    "alpha": (0.001, 1.0),
    "gamma": (0.1, 0.999),
    "tau": (1e-6, 1e6),
    "epsilon": (1e-4, 1.0),
    "initial_q": (-math.inf, math.inf),
}


def _bounds_by_name(bounds: Any) -> Any:
    """One pair is for all weights."""
    return bounds if isinstance(bounds, Mapping) else {} if bounds is None else {ALL_WEIGHTS: bounds}


def _fixed_by_name(fixed: Any) -> Any:
    """A bare name gets None, which holds it at its start."""
    return fixed if isinstance(fixed, Mapping) else dict.fromkeys([fixed] if isinstance(fixed, str) else fixed or ())


def _tuned_in_order(tune: Any) -> list[str]:
    known = [*_RANGES, Q_TABLE]
    given = {resolve_name("setting to tune", name, known) for name in ([tune] if isinstance(tune, str) else tune)}
    return [name for name in known if name in given]


class Constraints(Settings):
    """What a search may change, and within what limits. The fields are arguments of `optimize`."""

    bounds: Annotated[dict[str, tuple[_Bound | None, _Bound | None]], BeforeValidator(_bounds_by_name)]
    fixed: Annotated[dict[str, float | None], BeforeValidator(_fixed_by_name)]
    tune: Annotated[tuple[str, ...], BeforeValidator(_tuned_in_order)]
    signals: Annotated[tuple[str, ...], BeforeValidator(listed)]

    def __init__(
        self, bounds: Bounds = None, fixed: Fixed = None, tune: Iterable[str] = (), signals: Iterable[str] = ()
    ) -> None:
        super().__init__(**{"bounds": bounds, "fixed": fixed, "tune": tune, "signals": signals})

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        for name, (low, high) in self.bounds.items():
            low, high = -math.inf if low is None else low, math.inf if high is None else high
            if not (low <= high and low < math.inf and high > -math.inf):
                raise ValueError(f"The bounds of {name!r} leave no value: from {low} to {high}.")
        return self

    @property
    def restrict_weights(self) -> bool:
        """Whether any feature's weight is bounded or fixed."""
        tuned = set(map(canonical, self.tune))
        named = (name for name in (*self.fixed, *self.bounds) if canonical(name) not in tuned)
        return any(spelling(name.removeprefix(SIGNAL)) not in self.signals for name in named)


class Space:
    """The layout, bounds and scale of the vectors that a search tries on one feature set.

    Attributes:
        weights: The slice that holds the features' weights. `signals`, `table` and `settings` follow it.
        has_table: Whether the initial Q table is searched.
        reward_unit: A reward that is large to the learner.
        unit: Each entry's natural size: for a weight, that which pays `reward_unit`.
        free: Whether each entry can change anything.
    """

    def __init__(
        self, domain: FiniteDomain, features: str | None, agent: Agent, constraints: Constraints, start: Critic | None
    ) -> None:
        self.domain, self.agent, self._start = domain, agent, start
        if start and start.features == RULES == features:
            self.feature_set, self.features = RULES, critic_features(domain, start)
        else:
            self.feature_set = domain.feature_set_name(features)
            self.features = domain.features(self.feature_set)
        self.discount = start.discount if start and self.feature_set == RULES else None
        self.tuned = tuple(name for name in constraints.tune if name != Q_TABLE)
        self.has_table = Q_TABLE in constraints.tune
        n_weights, n_cells = len(self.features.names), math.prod(domain.q_shape) if self.has_table else 0
        self.signal_names = constraints.signals
        self.weights, self.signals = slice(0, n_weights), slice(n_weights, n_weights + len(self.signal_names))
        self.table = slice(self.signals.stop, self.signals.stop + n_cells)
        self.size = self.table.stop + len(self.tuned)
        self.settings = slice(self.table.stop, self.size)
        self._own_table = None if start is None or start.initial_q is None else np.array(start.initial_q)

        # A softmax sees rewards against its temperature. To a greedy learner, any size is as good as another.
        self.reward_unit = 1.0 if agent.temperature is None else 100 * min(ends(agent.temperature))
        largest = abs(self.features.matrix).max(axis=0).toarray().ravel()
        self.unit = np.full(self.size, self.reward_unit)
        self.unit[self.weights] /= np.where(largest > 0, largest, 1)
        if self.signal_names:
            self.unit[self.signals] /= [size or 1.0 for size in plan_signals(domain, self.signal_names).sizes]
        self.lower, self.upper = np.full(self.size, -np.inf), np.full(self.size, np.inf)
        self._constrain(constraints)
        self.free = self.lower < self.upper
        self.free[self.weights] &= largest > 0  # a feature that never occurs changes nothing

    def _constrain(self, constraints: Constraints) -> None:
        for index, name in enumerate(self.tuned, self.settings.start):
            if not hasattr(self.agent, name):
                raise InputError(f"{name} cannot be tuned, as it is no setting of {self.agent.name}.")
            if isinstance(value := getattr(self.agent, name), Decay):
                raise InputError(f"{name} cannot be both tuned and on a schedule.")
            self.lower[index], self.upper[index] = _RANGES[name] if name != "tau" else (value / 100, value * 100)
        for names in (constraints.bounds.keys() - {ALL_WEIGHTS}, constraints.fixed):
            if twice := [index for index, count in Counter(map(self.index, names)).items() if count > 1]:
                raise InputError(f"{self.names[twice[0]]!r} is given twice, in two spellings. Give it once.")
        for name, (low, high) in sorted(constraints.bounds.items(), key=lambda item: item[0] != ALL_WEIGHTS):
            where = self.weights if name == ALL_WEIGHTS else self.index(name)
            if low is not None:
                self.lower[where] = low
            if high is not None:
                self.upper[where] = high
        for name, value in constraints.fixed.items():
            if value is None and self._start is None:
                raise InputError(f"{name!r} cannot be held at its start, as there is none: give a start or a value.")
            index = self.index(name)
            held = self._completed(self._given_weights)[index] if value is None else value
            self.lower[index] = self.upper[index] = held
        for index, name in enumerate(self.tuned, self.settings.start):
            for bound in {self.lower[index], self.upper[index]} - {-np.inf, np.inf}:
                self.agent.replace(**{name: bound})  # refuses a bound that the learner would

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each entry."""
        cells = np.ndindex(self.domain.q_shape) if self.has_table else ()
        signals = (f"{SIGNAL}{name}" for name in self.signal_names)
        return (*self.features.names, *signals, *(f"Q[{row}, {action}]" for row, action in cells), *self.tuned)

    def index(self, name: str) -> int:
        """The position of a named entry. A signal may go by its bare name, unless that is a feature's."""
        signal = spelling(name.removeprefix(SIGNAL))
        if signal in self.signal_names and name not in self.features.names:
            return self.signals.start + self.signal_names.index(signal)
        what = f"parameter of a search on the {self.feature_set} features"
        return self.names.index(resolve_name(what, name, self.names))

    @cached_property
    def _given_weights(self) -> Vector:
        """The start's weights: of the features, and then of the signals."""
        assert self._start is not None
        signals = [self._start.signals.get(name, 0.0) for name in self.signal_names]
        if self._start.features == self.feature_set:
            return np.append(self._start.vector(self.features.names), signals)
        return np.append(self.project(outcome_rewards(self.domain, self._start)), signals)

    @cached_property
    def project(self) -> Projection:
        """Gives the weights that come nearest to paying rewards for the entries of `domain.outcomes`."""
        return Projection(self.domain, self.features)

    def can_pay(self, rewards: Vector | Critic) -> bool:
        """Whether some weights pay just these rewards, given for each entry of `domain.outcomes` or by a critic."""
        wanted = outcome_rewards(self.domain, rewards) if isinstance(rewards, Critic) else rewards
        paid = self.features.rewards(self.project(wanted))[self.project.kinds]
        return np.allclose(paid, wanted, rtol=0, atol=1e-9 * abs(wanted).max())

    def with_weights(self, weights: Vector) -> Vector:
        """A vector within bounds for each row of weights. Missing signals are 0, and the rest is as at the start."""
        return self.clip(self._completed(weights))

    def _completed(self, weights: Vector) -> Vector:
        vectors = np.zeros((*weights.shape[:-1], self.size))
        vectors[..., : weights.shape[-1]] = weights
        if self._own_table is not None and self.has_table:
            vectors[..., self.table] = self._own_table.ravel()
        vectors[..., self.settings] = [getattr(self.agent, name) for name in self.tuned]
        return vectors

    @cached_property
    def start(self) -> Vector:
        """The given start, or else fitness less a small cost on each step, sized for the learner."""
        if self._start is not None:
            return self.with_weights(self._given_weights)
        fitness = self.domain.outcomes.fitness
        return self.with_weights(self.project(self.reward_unit * (fitness / (abs(fitness).max() or 1) - 0.01)))

    def clip(self, vectors: Vector) -> Vector:
        """The vectors moved within bounds."""
        return np.clip(vectors, self.lower, self.upper)

    def encode(self, vectors: Vector) -> Vector:
        """Coordinates in which 1 is a large move: units, or for a rate or the horizon, powers of ten."""
        coordinates = vectors / self.unit
        for index, name in enumerate(self.tuned, self.settings.start):
            if name != "initial_q":
                value = 1 - vectors[..., index] if name == "gamma" else vectors[..., index]
                coordinates[..., index] = np.log10(np.maximum(value, 1e-12))
        return coordinates

    def decode(self, coordinates: Vector) -> Vector:
        """The inverse of `encode`, within bounds."""
        vectors = coordinates * self.unit
        for index, name in enumerate(self.tuned, self.settings.start):
            if name != "initial_q":
                value = 10 ** np.minimum(coordinates[..., index], 200)
                vectors[..., index] = 1 - value if name == "gamma" else value
        return self.clip(vectors)

    def learner(self, vector: Vector) -> Agent:
        """The agent with the vector's settings."""
        changes = dict(zip(self.tuned, vector[self.settings].tolist(), strict=True))
        return self.agent.replace(**changes) if changes else self.agent

    def signal_weights(self, vector: Vector) -> dict[str, float]:
        """The vector's weight for each signal."""
        return dict(zip(self.signal_names, vector[self.signals].tolist(), strict=True))

    def initial_q(self, vector: Vector) -> Vector | None:
        """The vector's initial Q table, or else the start's, if that has one."""
        table = vector[self.table]
        return table.reshape(self.domain.q_shape) if len(table) else self._own_table

    def candidates(self, vectors: Vector) -> list["Candidate"]:
        """A candidate for each row."""
        return [Candidate(self, vector) for vector in vectors]

    def cohorts(
        self, vectors: Vector, steps: int, seed: int, indices: Iterable[range], guide: Vector | None = None
    ) -> Iterator[Cohort]:
        """A cohort for each row of vectors, on its own entry of `indices`."""
        paid = np.ascontiguousarray(self.features.rewards(vectors[:, self.weights]))
        for vector, rewards, own in zip(vectors, paid, indices, strict=True):
            learner, initial_q, signals = self.learner(vector), self.initial_q(vector), self.signal_weights(vector)
            yield Cohort(self.domain, self.features, rewards, learner, steps, seed, own, initial_q, guide, signals)


class Candidate(NamedTuple):
    """A vector, with the space that gives it meaning."""

    space: Space
    vector: Vector

    def critic(self) -> Critic:
        """The critic that the vector stands for."""
        space, vector = self.space, self.vector
        learner, initial_q = space.learner(vector), space.initial_q(vector)
        return Critic(
            dict(zip(space.features.names, vector[space.weights].tolist(), strict=True)),
            features=space.feature_set,
            signals=space.signal_weights(vector),
            discount=space.discount,
            agent=None if learner == space.domain.agent else learner,
            initial_q=None if initial_q is None else initial_q.tolist(),
        )


def as_critic(answer: Candidate | Critic) -> Critic:
    """The critic that a method's answer stands for."""
    return answer if isinstance(answer, Critic) else answer.critic()
