"""A critic is weights on named features and motivation signals. Its file is plain JSON."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, PlainSerializer, PlainValidator

from fastcritic._support.errors import InputError, suggest
from fastcritic._support.files import replacing, to_json
from fastcritic._support.validation import Settings
from fastcritic.agents import Agent, agent_from
from fastcritic.critics import provenance
from fastcritic.critics.signals import in_order

FORMAT, FORMAT_VERSION = "fastcritic-critic", 2
SIGNAL = "signal "  # before a signal's name, where it is listed among features


_Weight = Annotated[float, Field(strict=True)]


class _Stored(Settings):
    features: str | None = None
    agent: Annotated[Agent, PlainValidator(agent_from), PlainSerializer(lambda agent: agent.model_dump())] | None = None
    signals: Annotated[dict[str, _Weight], AfterValidator(in_order)] = Field(default_factory=dict)

    def __init__(self, *, plugins: Any = None, **settings: Any) -> None:
        """`plugins` is what `to_data` recorded of a user's code, which must be loaded and unchanged."""
        provenance.check({} if plugins is None else plugins)
        super().__init__(**settings)

    def to_data(self) -> dict[str, Any]:
        """What `FiniteDomain.critic` turns back into this critic."""
        data = self.model_dump(exclude_none=True, exclude=None if self.signals else {"signals"})
        return data | provenance.record(self.signals, self.agent)


class Critic(_Stored):
    """The reward of a step is the sum of its features times `weights`, and of `signals` times their weights.

    `features` names the feature set; if it is None, the weights' names identify one. `agent` is the learner
    that the critic was tuned with, if not the domain's own, and `initial_q` a table to add to its first Q.
    With signals and no weights, the features pay plain fitness.

    `version` is that of the format whose order `initial_q` is in, or None if stored data did not say. Version 1 has
    a table's states and actions as they were first listed, and version 2 has them in the domain's order.
    """

    weights: dict[str, _Weight] = Field(min_length=1)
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
        return f"Critic({{{shown}{more}}}, features={self.features!r}{f', signals={{{mixed}}}' * bool(mixed)})"

    __str__ = __repr__

    @property
    def signal_rows(self) -> dict[str, float]:
        """The signals' weights, named so that they can be shown beside `weights`."""
        return {SIGNAL + name: weight for name, weight in self.signals.items()}

    def vector(self, names: tuple[str, ...]) -> NDArray[np.float64]:
        """The weights in the order of `names`, which they must match exactly."""
        known = set(names)
        if known != self.weights.keys():
            for name in self.weights:
                if name not in known:
                    raise InputError(
                        f"The critic has a weight for the unknown feature {name!r}. {suggest(name, names)}"
                    )
            missing = [name for name in names if name not in self.weights]
            raise InputError(f"The critic lacks {len(missing)} of {len(names)} weights, such as {missing[0]!r}.")
        return np.array([self.weights[name] for name in names])

    def renumbered(self, listed_order: tuple[Sequence[int], Sequence[int]] | None) -> "Critic":
        """With `initial_q` in the order of the domain that has this `listed_order`."""
        if self.version == FORMAT_VERSION:
            return self
        table = np.array(self.initial_q)
        if listed_order is not None:
            if self.version is None:
                raise InputError(
                    'The critic does not say how its initial_q is ordered. Add "version": 2 for the order of the '
                    "domain's states and actions, or 1 for the order in which the table first lists them."
                )
            table[np.ix_(*listed_order)] = self.initial_q
        return self.model_copy(update={"initial_q": table.tolist(), "version": FORMAT_VERSION})

    def to_data(self) -> dict[str, Any]:
        return {key: value for key, value in super().to_data().items() if key != "version" or self.initial_q}

    def to_json(self) -> str:
        """The text of its file. Without `initial_q` that is of version 1, which older releases read too."""
        version = self.version if self.initial_q else 1
        return to_json({"format": FORMAT, "version": version, **self.to_data()}, indent=2)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Critic":
        content = json.loads(text, object_pairs_hook=_without_repeats)
        if not isinstance(content, dict):
            raise InputError("it should hold one JSON object.")
        if content.pop("format", FORMAT) != FORMAT:
            raise InputError(f"its format should be {FORMAT!r}.")
        if (version := content.setdefault("version", None)) not in (None, 1, FORMAT_VERSION):
            raise InputError(f"it has format version {version!r}, and this fastcritic reads 1 and {FORMAT_VERSION}.")
        return cls(**content)

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(Path(path)) as scratch:
            scratch.write_text(self.to_json() + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Critic":
        try:
            return cls.from_json(Path(path).read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the critic file {path}: {getattr(error, 'strerror', error)}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for key, value in pairs:
        if key in content:
            raise InputError(f"{key!r} is given twice.")
        content[key] = value
    return content


class RandomCritic(_Stored):
    """Each lifetime gets weights of its own, uniform in [low, high)."""

    low: float = -0.1
    high: float = 0.0


def critic_from(data: Mapping[str, Any]) -> Critic | RandomCritic:
    """From `to_data`, or from weights by name."""
    if {"low", "high", "features"} <= data.keys():
        return RandomCritic(**data)
    nested = any(isinstance(data.get(key), Mapping) for key in ("weights", "signals"))
    return Critic(**{"version": None, **data}) if nested else Critic(data)
