"""Any number of objects, in parts of a bounded size."""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from typing import IO

import numpy as np

from skysift.arrays import Array
from skysift.errors import OutputError
from skysift.formats.results.objects import Objects

PART = 50_000


class Parts:
    """Objects in order. Those that are added go to a temporary file whenever they fill a part."""

    def __init__(self, held: Objects | None = None) -> None:
        self._held = [] if held is None else [held]
        self._held_count = 0 if held is None else len(held)
        self._file: IO[bytes] | None = None
        self._offsets: list[int] = []
        self._stored_count = 0
        self._codes: dict[str, int] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self._stored_count + self._held_count

    def __iter__(self) -> Iterator[Objects]:
        """There is always a part, though it may be empty."""
        texts = np.array(list(self._codes), object)
        for offset in self._offsets:
            assert self._file is not None
            with self._lock:
                self._file.seek(offset)
                columns = {name: np.load(self._file) for name in Objects.__dataclass_fields__}
            yield Objects(**columns | {name: texts[columns[name]] for name in ("source", "label")})
        if self._held or not self._offsets:
            yield from self._held_parts()

    def add(self, objects: Objects) -> None:
        self._held.append(objects)
        self._held_count += len(objects)
        if self._held_count >= PART:
            try:
                self._store()
            except OSError as error:
                raise OutputError(
                    f"cannot keep the objects in {tempfile.gettempdir()}: {error.strerror}; "
                    "make room there, or set TMPDIR"
                ) from error

    def _held_parts(self) -> Iterator[Objects]:
        if len(self._held) != 1:
            self._held = [Objects.joined(self._held)]
        (held,) = self._held
        if len(held) <= PART:
            yield held
        else:
            yield from (held[start : start + PART] for start in range(0, len(held), PART))

    def _store(self) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        for part in self._held_parts():
            self._offsets.append(self._file.seek(0, os.SEEK_END))
            for column in vars(part).values():
                np.save(self._file, self._coded(column) if column.dtype == object else column)
        self._stored_count += self._held_count
        self._held, self._held_count = [], 0

    def _coded(self, texts: Array) -> Array:
        codes = self._codes
        return np.array([codes.setdefault(text, len(codes)) for text in texts], np.int32)
