"""What any domain offers, shown on one that has no tables."""

import json

import numpy as np
import pandas as pd
import pytest

import fastcritic as fc
from fastcritic.domains.critics import fixed_critic
from fastcritic.domains.domain import named_critics

FEATURES = {"fitness": ("fitness", "step"), "motion": ("height", "speed")}


class Hill(fc.Domain):
    test = None
    events = ("summit",)
    fingerprint = "hill"
    feature_sets = tuple(FEATURES)

    def __init__(self, **fields):
        super().__init__(**fields)
        vars(self)["deck"] = np.array([0, 0, 1])

    def feature_names(self, name=None):
        return FEATURES[self.feature_set_name(name)]

    def _size_text(self):
        return "2 state variables"


HILL = Hill(name="hill", steps=500, actions=["left", "right"])


def test_a_domain_needs_no_tables():
    assert HILL.ceiling() is None
    assert HILL.whole_rounds(7) == 9
    assert HILL.replace(episodes=20).lifetime_text(500) == "20 episodes"
    assert HILL.description().startswith("hill: 2 state variables\n  lifetime  500 steps\n")
    assert isinstance(fc.domain("river-swim"), fc.Domain)


def test_a_critic_fits_by_the_names_of_its_features():
    assert list(named_critics(HILL)) == ["naive", "random"]
    assert fixed_critic(HILL, {"height": 1.0, "speed": 2.0}).features == "motion"
    assert fixed_critic(HILL, np.array([1.0, 2.0]), "motion").weights == {"height": 1, "speed": 2}
    with pytest.raises(fc.InputError, match="hill has no table of states"):
        fc.load_critic(HILL, fc.Critic({"fitness": 1.0, "step": 0.0}, initial_q=[[0, 0]]))


def test_a_solution_is_saved_like_any_result(tmp_path):
    solution = fc.solve(fc.from_map("S.G", name="<lane>"), gamma=0.5, out=tmp_path)
    assert solution.folder == tmp_path
    assert json.loads((tmp_path / "solution.json").read_bytes())["start_value"] == pytest.approx(0.5)
    assert pd.read_csv(tmp_path / "values.csv")["value"].tolist() == pytest.approx([0.5, 1])
    assert "&lt;lane&gt;" in solution._repr_html_()


def test_every_public_name_loads_and_no_other():
    assert {"domain", "Domain", "plot"} <= set(fc.__all__) == set(dir(fc))
    assert not hasattr(fc, "load_domain")
    for name in fc.__all__:
        assert getattr(fc, name).__name__.rpartition(".")[2] == {"domain": "load_any_domain"}.get(name, name)
