import numpy as np
import pytest

import fastcritic as fc
from fastcritic.domains.grid import FOUR_ROOMS, Cell
from fastcritic.experiments import experiment
from fastcritic.experiments.skills import geography, rooms
from fastcritic.experiments.skills.subgoals import Subgoals, replayed_values
from tests.twins import skills as twins
from tests.twins.chance import Chance

SMALL = """
SSS#...!
SSS.....
SSS#.H..
SSS#...?"""


@pytest.mark.parametrize(
    "changes", [{}, {"return_visits": True, "longest": 3}, {"episode_limit": 60, "skip_starts": False}, {"options": 0}]
)
def test_a_lifetime_equals_its_twin(changes):
    domain = fc.from_map(SMALL, veer=0.13, symbols={"H": {"fitness": -0.013, "ends": False}})
    settings = Subgoals(domain=domain, episodes=12, radius=2, decay=0.6, threshold=1.3, lookback=4, **changes)
    [result] = settings.lives(5, range(3, 4))
    lengths, found, options, density = twins.subgoals(settings, Chance(5, 3))
    assert result.learned["subgoals"] == found
    assert len(found) == settings.options
    np.testing.assert_array_equal(result.curves["steps"], lengths)
    np.testing.assert_allclose(
        result.learned["log_density"], density, atol=1e-3
    )  # 1 - miss loses figures near the floor
    for (inside, values), own_inside, own_values in zip(
        options, result.learned["initiation"], result.learned["option_values"], strict=True
    ):
        np.testing.assert_array_equal(own_inside, inside)
        np.testing.assert_allclose(own_values, values, atol=1e-7)


def test_replay_in_a_corridor_gives_the_discounted_distance():
    [mdp] = fc.from_map("S....G").environments
    inside = np.array([False, True, True, True, False, False])
    values = replayed_values(mdp, np.ones(len(mdp.probability), int), inside, 4, 0.5)
    np.testing.assert_allclose(values[1:4].max(axis=1), [-1.5, -1, 0])
    assert values[1, 2] == -2  # leaving on the left costs 1 / (1 - gamma)


def test_the_subgoal_is_the_door_and_its_option_speeds_the_next_task():
    findings = experiment("subgoals", lifetimes=60)
    assert findings.estimate("near_door").mean >= 0.9
    assert findings.difference("steps_after_move", "actions only").ci_high < 0


def test_a_map_file_gets_a_subgoal_at_a_door_and_another_apart_from_it(tmp_path):
    rows = ["S....#.....#.....", ".....#...........", ".....#.....#.....", "...........#.....", ".....#.....#....G"]
    (path := tmp_path / "hall.toml").write_text("map = '''\n" + "\n".join(rows) + "'''")
    findings = experiment("subgoals", domain=str(path), options=2, radius=3, lifetimes=5, baselines=False)
    assert findings.values("near_door").all()
    for result in findings[None]:
        first, second = (findings.experiment.world.states[state] for state in result.learned["subgoals"])
        assert abs(np.subtract(first, second)).sum() > 3


def test_doors_are_gaps_in_thick_or_thin_walls():
    assert geography.doors(rooms.two_rooms().grid.grid) == [Cell(4, 10)]
    assert set(geography.doors(FOUR_ROOMS)) == {(0, 2), (0, 3), (4, 2), (4, 3), (2, 5), (3, 5)}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"threshold": 9.5}, "below decay"),
        ({"radius": 100}, "Lower the radius"),
        ({"domain": "hunger-thirst"}, "no goal"),
        ({"domain": "two-room"}, "Did you mean 'two-rooms'"),
    ],
)
def test_a_hopeless_search_is_refused(settings, message):
    with pytest.raises(fc.InputError, match=message):
        Subgoals(**settings)
