"""Long tasks, run here, in threads, in new processes or on a dask cluster.

Wherever a task runs, it reports its progress as it goes, and stops when nobody waits for it.
"""

import contextlib
import multiprocessing
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor
from functools import partial
from multiprocessing.connection import Connection
from typing import NamedTuple, TypeVar

from joblib import cpu_count
from joblib.externals import loky

from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.running.batches import Progress

T = TypeVar("T")
Task = Callable[[Progress], T]

_CONNECT_SECONDS = 10
_REPORT_SECONDS = 0.2  # between two reports of a task
_GRACE_SECONDS = 3  # for a task in another process to close its agent, once it is to stop
_ABANDONED_SECONDS = 60  # without a listener, after which a task on a cluster gives up
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


class Pool(NamedTuple):
    executor: Executor
    send: Callable[[int], None]  # a task's progress; it raises if the task is to stop
    receive: Callable[[], int]  # all that has been sent since the last call
    is_elsewhere: bool  # tasks are copied to other processes


def worker_count(workers: int | None, dask: str | None) -> int:
    if dask is not None and workers is not None:
        raise InputError("a dask cluster brings its own workers: give either workers or dask")
    return cpu_count() if workers is None else validation.whole(workers, "workers", 1, 1024)


def open_pool(
    count: int, dask: str | None, threads: bool
) -> contextlib.AbstractContextManager[Pool | None]:
    """None stands for running the tasks here, in turn. Leaving the block ends every task."""
    if dask is not None:
        return _cluster(dask)
    if count > 1 and threads:
        return _threads(count)
    if count > 1 and not multiprocessing.current_process().daemon:  # which can have no children
        return _processes(count)
    return contextlib.nullcontext()


def run_all(
    pool: Pool | None, tasks: Sequence[Task[T]], progress: Progress
) -> Iterator[tuple[int, T]]:
    """Yield each task's number and result as it finishes."""
    if pool is None:
        for number, task in enumerate(tasks):
            yield number, task(progress)
        return
    finished: queue.SimpleQueue[Future[T]] = queue.SimpleQueue()
    waiting = {
        pool.executor.submit(_reporting, task, pool.send): number
        for number, task in enumerate(tasks)
    }
    for future in waiting:
        future.add_done_callback(finished.put)
    while waiting:
        with contextlib.suppress(queue.Empty):
            future = finished.get(timeout=_REPORT_SECONDS)
            if isinstance(future.exception(), BrokenExecutor):
                raise InputError(
                    "a worker process ended abruptly: an agent crashed it, or memory ran out; "
                    "with one worker the runs are made in this process"
                ) from future.exception()
            yield waiting.pop(future), future.result()
        if (amount := pool.receive()) and progress is not None:
            progress(amount)


def _reporting(task: Task[T], send: Callable[[int], None]) -> T:
    unsent, last = 0, time.monotonic()

    def report(amount: int) -> None:
        nonlocal unsent, last
        unsent += amount
        if time.monotonic() - last > _REPORT_SECONDS:
            send(unsent)
            unsent, last = 0, time.monotonic()

    send(0)
    result = task(report)
    send(unsent)
    return result


def _send(stop: threading.Event, put: Callable[[int], object], amount: int) -> None:
    if stop.is_set():
        raise CancelledError
    put(amount)


def _drain(amounts: queue.SimpleQueue[int]) -> int:
    total = 0
    while not amounts.empty():
        total += amounts.get()
    return total


@contextlib.contextmanager
def _threads(count: int) -> Iterator[Pool]:
    executor, stop = ThreadPoolExecutor(count), threading.Event()
    amounts: queue.SimpleQueue[int] = queue.SimpleQueue()
    try:
        yield Pool(executor, partial(_send, stop, amounts.put), partial(_drain, amounts), False)
    finally:
        stop.set()
        executor.shutdown(wait=False, cancel_futures=True)


@contextlib.contextmanager
def _processes(count: int) -> Iterator[Pool]:
    """They are new, so that they have the caller's environment and folder as they are now."""
    context = loky.backend.get_context("loky")
    amounts, (lifeline, held) = context.SimpleQueue(), context.Pipe(duplex=False)
    share = str(max(1, cpu_count() // count))
    executor = loky.ProcessPoolExecutor(
        count,
        context=context,
        initializer=_start_worker,
        initargs=(amounts, lifeline, sys.stdout is sys.stderr),
        env={name: os.environ.get(name, share) for name in _THREAD_LIMITS},
    )
    try:
        yield Pool(executor, _send_from_worker, partial(_drain, amounts), True)
    except BaseException:
        held.close()
        raise
    finally:
        executor.shutdown()
        held.close()
        lifeline.close()


_worker_sends: Callable[[int], None]  # set in a worker process alone


def _start_worker(
    amounts: queue.SimpleQueue[int], lifeline: Connection, prints_to_stderr: bool
) -> None:
    """Only the parent holds the other end of `lifeline`, so it closes however the parent ends."""
    global _worker_sends
    stop = threading.Event()
    _worker_sends = partial(_send, stop, amounts.put)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    if prints_to_stderr:
        os.dup2(2, 1)

    def end_with_parent() -> None:
        with contextlib.suppress(EOFError, OSError):
            lifeline.recv()
        stop.set()
        time.sleep(_GRACE_SECONDS)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _send_from_worker(amount: int) -> None:
    _worker_sends(amount)


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[Pool]:
    try:
        import distributed
    except ImportError:
        raise InputError("a dask cluster needs dask: install exact-ucrl[dask]") from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a dask scheduler at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise InputError(f"the dask cluster at {address} has no worker") from None
        stop, room = distributed.Event(), 4 * sum(client.nthreads().values())
        amounts = distributed.Queue(maxsize=room)
        send = partial(_send, stop, partial(_put_on_cluster, amounts.name, room))
        try:
            executor = client.get_executor(pure=False)
            yield Pool(executor, send, lambda: sum(amounts.get(batch=True)), True)
        finally:
            stop.set()


def _put_on_cluster(name: str, room: int, amount: int) -> None:
    """The queue goes by name: unpickled by a scheduler, it would wait for that very scheduler."""
    from distributed import Queue

    Queue(name, maxsize=room).put(amount, timeout=_ABANDONED_SECONDS)
