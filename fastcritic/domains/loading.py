"""Loading a domain from any source: a built-in name, Gymnasium, a file or an object."""

import ast
import functools
import inspect
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import pydantic

from fastcritic._support.errors import InputError, canonical, resolve_name
from fastcritic._support.validation import error_message
from fastcritic.domains.builtin import BUILT_IN
from fastcritic.domains.finite.defaults import customise, new_domain
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.mdp import MDP
from fastcritic.domains.kinds import AnyDomain, Loaded, customise_any
from fastcritic.domains.loaders import files
from fastcritic.domains.loaders.arrays import from_solver
from fastcritic.domains.simulators.domain import Simulator

# A mapping holds "name" and the parameters. An MDP, a DataFrame or a Gymnasium environment will do as well.
DomainLike: TypeAlias = AnyDomain | str | os.PathLike[str] | Mapping[str, Any]

GYM_PREFIX = "gym:"
COMMON_PARAMETERS = (*list(inspect.signature(customise).parameters)[1:], "split")


def load_any_domain(source: DomainLike | Any, /, **parameters: Any) -> Loaded:
    """Load a domain, or change one.

    Args:
        source: A built-in name, `gym:ID`, `gym:MODULE:ID`, a file (.toml, .map, .npz, .mat, .csv, .tsv, .xlsx or
            .parquet), a DataFrame of transitions, a Gymnasium environment or its table `P`, a model of QuantEcon or
            pymdptoolbox, an `MDP`, a domain, or a mapping that holds a "name" and parameters.
        parameters: The source's own, such as `slip`, and these for any domain.
            `objective` is "total", "episode-return", "policy-value", or "auto" to choose between the first two.
            `steps` or `episodes` is the default length of a lifetime.
            `agent` is the default learner, and `time_limit` the most steps in an episode.
            `features` is the name of the default feature set; or a function from a `Transition` to a feature's name,
            or to values by name; or a mapping from sets' names to such functions.
            `events` maps names to functions that say whether a `Transition` counts as that event.
            `variables` maps names to functions of a state, or to a value for each state; or it is one function from
            a state to a mapping. For a simulator, it lists new names for them.
            `split` is "test" for the held-out environments.

    Returns:
        The domain. One that is given with no parameters comes back as it is.
    """
    if isinstance(source, Mapping) and not _is_table(source):
        parameters = {**source, **parameters}
        source = str(parameters.pop("name", ""))
    keys = {key: canonical(key).replace("-", "_") for key in parameters}
    common = {plain: parameters.pop(key) for key, plain in keys.items() if plain in COMMON_PARAMETERS}
    split = resolve_name("split", common.pop("split", "train"), ["train", "test"])
    load = _named if isinstance(source, str | os.PathLike) else _from_object
    domain = customise_any(load(source, parameters), **common)
    if split == "train" or domain.is_test:
        return domain
    if domain.test is None:
        raise InputError(f"{domain.name} has no test environments.")
    return domain.test


domain = load_any_domain  # its public name


def load_domain(source: DomainLike | Any, /, **parameters: Any) -> FiniteDomain:
    """As `load_any_domain`, for work that needs tables."""
    if isinstance(loaded := load_any_domain(source, **parameters), Simulator):
        raise loaded.no_table(
            "This", "use evaluate, optimize or explain, or put its variables in bins with from_function"
        )
    return loaded


def _is_table(source: Mapping[Any, Any]) -> bool:
    """Whether a mapping is a Gymnasium table `P`, and not a name with parameters."""
    return bool(source) and "name" not in source and all(isinstance(row, Mapping | list) for row in source.values())


def _from_object(source: Any, parameters: dict[str, Any]) -> AnyDomain:
    if "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        from fastcritic.domains.loaders.table import from_table

        return from_table(source, **parameters)
    if hasattr(source, "unwrapped") or isinstance(source, Mapping):
        from fastcritic.domains.loaders.gym_env import from_gymnasium

        return from_gymnasium(source, **parameters)
    if type(source).__module__.startswith(("mdptoolbox.", "hiive.mdptoolbox.", "quantecon.")):
        return from_solver(source, **parameters)
    if not isinstance(source, AnyDomain | MDP):
        raise InputError(
            f"A {type(source).__name__} is not a domain. For arrays, a function or a list of domains, "
            "see from_arrays, from_function and combine."
        )
    if parameters:
        raise InputError(f"Parameters such as {next(iter(parameters))} apply only to a domain that is given by name.")
    return new_domain("mdp", [source]) if isinstance(source, MDP) else source


def _named(source: Any, parameters: dict[str, Any]) -> AnyDomain:
    name = os.fspath(source)
    if name.lower().startswith(GYM_PREFIX):
        from fastcritic.domains.loaders.gym_env import OWN_PARAMETERS, from_gymnasium, make_environment

        identifier, given = name[len(GYM_PREFIX) :].strip(), {key: _literal(each) for key, each in parameters.items()}
        ours = {key.replace("-", "_"): each for key, each in given.items() if key.replace("-", "_") in OWN_PARAMETERS}
        arguments = {key: each for key, each in given.items() if key.replace("-", "_") not in ours}
        # Never cached: an environment may draw its table at random, or be registered anew.
        with make_environment(identifier, **arguments) as env:
            own_name = GYM_PREFIX + identifier if ":" in identifier else None
            return from_gymnasium(env, name=own_name, **ours).replace(parameters=arguments | ours)
    path = Path(name).expanduser()
    if not path.suffix and not path.parent.name:
        name = resolve_name("domain", name, BUILT_IN)
        return _build(name, **_checked(name, BUILT_IN[name], parameters))
    if (read := files.READERS.get(path.suffix.lower())) is None:
        raise InputError(f"Cannot read {name} as a domain: a file should end in {', '.join(files.READERS)}.")
    checked = _checked(name, read, parameters)
    with files.reading(path):
        return read(path, **checked).replace(name=name, parameters=checked)


def _checked(name: str, make: Callable[..., FiniteDomain], parameters: dict[str, Any]) -> dict[str, Any]:
    """The parameters, validated against the annotations of the function that takes them."""
    own = {key: each for key, each in inspect.signature(make).parameters.items() if key != "path"}
    checked = {}
    for given, value in parameters.items():
        key = resolve_name(f"parameter of {name}", given, [*own, *COMMON_PARAMETERS])
        try:
            checked[key] = pydantic.TypeAdapter(own[key].annotation).validate_python(value)
        except pydantic.ValidationError as error:
            raise InputError(f"{key} {error_message(error)}, not {value!r}.") from None
    return checked


@functools.lru_cache(maxsize=16)
def _build(name: str, **parameters: Any) -> FiniteDomain:
    return BUILT_IN[name](**parameters).replace(parameters=parameters, inferred={})


def _literal(value: Any) -> Any:
    """The value that text from a command line spells: Gymnasium would take the text "false" for true."""
    if not isinstance(value, str):
        return value
    try:
        return ast.literal_eval(value.title() if value.lower() in ("true", "false") else value)
    except (ValueError, SyntaxError):
        return value
