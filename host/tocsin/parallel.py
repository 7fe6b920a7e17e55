"""Where independent pieces of work run: on this machine's cores, or on a Dask cluster.

Each piece has one thread and carries its own seed, so its result is the same wherever it runs.
"""

import logging
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from importlib.metadata import version
from itertools import islice
from typing import Any, TypeVar

from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

from tocsin_edge.base.errors import TocsinError

Shared = TypeVar("Shared")
Piece = TypeVar("Piece")
Result = TypeVar("Result")

_TIMEOUT_S = 10
_MAX_THREADS = 4  # each fit holds its own copy of the rows
_LIBRARIES = (
    "tocsin",
    "numpy",
    "polars",
    "scikit-learn",
    "imbalanced-learn",
    "treelite",
    "lightgbm",
)
_cluster: ContextVar[Any] = ContextVar("cluster", default=None)


def library_versions() -> dict[str, str]:
    """Return the versions that a fit's result depends on."""
    import xgboost  # more than one distribution provides it

    return {name: version(name) for name in _LIBRARIES} | {"xgboost": xgboost.__version__}


@contextmanager
def single_threaded() -> Iterator[None]:
    """Give each fit one thread. Running several at once is quicker than the libraries' own
    threads, above all on a busy machine, and gives the same run on any number of cores."""
    # Held-out rows judge a fit, whatever its library warns of. A filter would not hold: forests
    # in two threads reset each other's.
    with threadpool_limits(1), warnings.catch_warnings(record=True):
        yield


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Within this, `parallel_map` uses the Dask scheduler at `address`, if there is one."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise TocsinError("--scheduler needs Dask; install Tocsin's `cluster` extra") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError):
        raise TocsinError(
            f"no Dask scheduler answers at {address!r}; start one with `dask scheduler`, and give "
            "the address that it prints"
        ) from None
    token = _cluster.set(client)
    try:
        _check_workers(client, address)
        yield
    except ImportError as error:
        raise TocsinError(f"a worker lacks {error.name}; install the same extras there") from None
    finally:
        _cluster.reset(token)
        client.close()


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_TIMEOUT_S)
    except TimeoutError:
        raise TocsinError(f"{address} has no workers; start one with `dask worker`") from None
    theirs = client.run(library_versions).values()
    for name, ours in library_versions().items():
        if any(each.get(name) != ours for each in theirs):
            raise TocsinError(f"{address}: every worker needs {name} {ours}, as here")


def parallel_map(
    work: Callable[[Shared, Piece], Result],
    shared: Shared,
    pieces: Iterable[Piece],
    heavy: bool = True,
) -> Iterator[tuple[int, Result]]:
    """Yield each piece's number and result as it finishes. Pieces are drawn as workers come free.
    Work that is not `heavy` is not worth starting processes for."""
    numbered = enumerate(pieces)
    if client := _cluster.get():
        return _on_dask(client, work, shared, numbered)
    pool = Parallel(
        -1 if heavy else 1,
        return_as="generator_unordered",
        pre_dispatch="n_jobs",
        batch_size=1,
        max_nbytes=None,
    )
    results: Iterator[tuple[int, Result]] = pool(
        delayed(_alone)(work, shared, *piece) for piece in numbered
    )
    return results


def thread_map(
    work: Callable[[Shared, Piece], Result], shared: Shared, pieces: Iterable[Piece]
) -> Iterator[tuple[int, Result]]:
    """Do as `parallel_map` does on threads, for work that shares more than is worth copying."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        yield from enumerate(pool.map(partial(work, shared), pieces))


def _alone(
    work: Callable[[Shared, Piece], Result], shared: Shared, number: int, piece: Piece
) -> tuple[int, Result]:
    with single_threaded():
        return number, work(shared, piece)


def _on_dask(
    client: Any,
    work: Callable[[Shared, Piece], Result],
    shared: Shared,
    numbered: Iterator[tuple[int, Piece]],
) -> Iterator[tuple[int, Result]]:
    from distributed import KilledWorker, as_completed

    (sent,) = client.scatter([shared], broadcast=True, hash=False)
    running = as_completed(loop=client.loop)

    def start(count: int) -> None:
        for piece in islice(numbered, count):
            running.add(client.submit(_alone, work, sent, *piece, pure=False))

    try:
        start(max(sum(client.nthreads().values()), 1))
        for finished in running:
            yield finished.result()
            start(1)
    except (KilledWorker, CancelledError, OSError):
        raise TocsinError(
            "the cluster lost its scheduler or workers; restart them, and run this again"
        ) from None
