"""On a real `dask scheduler` and workers, which the tests start on loopback."""

import asyncio
import os
import queue
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import fastcritic as fc
from fastcritic.sweeps import FailedCells, batches, store
from fastcritic.sweeps.kinds.lifetimes import LifetimeTemplate

distributed = pytest.importorskip("distributed")


class Dask:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        place = ["--scheduler-file", str(folder / "scheduler.json"), "--host", "127.0.0.1", "--no-dashboard"]
        place += ["--dashboard-address", "127.0.0.1:0"]
        self.scheduler = self.start("scheduler", "--port", "0", *place)
        self.workers = [self.start("worker", "--nthreads", "1", "--no-nanny", *place) for _ in range(2)]

    def start(self, *arguments):
        settings = {
            "PYTHONPATH": str(Path(fc.__file__).parents[1]),
        }
        command = [sys.executable, "-m", "dask", *arguments]
        self.processes.append(
            subprocess.Popen(command, cwd=self.folder, env=os.environ | settings, stderr=subprocess.DEVNULL)
        )
        return self.processes[-1]


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    started = Dask(tmp_path_factory.mktemp("cluster"))
    try:
        with distributed.Client(scheduler_file=started.folder / "scheduler.json", set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            started.address = client.scheduler.address
        yield started
    finally:
        for process in started.processes:
            process.kill()
            process.wait()


def after_a_part(monkeypatch, action):
    write, waiting = store.write_part, [action]

    def write_and_act(rows, stream):
        write(rows, stream)
        if waiting:
            waiting.pop()()

    monkeypatch.setattr(store, "write_part", write_and_act)


def test_a_cluster_that_loses_a_worker_and_then_its_scheduler(dask, tmp_path, monkeypatch, small_batches, load_plugin):
    """One test, because each stage leaves less of the cluster."""
    monkeypatch.chdir(tmp_path)
    fc.Critic({"fitness": 1.0, "step": -0.3}).save("mine.json")
    grid = {"critic": ["singh", "mine.json"], "alpha": {"linear": [0.5, 1], "num": 20}}
    spec = {"domain": "hunger-thirst", "steps": 3000, "lifetimes": 4, "curve_points": 3, "grid": grid}
    spec |= {"agent": "wanderer", "signals.fading": 0.01}
    load_plugin()
    fc.sweep(spec, "local")
    local = fc.load_sweep("local")
    monkeypatch.setattr(LifetimeTemplate, "cohorts", None)  # from here on, only a worker can run a cell

    def lose_a_worker():
        os.remove("mine.json")  # so that no worker could be reading it
        dask.workers[0].kill()

    content = Path("mine.json").read_bytes()
    with monkeypatch.context() as patch:
        after_a_part(patch, lose_a_worker)
        assert fc.sweep(spec, "remote", scheduler=dask.address).computed == 40
    assert dask.workers[0].wait(10) != 0
    pd.testing.assert_frame_equal(fc.load_sweep("remote"), local, check_exact=True)

    Path("mine.json").write_bytes(content)
    one_worker = fc.sweep(spec, "remote", scheduler=dask.address, lifetimes=5)
    assert (one_worker.failed, one_worker.lifetimes_computed) == (0, 40)

    after_a_part(monkeypatch, dask.scheduler.kill)
    with pytest.raises(ConnectionError, match="The work so far is kept"):
        fc.sweep(spec, "remote", scheduler=dask.address, lifetimes=20)


def test_a_batch_that_kills_workers_fails_alone(tmp_path, small_batches, monkeypatch):
    """The workers are threads here. To the scheduler, one that is removed unasked has died."""

    def run_or_die(batch, threads):
        if batch.cells[0]:
            return batches.run_batch(batch, threads)
        dying.put((distributed.get_worker().address, is_dead := threading.Event()))
        return is_dead.wait(60)

    async def kill_and_replace(address):
        while not workers and len(local.scheduler.workers[address].processing) < 2:  # so that another is blamed too
            await asyncio.sleep(0.01)
        await local.scheduler.remove_worker(address, stimulus_id="test")
        workers.append(await distributed.Worker(local.scheduler_address, nthreads=1, **place))

    def undertake():
        for address, is_dead in iter(dying.get, None):
            local.sync(kill_and_replace, address)
            is_dead.set()

    monkeypatch.setattr("fastcritic.sweeps.cluster.run_batch", run_or_die)
    spec = {"domain": "hunger-thirst", "steps": 3000, "lifetimes": 4, "grid": {"seed": [*range(6)]}}
    dying, workers = queue.SimpleQueue(), []
    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with (
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=1, processes=False, scheduler_kwargs={"allowed_failures": 0}, **place
        ) as local,
        ThreadPoolExecutor(1) as thread,
    ):
        thread.submit(undertake)
        try:
            with pytest.warns(FailedCells):
                done = fc.sweep(spec, tmp_path / "out", scheduler=local)
        finally:
            dying.put(None)
            for worker in workers:
                local.sync(worker.close)
    assert done.failures.to_pylist() == [{"seed": 0, "error": "Each worker that took its batch died."}]
    assert len(fc.load_sweep(done.folder)) == 5 * 4


@pytest.mark.parametrize("accepts", [False, True])
def test_an_unreachable_scheduler(tmp_path, monkeypatch, accepts):
    monkeypatch.setattr("fastcritic.sweeps.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        if accepts:
            deaf.listen()
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(fc.InputError, match=f"Cannot reach a Dask scheduler at {address}"):
            fc.sweep(domain="hunger-thirst", out=tmp_path / "out", scheduler=address)
    assert not (tmp_path / "out").exists()
