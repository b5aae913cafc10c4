import pytest

import fastcritic as fc
from fastcritic import agents, plugins
from fastcritic.kernels.codegen import parts
from fastcritic.sweeps import batches

PLUGIN = """
from fastcritic.plugins import Agent, epsilon_greedy, greedy_value, learner, signal, tries

@signal(size=1.0, tries=tries)
def fading(tries):
    return {strength} / tries

class Wanderer(Agent):
    name: str = "wanderer"
    wander: float = 0.1

@learner("wanderer", appraise=greedy_value)
def choose(q, wander, weights):
    return epsilon_greedy(q, wander, weights)
"""


@pytest.fixture
def load_plugin(tmp_path):
    """Defines a signal and a learner from a file that is then gone."""
    registries = [(each, dict(each)) for each in (agents.AGENTS, parts.SIGNALS, parts.LEARNERS)]

    def load(strength=1.0):
        (path := tmp_path / "mine.py").write_text(PLUGIN.format(strength=strength))
        plugins.load(path)
        for part in (parts.SIGNALS["fading"], parts.LEARNERS["wanderer"].decide):
            assert part.digest  # which reads the source
        path.unlink()

    yield load
    for registry, before in registries:
        registry.clear()
        registry.update(before)


@pytest.fixture(autouse=True)
def _one_lane_count(use_lanes):
    """So that these tests compile few kernels."""


def _keys(section):
    """Those of one table. Beside joined grids, a key at the top is no conflict."""
    return section if isinstance(section, dict) else ()


@pytest.fixture
def run(tmp_path):
    """Sweeps short lifetimes of hunger-thirst into a folder under `tmp_path`."""

    def run(out="out", **changes):
        spec = {"domain": "hunger-thirst", "critic": "singh", "steps": 30_000, "lifetimes": 3, "initial_q": 0.0}
        taken = {key for section in ("grid", "paired", "random", "sobol") for key in _keys(changes.get(section, {}))}
        spec = {key: value for key, value in (spec | changes).items() if key not in taken and value is not None}
        return fc.sweep(spec, tmp_path / out)

    return run


@pytest.fixture
def small_batches(monkeypatch):
    """Batches of a few lifetimes, each written as a part of its own."""
    monkeypatch.setattr(batches, "_LANES", 4)
    monkeypatch.setattr(batches, "_STEPS", 1)
    monkeypatch.setattr("fastcritic.sweeps.store._PART_BYTES", 0)
