import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fastcritic as fc
from fastcritic import plot

TABLE = pd.DataFrame(
    {"critic": ["_mine"] * 2 + ["simple"] * 2, "step": [1, 2] * 2, "mean": [0, 4.0, 6, 8], "standard_deviation": 1}
)


@pytest.fixture
def axes():
    return plot.blank().subplots()


def heights(band):
    return set(band.get_paths()[0].vertices[:, 1])


def test_bands_keep_each_critic_s_colour_and_label(axes):
    plot.bands(TABLE, axes, band="spread", ceiling=9)
    assert [text.get_text() for text in axes.get_legend().texts] == ["_mine", "simple", "ceiling"]
    assert axes.lines[1].get_color() == plot.colours(["simple"])["simple"]
    assert heights(axes.collections[1]) == {5, 7, 9}


def test_a_log_scale_leaves_out_zero(axes):
    plot.bands(TABLE, axes, band="spread", log=True)
    assert_array_equal(axes.lines[0].get_ydata(), [np.nan, 4])
    assert axes.get_ylim()[0] == 2


def test_adjoints_are_the_median_and_range_of_those_that_are_not_zero(axes):
    plot.adjoints({"exact": [[[1, -np.inf], [2, 3], [900, 5]]]}, 100, axes)
    assert_array_equal(axes.lines[0].get_xydata(), [[25, 2], [75, 4]])
    assert heights(axes.collections[0]) == {1, 900, 3, 5}


def test_what_is_missing_is_named(axes):
    with pytest.raises(fc.InputError, match="ci_low"):
        plot.bands(TABLE, axes)
    with pytest.raises(fc.InputError, match="profile_points"):
        plot.adjoints({"exact": np.empty((1, 8, 0))}, 100, axes)


@pytest.mark.parametrize(("prize", "scale"), [(1.0, "linear"), (400.0, "symlog")])
def test_one_great_weight_does_not_hide_the_others(prize, scale):
    critic = fc.Critic({"goal": prize, "step": -0.1, "bump": -0.3})
    assert plot.weights(critic, plot.blank().subplots()).get_xscale() == scale


def test_the_best_of_many_critics_are_in_order_and_in_colours_of_their_own(use_lanes, tmp_path):
    critics = {f"c{number}": {"fitness": 1.0, "step": 0.002 * (7 * number % 15 - 9)} for number in range(15)}
    report = fc.evaluate(fc.from_map("S...G"), critics, lifetimes=8, steps=400, events=False)
    bars, curves = plot.report(report, plot.blank()).axes
    means = sorted(report.summary()["mean"], reverse=True)[:12]
    assert [bar.get_width() for bar in bars.patches] == pytest.approx(means)
    assert len({bar.get_facecolor() for bar in bars.patches}) == 12
    assert [text.get_text() for text in curves.get_legend().texts][:12] == [
        each.get_text() for each in bars.get_yticklabels()
    ]

    report.save(tmp_path, ["pdf", "svg,tex"])
    assert b"/Type3" not in (pdf := (tmp_path / "fitness.pdf").read_bytes())
    assert pdf.startswith(b"%PDF")
    assert "<svg" in (tmp_path / "fitness.svg").read_text()
    assert "\\begin{tabular}{lr" in (tmp_path / "tables.tex").read_text()


def test_a_tilde_in_the_path_of_a_figure_or_a_critic_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    fc.plot.save(fc.plot.blank((1, 1)), "~/blank.svg")
    (critic := fc.Critic({"fitness": 1.0})).save("~/critic.json")
    assert sorted(path.name for path in home.iterdir()) == ["blank.svg", "critic.json"]
    assert fc.Critic.load("~/critic.json") == critic
