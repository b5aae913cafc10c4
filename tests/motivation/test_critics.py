"""Signals in critics, in searches and in the Gymnasium wrapper."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import fastcritic as fc
from fastcritic.cli import main
from fastcritic.domains.grid import Cell
from fastcritic.engine import BackwardOptions, differentiate
from fastcritic.optimizers.checkpoint import SearchCheckpoint
from fastcritic.optimizers.gradient.derivatives import sample_gradient
from fastcritic.optimizers.search import Search
from fastcritic.optimizers.space import Constraints
from tests.twins.motivated import motivated_cohort
from tests.twins.signals import Move, Twin

FEW = ("count", "progress", "slope")  # as in the twins' tests, whose kernel these share
EXPECTED_SARSA = fc.ExpectedSarsa(alpha=0.5, gamma=0.9, tau=0.01, precision="float64")


def test_a_signal_has_one_spelling_and_survives_its_file(tmp_path):
    typed = {"Slope": 1, "CURIOSITY ( threshold = 0.20, Rate=.2, mode=Rise )": -2.5, "stability(of=row + column)": 3}
    critic = fc.Critic(signals=typed, agent=fc.DynaQPlus(kappa=0.5))
    assert critic.signals == {"curiosity(mode=rise, threshold=0.2)": -2.5, "slope": 1, "stability(of=column+row)": 3}
    critic.save(tmp_path / "critic.json")
    assert fc.Critic.load(tmp_path / "critic.json") == critic
    assert fc.Critic({"fitness": 1.0}).to_data() == {"weights": {"fitness": 1.0}}


@pytest.mark.parametrize(
    ("signals", "message"),
    [
        ({"curiousity": 1}, "Did you mean 'curiosity'"),
        ({"curiosity(treshold=1)": 1}, "Did you mean 'threshold'"),
        ({"curiosity(rate=0)": 1}, "rate of curiosity should be a number from"),
        ({"curiosity(rate=nan)": 1}, "rate of curiosity should be a number from"),
        ({"curiosity(rate=0.1, rate=0.3)": 1}, "should be given once"),
        ({"curiosity(rate=0.1": 1}, "A signal is written as"),
        ({"curiosity": 1, "curiosity(rate=0.2)": 2}, "given twice"),
        ({"count": float("inf")}, "signals.count should be a finite number"),
        ({f"curiosity(threshold={k / 100})": 1 for k in range(65)}, "at most 64 signals"),
        ({"homeostasis": 1}, "needs a regulated channel, and river-swim has none"),
        ({"homeostasis(of=place)": 1}, "the channel 'place' has none"),
        ({"stability(of=plaice)": 1}, "Did you mean 'place'"),
    ],
)
def test_signals_that_cannot_be_paid(signals, message):
    with pytest.raises(fc.InputError, match=message):
        fc.evaluate("river-swim", fc.Critic(signals=signals))


@pytest.mark.parametrize("values", [[1, 2], lambda state: np.nan, lambda state: "warm"])
def test_channels_that_are_not_a_number_for_each_state(values):
    with pytest.raises(fc.InputError, match="'heat' should give a number for each of the 6 states"):
        fc.domain("river-swim").replace(channels={"heat": values})


@pytest.mark.parametrize(
    ("step", "message"), [((0, 0, 5), "never leads"), ((6, 0, -1), "never leads"), ((0.5, 0, 0), "numbers")]
)
def test_a_meter_refuses_a_step_that_cannot_happen(step, message):
    with pytest.raises(fc.InputError, match=message):
        fc.SignalMeter("river-swim", "count").read(*step, 0.0)


@pytest.fixture(scope="module")
def maze():
    return fc.domain("moving-goal", room=4, steps=600, agent=EXPECTED_SARSA)


@pytest.mark.parametrize("method", ["auto", "cma", "evolution", "exhaustive"])
def test_each_method_finds_the_weight_of_a_signal(maze, method):
    """With the features' weights held at plain fitness, only a signal can make the agent explore."""
    fixed = {"fitness": 1, "step": 0, "slope": 0}
    found = fc.optimize(
        maze, method=method, signals=FEW, fixed=fixed, bounds={"progress": (-1, 0.001)}, budget=12_000, lifetimes=1400
    )
    assert (found.critic.signals["slope"], found.critic.weights) == (0, {"fitness": 1, "step": 0})
    assert found.critic.signals["progress"] <= 0.001
    assert found.report.difference("optimized", "naive").ci_low > 0
    assert "signal count" in repr(found)


@pytest.mark.usefixtures("in_numpy")
def test_the_gradient_method_climbs_the_sweeps_derivative():
    world = motivated_cohort(0, EXPECTED_SARSA).domain.replace(agent=EXPECTED_SARSA.replace(tau=1), steps=40)
    start = fc.Critic(signals={"count": 0.5})
    search = Search(world, None, None, start, Constraints(signals=["slope"]), None, 0, 1)
    space, indices = search.space(), search.fresh(1)
    assert (space.names[2:], space.start.tolist()) == (("signal count", "signal slope"), [1, 0, 0.5, 0])
    [swept] = differentiate(list(space.cohorts(space.start[None], 40, 0, [indices]))).signals
    assert_allclose(
        sample_gradient(search, space, space.start[None], [indices], BackwardOptions(), None).gradient[0, 2:], swept
    )
    found = fc.optimize(world, method="gradient", start=start, signals="slope", iterations=1, lifetimes=1)
    assert np.sign(np.subtract(list(found.critic.signals.values()), [0.5, 0])).tolist() == np.sign(swept).tolist()


def test_a_checkpoint_tells_the_weights_of_signals_apart(tmp_path):
    cohorts = [[motivated_cohort(0, EXPECTED_SARSA, ["count"], scale=scale)] for scale in (1, 2, 1)]
    checkpoint = SearchCheckpoint(tmp_path, fc.Critic({"fitness": 1.0}))
    assert [checkpoint.recall(each, "fitness", lambda: [np.zeros(1)])[1] for each in cohorts] == [False, False, True]
    checkpoint.close()


@pytest.mark.usefixtures("in_numpy")
def test_the_command_line_searches_signals(tmp_path):
    options = ["--signal", "count, curiosity(rate=0.5, threshold=0.3)", "--fix", "count=2", "--out", str(tmp_path)]
    result = CliRunner().invoke(
        main,
        [
            "optimize",
            "river-swim",
            "--steps",
            "5",
            "--budget",
            "4",
            "--lifetimes",
            "2",
            "--method",
            "exhaustive",
            *options,
        ],
    )
    assert result.exit_code == 0, result.output
    signals = json.loads((tmp_path / "critic.json").read_text())["signals"]
    assert (list(signals), signals["count"]) == (["count", "curiosity(rate=0.5, threshold=0.3)"], 2)


def test_the_wrapper_pays_signals_over_episodes_and_changes():
    pytest.importorskip("gymnasium")
    world = fc.domain("shortcut-maze", change_after=30)
    signals = {"novelty": 0.5, "heterostasis": -2.0}
    env, rng = fc.gym.CriticReward(fc.gym.make(world), fc.Critic(signals=signals)), np.random.default_rng(0)
    by_the_gate = [3] * 5 + [0] * 25 + [0] * 4  # right, then against the shut gate until it opens, and on to the goal
    for _lifetime in range(2):
        twins, (state, _) = {name: Twin(world, name) for name in signals}, env.reset(seed=0)
        for now, action in enumerate([*by_the_gate, *rng.integers(4, size=20)]):
            ahead, reward, ended, _, info = env.step(action)
            move = Move(state, ahead, (state, action), ahead, info["fitness"])
            assert reward == pytest.approx(
                move.fitness + sum(weight * twins[name](move) for name, weight in signals.items())
            )
            assert ended == (now == 33)
            assert (world.states[ahead] == Cell(4, 8)) == (5 <= now < 30) or now > 33
            state = env.reset()[0] if ended else ahead
