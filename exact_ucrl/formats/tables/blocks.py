"""Working through a large file a block at a time, on all cores.

Fresh memory costs more than most arithmetic on it, and a block's temporaries are used again.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Result = TypeVar("Result")


def blocks(count: int, size: int = 1 << 17) -> list[slice]:
    """Slices that cover `count` items. There is always one."""
    return [slice(at, min(at + size, count)) for at in range(0, max(count, 1), size)]


def on_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """The results in order. Unlike a pool's `map`, this takes in only a few items at a time."""
    items = iter(items)
    if len(head := list(islice(items, 2))) < 2:
        yield from map(work, head)
        return
    with ThreadPoolExecutor(threads := pa.cpu_count()) as pool:
        pending: deque[Future[Result]] = deque()
        for item in chain(head, items):
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
