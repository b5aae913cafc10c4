import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from analysis.__main__ import main
from analysis.paper import claims

pytestmark = pytest.mark.usefixtures("use_lanes")


def quick_page(collection, folder):
    result = CliRunner().invoke(main, [collection, "--quick", "--out", str(folder)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return (folder / "results.md").read_text(encoding="utf-8")


@pytest.mark.collection
def test_a_quick_run_of_the_paper_has_every_figure_and_the_exact_findings(tmp_path):
    page = quick_page("paper", tmp_path)
    for number in range(3, 17):
        assert f"](figure-{number}.png)\n\nFigure {number}." in page
        assert all((tmp_path / f"figure-{number}.{kind}").stat().st_size > 1000 for kind in ("png", "pdf"))
    assert "its formula gives 0.5729 | **fails**" in page
    assert "in 1 of 6 environments; it earns 0.0833 a step of 0.1046 | **fails**" in page

    rates = pd.read_csv(tmp_path / "data/camping/rates.csv").query("policy != 'optimum'")
    assert np.allclose(rates["mean"], rates["exact"], rtol=0.25)
    farthest = rates.query("distance == 15 and policy == 'foraging'")["exact"].item()
    assert 0.97 / 17 < farthest < 1 / 17  # 15 moves, open and eat; and seldom a wait


@pytest.mark.collection
def test_a_quick_run_of_the_extensions_has_a_row_for_each(tmp_path):
    page = quick_page("extensions", tmp_path)
    for option in ("form", "trace_decay", "last_steps", "online", "tune", "horizon", "function", "balance"):
        assert f"\n| `{option}" in page


@pytest.mark.parametrize(
    ("values", "verdict"), [([5, 6, 7], "holds"), ([-5, -6, -7], "fails"), ([-1, 2, 5], "unclear")]
)
def test_a_verdict_needs_the_whole_interval(values, verdict):
    assert claims._above(pd.Series(values), "gap")[1].strip("*") == verdict
