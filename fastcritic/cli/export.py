"""`fastcritic export`."""

from typing import Any

import click

from fastcritic.cli import options


@click.command()
@click.option(
    "--critic", required=True, metavar="NAME_OR_FILE", help="A critic's name, its file or its results folder."
)
@click.option("--out", required=True, metavar="FILE", help="Ends in .py for a function, .tex for a table, or .csv.")
@click.option("--overwrite", is_flag=True, help="Replace a file that holds something else.")
@options.together(click.argument("domain"), options.parameters, options.plugin)
def export(**given: Any) -> None:
    """Write a critic for DOMAIN as a Python function, a LaTeX table, or the reward of every outcome."""
    from fastcritic import exports

    click.echo(f"Saved {exports.export(options.take_domain(given), **given)}")
