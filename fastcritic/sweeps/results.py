"""Reading a sweep's folder, which may still be filling."""

import contextlib
import html
import math
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastcritic._support import formatting
from fastcritic._support.errors import InputError, resolve_name
from fastcritic._support.files import SETTINGS_FILE, write_csv
from fastcritic.evaluation.statistics import Estimate, estimate, estimates
from fastcritic.sweeps.kinds.base import TEST
from fastcritic.sweeps.store import (
    MANIFEST,
    REPORT,
    SUMMARY,
    SeenRows,
    delete_report,
    parts_of,
    read_manifest,
    read_part,
)

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


_ROWS_AT_ONCE, _MOST_SHARES = 2**17, 16
_COSTS = {"error", "gap", "steps"}  # words in the name of a measure
_FLAGS = ("rough", "unsettled")
_STRATA = ("environment", "round_size")  # the columns that an interval takes into account


def label_text(value: Any) -> str:
    if value is None or value != value:
        return ""
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def describe(values: Mapping[str, Any]) -> str:
    """A cell, by its place on each axis that applies."""
    texts = {name: label_text(value) for name, value in values.items()}
    return ", ".join(f"{name} = {text}" for name, text in texts.items() if text) or "the only cell"


def load_sweep(folder: str | os.PathLike[str], *, curves: bool = True) -> "pd.DataFrame":
    """One row a lifetime, in the order of the axes: a column for each, then `lifetime`, `fitness` and the rest."""
    return Results(folder).lifetimes(curves=curves)


class Results:
    """Cells are ranked and drawn by `measure`: fitness, or another column. With `lowest`, less is better,
    as it is by default for an experiment's errors, gaps and steps."""

    def __init__(self, folder: str | os.PathLike[str], measure: str | None = None, lowest: bool | None = None) -> None:
        self.folder = Path(folder).expanduser()
        if (manifest := read_manifest(self.folder)) is None:
            raise InputError(f"{self.folder} holds no sweep: its {MANIFEST} is missing or damaged.")
        self.manifest, self.axes = manifest, {axis["column"]: axis for axis in manifest["axes"]}
        self._most_lifetimes = manifest.get("most_lifetimes", manifest["lifetimes"])
        others = {*manifest["curves"], *_STRATA, *(TEST + name for name in _STRATA)}
        measures = [name for name in manifest["measures"] if name not in others]
        self.measure = resolve_name("measure", measure or measures[0], measures)
        is_cost = manifest["kind"] == "experiments" and not _COSTS.isdisjoint(self.measure.replace("_", " ").split())
        self.lowest = is_cost if lowest is None else lowest

    def _parts(self, columns: list[str]) -> Iterator[pa.Table]:
        """Each lifetime comes once, however often it is stored."""
        seen, needed = SeenRows(self._most_lifetimes), list({*columns, "cell", "lifetime"})
        for path in parts_of(self.folder):
            with contextlib.suppress(FileNotFoundError):  # a run with another spec has just retired it
                if (part := read_part(path, needed)) is None:
                    raise InputError(f"{path} is damaged. Run the sweep again, which repairs it.")
                if self.axes.keys() & set(columns) <= set(part.column_names) and len(part := seen.new_in(part)):
                    for name in set(columns).difference(part.column_names):  # a later cell brought it
                        part = part.append_column(name, pa.nulls(len(part)))
                    yield part.select(columns)

    def _frame(self, parts: list[pa.Table], columns: list[str], *then: str) -> "pd.DataFrame":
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
        """One row a lifetime."""
        measures = [name for name in self.manifest["measures"] if curves or name not in self.manifest["curves"]]
        columns = [*self.axes, "lifetime", *measures, "cell"]
        return self._frame(list(self._parts(columns)), columns, "cell", "lifetime")

    def _strata(self, prefix: str = "") -> list[str]:
        return [prefix + name for name in _STRATA if prefix + name in self.manifest["measures"]]

    def estimates(self, lifetimes: float = math.inf) -> "pd.DataFrame":
        """One row for each cell that has any, from its first so many lifetimes."""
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
        return pd.concat(
            _estimates(rows.filter(share == each), again, self.measure, *strata) for each in np.unique(share)
        )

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
        """One row a cell: the mean with its 95% interval, as `evaluate` gives them, which is `rough` if a few lifetimes
        carry it. Of the `lifetimes` that are in, the measure applied to so many as were `measured`."""
        return self._summary.copy()

    def best(self, top: int = 10) -> "pd.DataFrame":
        """The cells with the best means. One that is still filling is left out, unless all are."""
        cells = self._summary.dropna(subset="mean")
        whole = cells[cells["lifetimes"] >= self.manifest["lifetimes"]]
        return (whole if len(whole) else cells).sort_values("mean", ascending=self.lowest, kind="stable").head(top)

    def curves(self, cells: "pd.DataFrame") -> "pd.DataFrame":
        """The mean fitness so far and its interval, at each noted step, for some rows of the summary."""
        import pandas as pd

        if "curve" not in self.manifest["measures"]:
            raise InputError("This sweep kept no curves: add curve_points = 100 to its spec, say.")
        columns = ["cell", *self._strata(), "curve_steps", "curve"]
        keys = pa.array(cells["cell"].to_numpy(np.int64))
        parts = [part.filter(pc.is_in(part["cell"], keys)) for part in self._parts(columns)]
        rows = []
        for cell, lives in pa.concat_tables(parts).to_pandas().dropna(subset="curve").groupby("cell"):
            round_size = int(lives["round_size"].fillna(0).iloc[0]) if "round_size" in lives else 0
            for step, values in zip(lives["curve_steps"].iloc[0], np.stack(lives["curve"].tolist()).T, strict=True):
                rows.append((cell, step, *estimate(values, lives["environment"].to_numpy(), round_size)))
        return pd.DataFrame(rows, columns=["cell", "step", *Estimate._fields])

    def figures(self, make: Any = None) -> dict[str, "Figure"]:
        """Those of "best", "sensitivity", "heatmaps" and "curves" that the axes allow. `make` gives blank ones."""
        from fastcritic.sweeps import figures

        return figures.all_of(self, make or (lambda: None))

    def save(self, folder: str | os.PathLike[str] | None = None) -> list[Path]:
        """Write summary.csv and the figures, by default to the sweep's own folder `report`."""
        from fastcritic import plot

        target = self.folder / REPORT if folder is None else Path(folder).expanduser()
        if (target / SETTINGS_FILE).exists():
            raise InputError(f"{target} holds another run's results. Choose another folder.")
        if folder is None:
            delete_report(self.folder)  # another measure may have had other figures
        write_csv(target / SUMMARY, self._summary)
        drawn = self.figures(plot.blank)
        for name, figure in drawn.items():
            plot.save(figure, target / f"{name}.png")
        return [target / SUMMARY, *(target / f"{name}.png" for name in drawn)]

    def heading(self) -> str:
        cells, each, counts = self.manifest["cells"], self.manifest["lifetimes"], self._summary["lifetimes"]
        text, stored = f"{self.folder}: {cells:,} cells of {each:,} lifetimes", int(counts.clip(upper=each).sum())
        if more := int((counts > each).sum()):
            text += f"; {more:,} with skewed scores have up to {counts.max():,}"
        if stored < cells * each:
            text += f"; {stored:,} of the {cells * each:,} lifetimes are in"
        if diverged := int((self._summary["diverged"] > 0).sum()):
            text += f"; {diverged:,} of the cells diverged"
        return f"{text}. {formatting.inferences(self.manifest.get('inferred', {}))}".strip()

    def table(self, top: int = 10, as_html: bool = False) -> str:
        best = self.best(top)
        if best.empty:
            return ""
        size, rows = best["mean"].abs().max(), []
        for rank, cell in enumerate(best.to_dict("records"), 1):
            found = Estimate(*(cell[name] for name in Estimate._fields))
            interval = formatting.interval(found, size) + (formatting.ROUGH if cell["rough"] else "")
            rows.append(
                {"rank": str(rank)}
                | {name: label_text(cell[name]) for name in self.axes}
                | {self.measure: formatting.number(found.mean, size), "95% interval": interval}
                | ({"cell": str(cell["cell"])} if self.manifest["kind"] == "searches" else {})
            )
        return formatting.table(rows, as_html) + (f"\n\n{formatting.ROUGH_NOTE}" if best["rough"].any() else "")

    def __repr__(self) -> str:
        return f"{self.heading()}\n\n{self.table()}".strip()

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self.heading())}</p>{self.table(as_html=True)}"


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
