"""`fastcritic infer`."""

from typing import Any

import click

from fastcritic.cli import options
from fastcritic.cli.output import show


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
@click.option("--separator", metavar="CHARACTER", help="What stands between columns.  [default: a comma, tab, ; or |]")
@options.together(options.out, options.as_json)
def infer(as_json: bool, **given: Any) -> None:
    """Find the critic for DOMAIN that explains a file of DEMONSTRATIONS.

    The file has the columns state and action, and where needed demonstration, next_state and environment.
    """
    from fastcritic import inverse

    result = inverse.infer(options.take_domain(given), **options.typed(given))
    fit = {name: getattr(result.fit, name) for name in ("objective", "iterations", "converged")}
    data = {"domain": result.domain.name, "critic": result.critic.to_data(), **fit}
    show(result, lambda: data, as_json, given["out"])
