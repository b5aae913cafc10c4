import pytest

from analysis import lecture
from analysis.runner import Runner
from fastcritic import plot

OURS = [
    "river_swim",
    "curiosity",
    "light_ring",
    "drives",
    "boxes_step",
    "moving_goal",
    "dyna",
    "td_delta_pi",
    "entropy_balance",
]


@pytest.mark.usefixtures("in_numpy")
@pytest.mark.parametrize("name", OURS)
def test_a_quick_run_gives_each_figure_and_table(name, tmp_path):
    runner = Runner(lecture, tmp_path, quick=True, reuse=False)
    experiment = runner.experiments[name]
    tables = runner.tables(experiment)
    for draw in experiment.figures.values():
        draw(tables, figure := plot.blank())
        assert any(axes.has_data() for axes in figure.axes)
    assert all(len(write(tables)) for write in experiment.texts.values())
