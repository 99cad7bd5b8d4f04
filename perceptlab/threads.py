"""Working on files with every core."""

from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import torch

from perceptlab.console import track

T = TypeVar("T")


def in_threads(
    work: Callable[[Any], T], items: Collection[Any], description: str, at_once: int | None = None
) -> Iterator[T]:
    """Map over items in order, under a progress bar and in bounded memory."""
    threads = at_once or torch.get_num_threads()

    def results() -> Iterator[T]:
        waiting: deque[Future[T]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) == 16 * threads:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)

    pool = ThreadPoolExecutor(threads)
    try:
        yield from track(results(), description, len(items))
    finally:
        pool.shutdown(cancel_futures=True)
