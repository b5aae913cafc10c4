"""The command line. Each command imports what it needs when it runs, so that help is instant."""

import atexit
import copy
import gc
import io
import sys
from typing import Any

import click

from fastcritic import __version__
from fastcritic._support.errors import InputError, suggest
from fastcritic.cli import experiments
from fastcritic.cli.evaluate import evaluate
from fastcritic.cli.explain import explain
from fastcritic.cli.export import export
from fastcritic.cli.infer import infer
from fastcritic.cli.optimize import optimize
from fastcritic.cli.options import once
from fastcritic.cli.signals import signals
from fastcritic.cli.solve import describe, solve
from fastcritic.cli.sweep import report, sweep

_MAIN_COMMANDS = [describe, evaluate, optimize, explain, export, solve, sweep, report, infer, signals]
_SECTIONS = {"Commands": _MAIN_COMMANDS, "Experiments (systems that need more than a reward)": experiments.COMMANDS}


class _Commands(click.Group):
    """Lists its commands in sections. Ends a user's mistake with one message, and Ctrl-C with the usual status."""

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, commands in _SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(str(each.name), each.get_short_help_str(limit=110)) for each in commands])

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except click.UsageError as error:
            message, status = f"Error: {error.format_message()}", 2
        except InputError as error:
            message, status = f"Error: {error}", 2
        except BrokenPipeError:
            raise
        except (OSError, MemoryError) as error:
            message, status = f"Error: {error}", 1
        except KeyboardInterrupt as interrupt:
            message, status = "\n".join(["Interrupted.", *getattr(interrupt, "__notes__", [])]), 130
        click.echo(message, err=True)
        sys.exit(status)

    def resolve_command(self, context: click.Context, arguments: list[str]) -> Any:
        if arguments[0] not in self.commands and not context.resilient_parsing:
            raise InputError(f"Unknown command {arguments[0]!r}. {suggest(arguments[0], self.commands)}")
        name, command, rest = super().resolve_command(context, arguments)
        if command and not context.resilient_parsing:
            _refuse_repeats(command.get_params(context), rest)
        return name, command, rest


def _refuse_repeats(parameters: list[click.Parameter], arguments: list[str]) -> None:
    """Refuse an option that is given twice with different values, of which Click would silently keep the last."""
    repeatable = [copy.copy(each) for each in parameters if isinstance(each, click.Option)]
    for option in repeatable:
        option.multiple = True
    reader = click.Command(None, params=[*repeatable], add_help_option=False)
    values, _, _ = reader.make_parser(click.Context(reader)).parse_args(list(arguments))
    for each in parameters:
        if not each.multiple and (given := values.get(each.name or "")):
            if each.secondary_opts and len(set(given)) > 1:
                raise InputError(f"{each.opts[0]} and {each.secondary_opts[0]} cannot both be given.")
            once((each.opts[0], value) for value in given)


@click.group(
    cls=_Commands,
    commands=[*_MAIN_COMMANDS, *experiments.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="fastcritic")
def main() -> None:
    """Find the reward function, here called a critic, under which a learner does best.

    Start with `fastcritic optimize hunger-thirst`. `fastcritic describe` lists the domains.
    """
    gc.set_threshold(20_000)  # or Python would search all that Numba and SciPy load for garbage, again and again
    atexit.register(gc.freeze)  # and once more at the end
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may hold what the encoding lacks
