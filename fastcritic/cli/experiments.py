"""A command for each experiment, with an option for each of its settings."""

import functools
from typing import Any

import click

from fastcritic.cli import options
from fastcritic.experiments import EXPERIMENTS, LIFETIMES, experiment, experiment_type


def _option(name: str, field: Any) -> click.Option:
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


def _command(name: str) -> click.Command:
    @click.command(name, cls=_ExperimentCommand, help=EXPERIMENTS[name].purpose)
    @click.option("--lifetimes", default=str(LIFETIMES), metavar="N", show_default=True, help="For each variant.")
    @click.option("--baselines/--no-baselines", default=True, help="Also run the variants that it is compared with.")
    @options.together(options.seed, options.jobs, options.out, options.as_json, options.quiet)
    def run(as_json: bool, quiet: bool, **given: Any) -> None:
        findings = experiment(
            name, progress=not quiet, **{key: text for key, text in given.items() if text is not None}
        )
        if as_json:
            results = [
                row | {"values": findings.values(row["measure"], row["variant"]).tolist()} for row in findings.rows()
            ]
            heading = {"experiment": name, "settings": findings.experiment.to_data(), "seed": findings.seed}
            options.echo_json(heading | {"results": results, "seconds": findings.seconds})
        else:
            click.echo(f"{findings}\n\nSaved in {given['out']}" if given["out"] else findings)

    return run


COMMANDS: list[click.Command] = [*map(_command, EXPERIMENTS)]
