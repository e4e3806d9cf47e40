"""Sharing work between threads."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, wait

from skysift.errors import OptionError


def usable_cores(at_most: int | None = None) -> int:
    if at_most is not None and at_most < 1:
        raise OptionError(f"--workers must be 1 or more, not {at_most}")
    cores = os.process_cpu_count() or 1
    return min(cores, at_most or cores)


def in_order[Item, Made](
    pool: Executor, work: Callable[[Item], Made], items: Iterable[Item], ahead: int
) -> Generator[Made]:
    """Like `pool.map`, with at most `ahead` items under way, and none once it has stopped."""
    waiting: deque[Future[Made]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) >= ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        wait([future for future in waiting if not future.cancel()])
