"""Searching many small files in processes of our own, one for each core.

A third of the work on a small file is Python's, which threads cannot share. Only the command line
does this: a program that calls the library may not bear being started again.
"""

import os
import signal
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from skysift.api.inputs import Inputs
from skysift.api.model import Model, load
from skysift.api.orders import Desk, Orders
from skysift.api.settings import Settings
from skysift.api.team import Team
from skysift.errors import ClusterError, ModelError
from skysift.pipeline.running import SMALL_PIXELS, Crew
from skysift.workers import WorkerPool

_FEWEST_FILES = 200  # Fewer do not pay for a process's start.
_MOST_PROCESSES = 6  # About as many as this one can open files and join objects for.


def processes_pay(inputs: Inputs, model: Model, cores: int) -> bool:
    small = all(one.raster.width * one.raster.height <= SMALL_PIXELS for one in inputs.first)
    return small and len(inputs) >= _FEWEST_FILES and cores > 1 and model.device == "cpu"


@contextmanager
def processes_for(model: Model, settings: Settings, cores: int) -> Iterator[Team]:
    count = min(cores, _MOST_PROCESSES)
    desk = partial(_desk, model.file.path.absolute(), model.identity)
    try:
        with WorkerPool(count, "spawn") as pool:
            # Ctrl-C is for this process to act on. The others inherit ignoring it as they start.
            handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
            try:
                for _ in range(count):
                    pool.submit(os.getpid)
            finally:
                signal.signal(signal.SIGINT, handler)
            yield Team(Crew(pool, count, 3 * count), Orders(desk, model.card, settings).begin)
    except BrokenProcessPool as error:
        raise ClusterError("a process of the search was killed; try fewer --workers") from error


@cache
def _desk(path: Path, identity: tuple[str, ...]) -> Desk:
    def loaded() -> Model:
        model = load(path, precision=identity[-1])
        if model.identity != identity:
            raise ModelError(f"{path} changed as the search began")
        return model

    return Desk(loaded, threads=1)
