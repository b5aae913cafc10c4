"""`fastcritic explain`."""

from pathlib import Path
from typing import Any

import click

from fastcritic.cli import options, output


@click.command()
@options.repeatable("--critic", "critics", "NAME_OR_FILE", "The critic; repeat it for several.", required=True)
@click.option("--environment", metavar="N", help="The one to draw.  [default: the first with a loop, or else 0]")
@click.option("--lifetimes", metavar="N", help="Lifetimes for each setting.  [default: 48]")
@options.together(options.domain, options.learner, options.steps, options.seed, options.jobs)
@click.option("--out", metavar="DIR", help="A folder for the figure and the tables.  [default: runs/explain-DOMAIN-N]")
@options.together(options.as_json, options.quiet)
def explain(critics: tuple[str, ...], out: str | None, as_json: bool, quiet: bool, **given: Any) -> None:
    """Show what a critic pays for in DOMAIN, and where it may fail.

    That is its weights and maps, any reward loop that it invites, and how well its gain holds under other learners.
    """
    from fastcritic import explanation
    from fastcritic._support.files import Numbered
    from fastcritic.domains import fixed_critic

    domain, agent = options.take_domain(given), options.take_learner(given)
    chosen = {text: fixed_critic(domain, text) for text in critics}  # all are checked before any is run
    several, entries = len(chosen) > 1, list[dict[str, Any]]()
    for text, critic in chosen.items():
        folder: str | Numbered = Numbered(Path("runs"), f"explain-{domain.name}")
        if out:
            folder = Numbered(Path(out).expanduser(), text.removesuffix(".json")) if several else out
        found = explanation.explain(domain, critic, agent=agent, progress=not quiet, out=folder, **given)
        data = found.to_data() | {"out": str(found.folder)}
        if not as_json:
            if several:
                click.echo(f"\nCritic {text}\n" if entries else f"Critic {text}\n")
            output.echo_text(found, f"{found.folder}: explanation.png, the tables and the settings.")
        entries.append({"critic": text, "farmed": found.farmed, **data})
    if as_json:
        shared = {"domain": domain.name, "objective": domain.objective} if several else data
        output.echo_json(shared | {"critics": entries})
