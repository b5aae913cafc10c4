"""`fastcritic optimize`."""

from pathlib import Path
from typing import Any

import click

from fastcritic._support.errors import InputError
from fastcritic.cli import options
from fastcritic.cli.output import show


@click.command()
@click.option("--terms", metavar="N", help="The most rules in the reward.  [default: 6]")
@click.option("--features", metavar="NAME", help="Search the weights of this feature set, in place of rules.")
@click.option("--method", metavar="NAME", help="rules; or for features auto, gradient, cma, evolution or exhaustive.")
@click.option("--budget", metavar="N", help="The most lifetimes that the search may use.")
@click.option("--iterations", metavar="N", help="The most steps or generations that the search may take.")
@click.option(
    "--start", metavar="NAME_OR_FILE", help="The critic to start from. Rules get the fewest changes that help."
)
@options.repeatable("--bounds", "bounds", "[NAME=]LOW:HIGH", "Bounds on all weights, or on one parameter.")
@options.repeatable("--fix", "fix", "NAME[=VALUE]", "Hold a weight at a value, or at its start.")
@options.repeatable("--tune", "tune", "NAME", "Also search alpha, gamma, tau, epsilon, initial-q or q-table.")
@options.repeatable("--signal", "signals", "NAME", "Also search the weight of this signal.")
@options.repeatable("--option", "own", "NAME=VALUE", "A setting of the method, such as runs=8.")
@click.option("--lifetimes", metavar="N", help="Fresh lifetimes for the final score.  [default: 1200]")
@options.together(options.domain, options.learners, options.steps, options.seed, options.jobs)
@click.option("--out", metavar="DIR", help="A folder for the results and the checkpoint.  [default: runs/DOMAIN-N]")
@options.together(options.formats, options.as_json, options.quiet)
def optimize(own: tuple[str, ...], fix: tuple[str, ...], as_json: bool, quiet: bool, **given: Any) -> None:
    """Search for a short reward under which learners do best in DOMAIN.

    Without --agent, it serves the domain's learner, and with tables three others. If the run is interrupted, the same
    command resumes it.
    """
    from fastcritic._support.files import Numbered
    from fastcritic.optimizers import driver

    domain, agent = options.take_domain(given), options.take_learners(given)
    given |= {
        "bounds": _bounds(given["bounds"]),
        "fixed": _fixed(fix),
        "tune": [name.strip() for names in given["tune"] for name in names.split(",")],
        "out": given["out"] or Numbered(Path("runs"), domain.name),
    }
    chosen = options.keywords(own, "--option")
    if twice := chosen.keys() & {"domain", "agent", "progress", *given}:
        raise InputError(f"{twice.pop()} is no setting of a method, but an option of its own: see --help.")
    result = driver.optimize(domain, agent=agent, progress=not quiet, **given | chosen)
    saved = f"{result.folder}: critic.json, optimization.png, the tables and the settings."
    show(result, lambda: result.report.to_data() | result.to_data() | {"out": str(result.folder)}, as_json, saved)


def _fixed(texts: tuple[str, ...]) -> dict[str, str | None]:
    """The value of each weight that --fix names, or None for one that keeps its start."""
    valued = options.assignments((text for text in texts if "=" in text), "--fix")
    return options.once([*((text, None) for text in texts if "=" not in text), *valued.items()])


def _bounds(texts: tuple[str, ...]) -> dict[str, list[str | None]]:
    """The ends that --bounds gives, by name, or under "*" for all weights. One left out, as in step=:0, is None."""
    named = options.assignments((text if "=" in text else f"*={text}" for text in texts), "--bounds")
    pairs = {name: [end.strip() or None for end in text.replace(",", ":").split(":")] for name, text in named.items()}
    for name, pair in pairs.items():
        if len(pair) != 2:
            raise InputError(f"--bounds takes LOW:HIGH, of which one may be left out, not {named[name]!r}.")
    return pairs
