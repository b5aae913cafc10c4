"""`python -m analysis`."""

import importlib
from pathlib import Path

import click

from fastcritic._support.errors import InputError

_DOCS = Path(__file__).parents[1] / "docs"


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("collection", type=click.Choice(["paper", "extensions", "lecture"]))
@click.argument("names", nargs=-1)
@click.option("--quick", is_flag=True, help="Tiny sizes, to check that everything runs.")
@click.option("--reuse", is_flag=True, help="Draw from the tables of an earlier run, and simulate only what it lacks.")
@click.option("--docs", is_flag=True, help="Also bring the figures and measured tables in docs/ up to date.")
@click.option("--list", "listing", is_flag=True, help="Show the names of the experiments and figures.")
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="[default: results/COLLECTION, or with -quick]"
)
def main(
    collection: str, names: tuple[str, ...], quick: bool, reuse: bool, docs: bool, listing: bool, out: Path | None
) -> None:
    """Rerun a collection's experiments, and write the figures as PNG and PDF, their data as CSV, and results.md.

    NAMES picks out single experiments, figures or tables.
    """
    from analysis.docs import Docs
    from analysis.runner import Runner

    if quick and docs:
        raise click.UsageError("A quick run measures nothing, so it cannot go into the docs.")
    out = out or Path("results", f"{collection}-quick" if quick else collection)
    package = importlib.import_module(f"analysis.{collection}")
    runner = Runner(package, out, quick, reuse, Docs(_DOCS, collection) if docs else None)
    if listing:
        click.echo("\n".join(f"{name}: {' '.join(items)}" for name, items in runner.contents().items()))
        return
    try:
        runner.make(names)
    except (InputError, OSError) as error:
        raise click.UsageError(str(error)) from None


if __name__ == "__main__":
    main()
