"""`fastcritic solve` and `fastcritic describe`: what can be said of a domain without a lifetime in it."""

from typing import Any

import click

from fastcritic.cli import options
from fastcritic.cli.output import show


@click.command()
@click.option("--gamma", metavar="X", help="Discount in [0, 1).  [default: that of the domain's learner]")
@options.together(options.domain, options.steps, options.out, options.as_json)
def solve(as_json: bool, **given: Any) -> None:
    """Give the optimal start value and the ceiling of DOMAIN."""
    from fastcritic.domains import solution

    solved = solution.solve(options.take_domain(given), **given)
    show(solved, solved.to_data, as_json, given["out"])


@click.command()
@click.argument("domain", required=False)
@options.parameters
def describe(**given: Any) -> None:
    """Show the defaults, feature sets and critics of DOMAIN, or of each built-in one.

    DOMAIN is a built-in name, gym:ID, a map (.toml), arrays (.npz) or a table (.csv, .tsv or .parquet).
    """
    from fastcritic.domains import BUILT_IN

    names = [given["domain"]] if given["domain"] else BUILT_IN
    click.echo("\n\n".join(options.take_domain(given | {"domain": name}).description() for name in names))
