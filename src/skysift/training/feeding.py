"""Making batches ahead of the network that learns from them."""

import mmap
import sys
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import count

import cv2
import numpy as np

from skysift.arrays import Pixels
from skysift.errors import TrainingError
from skysift.threads import in_order, usable_cores
from skysift.training.sampling import Batch
from skysift.workers import WorkerPool

Batches = Callable[[int], Batch]
"""The batch of any step."""

CAN_FORK = sys.platform == "linux"

_MOST_CORES = 16
_inherited: dict[int, Batches] = {}
"""Forked processes find their work here, so that it need not be pickled."""


def usable_forks() -> int:
    return max(usable_cores(_MOST_CORES) - 1, 1)


def from_threads(batches: Batches, first: int, threads: int) -> Generator[Batch]:
    with ThreadPoolExecutor(threads) as pool:
        yield from in_order(pool, batches, count(first), threads + 1)


def from_forks(batches: Batches, first: int, forks: int) -> Generator[Batch]:
    """Threads cannot keep up with a GPU. `batches` must use no file that is already open.

    A batch's pixels lie in shared memory, and are overwritten once the next is asked for.
    """
    sample, slots = batches(first), forks + 2
    pixels, shown = _shared(slots, sample.pixels), _shared(slots, sample.shown)

    def stored(step: int) -> Batch:
        batch = batches(step)
        pixels[step % slots], shown[step % slots] = batch.pixels, batch.shown
        return replace(batch, pixels=batch.pixels[:0], shown=batch.shown[:0])

    _inherited[id(stored)] = stored
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # A fork would wait for ever on threads that it has not got.
    try:
        with WorkerPool(forks, "fork") as pool:
            made = in_order(pool, partial(_make, id(stored)), count(first), slots)
            with closing(made):
                for step, batch in enumerate(made, first):
                    yield replace(batch, pixels=pixels[step % slots], shown=shown[step % slots])
    except BrokenProcessPool as error:
        raise TrainingError("a process that makes batches was killed; is memory short?") from error
    finally:
        cv2.setNumThreads(threads)
        del _inherited[id(stored)]


def _make(key: int, step: int) -> Batch:
    return _inherited[key](step)


def _shared(slots: int, like: Pixels) -> Pixels:
    return np.frombuffer(mmap.mmap(-1, slots * like.nbytes), np.uint8).reshape(slots, *like.shape)
