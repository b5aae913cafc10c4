"""Motivation signals by name: `count`, or with settings `curiosity(threshold=0.2)` and `stability(of=row+column)`."""

import functools
import inspect
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from fastcritic._support.errors import InputError, resolve_name
from fastcritic.kernels.codegen.parts import SIGNALS, Channels, Part, Setting
from fastcritic.kernels.signals.body import rise_of

MAX_SIGNALS = 64  # in one critic
_MODES = ("level", "rise")
_SPELLING = re.compile(r"\s*([^(),=]+?)\s*(?:\(([^()]*)\))?\s*")

Value = TypeVar("Value")


class Term(NamedTuple):
    """A signal, and those of its settings that are not the default. As text, it has one spelling."""

    name: str
    settings: Mapping[str, Any]

    def __str__(self) -> str:
        texts = (f"{key}={_text(value)}" for key, value in sorted(self.settings.items()))
        return self.name + (f"({', '.join(texts)})" if self.settings else "")

    @property
    def part(self) -> Part:
        """The function that computes the signal, or its rise from one step to the next."""
        return rise_of(SIGNALS[self.name]) if "mode" in self.settings else SIGNALS[self.name]


def _text(value: Any) -> str:
    return "+".join(value) if isinstance(value, tuple) else str(value).removesuffix(".0")


def _sources(part: Part) -> Iterator[tuple[str, Setting | Channels]]:
    for name, source in part.sources.items():
        if isinstance(source, Part):
            yield from _sources(source)
        elif isinstance(source, Setting | Channels):
            yield name, source


def _checked(signal: str, key: str, text: str, sources: list[Setting | Channels]) -> Any:
    """The value of a setting that was given as `text`, or None if it is the default."""
    if key == "mode":
        return None if resolve_name(f"mode of {signal}", text, _MODES) == _MODES[0] else _MODES[1]
    numeric = [source for source in sources if isinstance(source, Setting)]
    if not numeric:
        return tuple(sorted({name.strip() for name in text.split("+")}))
    low, high = max(each.low for each in numeric), min(each.high for each in numeric)
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not (math.isfinite(value) and low <= value <= high):
        raise InputError(f"The {key} of {signal} should be a number from {low:g} to {high:g}, not {text!r}.")
    return None if all(value == each.default for each in numeric) else value


def parse(text: str) -> Term:
    """The signal and the settings that `text` names."""
    if not (match := _SPELLING.fullmatch(str(text))):
        raise InputError(f"A signal is written as count or as curiosity(threshold=0.2), not as {text!r:.60}.")
    try:
        name = resolve_name("signal", match[1], SIGNALS)
    except InputError as error:
        raise InputError(f"{error} (A signal of your own needs --plugin FILE, or an import.)") from None
    sources, settings = list(_sources(SIGNALS[name])), {}
    for given in filter(str.strip, (match[2] or "").split(",")):
        key, equals, value = map(str.strip, given.partition("="))
        key = resolve_name(f"setting of {name}", key, [*dict(sources), "mode"])
        if not equals or key in settings:
            raise InputError(f"In {text!r}, {key} should be given once, as {key}=VALUE.")
        settings[key] = _checked(name, key, value, [source for each, source in sources if each == key])
    return Term(name, {key: value for key, value in settings.items() if value is not None})


@functools.lru_cache(maxsize=4096)
def _spelling(text: str, _edition: int) -> str:
    return str(parse(text))


def edition() -> int:
    """A number that changes whenever a signal is defined, for the keys of caches."""
    return hash(tuple(SIGNALS.values()))


def spelling(text: str) -> str | None:
    """The canonical spelling of a signal, or None if `text` names none."""
    try:
        return _spelling(text, edition())
    except InputError:
        return None


def listed(given: str | Iterable[str]) -> tuple[str, ...]:
    """The canonical names, sorted, of the signals in one text or several. A text may hold several, between commas."""
    texts = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
    names = (name for text in texts for name in re.split(r",(?![^()]*\))", str(text)))
    return tuple(in_order(dict.fromkeys(_spelling(name, edition()) for name in names)))


def in_order(given: Mapping[str, Value] | Iterable[tuple[str, Value]]) -> dict[str, Value]:
    """The values under their signals' canonical names, sorted, so that how a critic was typed changes no result."""
    found: dict[str, Value] = {}
    for text, value in given.items() if isinstance(given, Mapping) else given:
        if (name := _spelling(text, edition())) in found:
            raise InputError(f"The signal {name!r} is given twice.")
        found[name] = value
    if len(found) > MAX_SIGNALS:
        raise InputError(f"A critic can have at most {MAX_SIGNALS} signals, not {len(found):,}.")
    return dict(sorted(found.items()))


def catalogue() -> list[dict[str, str]]:
    """Each signal's name, the first line of its description, and its settings with their defaults."""
    return [
        {
            "signal": name,
            "pays": (inspect.getdoc(part.function) or "").partition("\n")[0],
            "settings": ", ".join(
                f"{key}={source.default:g}" if isinstance(source, Setting) else f"{key}=CHANNELS"
                for key, source in dict(_sources(part)).items()
            ),
        }
        for name, part in SIGNALS.items()
    ]
