"""Parts joined into the calls of one step, and the functions that a step loop gets from them.

Numba cannot loop over a list of functions, so the calls are written out as source. None of it is a user's text.
"""

import functools
import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

from fastcritic.kernels import buffers, simd, tables
from fastcritic.kernels.codegen import parts
from fastcritic.kernels.codegen.parts import Part
from fastcritic.kernels.compiler import inline

KEYED = ("observation", "arrival", "transition")  # the places that a step's slot is looked up for


class Argument(NamedTuple):
    """Where a parameter's value comes from."""

    source: str  # "offered", "number", "result", "life", "record", "table" or "senses"
    which: Any = 0
    first: int = 0
    words: int = 0


class Call(NamedTuple):
    part: Part
    arguments: tuple[Argument, ...]


class Region(NamedTuple):
    """A stretch of a lane's memory, with `words` for each of a place."""

    per: str
    words: int


class CallGraph(NamedTuple):
    """The shape of a critic's signals or of a learner. It holds no value, so many lifetimes can share one."""

    calls: tuple[Call, ...]
    outputs: tuple[int, ...]  # the calls whose results are the signals
    regions: tuple[Region, ...]
    keys: tuple[str, ...]  # the columns of `Buffers.keys`
    n_numbers: int
    n_life: int
    n_senses: int

    @property
    def needs_buffers(self) -> bool:
        return bool(self.n_numbers or self.n_life or self.regions or self.keys)

    @property
    def n_fetched(self) -> int:
        return max(self.n_senses + sum(region.words for region in self.regions), 1)

    @property
    def held_lengths(self) -> tuple[int, int, int]:
        """Of the rows of `LocalState`, none of which can be empty."""
        return max(self.n_numbers, 1), max(self.n_life, 1), max(len(self.regions), 1)


_SPELLINGS = {
    "offered": "{which}",
    "number": "held.numbers[{which}]",
    "result": "result_{which}",
    "life": "part_of(held.life, {first}, {words})",
    "record": "part_of(record_{which}, {first}, {words})",
    "table": "Table(buffers.memory, held.starts[{which}], buffers.edges[{which} + 1] - buffers.edges[{which}])",
    "senses": "Senses(part_of(senses, {first}, {words}), part_of(senses, {first} + {words}, {words}), "
    "held.numbers[{which}])",
}


def _spelt(call: Call, function: str) -> str:
    return f"{function}({', '.join(_SPELLINGS[each.source].format(**each._asdict()) for each in call.arguments)})"


def _asks(call: Call, name: str) -> bool:
    return Argument("offered", name) in call.arguments


def _define(parameters: str, lines: list[str], **used: Part) -> Callable[..., Any]:
    """Kept as a global of this module, since Numba's cache then keys on its name and not on its pickled contents."""
    name = "wired_" + hashlib.sha256(repr((parameters, lines, used)).encode()).hexdigest()[:16]
    scope = vars(simd) | vars(parts) | vars(tables) | vars(buffers) | {key: part.compiled for key, part in used.items()}
    scope["__name__"] = __name__
    exec("\n    ".join([f"def {name}({parameters}):", *lines]), scope)
    return globals().setdefault(name, inline(scope[name]))


class Sensing(NamedTuple):
    """A step's signals in three phases, so that one group's wait for memory overlaps another's work."""

    locate: Callable[..., None]  # finds each record
    recall: Callable[..., None]  # reads it. Statistics that are kept per the same place share one
    sense: Callable[..., None]  # leaves each signal in `values`, and writes the records back


@functools.cache
def generate_signals(circuit: CallGraph) -> Sensing:
    n_keys, n_senses = len(circuit.keys), circuit.n_senses
    index = {"pair": "pair"} | {per: f"keys[{at}]" for at, per in enumerate(circuit.keys)}
    locating = [f"keys = new_row(slot, {n_keys})", f"gather_rows(buffers.keys, slot * {n_keys}, (keys,))"] * bool(
        n_keys
    )
    naming, first = [f"senses = part_of(fetched.words, 0, {n_senses})"] * bool(n_senses), n_senses
    recalling, keeping = [f"gather_rows(buffers.senses, slot * {n_senses}, (senses,))"] * bool(n_senses), []
    for at, (per, words) in enumerate(circuit.regions):
        locating.append(f"fetched.places[{at}] = held.starts[{at}] + {index[per]} * {words}")
        naming.append(f"record_{at} = part_of(fetched.words, {first}, {words})")
        recalling.append(f"gather_rows(buffers.memory, fetched.places[{at}], (record_{at},))")
        keeping.append(f"scatter_rows(buffers.memory, fetched.places[{at}], (record_{at},))")
        first += words
    sensing = [
        "step = Seen(number, convert(action, number), convert(fitness, number), terminated, held.numbers[0])",
        *(f"result_{at} = {_spelt(call, f'part_{at}')}" for at, call in enumerate(circuit.calls)),
        *(f"values[{at}] = result_{call}" for at, call in enumerate(circuit.outputs)),
    ]
    used = {f"part_{at}": call.part for at, call in enumerate(circuit.calls)}
    return Sensing(
        _define("kit, held, fetched, pair, slot", [*locating, "return"]),
        _define("kit, fetched, slot", [*naming, *recalling, "return"]),
        _define("kit, held, fetched, number, action, fitness, terminated, values", naming + sensing + keeping, **used),
    )


@functools.cache
def generate_learner(circuit: CallGraph) -> tuple[Callable[..., Any], Callable[..., Any]]:
    appraise, decide = circuit.calls
    appraising = ["ahead = row // len(q)"] * _asks(appraise, "ahead") + [f"return {_spelt(appraise, 'part')}"]
    deciding = ["transition = gather(buffers.keys, slot)"] * _asks(decide, "transition")
    if _asks(decide, "dice"):
        deciding += ["dice = new_row(slot, 4)", "hold_stream(dice, stream)", f"mass = {_spelt(decide, 'part')}"]
        deciding += ["return held_stream(dice), mass"]
    else:
        deciding += [f"return stream, {_spelt(decide, 'part')}"]
    shared = "kit, held, q, exploration, weights"
    return (
        _define(f"{shared}, row", appraising, part=appraise.part),
        _define(f"{shared}, mass, updated, value, lesson, table, slot, stream", deciding, part=decide.part),
    )
