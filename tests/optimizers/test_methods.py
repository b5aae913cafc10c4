"""What every method promises. The domain is small and the lifetimes short."""

import json

import numpy as np
import pytest

import fastcritic as fc
from fastcritic.optimizers import search as search_module
from fastcritic.optimizers.driver import METHODS
from fastcritic.optimizers.gradient import derivatives

every_method = pytest.mark.parametrize("method", METHODS)
over_features = pytest.mark.parametrize("method", [name for name in METHODS if name != "rules"])
SMALL = {"steps": 10_000, "budget": 2000, "lifetimes": 48, "features": "internal"}

pytestmark = pytest.mark.usefixtures("use_lanes")


def run(method, **changes):
    own = {"gradient": {"budget": 20}, "rules": {"features": None, "agent": "expected-sarsa"}}.get(method, {})
    return fc.optimize("hunger-thirst", method=method, **SMALL | own | changes)


@every_method
def test_a_search_keeps_its_budget_and_is_the_same_on_any_number_of_cores(method):
    one, two = run(method, jobs=1), run(method, jobs=2)
    assert one.critic == two.critic
    assert one.entries == two.entries != run(method, seed=1).entries
    assert 0 < one.lifetimes_used <= one.settings["arguments"]["budget"]
    assert one.history["lifetimes"].is_monotonic_increasing
    assert one.critic_at(one.lifetimes_used) == one.critic


@every_method
def test_the_score_is_from_lifetimes_that_the_search_never_saw(method, monkeypatch):
    seen, run_batch = [], search_module.Search.run_batch

    def spy(search, cohorts, *rest):
        seen.extend(cohorts)
        return run_batch(search, cohorts, *rest)

    monkeypatch.setattr(search_module.Search, "run_batch", spy)
    result = run(method)
    assert abs(sum(each.size * each.steps for each in seen) / SMALL["steps"] - result.lifetimes_used) < 1
    assert min(each.indices.start for each in seen) >= SMALL["lifetimes"]
    again = fc.evaluate("hunger-thirst", result.critic, lifetimes=48, steps=SMALL["steps"])
    assert again["critic"].estimate == result.score


@over_features
def test_bounds_and_fixed_weights_hold(method):
    bounds = {"*": (-0.5, 0.75), "hungry quenched": (-0.03, -0.02)}
    weights = run(
        method, start="singh", bounds=bounds, fixed={"fed quenched": None, "fed thirsty": 0.25}
    ).critic.weights
    assert (weights["fed quenched"], weights["fed thirsty"]) == (0.5, 0.25)
    assert -0.03 <= weights["hungry quenched"] <= -0.02
    assert -0.5 <= weights["hungry thirsty"] <= 0.75


@over_features
def test_the_learner_and_its_initial_q_can_join_the_search(method):
    critic = run(method, tune=["alpha", "q_table"], bounds={"alpha": (0.2, 0.6)}).critic
    assert 0.2 <= critic.agent.alpha <= 0.6
    assert np.shape(critic.initial_q) == (144, 6)
    assert np.ptp(critic.initial_q) > 0


def test_a_setting_and_a_first_q_can_be_held_at_their_start():
    start = fc.Critic({"fitness": 1.0, "step": 0.0}, initial_q=[[0.25] * 6] * 144, agent=fc.ExpectedSarsa(alpha=0.3))
    held = fc.Objective("hunger-thirst", start=start, tune=["alpha", "q_table"], fixed=["alpha", "Q[1, 2]"])
    assert held.lower[held.lower == held.upper].tolist() == [0.25, 0.3]


@every_method
def test_an_interrupted_search_resumes_to_the_same_result(method, tmp_path, monkeypatch):
    monkeypatch.setattr(fc.Optimized, "save", lambda *_: None)
    batches, spend, stop_at = [], search_module.Search.spend, None

    def spy(search, lifetimes):
        batches.append(lifetimes)
        if len(batches) == stop_at:
            raise KeyboardInterrupt
        spend(search, lifetimes)

    monkeypatch.setattr(search_module.Search, "spend", spy)
    undisturbed = run(method)
    count, stop_at = len(batches), len(batches) * 2
    with pytest.raises(KeyboardInterrupt):
        run(method, out=tmp_path)

    computed = []
    for module, name in ((search_module, "simulate"), (derivatives, "differentiate")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, real=real, **k: computed.append(1) or real(*a, **k))
    resumed = run(method, out=tmp_path)
    assert count > len(computed) == 1
    assert (resumed.critic, resumed.entries) == (undisturbed.critic, undisturbed.entries)
    assert not (tmp_path / "checkpoint.sqlite").exists()


def test_the_saved_settings_repeat_the_run_and_guard_the_folder(tmp_path):
    first = run("cma", start="simple", bounds=(-1, 2), tune=["alpha"], population=8, budget=200, out=tmp_path)
    assert fc.Critic.load(tmp_path / "critic.json") == first.critic
    assert {"history.csv", "summary.csv", "optimization.png"} <= {path.name for path in tmp_path.iterdir()}
    assert fc.optimize(**json.loads((tmp_path / "settings.json").read_text())["arguments"]).critic == first.critic
    with pytest.raises(fc.InputError, match="other settings"):
        run("cma", out=tmp_path)
    assert fc.Critic.load(tmp_path / "critic.json") == first.critic


@pytest.mark.parametrize("method", ["cma", "evolution", "exhaustive"])
def test_a_search_improves_on_a_poor_start(method):
    result = run(method, start="naive", steps=20_000, budget=8000, lifetimes=240)
    assert result.report.difference("optimized", "start").ci_low > 0


def test_exhaustive_search_has_singhs_sizes(monkeypatch):
    fields = []
    monkeypatch.setattr("fastcritic.optimizers.exhaustive.race", lambda _, field, *rest: fields.append(field) or [])
    for domain, options in (("hunger-thirst", {}), ("boxes", {}), ("boxes", {"budget": 400})):
        with pytest.raises(fc.InputError):  # the race was left out, so there is no answer
            fc.optimize(domain, method="exhaustive", steps=10, **options)
    assert [len({each.vector.tobytes() for each in field}) for field in fields] == [3240, 54_000, 100]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "cmaes"}, "Did you mean 'cma'"),
        ({"features": "interal"}, "Did you mean 'internal'"),
        ({"method": "cma", "populaton": 8}, "Did you mean 'population'"),
        ({"budget": 0}, "budget"),
        ({"method": "cma", "budget": 10}, "too small"),
        ({"bounds": (1, -1)}, "leave no value"),
        ({"bounds": (1, 1)}, "nothing to search"),
        ({"fixed": ["fed thirsty"]}, "give a start or a value"),
        ({"fixed": {"fed thirst": 1}}, "Did you mean 'fed thirsty'"),
        ({"tune": ["epsilon"]}, "no setting of expected-sarsa"),
        ({"start": [1.0, 2.0], "features": "internal"}, "Expected 4 weights"),
        ({"method": "gradient", "agent": "q-learning"}, "smooth policy"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(fc.InputError, match=message):
        fc.optimize("hunger-thirst", steps=100, **options)


def cma_on(text, steps, **options):
    return fc.optimize(fc.from_map(text), method="cma", features="fitness", steps=steps, lifetimes=240, **options)


def test_cma_stops_when_nothing_is_left_to_gain():
    found = cma_on("S..G", 200)
    assert max(map(abs, found.critic.weights.values())) < 403
    assert found.lifetimes_used < 0.7 * found.settings["arguments"]["budget"]
    assert found.score.mean > 58  # weights of any size give 58.8, and those of one unit 53.4


def test_cma_goes_beyond_its_limit_only_where_bounds_do():
    weights = cma_on("S..G", 200, bounds={"fitness": (1e3, 1e5)}, budget=20_000).critic.weights
    assert 1e3 < weights["fitness"] <= 1e5
    assert abs(weights["step"]) < 403


def test_cma_neither_stops_nor_drifts_while_nothing_is_found():
    found = cma_on(f"S{'.' * 30}G", 31, budget=3200, lifetimes_each=1)  # only a perfect walk arrives
    assert found.lifetimes_used == 3200
    assert found.critic.weights == pytest.approx({"fitness": 1.0, "step": -0.01})
