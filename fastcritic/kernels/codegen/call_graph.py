"""Parts joined into the calls of one step, and the functions that a step loop gets from them.

Numba cannot loop over a list of functions, so the calls are written out as source. None of it is a user's text.
"""

import functools
import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

from fastcritic.kernels import buffers, tables
from fastcritic.kernels.codegen import parts
from fastcritic.kernels.codegen.parts import Part
from fastcritic.kernels.compiler import inline
from fastcritic.kernels.simd import arithmetic, memory

KEYED = ("observation", "arrival", "transition")  # the places that a step's slot is looked up for


class Argument(NamedTuple):
    """Where a parameter's value comes from."""

    source: str  # "offered", "number", "result", "life", "record", "table" or "senses"
    which: Any = 0
    first: int = 0
    words: int = 0


class Call(NamedTuple):
    """A part, and where each of its arguments comes from."""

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
        """Whether it reads or keeps anything beside Q."""
        return bool(self.n_numbers or self.n_life or self.regions or self.keys)

    @property
    def n_fetched(self) -> int:
        """The length of `Fetched.words`."""
        return max(self.n_senses + sum(region.words for region in self.regions), 1)

    @property
    def local_lengths(self) -> tuple[int, int, int]:
        """Of the rows of `LocalState`, none of which can be empty."""
        return max(self.n_numbers, 1), max(self.n_life, 1), max(len(self.regions), 1)


_SPELLINGS = {
    "offered": "{which}",
    "number": "local.numbers[{which}]",
    "result": "result_{which}",
    "life": "part_of(local.life, {first}, {words})",
    "record": "part_of(record_{which}, {first}, {words})",
    "table": "Table(buffers.memory, local.starts[{which}], buffers.edges[{which} + 1] - buffers.edges[{which}])",
    "senses": "Senses(part_of(senses, {first}, {words}), part_of(senses, {first} + {words}, {words}), "
    "local.numbers[{which}])",
}


def _spelt(call: Call, function: str) -> str:
    return f"{function}({', '.join(_SPELLINGS[each.source].format(**each._asdict()) for each in call.arguments)})"


def _asks(call: Call, name: str) -> bool:
    return Argument("offered", name) in call.arguments


def _define(parameters: str, lines: list[str], **used: Part) -> Callable[..., Any]:
    """A function with this body, which may call the `used` parts and the helpers of kernels."""
    name = "generated_" + hashlib.sha256(repr((parameters, lines, used)).encode()).hexdigest()[:16]
    scope = vars(arithmetic) | vars(memory) | vars(parts) | vars(tables) | vars(buffers)
    scope |= {key: part.compiled for key, part in used.items()} | {"__name__": __name__}
    exec("\n    ".join([f"def {name}({parameters}):", *lines]), scope)
    return inline(scope[name])


class SignalPhases(NamedTuple):
    """A step's signals in three phases, so that one group's wait for memory overlaps another's work."""

    locate: Callable[..., None]  # finds each record
    fetch: Callable[..., None]  # reads it. Statistics that are kept per the same place share one
    compute: Callable[..., None]  # leaves each signal in `values`, and writes the records back


@functools.cache
def generate_signals(graph: CallGraph) -> SignalPhases:
    """The functions that compute a critic's signals in a step."""
    n_keys, first = len(graph.keys), graph.n_senses
    index = {"pair": "pair"} | {per: f"keys[{at}]" for at, per in enumerate(graph.keys)}
    locating, naming, fetching, storing = list[str](), list[str](), list[str](), list[str]()
    if n_keys:
        locating += [f"keys = new_row(slot, {n_keys})", f"gather_rows(buffers.keys, slot * {n_keys}, (keys,))"]
    if graph.n_senses:
        naming.append(f"senses = part_of(fetched.words, 0, {graph.n_senses})")
        fetching.append(f"gather_rows(buffers.senses, slot * {graph.n_senses}, (senses,))")
    for at, region in enumerate(graph.regions):
        locating.append(f"fetched.places[{at}] = local.starts[{at}] + {index[region.per]} * {region.words}")
        naming.append(f"record_{at} = part_of(fetched.words, {first}, {region.words})")
        fetching.append(f"gather_rows(buffers.memory, fetched.places[{at}], (record_{at},))")
        storing.append(f"scatter_rows(buffers.memory, fetched.places[{at}], (record_{at},))")
        first += region.words
    computing = [
        "number, action, fitness, terminated = taken",
        "step = Seen(number, convert(action, number), convert(fitness, number), terminated, local.numbers[0])",
        *(f"result_{at} = {_spelt(call, f'part_{at}')}" for at, call in enumerate(graph.calls)),
        *(f"values[{at}] = result_{call}" for at, call in enumerate(graph.outputs)),
    ]
    used = {f"part_{at}": call.part for at, call in enumerate(graph.calls)}
    return SignalPhases(
        _define("buffers, local, fetched, pair, slot", [*locating, "return"]),
        _define("buffers, fetched, slot", [*naming, *fetching, "return"]),
        _define("buffers, local, fetched, taken, values", naming + computing + storing, **used),
    )


class LearnerEquations(NamedTuple):
    """The parts of a `LearningRule`, each with the one signature that its phase in `kernels.learning` calls."""

    prepare: Callable[..., Any]
    appraise: Callable[..., Any]
    td_error: Callable[..., Any]
    decide: Callable[..., Any]


@functools.cache
def generate_learner(graph: CallGraph) -> LearnerEquations:
    """The functions that call a learner's parts with the arguments that each asks for."""
    prepare, appraise, td_error, decide = graph.calls
    appraising, deciding = [f"return {_spelt(appraise, 'part')}"], [f"return stream, {_spelt(decide, 'part')}"]
    if _asks(appraise, "ahead"):
        appraising.insert(0, "ahead = row // len(q)")
    if _asks(decide, "dice"):
        deciding = ["dice = new_row(slot, 4)", "hold_stream(dice, stream)", f"mass = {_spelt(decide, 'part')}"]
        deciding.append("return held_stream(dice), mass")
    if _asks(decide, "transition"):
        deciding.insert(0, "transition = gather(buffers.keys, slot)")
    shared = "buffers, local, q, exploration, weights"
    return LearnerEquations(
        _define(", ".join(parts.FOR_PREPARATION), [f"return {_spelt(prepare, 'part')}"], part=prepare.part),
        _define(f"{shared}, gaps, random_bits, row", appraising, part=appraise.part),
        _define(", ".join(parts.FOR_ERROR), [f"return {_spelt(td_error, 'part')}"], part=td_error.part),
        _define(f"{shared}, mass, prepared, updated, value, lesson, table, slot, stream", deciding, part=decide.part),
    )
