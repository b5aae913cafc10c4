"""A cell that is one setting of an experiment, such as curiosity in the playground. It has no domain or critic."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fastcritic._support.errors import resolve_name
from fastcritic.engine import Progress
from fastcritic.experiments import EXPERIMENTS, LIFETIMES, experiment_type
from fastcritic.experiments.base import Experiment
from fastcritic.sweeps.kinds import base
from fastcritic.sweeps.kinds.base import CellKind, CellTemplate, Chunk, Measurements, SpecSetting, fields_of


class ExperimentTemplate(CellTemplate):
    """An experiment with all of its settings. Only the seed can be overridden."""

    lifetimes = LIFETIMES

    def __init__(self, experiment: Experiment, curves: bool, unused: frozenset[str]) -> None:
        self.experiment, self.curves, self.unused = experiment, curves, unused
        self.content = {"experiment": (experiment.name, experiment.to_data(), curves), "seed": 0}
        self.measures = {experiment.headline: pa.float64()}

    def effort(self, overrides: Mapping[str, Any], lifetimes: int) -> Any:
        return self.experiment.duration

    def why_unused(self, name: str) -> str:
        return f"It is no setting of {self.experiment.name}."


class ExperimentCells(CellKind):
    """The cells of a spec that has the key `experiment`."""

    name = "experiments"
    finds_measures = True
    batch_lifetimes = 16  # they share no lanes, and a step may cost a thousand of the engine's

    def __init__(self, given: Mapping[str, Sequence[Any]], folder: Path) -> None:
        super().__init__(given, folder)
        named = functools.partial(resolve_name, "experiment", known=EXPERIMENTS)
        fields = fields_of(*(experiment_type(named(str(name))) for name in given["experiment"]), are_overrides=False)
        self.settings = {
            **{name: each._replace(check=functools.partial(self._checked, each)) for name, each in fields.items()},
            "experiment": SpecSetting("experiment", named),
            "curves": base.typed("curves", bool),
            "seed": base.SEED,
        }

    def _checked(self, setting: SpecSetting, value: Any) -> Any:
        if setting.name == "domain" and isinstance(value, str | Path) and Path(value).suffix:
            return self.folder / Path(value).expanduser()
        return setting.check(value)

    def template(self, values: Mapping[str, Any]) -> ExperimentTemplate:
        kind = experiment_type(values["experiment"])
        own = {name: value for name, value in values.items() if name in kind.model_fields}
        unused = frozenset(values.keys() - own.keys() - {"experiment", "curves"})
        own |= {name: str(value) for name, value in own.items() if isinstance(value, Path)}
        return ExperimentTemplate(kind(**own), values.get("curves", False), unused)

    @staticmethod
    def run(chunks: Sequence[Chunk], threads: int, progress: Progress | None) -> Measurements:
        parts = []
        for chunk in chunks:
            experiment = chunk.template.experiment
            lives = experiment.lives(chunk.overrides.get("seed", 0), chunk.indices, threads, progress)
            measures = {name: np.array([life.measures[name] for life in lives], float) for name in lives[0].measures}
            columns = {name: pa.array(values, mask=np.isnan(values)) for name, values in measures.items()}
            if chunk.template.curves:
                columns["curve_steps"] = pa.array([experiment.ticks] * len(lives))
                for name in lives[0].curves:
                    columns[f"curve_{name}"] = pa.array([life.curves[name].astype(float) for life in lives])
            parts.append(pa.table(columns))
        return Measurements(pa.concat_tables(parts, promote_options="default"))

    @staticmethod
    def timing_run(chunk: Chunk) -> tuple[Measurements, float]:
        return ExperimentCells.run([chunk._replace(indices=range(1))], 1, None), chunk.template.experiment.duration
