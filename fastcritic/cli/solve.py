"""`fastcritic solve` and `fastcritic describe`: what can be said of a domain without a lifetime in it."""

from typing import Any

import click

from fastcritic.cli import options
from fastcritic.cli.output import show


@click.command()
@click.option("--gamma", metavar="X", help="Discount in [0, 1].  [default: the learner's; 1 with --horizon]")
@click.option("--horizon", metavar="N", help="Count only so many steps.  [default: all, until a terminal one]")
@click.option("--ceiling", is_flag=True, help="Find the ceiling however long it takes.")
@options.together(options.domain, options.steps, options.out, options.as_json)
def solve(as_json: bool, **given: Any) -> None:
    """Give the optimal values, an optimal policy and the ceiling of DOMAIN."""
    from fastcritic.domains import solution

    solved = solution.solve(options.take_domain(given), **given)
    show(solved, solved.to_data, as_json, given["out"])


@click.command()
@click.argument("domain", required=False)
@options.parameters
def describe(**given: Any) -> None:
    """Show the defaults, feature sets and critics of DOMAIN, or of each built-in one.

    DOMAIN is a built-in name, gym:ID, gym:MODULE:ID, a map (.toml or .map), arrays (.npz or .mat) or a table (.csv,
    .tsv, .xlsx or .parquet).
    """
    from fastcritic.domains import BUILT_IN

    names = [given["domain"]] if given["domain"] else BUILT_IN
    click.echo("\n\n".join(options.take_domain(given | {"domain": name}).description() for name in names))
