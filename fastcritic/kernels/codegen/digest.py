"""A user's function as it is compiled: frozen with its helpers and constants, and known by a hash of them all."""

import ast
import hashlib
import inspect
import random
import textwrap
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from fastcritic.kernels.compiler import inline

_LIBRARIES = {"fastcritic", "math", "numba", "numpy"}
_GENERATORS = random.Random, np.random.Generator, np.random.RandomState


def is_ours(function: Callable[..., Any]) -> bool:
    """Whether a function or class is the package's, and not a user's."""
    return function.__module__.startswith("fastcritic.")


def _is_users(thing: Any) -> bool:
    if not isinstance(thing, FunctionType | ModuleType):
        return False
    home = thing.__module__ if isinstance(thing, FunctionType) else thing.__name__
    return str(home).partition(".")[0] not in _LIBRARIES


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _names(function: FunctionType) -> list[str]:
    return sorted({name for code in _codes(function.__code__) for name in code.co_names})


def frozen(thing: Any, made: dict[int, Any], mark: Callable[[Any], Any] = inline) -> Any:
    """A copy, ready to compile, that no later assignment can change; so its hash stays true to it."""
    thing = getattr(thing, "py_func", thing)
    if not (isinstance(thing, FunctionType) and _is_users(thing)):
        return thing
    if id(thing) not in made:
        # Numba's cache imports a function's module by name, and the same code may next be loaded under another.
        scope, cells = {"__name__": "__main__"}, thing.__closure__ or ()
        closure = tuple(CellType() for _ in cells)
        made[id(thing)] = mark(FunctionType(thing.__code__, scope, thing.__name__, thing.__defaults__, closure))
        used = [name for name in _names(thing) if name in thing.__globals__]
        scope |= {name: frozen(thing.__globals__[name], made, mark) for name in used}
        for copy, cell in zip(closure, cells, strict=True):
            copy.cell_contents = frozen(cell.cell_contents, made, mark)
    return made[id(thing)]


def uses_global_random(function: FunctionType) -> bool:
    """Whether a function or a helper of it names the module `random` or `numpy.random`, or a generator of its own."""
    waiting, met = [function], {function}
    for each in waiting:
        used = [each.__globals__.get(name) for name in _names(each)]
        used = [getattr(thing, "py_func", thing) for thing in used + [c.cell_contents for c in each.__closure__ or ()]]
        owners = [getattr(thing, "__self__", thing) for thing in used]
        if "random" in _names(each) or any(isinstance(owner, _GENERATORS) for owner in owners):
            return True
        helpers = {thing for thing in used if isinstance(thing, FunctionType) and _is_users(thing)} - met
        waiting += helpers
        met |= helpers
    return False


def source_digest(*things: Any) -> str:
    """A hash of some functions and values, and of every helper and constant that the functions use."""
    return hashlib.sha256("\n".join(_spell(things, set(), [])).encode()).hexdigest()[:16]


def _text(function: FunctionType) -> str:
    """Comments and layout do not count. A function typed at a prompt has no source, and is known by its bytecode."""
    try:
        return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function))))
    except (OSError, SyntaxError):
        codes = _codes(function.__code__)
        return repr([(c.co_code, c.co_names, [k for k in c.co_consts if not inspect.iscode(k)]) for c in codes])


def _spell(thing: Any, met: set[int], names: list[str]) -> Iterator[str]:
    """`names` are those that the code at hand uses, which may be attributes of a module."""
    if _is_users(thing) and id(thing) not in met:
        used, scope = [], vars(thing)
        if isinstance(thing, FunctionType):
            yield _text(thing)
            names, scope = _names(thing), thing.__globals__
            used = [thing.__defaults__, *(cell.cell_contents for cell in thing.__closure__ or ())]
        yield from _spell(used + [scope[name] for name in names if name in scope], met | {id(thing)}, names)
    elif isinstance(thing, FunctionType | ModuleType):
        yield thing.__name__
    elif isinstance(thing, tuple | list):
        for each in thing:
            yield from _spell(each, met, names)
    elif isinstance(thing, np.ndarray | np.generic | int | float | str | None):
        yield repr(np.asarray(thing).tolist())
