"""`fastcritic explain`."""

from pathlib import Path
from typing import Any

import click

from fastcritic.cli import options


@click.command()
@click.option("--critic", required=True, metavar="NAME_OR_FILE", help="The critic to explain.")
@click.option("--environment", metavar="N", help="The one to draw.  [default: the first with a loop, or else 0]")
@click.option("--lifetimes", metavar="N", help="Lifetimes for each setting.  [default: 48]")
@options.together(options.domain, options.learner, options.steps, options.seed, options.jobs)
@click.option("--out", metavar="DIR", help="A folder for the figure and the tables.  [default: runs/explain-DOMAIN-N]")
@options.together(options.as_json, options.quiet)
def explain(as_json: bool, quiet: bool, **given: Any) -> None:
    """Show a critic's weights and maps in DOMAIN, any reward loop that it invites, and how well its gain holds
    under other learners."""
    from fastcritic import explanation
    from fastcritic.files import Numbered

    domain, agent = options.take_domain(given), options.take_learner(given)
    given["out"] = given["out"] or Numbered(Path("runs"), f"explain-{domain.name}")
    found = explanation.explain(domain, agent=agent, progress=not quiet, **given)
    if as_json:
        options.echo_json(found.to_data() | {"out": str(found.folder)})
    else:
        click.echo(f"{found}\n\nSaved in {found.folder}: explanation.png, the tables and the settings.")
