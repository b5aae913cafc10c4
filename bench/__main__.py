"""Runs benchmarks, and writes each as a table, JSON and, where it has one, a chart."""

import importlib
import importlib.metadata
import json
import platform
from pathlib import Path
from typing import Any

import click

_TIMINGS = ("peers", "searches", "targets", "surface", "signals", "large", "sweeps", "systems", "explain", "learners")
_SEARCHES = ("rules", "transfer", "tasks", "minigrid_tasks", "judged", "auto", "methods")
BENCHMARKS = (*_TIMINGS, *_SEARCHES, "coverage", "ceilings", "farming", "networks")
_LIBRARIES = {"fastcritic", "numba", "numpy", "jax", "optuna", "mushroom-rl", "mushroom_rl"}


def hardware() -> dict[str, Any]:
    import joblib
    import llvmlite.binding
    import psutil

    versions = {each.name: each.version for each in importlib.metadata.distributions() if each.name in _LIBRARIES}
    return {
        "processor": f"{platform.machine()} {llvmlite.binding.get_host_cpu_name()}",
        "gigahertz": round(frequency.current / 1000, 2) if (frequency := psutil.cpu_freq()) else None,
        "cores": joblib.cpu_count(),
        "gigabytes": round(psutil.virtual_memory().total / 2**30),
        "python": platform.python_version(),
    } | dict(sorted(versions.items()))


def _markdown(table: Any) -> str:
    from tabulate import tabulate

    from bench.timing import figure_text

    cells = table.astype(object).map(figure_text).rename(columns=lambda name: str(name).replace("_", " "))
    return tabulate(cells.to_dict("records"), headers="keys", tablefmt="github", disable_numparse=True)


@click.command(epilog=f"NAMES are any of: {', '.join(BENCHMARKS)}, or all. By default, peers and targets.")
@click.argument("names", nargs=-1, type=click.Choice([*BENCHMARKS, "all"]), metavar="[NAMES]...")
@click.option("--quick", is_flag=True, help="Tiny sizes, to check that it runs. The figures mean nothing.")
@click.option("--out", type=click.Path(path_type=Path), default="results/bench", show_default=True)
@click.option("--reuse", is_flag=True, help="Show the rows that are in the folder, and measure nothing.")
@click.option("--docs", is_flag=True, help="Also put the tables and charts into the pages of docs/ that hold them.")
def main(names: tuple[str, ...], quick: bool, out: Path, reuse: bool, docs: bool) -> None:
    """Time fastcritic, on a machine that is doing nothing else."""
    import pandas as pd

    from analysis.docs import Docs
    from fastcritic import plot
    from fastcritic._support.files import write_json

    if quick and docs:
        raise click.UsageError("Quick figures are not for the docs.")
    out, pages = out / "quick" if quick else out, Docs(Path(__file__).parents[1] / "docs", "bench")
    for name in BENCHMARKS if "all" in names else names or BENCHMARKS[:2]:
        module, stored = importlib.import_module(f"bench.{name}"), out / f"{name}.json"
        if not reuse:
            write_json(stored, {"hardware": hardware(), "rows": module.run(quick)})
        elif not stored.exists():
            raise click.UsageError(f"There is no {stored} to reuse.")
        found = json.loads(stored.read_bytes())
        table = pd.DataFrame(found["rows"])
        text = _markdown(module.shown(table) if hasattr(module, "shown") else table)
        click.echo(f"\n{name}: {', '.join(f'{key} {value}' for key, value in found['hardware'].items())}\n\n{text}")
        if hasattr(module, "draw"):
            module.draw(table, figure := plot.blank())
            plot.save(figure, out / f"{name}.png")
        if docs:
            pages.put_text(name, text)
            pages.put_figure(name, out / f"{name}.png")


if __name__ == "__main__":
    main()
