"""A critic is weights on named features and motivation signals."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, PlainSerializer, PlainValidator

from fastcritic._support.errors import InputError, suggest
from fastcritic._support.files import replacing
from fastcritic._support.validation import Chance, Settings
from fastcritic.agents import Agent, agent_from
from fastcritic.critics import file_format, provenance
from fastcritic.critics.rules import POTENTIAL, looks_ahead
from fastcritic.critics.signals import in_order

SIGNAL = "signal "  # before a signal's name, where it is listed among features


_Weight = Annotated[float, Field(strict=True)]


class _CriticBase(Settings):
    features: str | None = None
    agent: Annotated[Agent, PlainValidator(agent_from), PlainSerializer(lambda agent: agent.model_dump())] | None = None
    signals: Annotated[dict[str, _Weight], AfterValidator(in_order)] = Field(default_factory=dict)

    def __init__(self, *, plugins: Any = None, **settings: Any) -> None:
        """`plugins` is what `to_data` recorded of a user's code, which must be loaded and unchanged."""
        provenance.check({} if plugins is None else plugins)
        super().__init__(**settings)

    def to_data(self) -> dict[str, Any]:
        """The critic as plain data.

        Returns:
            A mapping that `load_critic` turns back into this critic.
        """
        data = self.model_dump(exclude_none=True, exclude=None if self.signals else {"signals"})
        return data | provenance.record(self.signals, self.agent)


class Critic(_CriticBase):
    """A reward function: the weighted sum of a step's rules or features, and of motivation signals.

    Attributes:
        weights: The weight of each rule or feature, by name; any other's is 0. With `signals` and no weights, it pays
            plain fitness.
        features: The name of the feature set, or "rules". By default, the one that has the weights' names.
        agent: The learner that goes with the critic, if not the domain's own.
        signals: The weight of each motivation signal, by name.
        discount: The gamma at which its rules pay a potential. By default, that of the domain's learner.
        initial_q: A table of shape (observation, action) that is added to the learner's first action values.
        version: The order of `initial_q`: 2 for the domain's, 1 for that in which a table first lists its states and
            actions, or None if stored data did not say.
    """

    weights: dict[str, _Weight] = Field(min_length=1)
    discount: Chance | None = None
    initial_q: list[list[float]] | None = None
    version: Literal[1, 2] | None = 2

    def __init__(self, weights: Mapping[str, float] | None = None, **settings: Any) -> None:
        if weights is None and settings.get("signals"):
            weights = {"fitness": 1.0, "step": 0.0}
        if settings.get("initial_q") is None:  # nothing else differs between the versions
            settings.pop("version", None)
        super().__init__(**(settings if weights is None else settings | {"weights": weights}))

    def __repr__(self) -> str:
        shown = ", ".join(f"{name!r}: {weight:.4g}" for name, weight in list(self.weights.items())[:20])
        more = f", ... {len(self.weights)} in all" if len(self.weights) > 20 else ""
        mixed = ", ".join(f"{name!r}: {weight:.4g}" for name, weight in self.signals.items())
        signals = f", signals={{{mixed}}}" if mixed else ""
        return f"Critic({{{shown}{more}}}, features={self.features!r}{signals})"

    __str__ = __repr__

    @property
    def signal_rows(self) -> dict[str, float]:
        """The signals' weights, named so that they can be shown beside `weights`."""
        return {SIGNAL + name: weight for name, weight in self.signals.items()}

    def vector(self, names: tuple[str, ...]) -> NDArray[np.float64]:
        """The weights as an array.

        Args:
            names: The features of a set, which must include those that the critic has weights for.

        Returns:
            The weights in that order.
        """
        if unknown := self.weights.keys() - names:
            name = next(name for name in self.weights if name in unknown)
            raise InputError(f"The critic has a weight for the unknown feature {name!r}. {suggest(name, names)}")
        return np.array([self.weights.get(name, 0.0) for name in names])

    def at_discount(self, discount: float) -> "Critic":
        """The critic with a discount, if it pays a potential and has none.

        Args:
            discount: The gamma to pay potentials at.

        Returns:
            A critic that pays the same wherever it is used.
        """
        is_needed = self.discount is None and any(POTENTIAL in rule and looks_ahead(rule) for rule in self.weights)
        return self.model_copy(update={"discount": discount}) if is_needed else self

    def renumbered(self, listed_order: tuple[Sequence[int], Sequence[int]] | None) -> "Critic":
        """The critic with `initial_q` in a domain's order.

        Args:
            listed_order: The domain's attribute of that name.

        Returns:
            A critic of version 2.
        """
        if self.version == file_format.VERSION:
            return self
        table = np.array(self.initial_q)
        if listed_order is not None:
            if self.version is None:
                raise InputError(
                    'The critic does not say how its initial_q is ordered. Add "version": 2 for the order of the '
                    "domain's states and actions, or 1 for the order in which the table first lists them."
                )
            table[np.ix_(*listed_order)] = self.initial_q
        return self.model_copy(update={"initial_q": table.tolist(), "version": file_format.VERSION})

    def to_data(self) -> dict[str, Any]:
        return {key: value for key, value in super().to_data().items() if key != "version" or self.initial_q}

    def to_json(self) -> str:
        """The critic as JSON.

        Returns:
            The text of its file.
        """
        return file_format.dumps(self.to_data())

    @classmethod
    def from_json(cls, text: str | bytes) -> "Critic":
        """Read a critic from JSON.

        Args:
            text: The content of its file.

        Returns:
            The critic.
        """
        return cls(**file_format.loads(text))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the critic's file.

        Args:
            path: Where to. A file that is already there is replaced.
        """
        with replacing(Path(path).expanduser()) as scratch:
            scratch.write_text(self.to_json() + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Critic":
        """Read a critic's file.

        Args:
            path: A file that `save` wrote, or the folder of a search.

        Returns:
            The critic, not yet checked against any domain.
        """
        path = Path(path).expanduser()
        path = path / "critic.json" if path.is_dir() else path
        try:
            return cls.from_json(path.read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the critic file {path}: {getattr(error, 'strerror', error)}") from None


class FunctionCritic(Critic):
    """A Python function from a `Transition` to its reward. It has one weight, of 1, and no file."""

    function: Callable[[Any], float] = Field(exclude=True)

    def to_json(self) -> str:
        raise InputError("A critic's file holds no code: write the function as rules, or export its rewards as CSV.")


class RandomCritic(_CriticBase):
    """A critic whose weights are drawn anew for each lifetime, uniformly in [low, high).

    Attributes:
        low: The least weight.
        high: The bound above the weights.
        features: The name of the feature set. By default, the domain's.
        agent: The learner that goes with the critic, if not the domain's own.
        signals: The weight of each motivation signal, by name.
    """

    low: float = -0.1
    high: float = 0.0


def critic_from(data: Mapping[str, Any]) -> Critic | RandomCritic:
    """The critic that `data` stands for: the result of `to_data`, or just weights by name."""
    if {"low", "high", "features"} <= data.keys():
        return RandomCritic(**data)
    nested = any(isinstance(data.get(key), Mapping) for key in ("weights", "signals"))
    return Critic(**{"version": None, **data}) if nested else Critic(data)
