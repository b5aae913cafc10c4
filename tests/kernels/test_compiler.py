"""Compiling and caching, each in processes of its own."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastcritic
from fastcritic.agents import Decay, ExpectedSarsa, QLearning
from fastcritic.engine import differentiate, simulate
from tests.twins.examples import EVERYTHING, TRAITS, random_cohort

# Splits the draws between two even outcomes, and prints how many bits a draw has and how often it compiled.
SPLIT = """
import numpy as np
from fastcritic.kernels.alias import fill_columns
columns = np.empty((1, 3), np.uint32)
fill_columns(np.array([0, 2]), np.array([0.5, 0.5]), np.array([0, 1]), columns, np.empty((2, 2), np.int64))
print(int(columns[0, 0]).bit_length(), len(fill_columns.stats.cache_misses))
"""


def python(code, folder, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, env=inherited | variables, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done


@pytest.fixture
def kernels(tmp_path):
    """The kernels' folder in a copy of the package that has never been run."""
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(fastcritic.__file__).parent, tmp_path / "fastcritic", ignore=ignore) / "kernels"


def test_kernels_are_compiled_once_and_again_when_a_helper_is_edited(kernels, tmp_path):
    first, second = python(SPLIT, tmp_path), python(SPLIT, tmp_path)
    assert (first.stdout.split(), second.stdout.split()) == ([b"31", b"1"], [b"31", b"0"])
    assert b"Compiling" in first.stderr
    assert second.stderr == b""

    with (kernels / "layout.py").open("a") as helper:
        helper.write("DRAW_BITS = 20\n")
    assert python(SPLIT, tmp_path).stdout.split() == [b"20", b"1"]


def test_kernels_run_where_no_cache_can_be_written(kernels, tmp_path):
    blocked = kernels / "__pycache__"
    blocked.touch()  # a file in the folder's place stops even a user whom permissions do not
    assert python(SPLIT, tmp_path, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)).stdout.split() == [b"31", b"1"]
    assert not list(tmp_path.rglob("*.nbc"))


def sample_results():
    sarsa = ExpectedSarsa(tau=Decay(start=1, end=0.2, shape="exponential"), gamma=0.9)
    agents = [sarsa, sarsa.replace(trace_decay=0.6, precision="float64"), QLearning(gamma=0.9)]
    cohorts = [random_cohort(0, agent, steps=60, **TRAITS["all"]) for agent in agents]
    return simulate(cohorts, EVERYTHING), differentiate(cohorts[:2])


@pytest.mark.usefixtures("use_lanes")
def test_other_processes_get_the_same_lifetimes_from_the_cache_and_with_the_jit_off():
    lifetimes, gradients = sample_results()
    script = """
import pickle, sys
from fastcritic.engine import gradient, lanes
from tests.kernels.test_compiler import sample_results
lanes._COSTS = {width: {8: 1.0} for width in lanes._COSTS}
gradient._COSTS = {8: 1.0}
pickle.dump(sample_results(), sys.stdout.buffer)
"""
    cache = {name: value for name, value in os.environ.items() if name == "NUMBA_CACHE_DIR"}
    for variables in (cache, {"NUMBA_DISABLE_JIT": "1"}):
        done = python(script, Path(__file__).parents[2], **variables)
        assert done.stderr == b""
        other_lifetimes, other_gradients = pickle.loads(done.stdout)
        assert_array_equal(other_lifetimes.trajectories, lifetimes.trajectories)
        assert_array_equal(other_lifetimes.fitness, lifetimes.fitness)
        assert_allclose(other_lifetimes.q, lifetimes.q, atol=1e-5)
        assert_allclose(other_gradients.rewards, gradients.rewards, atol=1e-5)


def test_a_cached_plugin_runs_when_its_file_is_renamed(tmp_path):
    code = (
        "import fastcritic as fc; fc.plugins.load({!r}); print(fc.SignalMeter('river-swim', 'twice').read(0, 0, 0, 5))"
    )
    for name in ("first.py", "second.py"):
        (tmp_path / name).write_text(
            "from fastcritic.plugins import signal\n@signal()\ndef twice(step):\n    return 2.0 * step.fitness"
        )
        done = python(code.format(name), tmp_path, NUMBA_CACHE_DIR=str(tmp_path))
        assert b"10." in done.stdout
    assert b"Compiling" not in done.stderr
