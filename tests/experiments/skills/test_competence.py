import numpy as np
import pytest

import fastcritic as fc
from fastcritic.experiments import experiment
from fastcritic.experiments.skills.competence import Competence
from tests.twins import skills as twins
from tests.twins.chance import Chance


@pytest.mark.parametrize("drive", ["progress", "incompetence", "competence", "random"])
def test_a_lifetime_equals_its_twin(drive):
    domain = fc.from_map("S..#.\n...##\n.H...", veer=0.2)
    settings = Competence(
        domain=domain, goals="r0c2, r2c4 r0c4", drive=drive, attempts=30, timeout=12, window=5, alpha=0.37, gamma=0.83
    )
    [result] = settings.lives(1, range(4, 5))
    attempts, q = twins.competence(settings, Chance(1, 4))
    np.testing.assert_array_equal(result.curves["share of r2c4"], attempts[:, 0] == 1)
    np.testing.assert_array_equal(result.curves["success"], attempts[:, 1] == 0)
    np.testing.assert_allclose(result.learned["q"], q, atol=1e-6)


def test_values_in_a_corridor_are_the_discounted_steps_to_each_goal():
    settings = Competence(domain=fc.from_map("S..."), goals=[(0, 3)], attempts=200, alpha=1, gamma=0.5, epsilon=1)
    [result] = settings.lives(0, range(1))
    np.testing.assert_allclose(result.learned["q"][0, :3].max(axis=1), [1.75, 1.5, 1])


def test_only_progress_fixates_on_no_goal():
    findings = experiment("competence")
    assert findings.estimate("share of walled off", "incompetence").ci_low > 0.7
    assert findings.curve("share of near", "competence")["mean"][:3].mean() > 0.45
    assert max(findings.estimate(f"share of {goal}").ci_high for goal in findings.experiment.goal_cells) < 0.4


@pytest.mark.parametrize(
    ("settings", "message"), [({"domain": "three-rooms"}, "needs goals"), ({"goals": "r8c8"}, "Unknown open cell")]
)
def test_goals_must_be_open_cells(settings, message):
    with pytest.raises(fc.InputError, match=message):
        Competence(**settings)
