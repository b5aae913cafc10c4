"""`fastcritic evaluate`."""

from typing import TYPE_CHECKING, Any

import click

from fastcritic._support.errors import InputError
from fastcritic.cli import options
from fastcritic.cli.output import show

if TYPE_CHECKING:
    from fastcritic.domains import AnyDomain


@click.command()
@options.repeatable("--critic", "critics", "NAME_OR_FILE", "A critic.  [default: naive and the hand-made ones]")
@options.repeatable("--signal", "signals", "NAME=WEIGHT", "Also score each critic with this signal added.")
@click.option("--lifetimes", metavar="N", help="For each critic.  [default: 120, and more if scores are skewed]")
@options.together(options.domain, options.learner, options.steps, options.seed)
@options.together(options.jobs, options.out, options.formats, options.as_json, options.quiet)
def evaluate(critics: tuple[str, ...], signals: tuple[str, ...], as_json: bool, quiet: bool, **given: Any) -> None:
    """Score critics on the same lifetimes of DOMAIN.

    Repeat --critic to compare several, and --signal for a mix of the signals that `fastcritic signals` lists.
    """
    from fastcritic.evaluation import comparison

    if given["formats"] and not given["out"]:
        raise InputError("--format says what to save, so it needs a folder: add --out DIR.")
    domain, agent = options.take_domain(given), options.take_learner(given)
    chosen = _with_signals(domain, critics, signals) if signals else critics or None
    curve_points = None if given["out"] else 0
    report = comparison.evaluate(domain, chosen, agent=agent, curve_points=curve_points, progress=not quiet, **given)
    show(report, lambda: report.to_data() | {"seconds": report.seconds}, as_json, given["out"])
    if diverged := [label for label, result in report.results.items() if result.diverged]:
        raise click.ClickException(f"The learner's values overflowed under {', '.join(diverged)}.")


def _with_signals(domain: "AnyDomain", critics: tuple[str, ...], texts: tuple[str, ...]) -> dict[str, Any]:
    """Each critic as it is, and then with the signals, whose weights replace any that it has for them."""
    from fastcritic.critics import in_order
    from fastcritic.domains import baselines, load_critic

    try:
        pairs = [(name, float(weight)) for name, _, weight in (text.rpartition("=") for text in texts)]
    except ValueError:
        raise InputError("--signal takes NAME=WEIGHT, such as count=0.1.") from None
    signals = in_order(pairs)
    plain = {name: load_critic(domain, name) for name in critics or baselines(domain)}
    return plain | {f"{name} + signals": each.replace(signals=each.signals | signals) for name, each in plain.items()}
