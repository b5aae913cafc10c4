"""How a command prints its result."""

from collections.abc import Callable
from typing import Any

import click


def echo_json(data: Any) -> None:
    """Print one JSON object."""
    from fastcritic._support.files import to_json

    click.echo(to_json(data, ensure_ascii=True))  # ASCII is valid UTF-8, whatever the encoding of stdout


def echo_text(result: object, saved: object = None) -> None:
    """Print a result, and then the folder that it was `saved` in, if any."""
    click.echo(f"{result}\n\nSaved in {saved}" if saved else result)


def show(result: object, data: Callable[[], Any], as_json: bool, saved: object = None) -> None:
    """Print what `data` returns if --json was given, or else the result and where it was `saved`."""
    if as_json:
        echo_json(data())
    else:
        echo_text(result, saved)
