"""The tests and formulas that a search makes rules of. They come from a domain's variables, actions and events."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic.critics.rules import event_rule
from fastcritic.domains.variables import HASHED, WHOLE

_MOST_THRESHOLDS, _MOST_VALUES, _MOST_INDICES, _MOST_VARIABLES = 8, 16, 64, 48
_PLACES = (("row", "column"), ("x", "y"))


class Test(NamedTuple):
    """A condition and its opposite, as rules spell them."""

    text: str
    opposite: str
    topic: str  # tests of one topic are near each other, and a topic is drawn before a test of it
    of_state: bool = False  # whether it reads only the state before the step, and so can be a potential

    @property
    def negated(self) -> "Test":
        """The opposite test."""
        return self._replace(text=self.opposite, opposite=self.text)


def _flag(text: str, topic: str) -> Test:
    return Test(text, f"not {text}", topic)


def _equals(name: str, value: Any, topic: str) -> Test:
    return Test(f"{name} == {value!r}", f"{name} != {value!r}", topic)


def _levels(values: NDArray[Any]) -> list[Any]:
    return np.unique(values[np.isfinite(values)] if values.dtype.kind == "f" else values).tolist()


def _thresholds(levels: Sequence[float]) -> list[float]:
    """Values that split a variable's, as short as they can be written."""
    places = np.unique(np.linspace(0, len(levels) - 2, _MOST_THRESHOLDS).round().astype(int))
    return [
        levels[at] if isinstance(levels[at], int) else float(f"{(levels[at] + levels[at + 1]) / 2:.3g}")
        for at in places
    ]


def _of_variable(name: str, values: NDArray[Any], prefix: str) -> Iterator[Test]:
    """Tests of a variable before the step, or with the prefix "next." after it."""
    levels, own = _levels(values), prefix + name
    if values.dtype == bool:
        yield _flag(own, own)
    elif len(levels) <= (_MOST_INDICES if name == WHOLE else _MOST_VALUES):
        yield from (_equals(own, level, own) for level in levels)
    if values.dtype.kind in "if" and len(levels) > 2:
        yield from (Test(f"{own} > {level!r}", f"{own} <= {level!r}", own) for level in _thresholds(levels))


def _of_several(variables: Mapping[str, NDArray[Any]], prefix: str) -> Iterator[Test]:
    """Tests that say once what holds for any of a family such as door_0 and door_1, or that compare two variables."""
    families = defaultdict(list)
    for name in variables:
        families[re.sub(r"_\d+$", "", name)].append(name)
    for family, names in families.items():
        levels = {level for name in names for level in _levels(variables[name])}
        listed = ", ".join(prefix + name for name in names)
        for level in sorted(levels, key=str) if 1 < len(names) <= 8 and len(levels) <= _MOST_VALUES else ():
            yield Test(f"{level!r} in ({listed})", f"{level!r} not in ({listed})", prefix + family)
    texts = {name: set(_levels(values)) for name, values in variables.items() if values.dtype.kind == "U"}
    for first, second in itertools.combinations(texts, 2):
        if len(texts[first] & texts[second]) > 1:
            yield Test(f"{prefix}{first} == {prefix}{second}", f"{prefix}{first} != {prefix}{second}", prefix + first)


def _of_changes(variables: Mapping[str, NDArray[Any]]) -> Iterator[Test]:
    for place in _PLACES:
        if variables.keys() >= set(place):
            yield _flag(f"changed({', '.join(place)})", "place")
    for name, values in variables.items():
        yield _flag(f"changed({name})", f"changed {name}")
        if values.dtype == bool:
            yield Test(f"{name} and not next.{name}", f"(next.{name} or not {name})", f"changed {name}")
            yield Test(f"next.{name} and not {name}", f"({name} or not next.{name})", f"changed {name}")
        elif values.dtype.kind != "U":
            yield Test(f"next.{name} > {name}", f"next.{name} <= {name}", f"changed {name}")
            yield Test(f"next.{name} < {name}", f"next.{name} >= {name}", f"changed {name}")


def _varying(variables: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    found = (
        (name, values)
        for name, values in variables.items()
        if len(_levels(values)) > 1 and not str(values[0]).startswith(HASHED)
    )
    return dict(itertools.islice(found, _MOST_VARIABLES))


def tests_of(
    variables: Mapping[str, NDArray[Any]], actions: Sequence[Any], fitness: NDArray[np.float64], events: Sequence[str]
) -> Iterator[Test]:
    """The tests, with the plainest first, given the values that the variables, the action and fitness can take."""
    variables, paid = _varying(variables), _levels(fitness)
    yield _flag("stay", "stay")
    if len(paid) > 1:
        yield Test("fitness > 0", "fitness <= 0", "fitness")
        yield Test("fitness < 0", "fitness >= 0", "fitness")
        yield from (Test(f"fitness > {level!r}", f"fitness <= {level!r}", "fitness") for level in _thresholds(paid))
    yield _flag("end", "end")
    if all(isinstance(each, int | float) for each in actions):
        yield from _of_variable("action", np.array(actions), "")
    else:
        yield from (_equals("action", str(each), "action") for each in actions[:_MOST_INDICES])
    for prefix in ("", "next."):
        own = [test for name, values in variables.items() for test in _of_variable(name, values, prefix)]
        yield from (test._replace(of_state=not prefix) for test in (*own, *_of_several(variables, prefix)))
    yield from _of_changes(variables)
    yield from (_flag(event_rule(name), f"event {name}") for name in events)


def _distance(name: str, centre: float) -> str:
    return f"abs({name} - {centre!r})" if centre > 0 else f"abs({name} + {-centre!r})" if centre else f"abs({name})"


def formulas_of(variables: Mapping[str, NDArray[Any]]) -> Iterator[tuple[str, str]]:
    """Terms in the numeric variables, each with its topic: a variable, its change, distances, and their potentials."""
    numeric = {
        name: _levels(own)
        for name, own in _varying(variables).items()
        if own.dtype.kind in "if" and np.isfinite(own).all()
    }
    for name, levels in numeric.items():
        if len(levels) < 3 or (name == WHOLE and len(levels) > _MOST_INDICES):  # so many numbers are seldom a measure
            continue
        centres = [centre for centre in dict.fromkeys([0, *_thresholds(levels)]) if levels[0] < centre < levels[-1]]
        for form in ("{}", *(_distance("{}", centre) for centre in centres)):
            yield f"potential({form.format(name)})", f"potential {name}"
            yield form.format(f"next.{name}"), f"level {name}"
        yield f"next.{name} - {name}", f"change {name}"
    for place in (place for place in _PLACES if numeric.keys() >= set(place)):
        for centre in itertools.product(*([*_thresholds(numeric[name]), numeric[name][-1]] for name in place)):
            yield f"potential({' + '.join(map(_distance, place, centre))})", "potential of a distance"
