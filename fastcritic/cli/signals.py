"""`fastcritic signals`."""

import click

from fastcritic.cli import options


@click.command()
@options.together(options.plugin, options.as_json)
def signals(as_json: bool) -> None:
    """List the motivation signals, with their settings and defaults."""
    from fastcritic.critics.signals import catalogue

    if as_json:
        options.echo_json({"signals": catalogue()})
        return
    formatter = click.HelpFormatter(max_width=110)
    formatter.write_dl(
        [(row["signal"], row["pays"] + f"  [{row['settings']}]" * bool(row["settings"])) for row in catalogue()]
    )
    click.echo(formatter.getvalue(), nl=False)
