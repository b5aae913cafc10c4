"""`fastcritic sweep` and `fastcritic report`."""

import dataclasses
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fastcritic._support.errors import InputError
from fastcritic.cli import options
from fastcritic.cli.output import echo_json, show

if TYPE_CHECKING:
    from fastcritic.sweeps import Results

_COUNTS = ("cells", "computed", "reused", "failed", "lifetimes_computed", "lifetimes_reused", "seconds")
_TOP = 10  # cells that are listed


@click.command()
@click.argument("spec", metavar="SPEC.toml")
@click.option("--out", metavar="DIR", help="A folder for the rows and the report.  [default: runs/SPEC]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
@click.option("--dry-run", is_flag=True, help="Give the size and an estimate of time and disk, and write nothing.")
@click.option("--report/--no-report", default=None, help="End with `fastcritic report`.  [default: unless --json]")
@options.together(options.plugin, options.jobs, options.formats, options.as_json, options.quiet)
def sweep(report: bool | None, formats: tuple[str, ...], as_json: bool, quiet: bool, **given: Any) -> None:
    """Run every cell of a spec, and stream one row a lifetime to Parquet.

    The same command resumes, and after a change to the spec it computes only what is new.
    """
    from fastcritic import sweeps
    from fastcritic._support.results import checked_formats

    if formats and report is False:
        raise InputError("--format is for the report, so it cannot go with --no-report.")
    report, formats = True if formats else report, checked_formats(formats)
    try:
        with warnings.catch_warnings(action="ignore", category=sweeps.FailedCells):
            done = sweeps.sweep(given.pop("spec"), given.pop("out"), progress=not quiet, **given)
    except OSError as error:
        raise click.ClickException(" ".join([f"{error}.", *getattr(error, "__notes__", [])])) from None
    if not isinstance(done, sweeps.Swept):
        show(done, lambda: dataclasses.asdict(done), as_json)  # the estimate of a dry run
        return
    counts = {name: getattr(done, name) for name in _COUNTS}
    show(done.counts(), lambda: counts | {"out": str(done.folder), "failures": done.failures.to_pylist()}, as_json)
    for line in done.problems():
        click.echo(line, err=True)
    if report and as_json:
        done.results.save(formats=formats)
    elif report is not False and not as_json:
        results = done.results
        click.echo(f"\n{_listing(results, _TOP, results.save(formats=formats))}")
    sys.exit(1 if done.failed else 0)


@click.command()
@click.argument("folder", metavar="DIR")
@click.option("--top", default=_TOP, type=click.IntRange(1), metavar="N", show_default=True, help="Cells to list.")
@click.option("--measure", metavar="COLUMN", help="What to rank and draw.  [default: fitness]")
@click.option("--lowest/--highest", default=None, help="Which means are best.  [default: as suits the measure]")
@click.option("--csv", metavar="FILE", help="Also export one row a lifetime.")
@click.option("--out", metavar="DIR", help="A folder for summary.csv and the figures.  [default: DIR/report]")
@options.together(options.formats, options.as_json)
def report(folder: str, top: int, csv: str | None, as_json: bool, **given: Any) -> None:
    """List a sweep's best cells, and write its summary and figures. The sweep may still be running."""
    from fastcritic._support.files import write_csv
    from fastcritic.sweeps import Results

    results = Results(folder, given["measure"], given["lowest"])
    written = results.save(given["out"], given["formats"], top)
    if csv:
        written.append(Path(csv).expanduser())
        write_csv(written[-1], results.lifetimes(curves=False))
    if as_json:
        best = results.best(top).to_dict("records")
        echo_json({"cells": results.manifest["cells"], "best": best, "files": list(map(str, written))})
    else:
        click.echo(_listing(results, top, written))


def _listing(results: "Results", top: int, written: list[Path]) -> str:
    """The best cells and the files that were written, as text."""
    parts = results.heading(), results.table(top), f"Saved {', '.join(map(str, written))}"
    return "\n\n".join(filter(None, parts))
