"""Signals on the command line, and in an explanation."""

import json

import pytest
from click.testing import CliRunner

import fastcritic as fc
from fastcritic.cli import main

pytestmark = pytest.mark.usefixtures("in_numpy")
BRIEFLY = ["evaluate", "river-swim", "--steps", "40", "--lifetimes", "2"]


def test_evaluate_scores_each_critic_with_and_without_the_signals():
    result = CliRunner().invoke(main, [*BRIEFLY, "--signal", "curiosity(rate=0.5)=-100", "--json"])
    plain, curious = json.loads(result.stdout)["results"]
    expected = fc.evaluate("river-swim", fc.Critic(signals={"curiosity(rate=0.5)": -100}), steps=40, lifetimes=2)
    assert curious["fitness"] == expected["critic"].fitness.tolist() != plain["fitness"]


@pytest.mark.parametrize("text", ["count", "count=much", "curiosity(rate=0.5)"])
def test_a_signal_to_evaluate_needs_a_weight(text):
    result = CliRunner().invoke(main, [*BRIEFLY, "--signal", text])
    assert (result.exit_code, "NAME=WEIGHT" in result.stderr) == (2, True)


def test_the_list_of_signals_gives_their_defaults():
    assert "[rate=0.2, threshold=0.1]" in " ".join(CliRunner().invoke(main, ["signals"]).stdout.split())


def test_an_explanation_names_the_signals_and_takes_any_learner():
    critic = fc.Critic(signals={"count": 2.0}, agent=fc.TDDeltaPi())
    text = repr(fc.explain("river-swim", critic, steps=4, lifetimes=2, learners=["q-learning"]))
    assert "signal count" in text
    assert "leave them out" in " ".join(text.split())
