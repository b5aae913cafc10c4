"""A command for each experiment, with an option for each of its settings."""

import functools
from typing import Any

import click

from fastcritic.cli import options
from fastcritic.cli.output import show
from fastcritic.experiments import EXPERIMENTS, LIFETIMES, experiment_type


def _option(name: str, field: Any) -> click.Option:
    """The option for one field of an experiment's settings."""
    default = field.default
    shown = "" if default is None else f"  [default: {str(default).lower()}]"
    kinds = {bool: "BOOL", int: "N", float: "X"}
    metavar = (field.json_schema_extra or {}).get("metavar") or kinds.get(type(default), "NAME")
    return click.Option([f"--{name.replace('_', '-')}"], metavar=metavar, help=field.description + shown)


class _ExperimentCommand(click.Command):
    """Its settings are looked up only when it is run or asked for help, since that imports Numba."""

    @functools.cached_property
    def _settings(self) -> list[click.Parameter]:
        return [_option(*item) for item in experiment_type(str(self.name)).model_fields.items()]

    def get_params(self, context: click.Context) -> list[click.Parameter]:
        return [*self._settings, *super().get_params(context)]


def _as_data(name: str, findings: Any) -> dict[str, Any]:
    results = [row | {"values": findings.values(row["measure"], row["variant"]).tolist()} for row in findings.rows()]
    heading = {"experiment": name, "settings": findings.experiment.to_data(), "seed": findings.seed}
    return heading | {"results": results, "seconds": findings.seconds}


def _command(name: str) -> click.Command:
    @click.command(name, cls=_ExperimentCommand, help=EXPERIMENTS[name].purpose)
    @click.option("--lifetimes", default=str(LIFETIMES), metavar="N", show_default=True, help="For each variant.")
    @click.option("--baselines/--no-baselines", default=True, help="Also run the variants that it is compared with.")
    @options.together(options.seed, options.jobs, options.out, options.as_json, options.quiet)
    def run(as_json: bool, quiet: bool, **given: Any) -> None:
        from fastcritic.experiments.findings import experiment

        findings = experiment(name, progress=not quiet, **options.typed(given))
        show(findings, lambda: _as_data(name, findings), as_json, given["out"])

    return run


COMMANDS = [_command(name) for name in EXPERIMENTS]
