"""The gradient method's options."""

import dataclasses
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastcritic as fc
from fastcritic.engine import differentiate
from fastcritic.optimizers.differentiable import CriticFunction, transitions
from fastcritic.optimizers.gradient.synchronous import SynchronousModel
from fastcritic.optimizers.runs import gradient_runs
from fastcritic.optimizers.space import Constraints, Space
from tests.twins import synchronous
from tests.twins.examples import TRAITS, certain_mdp, random_cohort

AGENT = fc.ExpectedSarsa(alpha=0.2, gamma=0.9, tau=0.3, initial_q=0.1, precision="float64")
ROOMS = fc.domain("three-rooms")
SMALL = {"method": "gradient", "steps": 3000, "iterations": 3, "lifetimes": 8}

pytestmark = pytest.mark.usefixtures("use_lanes")


def weights(critic):
    return np.array(list(critic.weights.values()))


def linear(matrix, start):
    return CriticFunction(start, lambda parameters: matrix @ parameters, lambda _, cotangent: cotangent @ matrix)


def network(inputs):
    """The last row of the parameters is the output layer."""

    def vjp(layers, cotangent):
        hidden = np.tanh(inputs @ layers[:-1])
        return np.vstack([inputs.T @ (np.outer(cotangent, layers[-1]) * (1 - hidden**2)), cotangent @ hidden])

    start = np.random.default_rng(0).normal(0, 0.1, (inputs.shape[1] + 1, 3))
    return CriticFunction(start, lambda layers: np.tanh(inputs @ layers[:-1]) @ layers[-1], vjp)


@pytest.mark.parametrize("traits", TRAITS.values(), ids=TRAITS)
def test_the_model_based_gradient_equals_a_numerical_derivative(traits):
    domain, random = random_cohort(4, AGENT, **traits).domain.replace(weights=(1, 3)), np.random.default_rng(0)
    space = Space(domain, "table", AGENT, Constraints(tune="q_table"), None)
    vector = random.uniform(-1, 1, space.size)
    found, gradient = SynchronousModel(space, 6).derivative(vector)
    for way in random.normal(size=(2, space.size)):
        nudged = vector + 1e-100j * way
        rewards = space.features.rewards(nudged[space.weights])
        wanted = synchronous.objective(domain, space.features, rewards, AGENT, space.initial_q(nudged), 6)
        assert (found, gradient @ way) == pytest.approx((wanted.real, wanted.imag * 1e100), rel=1e-9)


def test_the_model_based_objective_in_closed_form():
    """Four alike actions that pay 1 for ever: each value closes its gap to 10 by alpha * (1 - gamma) a step."""
    domain = fc.FiniteDomain(name="loop", environments=[certain_mdp([0], 1.0)], steps=1)
    space = Space(domain, "fitness", AGENT, Constraints(), None)
    assert SynchronousModel(space, 50).derivative(space.start)[0] == pytest.approx(40 * (1 - 0.98**50))


@pytest.mark.parametrize(
    "options",
    [{"horizon": 50}, {"online": 1000, "iterations": 1}, {"last_steps": 10_000}, {"balance": 4}, {"tune": "q_table"}],
    ids=str,
)
def test_each_extension_climbs_far_above_its_random_start(options):
    result = fc.optimize(ROOMS, **SMALL | {"steps": 30_000, "iterations": 15} | options)
    assert result.score.ci_low > max(300, result.report["naive"].estimate.ci_high)
    assert result.lifetimes_used == options.get("iterations", 15)


def test_online_with_one_stretch_is_the_plain_ascent():
    plain, online = (fc.optimize(ROOMS, agent={"precision": "float64"}, online=at, **SMALL) for at in (None, 10**6))
    assert online.critic == plain.critic
    assert online.entries == plain.entries


@pytest.mark.parametrize("options", [{"online": 700}, {"horizon": 5}], ids=str)
def test_jobs_change_no_run(options):
    one, two = (gradient_runs(ROOMS, 9, steps=2000, iterations=2, jobs=jobs, **options) for jobs in (1, 2))
    assert one.critics == two.critics
    assert one.fitness.shape == (9, 2)


def test_each_form_reaches_the_backward_sweep():
    forms = "exact", "corrected", "printed", "literal"
    found = {tuple(weights(fc.optimize(ROOMS, start="simple", form=form, **SMALL).critic)) for form in forms}
    assert len(found) == 4


def test_a_function_is_moved_along_the_derivative_for_its_parameters():
    """By finite differences of the engine's objective, on the very lifetime that the search lives."""
    cohort = random_cohort(0, AGENT, lifetimes=1)
    domain, features = dataclasses.replace(cohort.domain, agent=AGENT), cohort.features
    function = network(np.random.default_rng(1).normal(size=(len(features.names), 2)))
    fc.optimize(domain, method="gradient", function=function, iterations=1, step=1e-4, lifetimes=2)

    nudges = 1e-7 * np.eye(function.start.size).reshape(-1, *function.start.shape)
    rewards = [features.rewards(function.rewards(function.start + nudge)) for nudge in (*nudges, *-nudges)]
    lived = range(10**12, 10**12 + 1)
    out = differentiate([dataclasses.replace(cohort, rewards=each, indices=lived) for each in rewards])
    wanted, moved = np.subtract(*out.surrogate.reshape(2, -1)), (function.found - function.start).ravel()
    assert_allclose(moved / abs(moved).max(), wanted / abs(wanted).max(), atol=1e-5)
    change = function.rewards(function.found) - function.rewards(function.start)
    assert abs(change).max() == pytest.approx(1e-4 * 100 * AGENT.tau, rel=0.05)


def test_the_identity_function_is_the_plain_ascent():
    domain = random_cohort(0, AGENT).domain
    start = np.linspace(-0.1, 0.1, len(transitions(domain)))
    settings = {"method": "gradient", "iterations": 3, "lifetimes": 2, "agent": AGENT}
    plain = fc.optimize(domain, start=start, **settings)
    through = fc.optimize(domain, function=linear(np.eye(len(start)), start), **settings)
    assert_allclose(weights(through.critic), weights(plain.critic), atol=1e-9)


def test_a_function_keeps_unpaid_rewards_negative_and_its_winner_is_recorded(tmp_path):
    steps = transitions(ROOMS)
    inputs = np.array([(1, step.fitness, step.state.column / 17) for step in steps])
    function = network(inputs)
    result = fc.optimize(ROOMS, function=function, runs=3, out=tmp_path, **SMALL | {"iterations": 8})
    assert_array_equal(weights(result.critic), function.rewards(function.found))
    assert weights(result.critic)[inputs[:, 1] == 0].max() < -0.04 < 0 < weights(result.critic).max()
    recorded = json.loads((tmp_path / "settings.json").read_text())["arguments"]["function"]
    assert recorded == function.identity() != network(2 * inputs).identity()


def test_transitions_are_in_the_order_of_the_table():
    names = [f"{state}, {action} -> {ahead or 'restart'}" for state, action, ahead, *_ in transitions(ROOMS)]
    assert tuple(names) == ROOMS.features("table").names
    first, second = random_cohort(0, AGENT).domain.environments
    split = fc.FiniteDomain(name="split", environments=[first], held_out=[second], steps=1)
    assert len(transitions(split)) == len(split.features("table").names)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"form": "typed"}, "form should be 'exact'"),
        ({"horizon": 10, "online": 5}, "online cannot be set"),
        ({"horizon": 10**8}, "horizon should be at most"),
        ({"horizon": 10, "agent": {"tau": "1:0.1"}}, "constant alpha and tau"),
        ({"online": 5, "tune": "q_table"}, "nothing else can be tuned"),
        ({"function": "network.py"}, "instance of CriticFunction"),
        ({"function": linear(np.eye(2), [0, 0])}, r"shape \(368,\)"),
        ({"function": linear(np.full((368, 1), np.nan), [0])}, "finite"),
        ({"function": CriticFunction([0], lambda _: np.ones(368), lambda *_: [1, 2])}, r"vjp should have shape \(1,\)"),
        ({"function": linear(np.ones((368, 1)), [0]), "bounds": (0, 1)}, "cannot go with"),
    ],
)
def test_mistakes_are_refused_before_a_folder_is_made(options, message, tmp_path):
    with pytest.raises(fc.InputError, match=message):
        fc.optimize(ROOMS, out=tmp_path / "run", **SMALL | options)
    assert not (tmp_path / "run").exists()
