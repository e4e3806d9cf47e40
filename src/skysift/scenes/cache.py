"""A bounded store of arrays that threads share."""

import os
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import IO

import numpy as np

from skysift.arrays import Array, Pixels


class ChunkCache:
    """Keeps the most recently used chunks, up to `limit_bytes`. Each is made by one thread only."""

    def __init__(self, limit_bytes: int = 112 * 2**20) -> None:
        self._limit_bytes = limit_bytes
        self._held_bytes = 0
        self._ready: OrderedDict[Hashable, tuple[Pixels, bool]] = OrderedDict()
        self._pending: dict[Hashable, Future[Pixels]] = {}
        self._spill: IO[bytes] | None = None
        self._spilled: dict[Hashable, int] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], Pixels], *, dear: bool = False) -> Pixels:
        """A `dear` chunk is never made twice: it goes to a temporary file when memory is full."""
        with self._lock:
            if key in self._ready:
                self._ready.move_to_end(key)
                return self._ready[key][0]
            if self._spill is not None and key in self._spilled:
                self._spill.seek(self._spilled[key])
                return self._keep(key, np.load(self._spill), dear=False)
            mine: Future[Pixels] = Future()
            pending = self._pending.setdefault(key, mine)
        if pending is not mine:
            return pending.result()
        try:
            chunk = make()
        except BaseException as error:
            mine.set_exception(error)
            raise
        mine.set_result(chunk)
        with self._lock:
            del self._pending[key]
            return self._keep(key, chunk, dear=dear)

    def put(self, key: Hashable, chunk: Array) -> None:
        """Hold a chunk for one `take`, while there is room."""
        with self._lock:
            self._keep(key, chunk, dear=False)

    def take(self, key: Hashable) -> Array | None:
        with self._lock:
            if key not in self._ready:
                return None
            chunk, _ = self._ready.pop(key)
            self._held_bytes -= chunk.nbytes
            return chunk

    def _keep(self, key: Hashable, chunk: Pixels, *, dear: bool) -> Pixels:
        self._ready[key] = chunk, dear
        self._held_bytes += chunk.nbytes
        while self._held_bytes > self._limit_bytes:
            old_key, (old, old_is_dear) = self._ready.popitem(last=False)
            self._held_bytes -= old.nbytes
            if old_is_dear:
                self._spill = self._spill or tempfile.TemporaryFile()  # noqa: SIM115
                self._spilled[old_key] = self._spill.seek(0, os.SEEK_END)
                np.save(self._spill, old)
        return chunk

    def close(self) -> None:
        self._ready.clear()
        self._held_bytes = 0
        self._spilled.clear()
        if self._spill is not None:
            self._spill.close()
            self._spill = None
