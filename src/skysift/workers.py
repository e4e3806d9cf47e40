"""Pools of processes that end with the program that started them."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures.process import ProcessPoolExecutor

from skysift.tuning import tune_process


class WorkerPool(ProcessPoolExecutor):
    def __init__(self, count: int, start_method: str) -> None:
        super().__init__(count, multiprocessing.get_context(start_method), _start)


def _start() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on.
    tune_process()
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """If that is killed, nothing else would end this one."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
