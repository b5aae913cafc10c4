import pytest


@pytest.fixture(autouse=True)
def _eight_lanes(use_lanes):
    """Each lane count costs a compilation."""
