"""Options that several commands share. Values stay text: the library validates them, as it does in Python."""

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import click

from fastcritic._support.errors import InputError, canonical, resolve_name

if TYPE_CHECKING:
    from fastcritic.domains import AnyDomain

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_LEARNER_OPTIONS = {
    "agent": ("NAME[:SETTINGS]", "The learner, such as q-learning or sarsa:alpha=0.5.  [default: the domain's]"),
    "alpha": ("RATE", "Learning rate in (0, 1], or a schedule START:END[:SHAPE[:STEPS]]."),
    "gamma": ("X", "Discount in [0, 1]."),
    "tau": ("RATE", "Softmax temperature of expected-sarsa, or a schedule."),
    "epsilon": ("RATE", "Exploration rate of q-learning, or a schedule."),
    "initial_q": ("X", "The value that Q starts at."),
    "trace_decay": ("X", "Lambda, for expected-sarsa with traces."),
    "precision": ("NAME", "auto (float32 where that is safe) or float64."),
}


def together(*decorators: Decorator) -> Decorator:
    """One decorator that applies several, so that --help lists their options in this order."""

    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def repeatable(flag: str, name: str, metavar: str, text: str, **more: Any) -> Decorator:
    """An option that may be given many times. The command gets its values as a tuple called `name`."""
    return click.option(flag, name, multiple=True, metavar=metavar, help=text, **more)


def _load_plugins(_context: click.Context, _option: click.Parameter, sources: tuple[str, ...]) -> None:
    for source in sources:
        from fastcritic.plugins import load

        load(source)


parameters = repeatable("--param", "parameters", "NAME=VALUE", "A parameter of the domain, such as slip=0.1.")
objective = click.option(
    "--objective", metavar="NAME", help="The score: total, episode-return or policy-value.  [default: the domain's]"
)
episodes = click.option("--episodes", metavar="N", help="Count a lifetime in episodes, in place of steps.")
domain = together(click.argument("domain"), parameters, objective)
_PLUGIN = "Run this file or module first, for the signals and learners that it defines."
plugin = repeatable("--plugin", "plugin", "FILE.py", _PLUGIN, is_eager=True, expose_value=False, callback=_load_plugins)
_OPTIONS = [
    click.option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
    for name, (metavar, text) in _LEARNER_OPTIONS.items()
]
_setting = repeatable("--setting", "settings", "NAME=VALUE", "Another setting of the learner.")
learner = together(plugin, *_OPTIONS, _setting)
_SERVED = "A learner to serve, such as sarsa or sarsa:alpha=0.5,epsilon=0.2. It may be repeated."
learners = together(plugin, repeatable("--agent", "agent", "NAME[:SETTINGS]", _SERVED), *_OPTIONS[1:], _setting)
steps = together(click.option("--steps", metavar="N", help="Steps in a lifetime.  [default: the domain's]"), episodes)
seed = click.option("--seed", default="0", metavar="N", show_default=True, help="Picks every random draw.")
jobs = click.option("--jobs", type=int, metavar="N", help="Threads; it changes no result.  [default: all CPUs]")
quiet = click.option("--quiet", "-q", is_flag=True, help="Show no progress bar.")
out = click.option("--out", metavar="DIR", help="A folder for the results and the settings.")
_FORMATS = "Also save figures as pdf or svg, or tables as tex. Repeat it for several."
formats = repeatable("--format", "formats", "NAME", _FORMATS)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object in place of the table.")


def once(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """The pairs as a mapping. A name that comes again with another value is refused."""
    found: dict[str, Any] = {}
    for name, value in pairs:
        if found.setdefault(name, value) != value:
            raise InputError(f"{name} is given twice, as {found[name]!r} and as {value!r}. Give it once.")
    return found


def assignments(texts: Iterable[str], option: str) -> dict[str, str]:
    """Texts of the form NAME=VALUE as a mapping. A name may hold an equals sign. `option` is for error messages."""
    pairs = []
    for text in texts:
        name, equals, value = (part.strip() for part in text.rpartition("="))
        if not (name and equals):
            raise InputError(f"{option} takes NAME=VALUE, not {text!r}.")
        pairs.append((name, value))
    return once(pairs)


def keywords(texts: Iterable[str], option: str) -> dict[str, Any]:
    """As `assignments`, with the names as Python spells them."""
    return once((name.replace("-", "_"), value) for name, value in assignments(texts, option).items())


def take_domain(given: dict[str, Any]) -> "AnyDomain":
    """The domain that the options describe. Those options are removed from `given`."""
    from fastcritic.domains import GYM_PREFIX, load_any_domain
    from fastcritic.domains.loading import COMMON_PARAMETERS

    name, chosen = given.pop("domain"), assignments(given.pop("parameters"), "--param")
    # A parameter may come again in another spelling, or as an option. Gymnasium's own have just one spelling.
    ours = set(map(canonical, COMMON_PARAMETERS if name.startswith(GYM_PREFIX) else chosen))
    spelt = [(canonical(key), value) for key, value in chosen.items() if canonical(key) in ours]
    once([*spelt, *((canonical(key), given[key]) for key in COMMON_PARAMETERS if given.get(key))])
    if given.get("steps") and given.get("episodes"):
        raise InputError("A lifetime is counted in steps or in episodes: give only one of them.")
    chosen |= {key: value for key in ("objective", "episodes") if (value := given.pop(key, None))}
    return load_any_domain(name, **chosen)


def learner_settings(text: str, option: str) -> dict[str, str]:
    """Those of NAME or NAME:SETTING=VALUE,..., with the name among them. A value may hold commas of its own."""
    name, _, settings = text.partition(":")
    if "=" in name:
        raise InputError(f"{option} takes a learner's name, and then any settings as in sarsa:alpha=0.5, not {text!r}.")
    return {"name": name} | keywords(filter(None, re.split(",(?=[^,]*=)", settings)), option)


def take_learner(given: dict[str, Any]) -> dict[str, str]:
    """The settings that were given to amend the default learner. Their options are removed from `given`."""
    named = typed({key: given.pop(key) for key in _LEARNER_OPTIONS})
    own = learner_settings(named.pop("agent"), "--agent") if "agent" in named else {}
    return once([*keywords(given.pop("settings"), "--setting").items(), *named.items(), *own.items()])


def take_learners(given: dict[str, Any]) -> list[dict[str, str]]:
    """As `take_learner`, for each --agent. With several, a setting that is given once is for those that have it."""
    from fastcritic.agents import AGENTS

    found = [learner_settings(text, "--agent") for text in given["agent"]]
    fields = [AGENTS[resolve_name("agent", own["name"], AGENTS)].model_fields for own in found]
    shared = take_learner(given.update(agent=None) or given)
    for key, value in shared.items():
        for own in [own for own, known in zip(found, fields, strict=True) if key in known] or found:
            own.setdefault(key, value)
    return found or ([shared] if shared else [])


def typed(given: dict[str, Any]) -> dict[str, Any]:
    """The options that have a value, so that the library's defaults apply to the others."""
    return {name: value for name, value in given.items() if value is not None}
