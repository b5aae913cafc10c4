"""Settings that may change over a lifetime."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import PlainSerializer, PlainValidator, model_validator

from fastcritic._support.validation import Settings, Steps


class Decay(Settings):
    """A setting that goes from `start` to `end` over `steps` steps (by default the lifetime), and then stays.
    Where a lifetime is counted in episodes, so is a schedule.

    On the way it is linear in the setting itself, in its logarithm ("exponential") or in its reciprocal
    ("harmonic"). As text: "START:END", "START:END:SHAPE" or "START:END:SHAPE:STEPS".

    Attributes:
        start: The first value.
        end: The last.
        shape: The way between them.
        steps: How long that takes.
    """

    start: float
    end: float
    shape: Literal["linear", "exponential", "harmonic"] = "linear"
    steps: Steps | None = None

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.shape != "linear" and min(self.start, self.end) <= 0:
            raise ValueError(f"Both ends of the {self.shape} schedule must be above 0.")
        return self

    def __str__(self) -> str:
        return f"{self.start:g}:{self.end:g}:{self.shape}" + (f":{self.steps}" if self.steps else "")


def ends(rate: float | Decay) -> tuple[float, float]:
    """A schedule's first and last values, or a constant twice."""
    return (rate.start, rate.end) if isinstance(rate, Decay) else (rate, rate)


def value_at(rate: float | Decay, now: float, lifetime: int) -> float:
    """A setting after so many steps of a lifetime."""
    if not isinstance(rate, Decay):
        return rate
    share = min(now / (rate.steps or lifetime), 1.0)
    if rate.shape == "exponential":
        return float(rate.start * (rate.end / rate.start) ** share)
    power = 1 if rate.shape == "linear" else -1
    return float(((1 - share) * rate.start**power + share * rate.end**power) ** power)


def _rate_within(low: float, high: float, allowed: str) -> PlainValidator:
    def validate(value: Any) -> float | Decay:
        if type(value) is float and low <= value <= high:  # a sweep validates one for each cell
            return value
        if isinstance(value, str) and 1 <= value.count(":") <= 3:
            value = dict(zip(Decay.model_fields, value.split(":"), strict=False))
        if isinstance(value, Mapping):
            value = Decay(**value)
        try:
            rate = value if isinstance(value, Decay) else float(value)
        except (TypeError, ValueError):
            raise ValueError("should be a number or a schedule such as 0.5:0.01") from None
        if not all(low <= end <= high for end in ends(rate)):
            raise ValueError(f"should be {allowed}")
        return rate

    return PlainValidator(validate)


_AS_DATA = PlainSerializer(lambda rate: rate.model_dump() if isinstance(rate, Decay) else rate)
Alpha = Annotated[float | Decay, _rate_within(1e-300, 1, "in (0, 1]"), _AS_DATA]
Tau = Annotated[float | Decay, _rate_within(1e-200, 1e200, "above 0 (from 1e-200 to 1e200)"), _AS_DATA]
Epsilon = Annotated[float | Decay, _rate_within(0, 1, "in [0, 1]"), _AS_DATA]
