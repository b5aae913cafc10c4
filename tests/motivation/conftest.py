import pytest

from tests.twins.motivated import run_in_numpy


@pytest.fixture(autouse=True)
def _eight_lanes(use_lanes):
    """Each lane count costs a compilation."""


@pytest.fixture
def in_numpy(monkeypatch):
    run_in_numpy(monkeypatch)
