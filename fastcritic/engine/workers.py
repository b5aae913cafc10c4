"""Spreading tasks over cores, on one reused pool of joblib threads. Kernels release the GIL."""

import atexit
import contextlib
import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from fastcritic._support.errors import InputError
from fastcritic.kernels.compiler import held_interrupt

Progress: TypeAlias = Callable[[int], object]  # told of each batch of steps as it is done
Task: TypeAlias = Callable[[Progress], None]  # calls its argument between kernel calls, which may cancel it

MAX_JOBS = 1024


class _Cancelled(Exception):
    pass


@functools.cache
def _allowed_cpus(_process: int) -> int:
    import joblib

    return joblib.cpu_count()  # it heeds CPU affinity and container quotas


def worker_count(jobs: int | None) -> int:
    """None or -1 means every CPU that this process may use."""
    if jobs is None or jobs == -1:
        return _allowed_cpus(os.getpid())
    if not 1 <= jobs <= MAX_JOBS or jobs != int(jobs):
        raise InputError(f"jobs should be from 1 to {MAX_JOBS}, or -1 for all CPUs, not {jobs}.")
    return int(jobs)


@functools.cache
def _pool(size: int, _process: int) -> Any:
    """Keyed by process, since threads do not survive a fork. `joblib.Parallel` would poll every 10 ms."""
    from joblib.parallel import ThreadingBackend

    backend = ThreadingBackend()
    backend.configure(n_jobs=max(size, 2))
    atexit.register(backend.terminate)  # a pool left to the garbage collector prints a traceback at exit
    return backend


def run_tasks(tasks: Iterable[Task], workers: int, progress: Progress | None = None) -> None:
    """The caller is one of the workers, so that Ctrl-C is felt as soon as its kernel returns."""
    waiting, failures, lock = deque(tasks), list[BaseException](), threading.Lock()

    def report_progress(steps: int) -> None:
        held_interrupt.check()
        if failures:
            raise _Cancelled
        if progress:
            with lock:
                progress(steps)

    def work() -> None:
        try:
            while not failures:
                held_interrupt.check()
                with lock:
                    if not waiting:
                        return
                    task = waiting.popleft()
                task(report_progress)
        except BaseException as failure:
            failures.append(failure)

    n_helpers = min(workers, len(waiting)) - 1
    # While a helper compiles, this thread's garbage collector runs llvmlite's finalisers, which would lose a Ctrl-C.
    with held_interrupt if n_helpers > 0 else contextlib.nullcontext():
        helpers = [_pool(workers - 1, os.getpid()).submit(work) for _ in range(n_helpers)]
        work()
        for helper in helpers:
            while not helper.ready():
                try:
                    helper.wait()
                except KeyboardInterrupt as interrupt:  # from a handler of the caller's own
                    failures.append(interrupt)
    if failures:
        raise failures[0]
