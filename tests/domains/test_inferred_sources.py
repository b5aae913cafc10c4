"""A domain says what its source left unsaid, and a whole says it for its parts."""

import numpy as np
import pandas as pd

import fastcritic as fc


def said(domain):
    return {key: phrase for key, phrase in domain.inferred.items() if key not in ("objective", "tau")}


def test_a_table_states_only_what_it_left_unsaid():
    rows = [("home", "go", end, 0.2, 1) for end in "abcde"] + [(end, "go", end, 1, 0) for end in "abcde"]
    table = pd.DataFrame(rows, columns=["state", "action", "next_state", "probability", "fitness"])
    assert said(fc.domain(table)) == {"start": "home", "terminal states": "a, b, c and 2 more"}
    assert said(fc.domain(table.assign(terminated=False), start="home")) == {}
    assert said(fc.domain(table.assign(fitness=1, start=1))) == {"terminal states": "none"}


def test_arrays_state_only_what_they_left_unsaid(tmp_path):
    arrays = {"transitions": np.eye(2)[[[1], [1]]], "fitness": [[1], [0]], "states": ["here", "done"]}
    np.savez(tmp_path / "w.npz", **arrays)
    expected = {"start": "here", "terminal states": "done", "axes": "state-action-next"}
    assert said(fc.from_arrays(**arrays)) == said(fc.domain(tmp_path / "w.npz")) == expected
    assert said(fc.from_arrays(**arrays, start=0, terminal=[1], axes="state-action-next")) == {}


def test_a_whole_states_what_was_inferred_for_any_part():
    given, bare = fc.from_map("S.G"), fc.from_map("..G")
    assert said(given) == {}
    for whole in (fc.combine([given], test=[bare]), fc.changing(given, {5: bare}), fc.generate(lambda _: bare)):
        assert said(whole) == {"start": "any floor cell"}
    assert said(fc.combine([bare, given.replace(inferred={"start": "x"})])) == {"start": "any floor cell or x"}


def test_a_whole_keeps_a_chosen_objective_and_learner_and_infers_its_own_otherwise():
    chosen = fc.from_map("S.G").replace(objective="policy-value", inferred={})
    guessed = chosen.replace(inferred={"objective": "policy-value", "tau": "0.01"})
    for join in (lambda part: fc.combine([part, part]), lambda part: fc.changing(part, {5: part})):
        assert (join(chosen).objective, join(chosen).inferred) == ("policy-value", {})
        assert (join(guessed).objective, join(guessed).inferred["tau"]) == ("total", "0.01")
        assert join(guessed).inferred.get("objective") != "policy-value"
