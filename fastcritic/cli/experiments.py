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


def _typed(given: dict[str, Any]) -> dict[str, Any]:
    return {name: text for name, text in given.items() if text is not None}


def _command(name: str) -> click.Command:
    @click.command(name, cls=_ExperimentCommand, help=EXPERIMENTS[name].purpose)
    @click.option("--lifetimes", default=str(LIFETIMES), metavar="N", show_default=True, help="For each variant.")
    @click.option("--baselines/--no-baselines", default=True, help="Also run the variants that it is compared with.")
    @options.together(options.seed, options.jobs, options.out, options.as_json, options.quiet)
    def run(as_json: bool, quiet: bool, **given: Any) -> None:
        findings = experiment(name, progress=not quiet, **_typed(given))
        if as_json:
            results = [
                row | {"values": findings.values(row["measure"], row["variant"]).tolist()} for row in findings.rows()
            ]
            heading = {"experiment": name, "settings": findings.experiment.to_data(), "seed": findings.seed}
            options.echo_json(heading | {"results": results, "seconds": findings.seconds})
        else:
            click.echo(f"{findings}\n\nSaved in {given['out']}" if given["out"] else findings)

    return run


@click.command()
@options.domain
@click.argument("demonstrations")
@click.option("--features", metavar="NAME", help="The feature set to put weights on.  [default: the domain's]")
@click.option("--deadline", is_flag=True, help="Each demonstration is one episode that had to end within the horizon.")
@click.option("--horizon", metavar="N", help="Steps planned ahead.  [default: from gamma, or the longest episode]")
@click.option("--gamma", metavar="X", help="Discount.  [default: that of the domain's learner, or 1 with a deadline]")
@click.option("--match", metavar="NAME", help="choices (their likelihood) or features (counts).  [default: choices]")
@click.option("--prior", metavar="X", help="The standard deviation of a normal prior on each weight.  [default: 10]")
@click.option("--iterations", metavar="N", help="The most iterations of the fit.  [default: 1000]")
@click.option("--primed/--no-primed", default=True, help="Start a learner's Q at each state's best value.")
@click.option("--separator", metavar="CHARACTER", help="What stands between columns.  [default: a comma, or a tab]")
@options.together(options.out, options.as_json)
def infer(as_json: bool, **given: Any) -> None:
    """Find the critic for DOMAIN that explains a file of DEMONSTRATIONS.

    The file has the columns state and action, and where needed demonstration, next_state and environment.
    """
    from fastcritic import inverse

    result = inverse.infer(options.take_domain(given), **_typed(given))
    if as_json:
        figures = {name: getattr(result.fit, name) for name in ("objective", "iterations", "converged")}
        options.echo_json({"domain": result.domain.name, "critic": result.critic.to_data(), **figures})
    else:
        click.echo(f"{result}\n\nSaved in {given['out']}" if given["out"] else result)


COMMANDS: list[click.Command] = [*map(_command, EXPERIMENTS), infer]
