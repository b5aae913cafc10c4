"""The source of a function that reads state variables off a state, in the form in which a user has that."""

import inspect
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic.domains import BUILT_IN, AnyDomain, FiniteDomain, Simulator
from fastcritic.domains.grid import Cell
from fastcritic.domains.loaders import minigrid
from fastcritic.domains.variables import Path, Record, names_of, parts_of


class Reader(NamedTuple):
    """`source` defines `variables`, or is empty if none is needed."""

    source: str
    takes: str  # what a state is, in words
    stay: str = "state == next_state"


def _function(parameter: str, entries: Mapping[str, str], first: Sequence[str] = ()) -> str:
    listed = "".join(f"    {name!r}: {source},\n" for name, source in entries.items())
    body = "\n".join([*first, f"return {{\n{listed}}}"])
    return f"def variables({parameter}):\n{textwrap.indent(body, '    ')}" if entries else ""


def _literal(value: Any) -> str:
    """Only plain data is written into code."""
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))}{',' if len(value) == 1 else ''})"
    if type(value) not in (bool, int, float, str, type(None)):
        raise InputError(f"A function cannot list states such as {value!r:.60}: export to .csv, or use CriticReward.")
    return repr(value) if value == value else 'float("nan")'


def _from_number(values: NDArray[Any]) -> str:
    """A variable as a digit of the state's number if it is one, and otherwise as a list."""
    run = int(np.argmax(values != values[0])) or len(values)
    digits = values[::run]
    for base in (base for base in range(1, len(digits) + 1) if len(digits) % base == 0):
        if np.array_equal(values, digits[np.arange(len(values)) // run % base]):
            digit = "state" + (f" // {run}" if run > 1 else "") + (f" % {base}" if base < len(digits) else "")
            levels = tuple(digits[:base].tolist())
            return (
                digit if values.dtype.kind == "i" and levels == tuple(range(base)) else f"{_literal(levels)}[{digit}]"
            )
    return f"{_literal(tuple(values.tolist()))}[state]"


def _way_to(source: str, state: Any, path: Path) -> str:
    for step in path:
        if isinstance(state, Mapping):
            key = next(key for key in state if str(key) == step)
            source, state = f"{source}[{_literal(key)}]", state[key]
        elif isinstance(state, Cell) or isinstance(step, int):
            place = step if isinstance(step, int) else Cell._fields.index(step)
            source, state = f"{source}[{place}]", state[place]
        else:
            source, state = f"{source}.{step}", getattr(state, step)
    return f"{source}.name" if hasattr(type(state), "__members__") else source


def _paths(domain: FiniteDomain) -> dict[str, Path]:
    """The way to each variable that the first state shows by its form."""
    found = names_of([path for path, _ in parts_of(domain.states[0])])
    return {name: path for path, name in found.items() if name not in domain.given_variables}


def _of_environment(domain: FiniteDomain, names: Sequence[str], for_stay: bool) -> Reader:
    takes, stay = "variables(env), called before and after the step", "before == after"
    passing = "if isinstance(env, dict):\n    return env"
    if isinstance(domain.reader, minigrid.MiniGridReader):
        helpers = [inspect.getsource(each).replace("_own_variables", "variables") for each in minigrid.READING]
        return Reader("from typing import Any\n\n\n" + "\n\n".join(helpers).rstrip(), takes, stay)
    paths = _paths(domain)
    first: Any = domain.states[0]
    entries = {}
    for name in paths if for_stay else names:
        if name not in paths or not (attribute := str(paths[name][0])).isidentifier():
            raise InputError(f"The variable {name} is no attribute of the environment: use CriticReward.")
        entries[name] = "copy.deepcopy({})".format(
            _way_to(f"env.get_wrapper_attr({attribute!r})", first[attribute], paths[name][1:])
        )
    return (
        Reader("import copy\n\n\n" + _function("env", entries, [passing]), takes, stay)
        if entries
        else Reader("", "unused")
    )


def _of_observation(domain: Simulator, names: Sequence[str]) -> Reader:
    entries = {name: f"float(state[{list(domain.variables).index(name)}])" for name in names}
    flat = 'state = list(getattr(state, "flat", [state] if isinstance(state, int | float) else state))'
    stay = "list(getattr(state, 'flat', state)) == list(getattr(next_state, 'flat', next_state))"
    return Reader(_function("state", entries, [flat]), f"the observation ({', '.join(domain.variables)})", stay)


def reader_of(domain: AnyDomain, names: Sequence[str], for_stay: bool) -> Reader:
    """How to read these variables, and with `for_stay` to tell whether a step changed the state."""
    if isinstance(domain, Simulator):
        return _of_observation(domain, names)
    states, variables = domain.states, domain.variables
    if domain.reader is not None:
        return _of_environment(domain, names, for_stay)
    if domain.name in BUILT_IN or (type(states[0]) is int and list(states) == list(range(len(states)))):
        takes = (
            'its number, which info["state"] gives in Gymnasium'
            if domain.name in BUILT_IN
            else "its number, or observation"
        )
        return Reader(_function("state", {name: _from_number(variables[name]) for name in names}), takes)
    paths, entries = _paths(domain), {}
    for name in names:
        if name in paths:
            entries[name] = _way_to("state", states[0], paths[name])
        else:
            pairs = zip(states, variables[name].tolist(), strict=True)
            entries[name] = (
                "{" + ", ".join(f"{_literal(state)}: {_literal(value)}" for state, value in pairs) + "}[state]"
            )
    first = ["state = state if isinstance(state, dict) else vars(state)"] if isinstance(states[0], Record) else []
    return Reader(
        _function("state", entries, first), "(row, column)" if isinstance(states[0], Cell) else "as the task gives it"
    )
