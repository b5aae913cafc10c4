"""`fastcritic explain`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fastcritic.cli import options, output

if TYPE_CHECKING:
    from fastcritic.explanation import Explanation

_FAIL_ON = "Exit with status 1 if a critic is farmed, or is worse than the task's own reward. Repeat it for both."
_LEARNER = "Another learner to try, such as sarsa or q-learning:epsilon=0.3.  [default: the four textbook ones]"


@click.command()
@options.repeatable("--critic", "critics", "NAME_OR_FILE", "The critic; repeat it to compare several.", required=True)
@options.repeatable("--fail-on", "fail_on", "farmed|worse", _FAIL_ON, type=click.Choice(["farmed", "worse"]))
@options.repeatable("--also", "learners", "LEARNER", _LEARNER)
@click.option("--environment", metavar="N", help="The one to draw.  [default: the first with a loop, or else 0]")
@options.repeatable("--slice", "slice", "NAME=VALUE", "Draw the maps where a state variable has this value.")
@click.option("--lifetimes", metavar="N", help="Lifetimes for each setting.  [default: 48]")
@options.together(options.domain, options.learner, options.steps, options.seed, options.jobs)
@click.option("--out", metavar="DIR", help="A folder for the figures and tables.  [default: runs/explain-DOMAIN-N]")
@options.together(options.formats, options.as_json, options.quiet)
def explain(critics: tuple[str, ...], fail_on: tuple[str, ...], as_json: bool, quiet: bool, **given: Any) -> None:
    """Check and compare critics in DOMAIN.

    It says whether each is farmed, by real learners or by its optimal policy; how well it stands for fitness; which
    are the same up to shaping; and which does best under each learner.
    """
    from fastcritic import explanation
    from fastcritic._support.files import Numbered

    domain, agent = options.take_domain(given), options.take_learner(given)
    given["slice"] = options.assignments(given["slice"], "--slice") or None
    given["learners"] = [_learner(text) for text in given["learners"]] or None
    given["out"] = given["out"] or Numbered(Path("runs"), f"explain-{domain.name}")
    chosen = {text: text for text in critics}
    found = explanation.explain(
        domain, chosen if len(chosen) > 1 else critics[0], agent=agent, progress=not quiet, **given
    )
    is_one = isinstance(found, explanation.Explanation)
    each = {critics[0]: found} if isinstance(found, explanation.Explanation) else found.explanations

    def data() -> dict[str, Any]:
        own = found.to_data() | {"out": str(found.folder)}
        entries: Any = [own] if is_one else own["critics"]
        folders = (one.folder and str(one.folder) for one in each.values())
        listed = [
            {"critic": label, **entry, "out": out} for label, entry, out in zip(each, entries, folders, strict=True)
        ]
        return {"pairs": [], **own, "critics": listed}

    output.show(found, data, as_json, found.folder)
    if faults := [f"Failed: {label} {fault}." for label, one in each.items() for fault in _faults(one, fail_on)]:
        click.echo("\n".join(faults), err=True)
        sys.exit(1)


def _learner(text: str) -> str | dict[str, str]:
    return options.learner_settings(text, "--also") if {*":="} & {*text} else text


def _faults(found: "Explanation", fail_on: tuple[str, ...]) -> list[str]:
    """What a critic is to fail for. So does one that could not be checked."""
    faults = []
    if "farmed" in fail_on and found.farmed is not False:
        faults.append("is farmed" if found.farmed else "could not be checked for farming in every environment")
    if "worse" in fail_on and (verdict := found.trials[0].verdict) in ("worse", "diverged"):
        faults.append("is worse than the task's own reward" if verdict == "worse" else "makes its learner diverge")
    return faults
