"""What an interrupted search leaves behind, and who may take it up."""

import json

import pytest

import fastcritic as fc
from fastcritic.optimizers import search as search_module

pytestmark = pytest.mark.usefixtures("use_lanes")


@pytest.fixture
def search(tmp_path, monkeypatch):
    """Runs six batches, or ends with `error` once `stop` have been computed. `search.computed` counts them."""
    simulate = search_module.simulate
    monkeypatch.setattr("fastcritic.optimizers.assessment.tuned", lambda _, critic, agent, budget: agent)  # no batches

    def run(stop=None, error=KeyboardInterrupt, **changes):
        def counted(*arguments, **options):
            if run.computed == stop:
                raise error
            run.computed += 1
            return simulate(*arguments, **options)

        run.computed = 0
        monkeypatch.setattr(search_module, "simulate", counted)
        usual = {"population": 8, "iterations": 6, "steps": 200, "lifetimes": 8, "out": tmp_path}
        return fc.optimize(fc.from_map("S..G"), method="cma", features="fitness", **usual | changes)

    return run


def rewrite_settings(folder, **changes):
    path = folder / "settings.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_the_best_critic_so_far_is_left_and_named_and_goes_at_the_end(search, tmp_path):
    path, after_four = tmp_path / "best-so-far.json", search(iterations=4, out=None).critic
    with pytest.raises(KeyboardInterrupt) as interrupt:
        search(stop=4)
    assert str(path) in interrupt.value.__notes__[-1]
    assert fc.Critic.load(path) == after_four
    search()
    assert not path.exists()


def test_a_search_that_gets_no_time_to_tidy_up_has_left_a_critic_too(search, tmp_path, monkeypatch):
    monkeypatch.setattr("fastcritic.optimizers.checkpoint._PAUSE", 0)
    monkeypatch.setattr("fastcritic.optimizers.checkpoint._SHARE", float("inf"))
    with pytest.raises(SystemExit):
        search(stop=3, error=SystemExit)
    assert fc.Critic.load(tmp_path / "best-so-far.json") == search(iterations=3, out=None).critic


def test_an_edit_of_the_best_critic_so_far_outlives_the_resumed_search(search, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        search(stop=2)
    (edit := fc.Critic({"fitness": 7.0, "step": 0.0})).save(tmp_path / "best-so-far.json")
    search()
    assert search.computed == 4
    assert [fc.Critic.load(path) for path in tmp_path.glob("best-so-far*")] == [edit]


@pytest.mark.parametrize(
    "stored", [{"version": "0.2.0", "domain_fingerprint": "0"}, {"version": "10.0.0"}, {"inferred": {"start": "0"}}]
)
def test_an_unfinished_search_is_resumed_by_another_version(search, tmp_path, stored):
    with pytest.raises(KeyboardInterrupt):
        search(stop=4)
    rewrite_settings(tmp_path, **stored)
    search(lifetimes=16)
    assert search.computed == 2
    recorded = json.loads((tmp_path / "settings.json").read_text())
    assert (recorded["version"], recorded["arguments"]["lifetimes"]) == (fc.__version__, 16)


@pytest.mark.parametrize("stored", [{"domain_fingerprint": "0"}, {"plugins": {"signal own": "0"}}])
def test_an_unfinished_search_of_another_problem_is_not(search, tmp_path, stored):
    with pytest.raises(KeyboardInterrupt):
        search(stop=1)
    rewrite_settings(tmp_path, **stored)
    with pytest.raises(fc.InputError, match="other settings"):
        search()


def test_batches_of_other_lifetimes_are_never_replayed(search, monkeypatch):
    with pytest.raises(KeyboardInterrupt):
        search(stop=4)
    monkeypatch.setattr("fastcritic.optimizers.checkpoint.LIFETIMES_VERSION", "10.0.0")
    search()
    assert search.computed == 6


def test_a_finished_search_of_another_version_is_never_overwritten(search, tmp_path):
    search()
    rewrite_settings(tmp_path, version="0.2.0")
    with pytest.raises(fc.InputError, match=r"holds the results of fastcritic 0\.2\.0"):
        search()
