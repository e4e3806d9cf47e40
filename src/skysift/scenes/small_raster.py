"""A raster of one chunk, which is read whole for its stretch and then again for its pixels."""

from functools import lru_cache

from skysift.arrays import Array, Flags
from skysift.scenes.raster import Bounds, Raster


class SmallRaster:
    """Remembers its last read, so that it is decoded once."""

    def __init__(self, stored: Raster) -> None:
        self._stored, self._read = stored, lru_cache(maxsize=1)(stored.read)
        self.name, self.bands = stored.name, stored.bands
        self.width, self.height = stored.width, stored.height
        self.has_overviews, self.sequential = stored.has_overviews, stored.sequential

    def read(self, bounds: Bounds, width: int, height: int) -> tuple[Array, Flags | None]:
        return self._read(bounds, width, height)

    def close(self) -> None:
        self._read.cache_clear()
        self._stored.close()
