"""Reading a sweep's folder, which may still be filling."""

import contextlib
import math
import os
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastcritic._support import formatting
from fastcritic._support.errors import InputError, resolve_name
from fastcritic._support.files import SETTINGS_FILE, replacing, write_csv
from fastcritic._support.results import LATEX, LATEX_FILE, Block, Displayed, checked_formats, latex_text, plain_text
from fastcritic.evaluation.statistics import Estimate, estimate_rows, estimates
from fastcritic.experiments import experiment_type
from fastcritic.sweeps import store
from fastcritic.sweeps.axes import label_text
from fastcritic.sweeps.kinds.base import TEST
from fastcritic.sweeps.spec import experiments_in

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


_ROWS_AT_ONCE, _MOST_SHARES = 2**17, 16
_FLAGS = ("rough", "unsettled")
_STRATA = ("environment", "round_size")  # the columns that an interval takes into account


def load_sweep(folder: str | os.PathLike[str], *, curves: bool = True) -> "pd.DataFrame":
    """Read the rows of a sweep, which may still be running.

    Args:
        folder: The sweep's `out`.
        curves: Whether to include any columns of curves.

    Returns:
        One row a lifetime, in the order of the axes: a column for each, then `lifetime`, `fitness` and the rest.
    """
    return Results(folder).lifetimes(curves=curves)


class Results(Displayed):
    """The tables and figures of a sweep's folder.

    Args:
        folder: The sweep's `out`.
        measure: The column by which cells are ranked and drawn. By default fitness, or an experiment's main measure.
        lowest: Whether less is better. By default it is only for a measure of which the experiment says so.
    """

    def __init__(self, folder: str | os.PathLike[str], measure: str | None = None, lowest: bool | None = None) -> None:
        self.folder = Path(folder).expanduser()
        if (manifest := store.read_manifest(self.folder)) is None:
            raise InputError(f"{self.folder} holds no sweep: its {store.MANIFEST} is missing or damaged.")
        self.manifest, self.axes = manifest, {axis["column"]: axis for axis in manifest["axes"]}
        self._most_lifetimes = manifest.get("most_lifetimes", manifest["lifetimes"])
        others = {*manifest["curves"], *_STRATA, *(TEST + name for name in _STRATA)}
        measures = [name for name in manifest["measures"] if name not in others]
        self.measure = resolve_name("measure", measure or measures[0], measures)
        if lowest is None:
            experiments = experiments_in(manifest.get("spec", {})) if manifest["kind"] == "experiments" else []
            lowest = any(experiment_type(name).lower_is_better(self.measure) for name in experiments)
        self.lowest = lowest

    def _parts(self, columns: list[str]) -> Iterator[pa.Table]:
        """Some columns of each part file. Each lifetime comes once, however often it is stored."""
        seen, needed = store.SeenRows(self._most_lifetimes), list({*columns, "cell", "lifetime"})
        for path in store.parts_of(self.folder):
            with contextlib.suppress(FileNotFoundError):  # a run with another spec has just retired it
                if (part := store.read_part(path, needed)) is None:
                    raise InputError(f"{path} is damaged. Run the sweep again, which repairs it.")
                if self.axes.keys() & set(columns) <= set(part.column_names) and len(part := seen.new_in(part)):
                    for name in set(columns).difference(part.column_names):  # a later cell brought it
                        part = part.append_column(name, pa.nulls(len(part)))
                    yield part.select(columns)

    def _frame(self, parts: list[pa.Table], columns: list[str], *then: str) -> "pd.DataFrame":
        """The parts as one table, sorted by the axes and `then` by other columns."""
        import pandas as pd

        if not parts:
            return pd.DataFrame(columns=columns)
        table = pa.concat_tables(parts, promote_options="default")
        ranks = {name: table[name] for name in (*self.axes, *then)}
        for name, axis in self.axes.items():
            if axis["order"]:
                ranks[name] = pc.index_in(table[name], pa.array(axis["order"]))
        order = pc.sort_indices(pa.table(ranks), [(name, "ascending") for name in ranks])
        return table.take(order).to_pandas()

    def lifetimes(self, *, curves: bool = True) -> "pd.DataFrame":
        """Read the rows.

        Args:
            curves: Whether to include any columns of curves.

        Returns:
            One row a lifetime, as `load_sweep` gives them.
        """
        measures = [name for name in self.manifest["measures"] if curves or name not in self.manifest["curves"]]
        columns = [*self.axes, "lifetime", *measures, "cell"]
        return self._frame(list(self._parts(columns)), columns, "cell", "lifetime")

    def _strata(self, prefix: str = "") -> list[str]:
        return [prefix + name for name in _STRATA if prefix + name in self.manifest["measures"]]

    def estimates(self, lifetimes: float = math.inf) -> "pd.DataFrame":
        """Estimate each cell's mean from its first lifetimes.

        Args:
            lifetimes: How many to use. By default, all.

        Returns:
            One row for each cell that has any: the columns of `summary` without the axes, and whether the scores
            are so skewed that the estimate is `unsettled`.
        """
        import pandas as pd

        strata = self._strata(TEST if self.measure == f"{TEST}fitness" else "")
        parts = self._parts(["cell", "lifetime", self.measure, *strata])
        values = [part.filter(part["lifetime"].to_numpy() < lifetimes).drop_columns("lifetime") for part in parts]
        if not sum(map(len, values)):
            return pd.DataFrame(columns=[*Estimate._fields, *_FLAGS, "lifetimes", "measured", "diverged", "cell"])
        rows, values = pa.concat_tables(values, promote_options="default"), []
        again = lifetimes > self.manifest["lifetimes"]
        n_shares = min(math.ceil(len(rows) / _ROWS_AT_ONCE), _MOST_SHARES)  # of the cells, to bound the memory
        share = np.concatenate([(keys.to_numpy() % n_shares).astype(np.int8) for keys in rows["cell"].chunks])
        shares = (rows.filter(share == each) for each in np.unique(share))
        return pd.concat(_estimates(some, again, self.measure, *strata) for some in shares)

    @cached_property
    def _summary(self) -> "pd.DataFrame":
        found = self.estimates().drop(columns="unsettled")
        pa.default_memory_pool().release_unused()
        columns = [*self.axes, "cell"]
        labels = [part.take(np.unique(part["cell"], return_index=True)[1]) for part in self._parts(columns)]
        cells = self._frame(labels, columns, "cell").drop_duplicates("cell")
        pa.default_memory_pool().release_unused()
        summary = cells.merge(found, on="cell")
        summary["cell"] = summary.pop("cell")
        return summary

    def summary(self) -> "pd.DataFrame":
        """Summarize the measure in each cell.

        Returns:
            One row a cell: the mean with its 95% interval, as `evaluate` gives them, which is `rough` if a few
            lifetimes carry it. `lifetimes` counts those that are stored, and `measured` those that have the measure.
        """
        return self._summary.copy()

    def best(self, top: int = 10) -> "pd.DataFrame":
        """The cells with the best means. One that is still filling is left out, unless all are.

        Args:
            top: How many.

        Returns:
            Rows of `summary`, best first.
        """
        cells = self._summary.dropna(subset="mean")
        whole = cells[cells["lifetimes"] >= self.manifest["lifetimes"]]
        return (whole if len(whole) else cells).sort_values("mean", ascending=self.lowest, kind="stable").head(top)

    def curves(self, cells: "pd.DataFrame") -> "pd.DataFrame":
        """The learning curves of some cells, if the spec has `curve_points`.

        Args:
            cells: Rows of `summary` or `best`.

        Returns:
            One row for each cell and recorded step: the mean fitness so far, and its 95% interval.
        """
        import pandas as pd

        if "curve" not in self.manifest["measures"]:
            raise InputError("This sweep kept no curves: add curve_points = 100 to its spec, say.")
        columns = ["cell", *self._strata(), "curve_steps", "curve"]
        keys = pa.array(cells["cell"].to_numpy(np.int64))
        parts = [part.filter(pc.is_in(part["cell"], keys)) for part in self._parts(columns)]
        rows = []
        for cell, lives in pa.concat_tables(parts).to_pandas().dropna(subset="curve").groupby("cell"):
            round_size = int(lives["round_size"].fillna(0).iloc[0]) if "round_size" in lives else 0
            found = estimate_rows(np.stack(lives["curve"].tolist()).T, lives["environment"].to_numpy(), round_size)
            rows += [(cell, step, *found.at(point)) for point, step in enumerate(lives["curve_steps"].iloc[0])]
        return pd.DataFrame(rows, columns=["cell", "step", *Estimate._fields])

    def figures(self, make: "Callable[[], Figure] | None" = None) -> dict[str, "Figure"]:
        """Draw the results.

        Args:
            make: Gives a blank figure, as `fc.plot.blank` does. By default, pyplot makes them.

        Returns:
            Those of "best", "sensitivity", "heatmaps" and "curves" that the axes allow, by name.
        """
        from fastcritic.sweeps import figures

        if (ranked := self.best(len(self._summary))).empty:
            return {}
        curves = self.curves(figures.spread(ranked)) if "curve" in self.manifest["measures"] else None
        data = figures.FigureData(self._summary, ranked, curves, self.axes, self.measure, self.lowest)
        return figures.all_of(data, make)

    def save(
        self, folder: str | os.PathLike[str] | None = None, formats: Sequence[str] = (), top: int = 10
    ) -> list[Path]:
        """Write summary.csv and the figures.

        Args:
            folder: Where to. By default, the folder `report` within the sweep's own.
            formats: Any of "pdf" and "svg", for a copy of each figure, and "tex", for the best cells as LaTeX.
            top: How many cells that table lists.

        Returns:
            The files that were written.
        """
        from fastcritic import plot

        formats = checked_formats(formats)
        target = self.folder / store.REPORT if folder is None else Path(folder).expanduser()
        if (target / SETTINGS_FILE).exists():
            raise InputError(f"{target} holds another run's results. Choose another folder.")
        if folder is None:
            store.delete_report(self.folder)  # another measure may have had other figures
        write_csv(target / store.SUMMARY, self._summary)
        written = [target / store.SUMMARY]
        for name, figure in self.figures(plot.blank).items():
            for ending in ("png", *(each for each in formats if each != LATEX)):
                written.append(target / f"{name}.{ending}")
                plot.save(figure, written[-1])
        if LATEX in formats:
            written.append(target / LATEX_FILE)
            with replacing(written[-1]) as scratch:
                scratch.write_text(latex_text([self.heading(), *self._ranking(top)]), encoding="utf-8")
        return written

    def heading(self) -> str:
        """Describe the sweep.

        Returns:
            A line on its size, how much of it is stored, and how many cells diverged.
        """
        cells, each = self.manifest["cells"], self.manifest["lifetimes"]
        counts = self._summary["lifetimes"]
        text, stored = f"{self.folder}: {cells:,} cells of {each:,} lifetimes", int(counts.clip(upper=each).sum())
        if more := int((counts > each).sum()):
            text += f"; {more:,} with skewed scores have up to {counts.max():,}"
        if stored < cells * each:
            text += f"; {stored:,} of the {cells * each:,} lifetimes are in"
        if diverged := int((self._summary["diverged"] > 0).sum()):
            text += f"; {diverged:,} of the cells diverged"
        return f"{text}. {formatting.inferences(self.manifest.get('inferred', {}))}".strip()

    def table(self, top: int = 10) -> str:
        """List the best cells.

        Args:
            top: How many.

        Returns:
            A table as text, which is empty if no cell has a mean.
        """
        return plain_text(self._ranking(top))

    def _blocks(self) -> list[Block]:
        return [self.heading(), *self._ranking(10)]

    def _ranking(self, top: int) -> list[Block]:
        """A table of the best cells, and a note if any interval is rough."""
        best = self.best(top)
        size, rows = best["mean"].abs().max(), []
        for rank, cell in enumerate(best.to_dict("records"), 1):
            interval = formatting.interval(cell["ci_low"], cell["ci_high"], size)
            interval += formatting.ROUGH if cell["rough"] else ""
            rows.append(
                {"rank": str(rank)}
                | {name: label_text(cell[name]) for name in self.axes}
                | {self.measure: formatting.number(cell["mean"], size), "95% interval": interval}
                | ({"cell": str(cell["cell"])} if self.manifest["kind"] == "searches" else {})
            )
        return [rows, formatting.ROUGH_NOTE if best["rough"].any() else ""]


def _estimates(rows: pa.Table, again: bool, measure: str, strata: str = "", round_sizes: str = "") -> "pd.DataFrame":
    """One row for each cell."""
    import pandas as pd

    keys, cell, stored = np.unique(rows["cell"].to_numpy(), return_inverse=True, return_counts=True)
    if rows[measure].null_count:
        applies = rows[measure].is_valid()
        cell, rows = cell[applies.to_numpy()], rows.filter(applies)
    values, round_size = rows[measure].to_numpy().astype(float), np.zeros(len(keys), np.int64)
    if round_sizes:
        round_size[cell] = rows[round_sizes].fill_null(0).to_numpy()
    found = estimates(values, cell, rows[strata].to_numpy() if strata else np.zeros_like(cell), round_size)
    return pd.DataFrame({name: getattr(found, name) for name in Estimate._fields}).assign(
        rough=found.rough,
        unsettled=found.unsettled(again),
        lifetimes=stored,
        measured=np.bincount(cell, minlength=len(keys)),
        diverged=np.bincount(cell[~np.isfinite(values)], minlength=len(keys)),
        cell=keys,
    )
