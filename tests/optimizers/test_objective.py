import numpy as np
import pytest

import fastcritic as fc

pytestmark = pytest.mark.usefixtures("use_lanes")
SINGH = {"hungry quenched": -0.01, "hungry thirsty": -0.05, "fed quenched": 0.5, "fed thirsty": 1.0}


def test_rows_share_lifetimes_and_calls_draw_new_ones():
    objective = fc.Objective("hunger-thirst", start="singh", steps=20_000)
    assert objective.critic(objective.start).weights == SINGH
    first, second, idle = objective.batch([objective.start, objective.start, np.zeros(4)])
    assert first == second > idle
    assert objective(objective.start) != first
    assert objective.lifetimes_used == 4 * objective.lifetimes


def test_without_resampling_the_objective_is_a_function():
    objective = fc.Objective("hunger-thirst", steps=20_000, resample=False)
    gradient = objective.gradient(objective.start)
    assert objective(objective.start) == objective(objective.start) == gradient.fitness.mean() > 0
    assert gradient.direction.shape == (1, 4)
    assert 0 < abs(gradient.direction).max() <= 1


@pytest.mark.parametrize(
    ("vector", "message"), [([0, 0, 0], "4 entries"), ([0, 0, np.nan, 0], "finite"), ([0, 0, 0, 2], "from -1 to 1")]
)
def test_a_wrong_vector_is_refused(vector, message):
    with pytest.raises(fc.InputError, match=message):
        fc.Objective("hunger-thirst", bounds=(-1, 1))(vector)
