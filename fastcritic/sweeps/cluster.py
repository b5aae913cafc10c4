"""Running batches on a Dask cluster. Batches carry all that they need, and rows come back here."""

import asyncio
import contextlib
import functools
import importlib.util
import io
import itertools
import pickle
import queue
import sys
import types
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import cloudpickle  # type: ignore[import-untyped]
import distributed
from threadpoolctl import threadpool_limits

from fastcritic import __version__
from fastcritic._support.errors import InputError
from fastcritic.domains import Domain
from fastcritic.kernels.codegen.digest import is_ours
from fastcritic.plugins import Defined
from fastcritic.sweeps.batches import Batch, BatchResult, failed, run_batch
from fastcritic.sweeps.plan import FEW_DOMAINS, Numbers

_CONNECT_SECONDS, _WATCH_SECONDS = 3.0, 0.5
_FEWEST_IN_FLIGHT = 256  # batches, so that workers which join late find some waiting
_LOST = "The connection to the Dask scheduler was lost"


@functools.lru_cache(FEW_DOMAINS)
def _unpickle_domain(content: bytes) -> Domain:
    """A domain, cached so that a worker keeps the tables that the engine has laid out for it."""
    return pickle.loads(zlib.decompress(content))


class _BatchPickler(cloudpickle.Pickler):
    """Pickles each domain once, however many batches share it."""

    def __init__(self, stream: io.BytesIO, domains: WeakKeyDictionary[Domain, bytes]) -> None:
        super().__init__(stream)
        self._domains = domains

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, Domain):
            return super().reducer_override(value)
        if value not in self._domains:
            self._domains[value] = zlib.compress(cloudpickle.dumps(value), 1)
        return _unpickle_domain, (self._domains[value],)


def _modules_of(defined: Defined) -> set[str]:
    code: list[Any] = [*defined.agents.values(), *(part.function for part in defined.signals.values())]
    code += [part.function for rule in defined.learners.values() for part in rule.parts]
    return {each.__module__ for each in code if not is_ours(each)}


@contextlib.contextmanager
def _by_value(defined: Defined) -> Iterator[None]:
    """Pickle users' signals and learners as code, since the workers may not have their files."""
    names = _modules_of(defined) - cloudpickle.list_registry_pickle_by_value()
    with contextlib.ExitStack() as registered:
        for module in (sys.modules[name] for name in names & sys.modules.keys()):
            cloudpickle.register_pickle_by_value(module)
            registered.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


@functools.lru_cache(1)
def _install(content: bytes) -> None:
    (defined := pickle.loads(content)).install()
    for name in _modules_of(defined):  # Numba looks up the module of each function that it compiles
        if name not in sys.modules and importlib.util.find_spec(name.partition(".")[0]) is None:
            sys.modules[name] = types.ModuleType(name)


def _run_pickled(content: bytes, defined: bytes, version: str) -> BatchResult:
    if version != __version__:
        raise InputError(f"A worker has fastcritic {__version__}, and this is {version}: their rows could differ.")
    _install(defined)
    batch = pickle.loads(content)
    if batch.kind.runs_alone:  # for good, or the end of one thread's search would lift the limit under another's
        threadpool_limits(1, "blas")
    return run_batch(batch, threads=1)


class _PickledBatch(NamedTuple):
    cells: Numbers
    batch: bytes
    defined: bytes


def _pickled(batches: Iterable[Batch]) -> Iterator[_PickledBatch]:
    domains = WeakKeyDictionary[Domain, bytes]()
    with _by_value(defined := Defined.here()):
        code = cloudpickle.dumps(defined)
    for batch in batches:
        with _by_value(defined):
            _BatchPickler(stream := io.BytesIO(), domains).dump(batch)
        yield _PickledBatch(batch.cells, stream.getvalue(), code)


class Cluster:
    """Runs batches through a Dask client."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self.cores: int = max(1, sum(client.nthreads().values()))

    def run(self, batches: Iterable[Batch]) -> Iterator[BatchResult]:
        """The result of each batch, in the order in which they finish."""
        if not self._client.nthreads():
            print(f"Waiting for a worker to join {self._client.scheduler.address}", file=sys.stderr)
        # Dask blames a death on every batch that the worker held, so those that it gives up run again, each alone.
        suspects, culprits = list[_PickledBatch](), list[_PickledBatch]()
        yield from self._submit(_pickled(batches), max(_FEWEST_IN_FLIGHT, 3 * self.cores), suspects)
        yield from self._submit(iter(suspects), 1, culprits)
        for pickled in culprits:
            yield failed(dict.fromkeys(pickled.cells.tolist(), "Each worker that took its batch died."))

    def _submit(
        self, waiting: Iterator[_PickledBatch], at_once: int, given_up: list[_PickledBatch]
    ) -> Iterator[BatchResult]:
        """Results, with `at_once` batches in flight. Those whose workers died are appended to `given_up`."""
        in_flight, answered = dict[Any, _PickledBatch](), queue.SimpleQueue[Any]()
        try:
            while True:
                for pickled in itertools.islice(waiting, at_once - len(in_flight)):
                    arguments = pickled.batch, pickled.defined, __version__
                    with self._plain_errors():
                        future = self._client.submit(_run_pickled, *arguments, pure=False)
                    in_flight[future] = pickled
                    future.add_done_callback(answered.put)
                if not in_flight:
                    return
                pickled = in_flight.pop(future := self._next(answered))
                try:
                    with self._plain_errors():
                        finished = future.result()
                except distributed.KilledWorker:
                    given_up.append(pickled)
                else:
                    yield finished
        finally:
            for future in in_flight:  # or the caller's own client would keep the cluster at work
                future.release()

    def _next(self, answered: queue.SimpleQueue[Any]) -> Any:
        """The next finished future. It watches the client, since one that is reconnecting would never answer."""
        while self._client.status == "running":
            with contextlib.suppress(queue.Empty):
                return answered.get(timeout=_WATCH_SECONDS)
        raise ConnectionError(_LOST)

    @contextlib.contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (InputError, distributed.KilledWorker):
            raise
        except ImportError as error:
            raise InputError(f"A worker cannot load the sweep: {error}. It needs the same packages.") from None
        except Exception as error:
            if isinstance(error, CancelledError) or self._client.status != "running":
                raise ConnectionError(_LOST) from None
            question = "Has each machine fastcritic installed?"
            raise ConnectionError(f"The cluster cannot run the sweep. {question} {error!r:.300}") from None


async def _check_scheduler(address: str) -> None:
    """Refuse an address that is no scheduler's. A client would wait for ever on a port that stays silent."""
    async with distributed.rpc(address, connection_args=distributed.Security().get_connection_args("client")) as peer:
        if (found := (await peer.identity())["type"]) != "Scheduler":
            raise ValueError(f"that is a {found}")


@contextlib.contextmanager
def connected(scheduler: Any) -> Iterator[Cluster]:
    """The cluster at `scheduler`: an address, a Dask cluster, or a client, which is left open."""
    if isinstance(scheduler, distributed.Client):
        yield Cluster(scheduler)
        return
    try:
        if isinstance(scheduler, str):
            with ThreadPoolExecutor(1) as thread:  # a notebook's own thread has a loop running
                thread.submit(asyncio.run, asyncio.wait_for(_check_scheduler(scheduler), _CONNECT_SECONDS)).result()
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
