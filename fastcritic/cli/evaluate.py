"""`fastcritic evaluate`."""

from typing import TYPE_CHECKING, Any

import click

from fastcritic.cli import options

if TYPE_CHECKING:
    from fastcritic.report import Report


@click.command()
@click.option(
    "--critic",
    "critics",
    multiple=True,
    metavar="NAME_OR_FILE",
    help="A critic to score; repeat it to compare several.  [default: naive and the hand-made ones]",
)
@click.option("--lifetimes", metavar="N", help="Lifetimes for each critic.  [default: 120]")
@options.together(options.domain, options.learner, options.steps, options.seed)
@options.together(options.jobs, options.out, options.as_json, options.quiet)
def evaluate(critics: tuple[str, ...], as_json: bool, quiet: bool, **given: Any) -> None:
    """Score critics on the same lifetimes of DOMAIN."""
    from fastcritic import evaluation

    domain, agent = options.take_domain(given), options.take_learner(given)
    curve_points = None if given["out"] else 0
    report = evaluation.evaluate(
        domain, critics or None, agent=agent, curve_points=curve_points, progress=not quiet, **given
    )
    if as_json:
        options.echo_json(report_data(report) | {"seconds": report.seconds})
    else:
        click.echo(f"{report}\n\nSaved in {given['out']}" if given["out"] else report)
    if diverged := [label for label, result in report.results.items() if result.diverged]:
        raise click.ClickException(f"The learner's values overflowed under {', '.join(diverged)}.")


def report_data(report: "Report") -> dict[str, Any]:
    first, *others = report.results
    return {
        "domain": report.domain.name,
        "objective": report.domain.objective,
        "steps": report.steps,
        "seed": report.seed,
        "ceiling": report.ceiling,
        "results": [
            row | {"agent": result.agent.model_dump(), "fitness": result.fitness.tolist()}
            for row, result in zip(report.rows(), report.results.values(), strict=True)
        ],
        "differences": [
            {"critic": label, "baseline": first, **report.difference(label, first)._asdict()} for label in others
        ],
    } | ({"test": report_data(report.test)} if report.test else {})
