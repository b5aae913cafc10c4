"""Running batches on a Dask cluster, through joblib. Batches carry all that they need, and rows come back here."""

import asyncio
import contextlib
import functools
import importlib.util
import io
import pickle
import sys
import threading
import types
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, InvalidStateError, ThreadPoolExecutor
from typing import Any
from weakref import WeakKeyDictionary

import cloudpickle  # type: ignore[import-untyped]
import distributed
import joblib
from joblib._dask import DaskDistributedBackend
from threadpoolctl import threadpool_limits

from fastcritic import __version__
from fastcritic.domains.domain import Domain
from fastcritic.errors import InputError
from fastcritic.kernels.digest import is_ours
from fastcritic.plugins import Defined
from fastcritic.sweeps.batches import Batch, Finished, failed, run_batch
from fastcritic.sweeps.plan import FEW_DOMAINS, Numbers

_CONNECT_SECONDS, _WATCH_SECONDS = 3.0, 0.5
_FEWEST_IN_FLIGHT = 256  # batches, so that workers which join late find some waiting
_LOST = "The connection to the Dask scheduler was lost"


@functools.lru_cache(FEW_DOMAINS)
def _unpack_domain(packed: bytes) -> Domain:
    """A worker keeps its domains, and with them the tables that the engine has laid out."""
    return pickle.loads(zlib.decompress(packed))


class _Packer(cloudpickle.Pickler):
    """Many batches share a domain, which is packed once."""

    def __init__(self, stream: io.BytesIO, packed: WeakKeyDictionary[Domain, bytes]) -> None:
        super().__init__(stream)
        self._packed = packed

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, Domain):
            return super().reducer_override(value)
        if value not in self._packed:
            self._packed[value] = zlib.compress(cloudpickle.dumps(value), 1)
        return _unpack_domain, (self._packed[value],)


def _modules_of(defined: Defined) -> set[str]:
    code: list[Any] = [*defined.agents.values(), *(part.function for part in defined.signals.values())]
    code += [part.function for rule in defined.learners.values() for part in rule]
    return {each.__module__ for each in code if not is_ours(each)}


@contextlib.contextmanager
def _by_value(defined: Defined) -> Iterator[None]:
    """Users' signals and learners travel as code, since the workers may not have their files."""
    names = _modules_of(defined) - cloudpickle.list_registry_pickle_by_value()
    with contextlib.ExitStack() as registered:
        for module in (sys.modules[name] for name in names & sys.modules.keys()):
            cloudpickle.register_pickle_by_value(module)
            registered.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


@functools.lru_cache(1)
def _install(packed: bytes) -> None:
    (defined := pickle.loads(packed)).install()
    for name in _modules_of(defined):  # Numba looks up the module of each function that it compiles
        if name not in sys.modules and importlib.util.find_spec(name.partition(".")[0]) is None:
            sys.modules[name] = types.ModuleType(name)


def _run_packed(number: int, packed: bytes, defined: bytes, version: str) -> Finished:
    if version != __version__:
        raise InputError(f"A worker has fastcritic {__version__}, and this is {version}: their rows could differ.")
    _install(defined)
    batch = pickle.loads(packed)
    if batch.kind.alone:  # for good, or the end of one thread's search would lift the limit under another's
        threadpool_limits(1, "blas")
    return run_batch(batch, threads=1)


class _Backend(DaskDistributedBackend):
    """joblib would wait for ever on a batch that Dask has given up. Here that gives its number and the reason."""

    def __init__(self, client: Any) -> None:
        super().__init__(client=client)
        self._unanswered: set[Future[Any]] = set()

    def effective_n_jobs(self, n_jobs: int) -> int:
        return 2  # told of one core, joblib would run everything here

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Future[Any]:
        [(_, (number, *_), _)] = func.items

        def note_answer(future: Future[Any]) -> None:
            self._unanswered.discard(future)
            if error := future.exception():
                callback([(number, error)])

        self._unanswered.add(future := super().submit(func, callback))
        future.add_done_callback(note_answer)
        return future

    def watch(self, finished: threading.Event) -> None:
        while not finished.wait(_WATCH_SECONDS):
            for future in list(self._unanswered) if self.client.status != "running" else ():
                with contextlib.suppress(InvalidStateError):
                    future.set_exception(CancelledError())


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self.cores: int = max(1, sum(client.nthreads().values()))

    def run(self, batches: Iterable[Batch]) -> Iterator[Finished]:
        if not self._client.nthreads():
            print(f"Waiting for a worker to join {self._client.scheduler.address}", file=sys.stderr)
        domains, in_flight = WeakKeyDictionary[Domain, bytes](), dict[int, Numbers]()

        def calls() -> Iterator[Any]:
            with _by_value(defined := Defined.here()):
                code = cloudpickle.dumps(defined)
            for batch in batches:
                with _by_value(defined):
                    _Packer(stream := io.BytesIO(), domains).dump(batch)
                in_flight[batch.number] = batch.cells
                yield joblib.delayed(_run_packed)(batch.number, stream.getvalue(), code, __version__)

        backend, finished = _Backend(self._client), threading.Event()
        ahead = max(_FEWEST_IN_FLIGHT, 3 * self.cores)
        parallel = joblib.Parallel(-1, backend, "generator_unordered", pre_dispatch=ahead, batch_size=1)
        threading.Thread(target=backend.watch, args=[finished], daemon=True).start()
        try:
            for result in parallel(calls()):
                if not isinstance(result, Finished):
                    number, reason = result
                    result = _given_up(number, reason, in_flight[number])
                del in_flight[result.number]
                yield result
        except CancelledError:
            raise ConnectionError(_LOST) from None
        except ImportError as error:
            raise InputError(f"A worker cannot load the sweep: {error}. It needs the same packages.") from None
        finally:
            finished.set()


def _given_up(number: int, reason: BaseException, cells: Numbers) -> Finished:
    if isinstance(reason, distributed.KilledWorker):
        return failed(number, dict.fromkeys(cells.tolist(), "Each worker that took its batch died."))
    if isinstance(reason, CancelledError | ImportError):
        raise reason
    raise ConnectionError(f"The cluster cannot run the sweep. Has each machine fastcritic installed? {reason!r:.300}")


async def _greet(address: str) -> None:
    """A client would wait for ever on a port that accepts and stays silent."""
    async with distributed.rpc(address, connection_args=distributed.Security().get_connection_args("client")) as peer:
        if (found := (await peer.identity())["type"]) != "Scheduler":
            raise ValueError(f"that is a {found}")


@contextlib.contextmanager
def connected(scheduler: Any) -> Iterator[Cluster]:
    """`scheduler` is an address, a Dask cluster or a client, which is left open."""
    if isinstance(scheduler, distributed.Client):
        yield Cluster(scheduler)
        return
    try:
        if isinstance(scheduler, str):
            with ThreadPoolExecutor(1) as thread:  # a notebook's own thread has a loop running
                thread.submit(asyncio.run, asyncio.wait_for(_greet(scheduler), _CONNECT_SECONDS)).result()
        client = distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        reason = str(error).rstrip(".") or f"no answer in {_CONNECT_SECONDS:g} s"
        hint = "Is `dask scheduler` running there? Its address looks like tcp://HOST:8786."
        raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {reason}. {hint}") from None
    try:
        yield Cluster(client)
    finally:
        with contextlib.suppress(OSError):  # a lost scheduler cannot be told
            client.close(timeout=1)
