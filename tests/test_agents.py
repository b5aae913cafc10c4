import pytest

from fastcritic._support.errors import InputError
from fastcritic.agents import Decay, ExpectedSarsa, QLearning, resolve_agent

DEFAULT = ExpectedSarsa(alpha=0.3, gamma=0.9, tau=0.5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": 0}, r"alpha should be in \(0, 1\], not 0"),
        ({"alpha": 1.5}, r"alpha should be in \(0, 1\]"),
        ({"alpha": float("nan")}, r"alpha should be in \(0, 1\]"),
        ({"alpha": "0.5:0"}, r"alpha should be in \(0, 1\]"),
        ({"alpha": "fast"}, "alpha should be a number or a schedule"),
        ({"alpha": "0.5:0.1:cosine"}, "'linear', 'exponential' or 'harmonic'"),
        ({"alpha": "0.5:0.1:linear:0"}, "steps should be greater than or equal to 1"),
        ({"gamma": 1.01}, "gamma should be less than or equal to 1"),
        ({"tau": 0}, "tau should be above 0"),
        ({"initial_q": float("inf")}, "initial_q should be a finite number"),
        ({"gamma": 1, "trace_decay": 1}, "Traces would outlast 4096 steps"),
        ({"alhpa": 0.1}, "Unknown setting 'alhpa'. Did you mean 'alpha'"),
        ({"epsilon": 0.1}, "epsilon is a setting of q-learning, but the agent is expected-sarsa"),
        ({"name": "q-learning", "epsilon": -0.1}, r"epsilon should be in \[0, 1\]"),
        ({"name": "q-learning", "epsilon": "1:0:exponential"}, "must be above 0"),
        ("q-lerning", "Did you mean 'q-learning'"),
        (3, "agent should be a learner"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        resolve_agent(settings, DEFAULT)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (None, DEFAULT),
        (QLearning(), QLearning()),
        ({"tau": 2}, ExpectedSarsa(alpha=0.3, gamma=0.9, tau=2)),
        ("Q_Learning", QLearning(alpha=0.3, gamma=0.9)),
        ({"name": "q-learning", "epsilon": 0}, QLearning(alpha=0.3, gamma=0.9, epsilon=0)),
    ],
)
def test_names_and_mappings_change_only_what_they_say(given, expected):
    assert resolve_agent(given, DEFAULT) == expected


@pytest.mark.parametrize(
    ("text", "decay"),
    [
        ("0.5:0.01", Decay(start=0.5, end=0.01)),
        ("0.5:0.01:harmonic", Decay(start=0.5, end=0.01, shape="harmonic")),
        ("0.5:1e-2:exponential:1e4", Decay(start=0.5, end=0.01, shape="exponential", steps=10_000)),
    ],
)
def test_a_schedule_survives_text_and_json(text, decay):
    agent = ExpectedSarsa(alpha=text)
    assert agent.alpha == ExpectedSarsa(alpha=str(decay)).alpha == decay
    assert ExpectedSarsa.model_validate_json(agent.model_dump_json()) == agent


@pytest.mark.parametrize(
    ("gamma", "trace_decay", "cutoff", "depth"),
    [
        (0.9, 0, 0.01, 1),
        (0, 0.9, 0.01, 1),
        (1, 0.5, 0.6, 1),
        (1, 0.5, 0.01, 7),
        (0.5, 1, 0.125, 4),
        (0.99, 0.9, 0.01, 40),
    ],
)
def test_a_trace_is_kept_until_it_is_below_the_cut_off(gamma, trace_decay, cutoff, depth):
    assert ExpectedSarsa(gamma=gamma, trace_decay=trace_decay, trace_cutoff=cutoff).trace_depth == depth


def test_a_description_shows_the_main_settings_and_any_unusual_one():
    assert str(QLearning(initial_q=2)) == "q-learning (alpha 0.1, gamma 0.99, initial_q 2, epsilon 0.1)"
