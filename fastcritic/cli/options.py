"""Options that several commands share. Values stay text: the library validates them, as it does in Python."""

import importlib
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import click

from fastcritic.errors import InputError

if TYPE_CHECKING:
    from fastcritic.domains.domain import Domain

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_LEARNER_SETTINGS = {
    "alpha": ("RATE", "Learning rate in (0, 1], or a schedule START:END[:SHAPE[:STEPS]]."),
    "gamma": ("X", "Discount in [0, 1]."),
    "tau": ("RATE", "Softmax temperature of expected-sarsa, or a schedule."),
    "epsilon": ("RATE", "Exploration rate of q-learning, or a schedule."),
    "initial_q": ("X", "The value that Q starts at."),
    "trace_decay": ("X", "Lambda, for expected-sarsa with traces."),
    "precision": ("NAME", "auto (float32 where that is safe) or float64."),
}


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


parameters = click.option(
    "--param", "parameters", multiple=True, metavar="NAME=VALUE", help="A parameter of the domain, such as slip=0.1."
)
objective = click.option(
    "--objective", metavar="NAME", help="The score: total, episode-return or policy-value.  [default: the domain's]"
)
domain = together(click.argument("domain"), parameters, objective)
learner = together(
    click.option("--agent", metavar="NAME", help="expected-sarsa or q-learning.  [default: the domain's]"),
    *(
        click.option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
        for name, (metavar, text) in _LEARNER_SETTINGS.items()
    ),
)
steps = click.option("--steps", metavar="N", help="Steps in a lifetime.  [default: the domain's]")
seed = click.option("--seed", default="0", metavar="N", show_default=True, help="Picks every random draw.")
jobs = click.option("--jobs", type=int, metavar="N", help="Threads; it changes no result.  [default: all CPUs]")
quiet = click.option("--quiet", "-q", is_flag=True, help="Show no progress bar.")
out = click.option("--out", metavar="DIR", help="A folder for the tables, figures and settings.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object in place of the table.")


def assignments(texts: Iterable[str], option: str) -> dict[str, str]:
    """NAME=VALUE pairs. A name may itself hold an equals sign."""
    found = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.rpartition("="))
        if not (name and equals):
            raise InputError(f"{option} takes NAME=VALUE, not {text!r}.")
        found[name] = value
    return found


def take_domain(given: dict[str, Any]) -> "Domain":
    from fastcritic.domains import GYM_PREFIX, load_domain

    name, chosen = given.pop("domain"), assignments(given.pop("parameters"), "--param")
    if score := given.pop("objective", None):
        chosen["objective"] = score
    if name.startswith(GYM_PREFIX) and name.count(":") == 2:  # typed here, a module is an explicit request to run it
        _, module, identifier = name.split(":")
        try:
            importlib.import_module(module)
        except (ImportError, ValueError) as error:
            raise InputError(f"Cannot import {module!r}: {error}.") from None
        name = GYM_PREFIX + identifier
    return load_domain(name, **chosen)


def take_learner(given: dict[str, Any]) -> dict[str, str]:
    """Only the settings that were given, which amend the default learner."""
    settings = {"name": given.pop("agent")} | {name: given.pop(name) for name in _LEARNER_SETTINGS}
    return {name: value for name, value in settings.items() if value is not None}


def echo_json(content: Any) -> None:
    from fastcritic.files import to_json

    click.echo(to_json(content))
