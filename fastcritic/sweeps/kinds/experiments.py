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
from fastcritic.sweeps.kinds.base import SEED, Job, Kind, Outcome, Setting, Setup, fields_of, typed


class Trial(Setup):
    lifetimes = LIFETIMES

    def __init__(self, experiment: Experiment, curves: bool, unused: frozenset[str]) -> None:
        self.experiment, self.curves, self.unused = experiment, curves, unused
        self.content = {"experiment": (experiment.name, experiment.to_data(), curves), "seed": 0}
        self.measures = {experiment.headline: pa.float64()}

    def effort(self, dials: Mapping[str, Any], lifetimes: int) -> Any:
        return self.experiment.duration

    def refuse(self, name: str) -> str:
        return f"It is no setting of {self.experiment.name}."


class Experiments(Kind):
    name = "experiments"
    finds_measures = True
    batch_lifetimes = 16  # they share no lanes, and a step may cost a thousand of the engine's

    def __init__(self, given: Mapping[str, Sequence[Any]], folder: Path) -> None:
        super().__init__(given, folder)
        named = functools.partial(resolve_name, "experiment", known=EXPERIMENTS)
        fields = fields_of(*(experiment_type(named(str(name))) for name in given["experiment"]), are_dials=False)
        self.settings = {
            **{name: each._replace(check=functools.partial(self._checked, each)) for name, each in fields.items()},
            "experiment": Setting("experiment", named),
            "curves": typed("curves", bool),
            "seed": SEED,
        }

    def _checked(self, setting: Setting, value: Any) -> Any:
        if setting.name == "domain" and isinstance(value, str | Path) and Path(value).suffix:
            return self.folder / Path(value).expanduser()
        return setting.check(value)

    def setup(self, values: Mapping[str, Any]) -> Trial:
        kind = experiment_type(values["experiment"])
        own = {name: value for name, value in values.items() if name in kind.model_fields}
        unused = frozenset(values.keys() - own.keys() - {"experiment", "curves"})
        own |= {name: str(value) for name, value in own.items() if isinstance(value, Path)}
        return Trial(kind(**own), values.get("curves", False), unused)

    @staticmethod
    def run(jobs: Sequence[Job], threads: int, progress: Progress | None) -> Outcome:
        parts = []
        for trial, dials, indices, _ in jobs:
            lives = trial.experiment.lives(dials.get("seed", 0), indices, threads, progress)
            columns = {
                name: pa.array(
                    values := np.array([life.measures[name] for life in lives], float), mask=np.isnan(values)
                )
                for name in lives[0].measures
            }
            if trial.curves:
                columns["curve_steps"] = pa.array([trial.experiment.ticks] * len(lives))
                for name in lives[0].curves:
                    columns[f"curve_{name}"] = pa.array([life.curves[name].astype(float) for life in lives])
            parts.append(pa.table(columns))
        return Outcome(pa.concat_tables(parts, promote_options="default"))

    @staticmethod
    def trial(job: Job) -> tuple[Outcome, float]:
        return Experiments.run([job._replace(indices=range(1))], 1, None), job.setup.experiment.duration
