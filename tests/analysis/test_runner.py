import importlib
import sys

import pytest
from click.testing import CliRunner

from analysis.__main__ import main
from analysis.docs import Docs
from analysis.runner import Runner

FIRST = '''"""Squares.

Of small numbers."""
import pandas as pd
RUNS = []
ORDER = 1
def run(quick):
    RUNS.append(quick)
    return {"squares": pd.DataFrame({"label": ["None", "a|b"], "square": [1, 4 if quick else 9]})}
def line(tables, figure):
    """A caption."""
    figure.set_size_inches(1, 1)
    figure.text(0, 0, tables["squares"]["square"].sum())
FIGURES = {"line": line, "other-line": line}
'''
SECOND = 'NEEDS = ("first",)\nTEXTS = {"listed": lambda tables: tables["first/squares"]}'


@pytest.fixture
def toys(tmp_path, monkeypatch):
    (tmp_path / "toys").mkdir()
    for name, source in {"__init__": '"""Toys"""', "first": FIRST, "second": SECOND, "_helper": "1 / 0"}.items():
        (tmp_path / "toys" / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("toys")
    for name in ("toys", "toys.first", "toys.second"):
        sys.modules.pop(name, None)


def test_modules_are_found_run_once_and_put_on_the_page(toys, tmp_path):
    Runner(toys, tmp_path, quick=False, reuse=False).make()
    assert toys.first.RUNS == [False]
    assert (tmp_path / "data/first/squares.csv").read_text() == "label,square\nNone,1\na|b,9\n"
    assert (tmp_path / "line.pdf").read_bytes().startswith(b"%PDF")
    page = (tmp_path / "results.md").read_text()
    assert "| None | 1 |\n| a\\|b | 9 |\n\n## Squares\n\nOf small numbers.\n\n![line](line.png)\n\nA caption." in page


def test_one_figure_alone_is_redrawn_only_from_tables_of_its_own_size(toys, tmp_path):
    for quick in (True, True, False):
        Runner(toys, tmp_path, quick, reuse=True).make(["line"])
    assert toys.first.RUNS == [True, False]
    assert {path.name for path in tmp_path.glob("*.*")} == {"line.png", "line.pdf"}


def test_docs_get_just_what_they_ask_for(toys, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("![](figures/toys/line.png)\n<!-- toys/listed -->\nstale\n<!-- end -->\nkept\n<!-- end -->")
    Runner(toys, tmp_path / "out", False, False, Docs(tmp_path, "toys")).make()
    assert [path.name for path in tmp_path.glob("figures/toys/*")] == ["line.png"]
    assert page.read_text().endswith("| a\\|b | 9 |\n\n<!-- end -->\nkept\n<!-- end -->")
    assert "stale" not in page.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"), [(["figure-99"], "Unknown experiment or figure"), (["--quick", "--docs"], "quick run")]
)
def test_mistakes_get_one_message(arguments, message):
    result = CliRunner().invoke(main, ["paper", *arguments])
    assert result.exit_code == 2
    assert message in result.stderr
