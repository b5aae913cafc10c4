"""`fastcritic signals`."""

import click

from fastcritic.cli import options
from fastcritic.cli.output import show


@click.command()
@options.together(options.plugin, options.as_json)
def signals(as_json: bool) -> None:
    """List the motivation signals, with their settings and defaults."""
    from fastcritic.critics.signals import catalogue

    rows, formatter = catalogue(), click.HelpFormatter(max_width=110)
    texts = {row["signal"]: f"{row['pays']}  [{row['settings']}]" if row["settings"] else row["pays"] for row in rows}
    formatter.write_dl(list(texts.items()))
    show(formatter.getvalue().rstrip(), lambda: {"signals": rows}, as_json)
