import json

import pandas as pd
import pytest
from click.testing import CliRunner

import fastcritic as fc
from fastcritic.cli import main
from fastcritic.inverse import infer
from fastcritic.inverse.demonstrations import read_demonstrations

HALL = fc.from_map("S..G")
WALK = [("r0c0", "right"), ("r0c1", "right"), ("r0c2", "right")]


def test_lists_tables_and_files_by_name_or_number_read_alike(tmp_path):
    table = pd.DataFrame(WALK * 2, columns=["State", "action"]).assign(episode=["7", "7.0", 7, 3, 3, 3], step=0)
    (path := tmp_path / "shown.csv").write_text("\ufeff" + table.to_csv(index=False, lineterminator="\r\n") + "\r\n")
    numbered = [[(0, 3), (1, 3), (2, 3, 3)]] * 2
    for given in ([WALK, WALK], table, table.iloc[[0, 3, 1, 4, 2, 5]], path, numbered):
        shown = read_demonstrations(HALL, given)
        assert (shown.state.tolist(), shown.time.tolist(), set(shown.action)) == ([0, 1, 2] * 2, [0, 1, 2] * 2, {3})


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (
            [("r0c0", "right"), ("r0c1", "left"), ("r0c2", "up")],
            "demonstration 1, step 1, left cannot lead from r0c1 to r0c2",
        ),
        ([("r0c0", "right", "r0c2")], "demonstration 1, step 0, right cannot lead from r0c0 to r0c2"),
        ([*WALK, ("r0c1", "up")], "step 2, right cannot lead from r0c2 to r0c1"),
        ([("r0c0", "right", "r0c1"), ("r0c0", "up")], "step 0, right cannot lead from r0c0 to r0c0"),
        ([("r0c3", "left")], "step 0, the state r0c3 can never be reached"),
        ([("r0c0", "right"), ("r0c1", "rigth")], "step 1, action 'rigth' is unknown. Did you mean 'right'"),
        ([(4, 0)], "state '4' is unknown"),
        ([("r0c0",)], "action '' is unknown"),
        (3, "lists of"),
    ],
)
def test_an_impossible_step_is_refused_with_its_position(second, message):
    with pytest.raises(fc.InputError, match=message):
        infer(HALL, [WALK, second])


def test_a_restart_is_possible_after_an_end_or_at_the_time_limit_only():
    limited, there_and_back = fc.domain(HALL, time_limit=2), [*WALK[:2], WALK[0]]
    assert len(read_demonstrations(HALL, [WALK * 2]).state) == 6
    assert len(read_demonstrations(limited, [there_and_back]).state) == 3
    for domain in (HALL, fc.domain(HALL, time_limit=3)):
        with pytest.raises(fc.InputError, match="step 1, right cannot lead from r0c1 to r0c0"):
            read_demonstrations(domain, [there_and_back])


@pytest.mark.parametrize(
    ("domain", "shown", "options", "message"),
    [
        (HALL, [], {}, "no steps"),
        ("hunger-thirst", [[(0, 0)]], {}, "lack the column 'environment'"),
        (HALL, pd.DataFrame({"state": [0], "action": 0, "episod": 1}), {}, "Did you mean 'episode'"),
        (HALL, pd.DataFrame({"state;action": ["0;0"]}), {}, "semicolons or tabs between"),
        (HALL, [WALK], {"match": "features"}, "set deadline"),
        (HALL, [WALK], {"deadline": True, "horizon": 2}, "past the deadline"),
        (HALL, [WALK, WALK[:1]], {"deadline": True, "match": "features"}, "must end an episode"),
        (HALL, [WALK], {"gamma": 1.5}, "gamma"),
    ],
)
def test_what_cannot_be_fitted_is_refused(domain, shown, options, message):
    with pytest.raises(fc.InputError, match=message):
        infer(domain, shown, **options)


def test_the_command_gives_a_critic_or_the_faulty_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hall.toml").write_text('map = "S..G"')
    (tmp_path / "good.csv").write_text("state,action\nr0c0,right\nr0c1,right\nr0c2,right\n")
    (tmp_path / "bad.csv").write_text("state,action\nr0c0,right\n\nr0c1,up\nr0c2,right\n")
    good = CliRunner().invoke(main, ["infer", "hall.toml", "good.csv", "--deadline", "--json"])
    weights = json.loads(good.stdout)["critic"]["weights"]
    assert max(weights, key=weights.get) == "to r0c3"
    bad = CliRunner().invoke(main, ["infer", "hall.toml", "bad.csv"])
    assert (bad.exit_code, "step 1 (line 4), up cannot lead from r0c1 to r0c2" in bad.stderr) == (2, True)
