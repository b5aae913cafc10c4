"""Running batches on a Dask cluster, through joblib. Batches carry all that they need, and rows come back here."""

import contextlib
import functools
import io
import pickle
import sys
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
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
from fastcritic.sweeps.batches import Batch, Finished, failed, run_batch
from fastcritic.sweeps.plan import Numbers

_CONNECT_SECONDS = 4
_FEWEST_IN_FLIGHT = 256  # batches, so that workers which join late find some waiting


@functools.lru_cache(maxsize=32)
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


_BLAS_LOCK = threading.Lock()


def _run_packed(number: int, packed: bytes, version: str) -> Finished:
    if version != __version__:
        raise InputError(f"A worker has fastcritic {__version__}, and this is {version}: their rows could differ.")
    with _BLAS_LOCK:  # for good, or one search's end would lift the limit under another
        threadpool_limits(1, "blas")
    return run_batch(pickle.loads(packed), threads=1)


class _Backend(DaskDistributedBackend):
    def effective_n_jobs(self, n_jobs: int) -> int:
        """Told of one core, joblib would run everything here."""
        return 2

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Any:
        """joblib waits for ever on a batch that Dask has given up, such as one that keeps killing its worker."""
        [(_, (number, *_), _)] = func.items

        def report_loss(future: Any) -> None:
            if error := future.exception():
                callback([(number, error)])

        future = super().submit(func, callback)
        future.add_done_callback(report_loss)
        return future


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self.cores: int = max(1, sum(client.nthreads().values()))

    def run(self, batches: Iterable[Batch]) -> Iterator[Finished]:
        if not self._client.nthreads():
            print(f"Waiting for a worker to join {self._client.scheduler.address}", file=sys.stderr)
        domains, in_flight = WeakKeyDictionary[Domain, bytes](), dict[int, Numbers]()

        def calls() -> Iterator[Any]:
            for batch in batches:
                _Packer(stream := io.BytesIO(), domains).dump(batch)
                in_flight[batch.number] = batch.cells
                yield joblib.delayed(_run_packed)(batch.number, stream.getvalue(), __version__)

        ahead = max(_FEWEST_IN_FLIGHT, 3 * self.cores)
        backend = _Backend(client=self._client)
        parallel = joblib.Parallel(-1, backend, "generator_unordered", pre_dispatch=ahead, batch_size=1)
        for result in parallel(calls()):
            if not isinstance(result, Finished):
                number, error = result
                if not isinstance(error, distributed.KilledWorker):
                    raise ConnectionError(f"The cluster could not run the sweep: {error!r}.")
                message = "Each worker that took its batch died."
                result = failed(number, dict.fromkeys(in_flight[number].tolist(), message))
            del in_flight[result.number]
            yield result


@contextlib.contextmanager
def connected(scheduler: Any) -> Iterator[Cluster]:
    """`scheduler` is an address, a Dask cluster or a client, which is left open."""
    if isinstance(scheduler, distributed.Client):
        yield Cluster(scheduler)
        return
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {scheduler} ({error}). Is `dask scheduler` running there?"
        ) from None
    with contextlib.closing(client):
        yield Cluster(client)
