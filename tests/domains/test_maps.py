"""Text maps, their files, and what can be said of a domain before a search."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import fastcritic as fc

WAREHOUSE = Path(__file__).parents[2] / "examples" / "warehouse.toml"


def chances(domain, cell, action):
    mdp, found = domain.environments[0], {}
    for at in np.flatnonzero(mdp.row == domain.states.index(cell) * 4 + domain.actions.index(action)):
        ahead = domain.states[mdp.next_state[at]]
        found[ahead] = found.get(ahead, 0) + mdp.probability[at]
    return found


def test_a_corridor_has_its_closed_form_value_and_ceiling():
    solved = fc.solve(fc.from_map("S...G", slip=0.2), gamma=0.9, steps=1000)
    delay = 0.8 / (1 - 0.2 * 0.9)
    assert solved.start_value == pytest.approx(delay**4 * 0.9**3)
    assert solved.ceiling == pytest.approx((1000 * 0.8 - 1.5) / 4)  # life ends 1.5 cells along, on average


def test_a_move_may_fail_veer_or_meet_a_wall():
    domain = fc.from_map(".#.\n.S.\n..G", slip=0.2, veer=0.5)
    assert chances(domain, (1, 1), "right") == pytest.approx({(1, 2): 0.4, (2, 1): 0.2, (1, 1): 0.4})


def test_each_objective_has_its_own_ceiling():
    domain = fc.from_map("SmmG", step_fitness=-1, symbols={"m": {"name": "mud", "fitness": -2}, "G": {"fitness": 7}})
    ceilings = [fc.domain(domain, objective=name).ceiling(30) for name in ("total", "episode-return", "policy-value")]
    assert ceilings == pytest.approx([30, 3, -2 - 2 * 0.99 + 7 * 0.99**2])


def test_goals_move_and_tests_share_the_features():
    domain = pickle.loads(pickle.dumps(fc.domain(WAREHOUSE)))
    goals = [
        [cell for cell, name in marks.items() if name == "goal"]
        for half in (domain, domain.test)
        for marks in half.grid.landmarks[: len(half.environments)]
    ]
    assert goals == [[(1, 1)], [(5, 9)], [(6, 3)], [(6, 7)], [(1, 9)], [(5, 1)]]
    assert domain.test.test is None
    assert fc.domain({"name": domain.test.name, **domain.test.parameters}).fingerprint == domain.test.fingerprint
    for name in domain.feature_sets:
        assert domain.features(name).names == domain.test.features(name).names
    features = domain.test.features("events")
    for mdp, kinds in zip(domain.test.environments, features.kinds, strict=True):
        paid = features.rewards(np.eye(len(features.names))[features.names.index("goal")])[kinds]
        assert (paid == (mdp.fitness == 1))[mdp.possible].all()


def test_a_critic_moves_between_maps_by_name_or_not_at_all():
    critic = fc.load_critic(fc.from_map("S.G"), np.arange(5.0), "events")
    assert fc.load_critic(fc.from_map("G#\n.S"), critic) == critic
    assert fc.load_critic(fc.from_map("HSG"), critic) == critic  # and pays 0 for the hazard
    with pytest.raises(fc.InputError, match="unknown feature 'goal'"):
        fc.load_critic(fc.from_map("HS."), critic)


def test_a_file_may_be_indented_and_saved_on_windows_and_parameters_replace_its_own(tmp_path):
    path = tmp_path / "m.TOML"
    path.write_bytes(
        '\ufeffSlip = 0.5\r\nmap = """\r\n  S.G  \r\n  ...\r\n  """\r\n[agent]\r\nalpha = 0.3\r\n'.encode()
    )
    assert fc.domain(path).fingerprint == fc.from_map("S.G\n...", slip=0.5).fingerprint
    assert fc.domain(path, slip="0").fingerprint == fc.from_map("S.G\n...").fingerprint
    assert fc.domain(path).agent.alpha == 0.3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# a map\n\nmap = '''\nS..\n..\n..G\n'''", "ragged: line 5 has 2 cells, where others have 3"),
        ("map = '''\nS..\n.x.\n'''", "Line 3 has the unknown symbol 'x' in cell 2"),
        ("map = 'SG'\nslipp = 0.1", "Did you mean 'slip'"),
        ("map = 'SG'\nslip = 1", "slip should be less than 1"),
        ("map = 'SG'\nsymbols.G.fitness = nan", "Symbol G: fitness should be a finite number"),
        ("map = 'SG'\nsymbols.G.reward = 2", "Symbol G: Unknown setting 'reward'"),
        ("map = 'SG'\nsymbols.G.name = 'step'", "cannot be called 'step'"),
        ("map = 'SG'\nsymbols.GG = {}", "'GG' cannot be a symbol"),
        ("map = 'SG'\nfeatures = {a = 'os.system'}", "given by functions"),
        ("map = 'SG'\nversion = 2", "format version 2"),
        ("map = '#G'", "no start"),
        ("map = 'S!'", r"no \? for one in training"),
        ("map = 3", "should be text"),
        ("slip = 0.1", "needs a map"),
        ("map = '''\nSG", "m.toml: Expected"),
        pytest.param(f"map = '{'.' * 1_100_001}'", "the limit is 1,100,000", id="too large"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_in_a_map_is_named(text, message, tmp_path):
    (tmp_path / "m.toml").write_text(text)
    with pytest.raises(fc.InputError, match=message):
        fc.domain(tmp_path / "m.toml")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("S#.G", {}, "no way leads from a start state to a step that pays fitness, such as one from state r0c2"),
        ("SH.G", {"step_fitness": -0.1}, "no way leads"),
        ("S...G", {"time_limit": 3}, "takes 4 steps, and the time limit is 3"),
        ("S..", {}, "pays 0"),
        ("S#G", {"step_fitness": -1, "symbols": {"G": {"fitness": -1}}}, "a step that ends an episode"),
        ("S.G", {"step_fitness": -1, "symbols": {"G": {"fitness": -1}}, "objective": "total"}, "try the objective"),
    ],
)
def test_fitness_that_cannot_be_reached_is_said(text, options, message):
    with pytest.raises(fc.InputError, match=f"Fitness can never be reached in map.*{message}"):
        fc.from_map(text, **options).require_fitness()


@pytest.mark.parametrize(("text", "options"), [("S...G", {"time_limit": 4}), ("?#S?", {}), ("S.H", {})])
def test_fitness_that_can_just_be_reached_or_only_be_lost_is_accepted(text, options):
    assert fc.from_map(text, **options).require_fitness() is None
