import numpy as np
import pytest

import fastcritic as fc
from fastcritic.experiments import experiment
from fastcritic.experiments.skills.playroom import ACTIONS, Room, playroom
from fastcritic.experiments.skills.salience import OCCURRENCES, Playroom
from tests.twins import skills as twins
from tests.twins.chance import Chance

LAMPS = {"A": {"name": "lamp"}, "B": {"name": "bell"}}


@pytest.mark.parametrize(
    "changes",
    [
        {"steps": 1500},
        {"steps": 600, "domain": fc.from_map("SA.\n.BG", veer=0.17, symbols=LAMPS), "undiscounted": False},
        {"steps": 600, "domain": fc.from_map("SA.\n.BG", veer=0.17, symbols=LAMPS), "options": False},
    ],
)
def test_a_lifetime_equals_its_twin(changes):
    settings = Playroom(alpha=0.31, model_rate=0.77, **changes)
    [result] = settings.lives(2, range(1))
    fitness, surprises, values = twins.playroom(settings, Chance(2, 0))
    assert result.measures["fitness"] == fitness
    assert result.learned["counts"].tolist() == list(map(len, surprises))
    np.testing.assert_allclose(result.learned["values"], values, atol=1e-6)
    for own, expected in zip(result.learned["surprise"], surprises, strict=True):
        np.testing.assert_allclose(own[: len(expected)], expected[:OCCURRENCES], atol=1e-9)


@pytest.mark.parametrize(("undiscounted", "floor"), [(False, 0.2), (True, 0)])
def test_a_sure_event_pays_tau_and_then_fades_to_its_floor(undiscounted, floor):
    lever = fc.from_arrays(np.ones((1, 1, 1)), np.ones((1, 1)), events={"click": lambda step: True})
    settings = Playroom(domain=lever, steps=OCCURRENCES, gamma=0.8, model_rate=0.25, undiscounted=undiscounted)
    [[surprise]] = [result.learned["surprise"] for result in settings.lives(0, range(1))]
    np.testing.assert_allclose(surprise, floor + (1 - floor) * 0.75 ** np.arange(OCCURRENCES))


def test_the_monkey_is_fourteen_lucky_actions_away():
    domain = playroom()
    [mdp], frontier, steps = domain.environments, {domain.states.index(Room("red", "red", "red"))}, 1
    while not mdp.fitness[outcomes := np.isin(mdp.row // len(ACTIONS), list(frontier))].any():
        frontier, steps = set(mdp.next_state[outcomes]), steps + 1
    assert steps == 14


def test_skills_come_in_order_and_fade_and_pay_off():
    findings = experiment("playroom")
    light, music, monkey = (np.median(findings.values(f"first {name}")) for name in ("light on", "music on", "monkey"))
    assert light < music < monkey
    assert all(findings.estimate(f"late surprise at {name}").ci_high < 0.25 for name in playroom().events)
    assert findings.estimate("fitness").ci_low > 2 * findings.estimate("fitness", "outside reward").ci_high


def test_a_domain_without_events_is_refused():
    with pytest.raises(fc.InputError, match="0 named events"):
        Playroom(domain=fc.from_map("S.."))
