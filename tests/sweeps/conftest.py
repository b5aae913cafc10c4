import pytest

import fastcritic as fc
from fastcritic.sweeps import batches


@pytest.fixture(autouse=True)
def _one_lane_count(use_lanes):
    """So that these tests compile few kernels."""


@pytest.fixture
def run(tmp_path):
    """Sweeps short lifetimes of hunger-thirst into a folder under `tmp_path`."""

    def run(out="out", **changes):
        spec = {"domain": "hunger-thirst", "critic": "singh", "steps": 3000, "lifetimes": 3, "initial_q": 0.0}
        taken = {key for section in ("grid", "random", "sobol") for key in changes.get(section, {})}
        spec = {key: value for key, value in (spec | changes).items() if key not in taken and value is not None}
        return fc.sweep(spec, tmp_path / out)

    return run


@pytest.fixture
def small_batches(monkeypatch):
    """Batches of a few lifetimes, each written as a part of its own."""
    monkeypatch.setattr(batches, "_LANES", 4)
    monkeypatch.setattr(batches, "_STEPS", 1)
    monkeypatch.setattr("fastcritic.sweeps.store._PART_BYTES", 0)
