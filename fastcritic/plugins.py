"""All that a signal or a learner of your own is written with, and the loading of a file that holds one."""

import importlib.util
import os
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from fastcritic._support.errors import InputError
from fastcritic.agents import AGENTS, Agent
from fastcritic.agents.expected_sarsa import softmax_value
from fastcritic.agents.q_learning import greedy_value
from fastcritic.kernels.codegen import parts
from fastcritic.kernels.codegen.digest import is_ours
from fastcritic.kernels.codegen.parts import Channels, Derived, Kept, Setting, appraisal, learner, signal, statistic
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.elementary import exp, log, log1p, one_where, power, towards
from fastcritic.kernels.policy import choose, epsilon_greedy, expectation, greatest, is_legal, keep_legal, softmax
from fastcritic.kernels.signals.counts import arrivals, belief, tries
from fastcritic.kernels.signals.prediction import error, recent_error
from fastcritic.kernels.simd.arithmetic import any_lane, convert, full, maximum, minimum, sqrt, where
from fastcritic.kernels.simd.memory import new_row
from fastcritic.kernels.tables import draw, get, get_row, put, put_row

__all__ = [
    "Agent",
    "Channels",
    "Derived",
    "Kept",
    "Setting",
    "any_lane",
    "appraisal",
    "arrivals",
    "belief",
    "choose",
    "convert",
    "draw",
    "epsilon_greedy",
    "error",
    "exp",
    "expectation",
    "full",
    "get",
    "get_row",
    "greatest",
    "greedy_value",
    "inline",
    "is_legal",
    "keep_legal",
    "learner",
    "load",
    "log",
    "log1p",
    "maximum",
    "minimum",
    "new_row",
    "one_where",
    "power",
    "put",
    "put_row",
    "recent_error",
    "signal",
    "softmax",
    "softmax_value",
    "sqrt",
    "statistic",
    "towards",
    "tries",
    "where",
]


def load(source: str | os.PathLike[str]) -> None:
    """Run a plugin, so that the signals and learners that it defines are known.

    Args:
        source: A Python file, or a module's name.
    """
    path = Path(source).expanduser()
    is_file = path.suffix == ".py"
    if is_file and not path.is_file():
        raise InputError(f"There is no plugin file {path}.")
    try:
        if is_file:
            _run(path)
        else:
            importlib.import_module(str(source))
    except Exception as failure:
        lines = [frame.lineno for frame in traceback.extract_tb(failure.__traceback__) if frame.filename == str(path)]
        where = f" on line {lines[-1]}" if lines else ""
        raise InputError(f"The plugin {source} failed{where}: {type(failure).__name__}: {failure}") from failure


def _run(path: Path) -> None:
    """From its source, since Python's own cache of bytecode can miss an edit made within a second."""
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(f"plugin_{path.stem}", None))
    module.__file__, sys.modules[module.__name__] = str(path), module
    exec(compile(path.read_bytes(), path, "exec"), vars(module))


class Defined(NamedTuple):
    """What users have defined in a process. Pickled for a cluster, it defines the same on a worker."""

    signals: Mapping[str, parts.Part]
    learners: Mapping[str, parts.LearningRule]
    agents: Mapping[str, type[Agent]]

    @classmethod
    def here(cls) -> "Defined":
        return cls(
            {name: part for name, part in parts.SIGNALS.items() if not is_ours(part.function)},
            {name: rule for name, rule in parts.LEARNERS.items() if not is_ours(rule.decide.function)},
            {name: kind for name, kind in AGENTS.items() if not is_ours(kind)},
        )

    def install(self) -> None:
        parts.SIGNALS.update(self.signals)
        parts.LEARNERS.update(self.learners)
        AGENTS.update(self.agents)
