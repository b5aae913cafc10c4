"""Values that can be worked out with a pencil."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import digamma

import fastcritic as fc
from fastcritic.agents.td_delta_pi import crossing_reward
from fastcritic.domains.builtin.cued_shock import CALM, CUE, WARNED, ThermalState
from fastcritic.kernels import elementary

pytestmark = pytest.mark.usefixtures("in_numpy")

COIN = fc.from_function(lambda state, action: [(0.5, 0), (0.5, 1)], ["toss"], [0]).replace(channels={"side": [0, 1]})


def tosses(signal, sides):
    """Every toss is from side 0, so that all are tries of one pair."""
    return fc.SignalMeter(COIN, signal).read(0, 0, sides, 0.0)[:, 0]


def test_curiosity_pays_for_exactly_the_first_11_visits():
    assert_allclose(tosses("prediction-error", [1] * 30), 0.8 ** np.arange(30), rtol=1e-12)
    assert tosses("curiosity", [1] * 30).tolist() == [1] * 11 + [0] * 19


def test_noise_pays_curiosity_for_ever_but_not_information_gain_or_progress():
    sides = np.random.default_rng(0).integers(2, size=400)
    assert tosses("curiosity", sides)[200:].mean() > 0.95
    gain = tosses("information-gain", sides)
    assert gain.min() > 0
    assert gain[200:].max() < 0.004
    assert abs(tosses("progress", sides)[200:].mean()) < 0.002


def test_information_gain_from_counts_of_one_and_one():
    assert tosses("information-gain(prior=2)", [1])[0] == pytest.approx(math.log(2) - 0.5, abs=1e-14)


def test_heterostasis_fades_under_a_constant_input():
    assert_allclose(tosses("heterostasis", [1] * 100), 0.95 ** np.arange(100), rtol=1e-11)


@pytest.mark.parametrize(("m", "n"), [(2, 4), (3, 4), (2, 2), (1, 1)])
def test_discounted_drive_reduction_is_discounted_drive(m, n):
    rng, gamma = np.random.default_rng(0), 0.9
    h, path = rng.normal(size=(6, 2)), rng.integers(6, size=41)
    channels = {name: fc.Channel(column, set_point=0.3) for name, column in zip("ab", h.T, strict=True)}
    world = fc.from_function(lambda state, action: [(1.0, action)], range(6), [0]).replace(channels=channels)
    reward = fc.SignalMeter(world, f"drive-reduction(m={m}, n={n})").read(path[:-1], path[1:], path[1:], 0.0)[:, 0]
    drive, discounts = (abs(0.3 - h[path]) ** n).sum(axis=1) ** (1 / m), gamma ** np.arange(40)
    expected = drive[0] - (1 - gamma) * discounts[:-1] @ drive[1:-1] - discounts[-1] * drive[-1]
    assert discounts @ reward == pytest.approx(expected, abs=1e-12)


def test_a_drive_is_averse_to_risk():
    """A step costs 2. One place yields 2, and the other 8 a quarter of the time."""
    places = {"safe": [(1.0, 0)], "risky": [(0.25, 6), (0.75, -2)]}
    world = fc.from_function(lambda state, place: places[place], list(places), [0], states=[0, 6, -2])
    meter = fc.SignalMeter(world.replace(channels={"energy": fc.Channel(float, set_point=0)}), "drive-reduction")
    safe, lucky, unlucky = meter.read(0, [0, 1, 1], [0, 1, 2], 0.0)[:, 0]
    assert (safe, 0.25 * lucky + 0.75 * unlucky) == (0, -12)


@pytest.mark.parametrize(
    ("at_cue", "temperatures", "drive"), [("warm", [1, -2, -1, 0], 6), ("rest", [0, -3, -2, -1], 14)]
)
def test_warming_at_the_cue_lessens_the_drive(at_cue, temperatures, drive):
    world = fc.domain("cued-shock")
    path = [
        world.states.index(ThermalState(*each))
        for each in zip([0, *temperatures], [CUE, WARNED, CALM, CALM, CALM], strict=True)
    ]
    actions = [world.actions.index(name) for name in (at_cue, "warm", "warm", "warm")]
    assert fc.SignalMeter(world, "homeostasis").read(path[:-1], actions, path[1:], 0.0).sum() == -drive


@pytest.mark.parametrize(
    ("slope", "guarded", "reward"),
    [
        (0.1, False, math.exp(-0.5)),
        (0.1, True, math.exp(-0.5)),
        (-0.1, False, math.exp(-0.5)),
        (-0.1, True, -0.1),
        (0, False, -0.1),
    ],
)
def test_the_reward_for_a_crossing_five_updates_away(slope, guarded, reward):
    lead, slope, flat, *limits = np.array([[0.5], [slope], [0], [50], [25], [1e-3], [0.1]])
    with np.errstate(all="raise"):
        assert crossing_reward(lead, slope, flat, np.array([guarded]), tuple(limits))[0] == pytest.approx(reward)


@pytest.mark.parametrize(("width", "tolerance"), [(np.float32, 3e-6), (np.float64, 3e-14)])
def test_elementary_functions(width, tolerance):
    x = np.geomspace(1e-9, 1e7, 2001).astype(width)
    wide = x.astype(float)
    assert_allclose(elementary.log(x), np.log(wide), rtol=tolerance)
    assert_allclose(elementary.log1p(x), np.log1p(wide), rtol=tolerance)
    assert_allclose(elementary.log_of_compound(x), wide * np.log1p(1 / wide), rtol=tolerance)
    assert_allclose(elementary.power(x, np.full_like(x, 0.75)), wide**0.75, rtol=tolerance)
    assert elementary.exp(np.array([-1e30, 0], width)).tolist() == [0, 1]
    whole = x + width(3)
    exact = np.log(whole / wide) + digamma(wide + 1) - digamma(whole.astype(float) + 1)
    assert_allclose(elementary.dirichlet_gain(x, whole), exact, rtol=tolerance, atol=tolerance / 3)
