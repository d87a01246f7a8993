"""Long jobs through joblib: in threads, in processes or on a dask cluster."""

import contextlib
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

import joblib

from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.running.simulator import Progress

_CONNECT_SECONDS = 10


def _report(stop: Any, progress: Progress, amount: int) -> None:
    """Called by a job every moment. Neither a thread nor a dask task can be ended from outside."""
    if stop.is_set():
        raise CancelledError
    if progress is not None:
        progress(amount)


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[Any]:
    """Connect joblib to a dask scheduler. Yields an event that the cluster's workers can see."""
    try:
        import distributed
    except ImportError:
        raise InputError("a dask cluster needs dask: install exact-ucrl[dask]") from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a dask scheduler at {address}: {error}") from error
    with client, joblib.parallel_config("dask"):
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise InputError(f"the dask cluster at {address} has no worker") from None
        yield distributed.Event(f"exact-ucrl-{uuid.uuid4().hex}")


@contextlib.contextmanager
def in_parallel(
    workers: int | None, dask: str | None, threads: bool, length: int, progress: Progress
) -> Iterator[Callable[..., Iterator[Any]]]:
    """Yield `run_all(function, jobs)`, which gives each function(*job, report) as it finishes.

    A job calls `report` with the amount it has done, `length` in all. Threads pass that on to
    `progress`; other workers are heard of when they finish. Leaving the block ends every job.
    """
    if dask is not None and workers is not None:
        raise InputError("a dask cluster brings its own workers: give either workers or dask")
    count = joblib.cpu_count() if workers is None else validation.whole(workers, "workers", 1, 1024)
    shared = dask is None and (threads or count == 1)

    def run_all(function: Callable[..., Any], jobs: list[tuple[Any, ...]]) -> Iterator[Any]:
        for result in pool(joblib.delayed(function)(*job, report) for job in jobs):
            if not shared and progress is not None:
                progress(length)
            yield result

    with contextlib.ExitStack() as stack:
        stop = threading.Event() if dask is None else stack.enter_context(_cluster(dask))
        # joblib ends its own processes, so they need not watch the event.
        report = partial(_report, stop, progress if shared else None) if shared or dask else None
        prefer = "threads" if shared else "processes"
        # A lone worker gets a thread too, or Ctrl-C would have to wait for compiled code.
        alone = count == 1 and dask is None
        pool = joblib.Parallel(
            -1 if dask else max(count, 2),
            prefer=prefer,
            return_as="generator_unordered",
            batch_size=1,
            pre_dispatch=1 if alone else "2*n_jobs",
        )
        stack.callback(stop.set)
        yield run_all
