import gc

import pytest
from hypothesis import HealthCheck, settings

from fastcritic.engine import lanes
from fastcritic.kernels.simd import width
from tests.twins.motivated import run_in_numpy

gc.set_threshold(50_000)  # compiling makes millions of objects, among which Python would keep looking for garbage

# No deadline, because the first example of a test may compile a kernel.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def use_lanes(monkeypatch):
    """Makes the engine use one lane count whatever the batch: 8, until it is called with another.

    Each count costs a compilation, and none changes a result.
    """

    def use(count, group=8):
        monkeypatch.setattr(width, "group_width", lambda: group)
        monkeypatch.setattr(lanes, "step_cost", lambda _, n_lanes, kind: 1.0 if n_lanes == count else 1e9 * n_lanes)
        monkeypatch.setattr(lanes, "lane_counts", lambda _: sorted({1, count}))  # one lane only to save memory

    use(8)
    return use


@pytest.fixture
def in_numpy(monkeypatch):
    run_in_numpy(monkeypatch)
