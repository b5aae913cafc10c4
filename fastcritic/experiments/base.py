"""What an experiment is: validated settings, and a lifetime that is a pure function of them, a seed and an index."""

import fnmatch
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fastcritic._support.errors import require_memory
from fastcritic._support.validation import Settings
from fastcritic.engine import Progress, curve_steps, run_tasks, worker_count
from fastcritic.kernels.random import new_stream

if TYPE_CHECKING:
    import pandas as pd

Params = TypeVar("Params", bound=NamedTuple)
Rate = Annotated[float, Field(gt=0, le=1)]
Discount = Annotated[float, Field(ge=0, lt=1)]
Size = Annotated[float, Field(ge=0, le=1e6)]

_RECORD_BYTES = 20_000  # about what a lifetime's measures and curves take


def setting(default: Any, purpose: str, **limits: Any) -> Any:
    """A field with the text that the command's help shows."""
    return Field(default, description=purpose, **limits)


class RunContext(NamedTuple):
    """What one lifetime is given besides its settings."""

    seed: int
    number: int  # the lifetime's index
    stream: NDArray[np.uint32]  # the words of its random stream, which kernels advance in place
    progress: Progress  # counts work that is done, and raises if the run was cancelled

    @classmethod
    def of(cls, seed: int, number: int, progress: Progress = lambda _: None) -> "RunContext":
        """The context of lifetime `number`, with its random stream at the start."""
        stream = np.zeros(36, np.uint32)[16:20]  # padded, or two threads might fight for one cache line at every draw
        stream[:] = np.concatenate(new_stream(*np.array([[seed], [number]], np.uint64)))
        return cls(seed, number, stream, progress)

    def uncounted(self) -> "RunContext":
        """The same context for work that is not part of `duration`: it can be cancelled, but counts no progress."""
        return self._replace(progress=lambda _: self.progress(0))

    def chunks(self, total: int, size: int) -> Iterator[tuple[int, int]]:
        """(begin, end) for each call of a kernel. Between calls, progress is shown and Ctrl-C takes effect."""
        for begin in range(0, total, max(size, 1)):
            end = min(begin + max(size, 1), total)
            yield begin, end
            self.progress(end - begin)


class LifetimeResult(NamedTuple):
    """What one lifetime of an experiment gives.

    Attributes:
        measures: Numbers by name. NaN where one does not apply, such as the time of an event that never came.
        curves: By name, a value for each of the experiment's `ticks`.
        learned: What the agent ended with, by name.
    """

    measures: Mapping[str, float]
    curves: Mapping[str, NDArray[Any]]
    learned: Mapping[str, Any]


class Experiment(Settings):
    """An experiment's settings. Subclasses add them as fields, and implement `label` and `run_lifetime`.

    Each measure is listed in one of `lower_better`, `higher_better` and `descriptive`, where * stands for any text.

    Attributes:
        name: Its key in `EXPERIMENTS`.
        clock: The unit of `duration`.
        curve_points: The most points on a curve.
        headline: The measure that stands for a lifetime where there is room for only one.
        lower_better: The measures of which less is better.
        higher_better: The measures of which more is better.
        descriptive: The measures that are better neither way.
        baselines: The changes of settings that give the variants to compare with.
    """

    name: ClassVar[str]
    clock: ClassVar[str] = "step"
    curve_points: ClassVar[int] = 100
    headline: ClassVar[str]
    lower_better: ClassVar[Sequence[str]] = ()
    higher_better: ClassVar[Sequence[str]] = ()
    descriptive: ClassVar[Sequence[str]] = ()
    baselines: ClassVar[Sequence[Mapping[str, Any]]]

    @classmethod
    def lower_is_better(cls, measure: str) -> bool:
        """Say which way a measure is better.

        Args:
            measure: Its name.

        Returns:
            Whether the experiment lists it in `lower_better`.
        """
        return any(fnmatch.fnmatchcase(measure, pattern) for pattern in cls.lower_better)

    @property
    def duration(self) -> int:
        """The length of a lifetime: by default the setting that counts the `clock`, such as `steps`."""
        return getattr(self, f"{self.clock}s")

    @property
    def label(self) -> str:
        """What sets this variant apart from its baselines."""
        raise NotImplementedError

    def _params(self, kind: type[Params], **computed: Any) -> Params:
        """A kernel's parameters. Those that are not `computed` are the settings of the same names."""
        return kind._make(computed[name] if name in computed else getattr(self, name) for name in kind._fields)

    def working_bytes(self) -> float:
        """Estimate the memory that one lifetime needs while it runs.

        Returns:
            A number of bytes.
        """
        return 0

    def run_lifetime(self, context: RunContext) -> LifetimeResult:
        """Simulate one lifetime.

        Args:
            context: Its seed, index and random stream.

        Returns:
            Its measures, curves and what it learned.
        """
        raise NotImplementedError

    def details(self, lives: Mapping[str, list[LifetimeResult]]) -> dict[str, dict[str, Any]]:
        """Make the tables that are particular to this experiment.

        Args:
            lives: The lifetimes of each variant, by label.

        Returns:
            Each table's columns, by the table's name.
        """
        return {}

    def to_data(self) -> dict[str, Any]:
        """Identify the settings in a stored run.

        Returns:
            Plain data that changes whenever a lifetime would: a file or function comes with a hash of it.
        """
        return self.model_dump()

    @functools.cached_property
    def ticks(self) -> NDArray[np.int64]:
        """When each bin of a curve ends."""
        return curve_steps(self.duration, min(self.curve_points, self.duration))

    @property
    def bin_widths(self) -> NDArray[np.int64]:
        """How long each bin of a curve lasts."""
        return np.diff(self.ticks, prepend=0)

    def binned(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Average over each bin of a curve.

        Args:
            values: One for each unit of the clock.

        Returns:
            A mean for each of the `ticks`.
        """
        return np.add.reduceat(values, self.ticks - self.bin_widths, dtype=float) / self.bin_widths

    def lives(
        self, seed: int, indices: range, jobs: int | None = None, progress: Progress | None = None
    ) -> list[LifetimeResult]:
        """Simulate lifetimes in parallel.

        Args:
            seed: With a lifetime's index, it fixes the random stream.
            indices: The lifetimes to run.
            jobs: Threads. By default, one for each CPU.
            progress: Called with each count of `clock` units that are done.

        Returns:
            A result for each index, in order.
        """
        workers = min(worker_count(jobs), len(indices))
        require_memory(workers * self.working_bytes() + len(indices) * _RECORD_BYTES, f"The {self.name} experiment")
        results: dict[int, LifetimeResult] = {}

        def run(position: int, advance: Progress) -> None:
            results[position] = self.run_lifetime(RunContext.of(seed, indices[position], advance))
            if position == 0:  # what the others will keep is known only now
                kept = sum(np.asarray(each).nbytes for each in results[0].learned.values())
                require_memory((len(indices) - 1) * kept, f"Keeping what {len(indices):,} lifetimes learn")

        run_tasks((functools.partial(run, position) for position in range(len(indices))), workers, progress)
        return [results[position] for position in range(len(indices))]

    def measure(
        self, seed: int, indices: range, jobs: int | None = None, progress: Progress | None = None
    ) -> "pd.DataFrame":
        """Simulate lifetimes, and tabulate their measures.

        Args:
            seed: With a lifetime's index, it fixes the random stream.
            indices: The lifetimes to run.
            jobs: Threads. By default, one for each CPU.
            progress: Called with each count of `clock` units that are done.

        Returns:
            One row a lifetime, with `lifetime` and a column for each measure.
        """
        return measures_table(indices, self.lives(seed, indices, jobs, progress))


def measures_table(indices: range, results: list[LifetimeResult]) -> "pd.DataFrame":
    """One row a lifetime, with its index and a column for each measure."""
    import pandas as pd

    index = pd.Index(indices, name="lifetime")
    return pd.DataFrame([result.measures for result in results], index, dtype=float).reset_index()
