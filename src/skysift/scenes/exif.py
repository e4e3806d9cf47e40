"""A photograph turned by its EXIF orientation, as viewers and labelling tools show it."""

from skysift.arrays import Array, Flags
from skysift.scenes.raster import Bounds, Raster

# Orientation to: rows and columns swap; then x is reversed; then y is.
_TURNS = {
    "2": (False, True, False),
    "3": (False, True, True),
    "4": (False, False, True),
    "5": (True, False, False),
    "6": (True, True, False),
    "7": (True, True, True),
    "8": (True, False, True),
}


def as_shown(raster: Raster, orientation: str | None) -> Raster:
    return _Turned(raster, *_TURNS[orientation]) if orientation in _TURNS else raster


class _Turned:
    def __init__(self, stored: Raster, swap: bool, flip_x: bool, flip_y: bool) -> None:
        self._stored, self._swap, self._flip_x, self._flip_y = stored, swap, flip_x, flip_y
        self.sequential, self.has_light_tiles = stored.sequential, False
        self.name, self.bands, self.has_overviews = stored.name, stored.bands, False
        self.width, self.height = (
            (stored.height, stored.width) if swap else (stored.width, stored.height)
        )

    def read(self, bounds: Bounds, width: int, height: int) -> tuple[Array, Flags | None]:
        left, top, right, bottom = bounds
        if self._flip_x:
            left, right = self.width - right, self.width - left
        if self._flip_y:
            top, bottom = self.height - bottom, self.height - top
        if self._swap:
            values, valid = self._stored.read((top, left, bottom, right), height, width)
        else:
            values, valid = self._stored.read((left, top, right, bottom), width, height)
        return self._turned(values), None if valid is None else self._turned(valid)

    def _turned(self, array: Array) -> Array:
        array = array.swapaxes(0, 1) if self._swap else array
        return array[:: -1 if self._flip_y else 1, :: -1 if self._flip_x else 1]

    def close(self) -> None:
        self._stored.close()
