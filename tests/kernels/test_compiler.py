"""Compiling and caching, where the cache is damaged, shared or read-only, and where Ctrl-C comes between."""

import ctypes
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import llvmlite.binding
import numba
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastcritic
from fastcritic.agents import Decay, ExpectedSarsa, QLearning
from fastcritic.engine import differentiate, simulate
from fastcritic.engine.workers import run_tasks
from fastcritic.kernels.compiler import kernel
from tests.twins.examples import EVERYTHING, TRAITS, random_cohort

# Splits the draws between two even outcomes, and prints how many bits a draw has and how often it compiled.
SPLIT = """
import numpy as np
from fastcritic.kernels.alias import fill_columns
columns = np.empty((1, 3), np.uint32)
fill_columns(np.array([0, 2]), np.array([0.5, 0.5]), np.array([0, 1]), columns, np.empty((2, 2), np.int64))
print(int(columns[0, 0]).bit_length(), len(fill_columns.stats.cache_misses))
"""


def python(code, folder, first=None, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=folder, env=inherited | variables, capture_output=True, preexec_fn=first)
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


@pytest.mark.skipif(sys.platform != "linux", reason="it drops a capability of Linux's")
def test_a_warm_cache_is_used_where_it_cannot_be_written(kernels, tmp_path):
    def heed_permissions():
        ctypes.CDLL(None).prctl(24, 1)  # PR_CAPBSET_DROP of CAP_DAC_OVERRIDE, which only root has

    python(SPLIT, tmp_path)
    (kernels / "__pycache__").chmod(0o555)
    code = f"import os; assert not os.access({str(kernels / '__pycache__')!r}, os.W_OK){SPLIT}"
    for variable in ("XDG_CACHE_HOME", "NUMBA_CACHE_DIR"):
        assert python(code, tmp_path, heed_permissions, **{variable: str(tmp_path)}).stdout.split() == [b"31", b"0"]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def compilations(value=3):
    """Runs a tiny kernel as a new process would: with nothing but the disk to go on."""

    def double(value):
        return 2 * value

    compiled = kernel(double)
    assert compiled(value) == 2 * value
    return len(compiled.stats.cache_misses)


@pytest.mark.parametrize(
    "harm",
    [lambda _: b"", lambda good: good[: len(good) // 2], lambda good: good[:900] + b"garbled!" + good[908:]],
    ids=["emptied", "cut", "garbled"],
)
def test_a_damaged_entry_is_compiled_again_and_mended(cache, harm):
    assert compilations() == 1
    [path] = cache.rglob("*.nbc")
    path.write_bytes(harm(path.read_bytes()))
    assert (compilations(), compilations()) == (1, 0)


def test_a_kernel_runs_when_the_disk_is_full(cache, tmp_path):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, before[1]))
    try:
        counts = compilations(), compilations()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert counts == (1, 1)
    assert not files_in(tmp_path)


def test_two_signatures_compiled_at_once_write_no_file_in_common(cache, tmp_path):
    compilations(3)
    other = cache.rename(tmp_path / "other")  # so neither sees the other's work, as in a race
    compilations(0.5)
    assert files_in(cache).isdisjoint(files_in(other))
    shutil.copytree(other, cache, dirs_exist_ok=True)
    assert (compilations(3), compilations(0.5)) == (0, 0)


def test_two_kinds_of_processor_write_no_file_in_common(tmp_path):
    for name, target in (("own", {}), ("generic", {"NUMBA_CPU_NAME": "generic"})):
        python(SPLIT, Path(fastcritic.__file__).parents[1], NUMBA_CACHE_DIR=str(tmp_path / name), **target)
    own, generic = files_in(tmp_path / "own"), files_in(tmp_path / "generic")
    assert len(own) == len(generic) > 0
    assert own.isdisjoint(generic)


@pytest.fixture
def ctrl_c():
    """A function that presses it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
    yield lambda: signal.raise_signal(signal.SIGINT)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


@pytest.mark.parametrize("is_warm", [False, True])
def test_ctrl_c_inside_a_callback_of_llvm_is_raised(cache, ctrl_c, monkeypatch, is_warm):
    if is_warm:
        compilations()
    engine = llvmlite.binding.ExecutionEngine
    find = engine._find_module_ptr  # which its callbacks call
    with monkeypatch.context() as patch:
        patch.setattr(engine, "_find_module_ptr", lambda *arguments: (ctrl_c(), find(*arguments))[1])
        with pytest.raises(KeyboardInterrupt):
            compilations()
    assert compilations() <= 1


def test_ctrl_c_inside_a_finaliser_stops_a_helper_that_compiles(cache, ctrl_c):
    meeting, compiled = threading.Barrier(2, timeout=60), []

    class Garbage:
        def __del__(self):
            ctrl_c()

    def task(_):
        meeting.wait()
        if threading.current_thread() is threading.main_thread():
            Garbage()
            meeting.wait()
        else:
            meeting.wait()
            compiled.append(compilations())

    with pytest.raises(KeyboardInterrupt):
        run_tasks([task, task], 2)
    assert not compiled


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
from fastcritic.engine import lanes
from fastcritic.kernels.simd import width
from tests.kernels.test_compiler import sample_results
width.group_width, lanes.lane_counts = lambda: 8, lambda pack: [8]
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
