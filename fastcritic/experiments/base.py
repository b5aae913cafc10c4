"""What an experiment is: validated settings, and a lifetime that is a pure function of them, a seed and an index."""

import functools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fastcritic._support.errors import require_memory
from fastcritic._support.validation import Settings
from fastcritic.engine import curve_steps
from fastcritic.engine.workers import Progress, run_tasks, worker_count
from fastcritic.kernels.random import new_stream

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Tables: TypeAlias = Mapping[str, "pd.DataFrame"]
Rate = Annotated[float, Field(gt=0, le=1)]
Discount = Annotated[float, Field(ge=0, lt=1)]
Size = Annotated[float, Field(ge=0, le=1e6)]

_RECORD_BYTES = 20_000  # about what a lifetime's measures and curves take


def setting(default: Any, purpose: str, **limits: Any) -> Any:
    """A field with the text that the command's help shows."""
    return Field(default, description=purpose, **limits)


class RunContext(NamedTuple):
    seed: int
    number: int  # the lifetime's index
    stream: NDArray[np.uint32]  # the words of its random stream, which kernels advance in place
    pulse: Progress

    @classmethod
    def of(cls, seed: int, number: int, pulse: Progress = lambda _: None) -> "RunContext":
        stream = np.zeros(36, np.uint32)[16:20]  # padded, or two threads might fight for one cache line at every draw
        stream[:] = np.concatenate(new_stream(*np.array([[seed], [number]], np.uint64)))
        return cls(seed, number, stream, pulse)

    def unseen(self) -> "RunContext":
        """For work that is not on the experiment's clock."""
        return self._replace(pulse=lambda _: self.pulse(0))

    def stretches(self, total: int, size: int) -> Iterator[tuple[int, int]]:
        """(begin, end) for each call of a kernel. Between calls, progress is shown and Ctrl-C is felt."""
        for begin in range(0, total, max(size, 1)):
            end = min(begin + max(size, 1), total)
            yield begin, end
            self.pulse(end - begin)


class Life(NamedTuple):
    measures: Mapping[str, float]  # NaN where one does not apply, such as the time of an event that never came
    curves: Mapping[str, NDArray[Any]]  # a value for each of the experiment's `ticks`
    learned: Mapping[str, Any]  # what the agent ended with, for figures and further use


class Experiment(Settings):
    """Subclasses add the settings as fields, and implement `duration`, `live` and `draw`."""

    name: ClassVar[str]
    clock: ClassVar[str] = "step"  # the unit of `duration`
    curve_points: ClassVar[int] = 100

    @classmethod
    def lower_is_better(cls, measure: str) -> bool:
        """Which way a measure is better."""
        return not {"error", "gap", "steps"}.isdisjoint(measure.replace("_", " ").split())

    @property
    def headline(self) -> str:
        """The measure that stands for a lifetime where there is room for only one."""
        raise NotImplementedError

    @property
    def duration(self) -> int:
        raise NotImplementedError

    @property
    def label(self) -> str:
        """What sets this variant apart from its baselines."""
        return self.name

    def baselines(self) -> list[dict[str, Any]]:
        """The changes of settings that give the variants to compare with."""
        return []

    def working_bytes(self) -> float:
        """The memory that one lifetime needs while it runs."""
        return 0

    def live(self, birth: RunContext) -> Life:
        raise NotImplementedError

    def details(self, lives: Mapping[str, list[Life]]) -> dict[str, dict[str, Any]]:
        """Tables of its own, as columns, from the lives of each variant."""
        return {}

    def draw(self, tables: Tables, figure: "Figure | None") -> "Figure":
        """From `Findings.tables` alone, so that saved results can be drawn again."""
        raise NotImplementedError

    def to_data(self) -> dict[str, Any]:
        """Plain data that changes whenever a lifetime would: a file or function comes with a hash of it."""
        return self.model_dump()

    @functools.cached_property
    def ticks(self) -> NDArray[np.int64]:
        """When each stretch of a curve ends."""
        return curve_steps(self.duration, min(self.curve_points, self.duration))

    @property
    def spans(self) -> NDArray[np.int64]:
        """How long each stretch of a curve lasts."""
        return np.diff(self.ticks, prepend=0)

    def binned(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """A value for each unit of the clock, as a curve of means."""
        return np.add.reduceat(values, self.ticks - self.spans, dtype=float) / self.spans

    def lives(self, seed: int, indices: range, jobs: int | None = None, progress: Progress | None = None) -> list[Life]:
        workers = min(worker_count(jobs), len(indices))
        require_memory(workers * self.working_bytes() + len(indices) * _RECORD_BYTES, f"The {self.name} experiment")
        lived: dict[int, Life] = {}

        def live(position: int, pulse: Progress) -> None:
            lived[position] = self.live(RunContext.of(seed, indices[position], pulse))
            if position == 0:  # what the others will keep is known only now
                kept = sum(np.asarray(each).nbytes for each in lived[0].learned.values())
                require_memory((len(indices) - 1) * kept, f"Keeping what {len(indices):,} lifetimes learn")

        run_tasks((functools.partial(live, position) for position in range(len(indices))), workers, progress)
        return [lived[position] for position in range(len(indices))]

    def measure(
        self, seed: int, indices: range, jobs: int | None = None, progress: Progress | None = None
    ) -> "pd.DataFrame":
        """One row a lifetime, with `lifetime` and a column for each measure: the work of one cell of a sweep."""
        return measures_table(indices, self.lives(seed, indices, jobs, progress))


def measures_table(indices: range, lives: list[Life]) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame([life.measures for life in lives], dtype=float)
    table.insert(0, "lifetime", indices)
    return table
