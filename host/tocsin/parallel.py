"""Where independent pieces of work run: on this machine's cores, or on a Dask cluster.

Each piece has one thread and carries its own seed, so its result is the same wherever it runs.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.metadata import PackageNotFoundError, version
from itertools import islice
from typing import Any, TypeVar

from sklearn.utils.parallel import Parallel, delayed

from tocsin.training.cross_validation import fitting
from tocsin_edge.base.errors import TocsinError

Shared = TypeVar("Shared")
Piece = TypeVar("Piece")
Result = TypeVar("Result")

_PATIENCE_S = 10
_MUST_MATCH = ("tocsin", "numpy", "scikit-learn", "imbalanced-learn", "lightgbm", "xgboost")
_cluster: ContextVar[Any] = ContextVar("cluster", default=None)


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Within this, `spread` uses the Dask scheduler at `address`, if there is one."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise TocsinError("--scheduler needs Dask; install Tocsin's `cluster` extra") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_PATIENCE_S, set_as_default=False)
    except (OSError, ValueError):
        raise TocsinError(
            f"no Dask scheduler answers at {address!r}; start one with `dask scheduler`, and give "
            "the address that it prints"
        ) from None
    token = _cluster.set(client)
    try:
        _check_workers(client, address)
        yield
    finally:
        _cluster.reset(token)
        client.close()


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_PATIENCE_S)
    except TimeoutError:
        raise TocsinError(f"{address} has no workers; start one with `dask worker`") from None
    for name in _MUST_MATCH:
        try:
            found = set(client.run(version, name).values())
        except PackageNotFoundError:
            found = set()
        if found != {version(name)}:
            raise TocsinError(f"{address}: every worker needs {name} {version(name)}, as here")


def spread(
    work: Callable[[Shared, Piece], Result],
    shared: Shared,
    pieces: Iterable[Piece],
    heavy: bool = True,
) -> Iterator[tuple[int, Result]]:
    """Each piece's number and result, as they finish. Pieces are drawn as workers come free.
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


def _alone(
    work: Callable[[Shared, Piece], Result], shared: Shared, number: int, piece: Piece
) -> tuple[int, Result]:
    with fitting():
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
    except ImportError as error:
        raise TocsinError(f"a worker lacks {error.name}; install the same extras there") from None
