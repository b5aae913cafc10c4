import click

sweep, report = click.Command("sweep"), click.Command("report")
