"""`fastcritic sweep` and `fastcritic report`."""

import dataclasses
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fastcritic.cli import options

if TYPE_CHECKING:
    from fastcritic.sweeps import Results

_COUNTS = ("cells", "computed", "reused", "failed", "lifetimes_computed", "lifetimes_reused", "seconds")


@click.command()
@click.argument("spec", metavar="SPEC.toml")
@click.option("--out", metavar="DIR", help="A folder for the rows and the report.  [default: runs/SPEC]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
@click.option("--dry-run", is_flag=True, help="Give the size and an estimate of time and disk, and write nothing.")
@click.option("--report/--no-report", default=None, help="End with `fastcritic report`.  [default: unless --json]")
@options.together(options.plugin, options.jobs, options.as_json, options.quiet)
def sweep(
    spec: str,
    out: str | None,
    scheduler: str | None,
    dry_run: bool,
    report: bool | None,
    jobs: int | None,
    as_json: bool,
    quiet: bool,
) -> None:
    """Run every cell of a spec, and stream one row a lifetime to Parquet.

    The same command resumes, and after a change to the spec it computes only what is new.
    """
    from fastcritic import sweeps

    try:
        with warnings.catch_warnings(action="ignore", category=sweeps.FailedCells):
            done = sweeps.sweep(spec, out, scheduler=scheduler, jobs=jobs, progress=not quiet, dry_run=dry_run)
    except OSError as error:
        raise click.ClickException(" ".join([f"{error}.", *getattr(error, "__notes__", [])])) from None
    if not isinstance(done, sweeps.Swept):
        options.echo_json(dataclasses.asdict(done)) if as_json else click.echo(done)
        return
    if as_json:
        counts = {name: getattr(done, name) for name in _COUNTS}
        options.echo_json(counts | {"out": str(done.folder), "failures": done.failures.to_pylist()})
    else:
        click.echo(done.counts())
    for line in done.problems():
        click.echo(line, err=True)
    if report and as_json:
        done.results.save()
    elif report is not False and not as_json:
        click.echo()
        _show(results := done.results, 10, results.save())
    sys.exit(1 if done.failed else 0)


@click.command()
@click.argument("folder", metavar="DIR")
@click.option("--top", default=10, type=click.IntRange(1), metavar="N", show_default=True, help="Cells to list.")
@click.option("--measure", metavar="COLUMN", help="What to rank and draw.  [default: fitness]")
@click.option("--lowest/--highest", default=None, help="Which means are best.  [default: as suits the measure]")
@click.option("--csv", metavar="FILE", help="Also export one row a lifetime.")
@click.option("--out", metavar="DIR", help="A folder for summary.csv and the figures.  [default: DIR/report]")
@options.as_json
def report(
    folder: str, top: int, measure: str | None, lowest: bool | None, csv: str | None, out: str | None, as_json: bool
) -> None:
    """List a sweep's best cells, and write its summary and figures. The sweep may still be running."""
    from fastcritic._support.files import write_csv
    from fastcritic.sweeps import Results

    results = Results(folder, measure, lowest)
    written = results.save(out)
    if csv:
        written.append(Path(csv).expanduser())
        write_csv(written[-1], results.lifetimes(curves=False))
    if as_json:
        best = results.best(top).to_dict("records")
        options.echo_json({"cells": results.manifest["cells"], "best": best, "files": list(map(str, written))})
    else:
        _show(results, top, written)


def _show(results: "Results", top: int, written: list[Path]) -> None:
    parts = results.heading(), results.table(top), f"Saved {', '.join(map(str, written))}"
    click.echo("\n\n".join(filter(None, parts)))
