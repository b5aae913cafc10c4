"""`fastcritic evaluate`."""

from typing import TYPE_CHECKING, Any

import click

from fastcritic._support.errors import InputError
from fastcritic.cli import options
from fastcritic.domains.critics import baselines, load_critic

if TYPE_CHECKING:
    from fastcritic.domains.finite.domain import FiniteDomain
    from fastcritic.evaluation.report import Report


@click.command()
@click.option(
    "--critic",
    "critics",
    multiple=True,
    metavar="NAME_OR_FILE",
    help="A critic to score; repeat it to compare several.  [default: naive and the hand-made ones]",
)
@click.option(
    "--signal",
    "signals",
    multiple=True,
    metavar="NAME=WEIGHT",
    help="Also score each critic with this signal added; repeat it for a mix. `fastcritic signals` lists them.",
)
@click.option(
    "--lifetimes", metavar="N", help="Lifetimes for each critic.  [default: 120, and more if scores are skewed]"
)
@options.together(options.domain, options.learner, options.steps, options.seed)
@options.together(options.jobs, options.out, options.as_json, options.quiet)
def evaluate(critics: tuple[str, ...], signals: tuple[str, ...], as_json: bool, quiet: bool, **given: Any) -> None:
    """Score critics on the same lifetimes of DOMAIN."""
    from fastcritic.evaluation import comparison

    domain, agent = options.take_domain(given), options.take_learner(given)
    curve_points = None if given["out"] else 0
    report = comparison.evaluate(
        domain,
        _with_signals(domain, critics, signals) if signals else critics or None,
        agent=agent,
        curve_points=curve_points,
        progress=not quiet,
        **given,
    )
    if as_json:
        options.echo_json(report_data(report) | {"seconds": report.seconds})
    else:
        click.echo(f"{report}\n\nSaved in {given['out']}" if given["out"] else report)
    if diverged := [label for label, result in report.results.items() if result.diverged]:
        raise click.ClickException(f"The learner's values overflowed under {', '.join(diverged)}.")


def _with_signals(domain: "FiniteDomain", critics: tuple[str, ...], texts: tuple[str, ...]) -> dict[str, Any]:
    """Each critic as it is, and then with the signals, whose weights replace any that it has for them."""
    from fastcritic.critics.signals import in_order

    try:
        pairs = [(name, float(weight)) for name, _, weight in (text.rpartition("=") for text in texts)]
    except ValueError:
        raise InputError("--signal takes NAME=WEIGHT, such as count=0.1.") from None
    signals = in_order(pairs)
    plain = {name: load_critic(domain, name) for name in critics or baselines(domain)}
    return plain | {f"{name} + signals": each.replace(signals=each.signals | signals) for name, each in plain.items()}


def report_data(report: "Report") -> dict[str, Any]:
    first, *others = report.results
    return {
        "domain": report.domain.name,
        "objective": report.domain.objective,
        "steps": report.steps,
        "seed": report.seed,
        "episodes": report.domain.episodes,
        "ceiling": report.ceiling,
        "ceiling_name": report.domain.ceiling_name,
        "inferred": report.inferred,
        "results": [
            row | {"agent": result.agent.model_dump(), "fitness": result.fitness.tolist()}
            for row, result in zip(report.rows(), report.results.values(), strict=True)
        ],
        "differences": [
            {"critic": label, "baseline": first, **report.difference(label, first)._asdict()} for label in others
        ],
    } | ({"test": report_data(report.test)} if report.test else {})
