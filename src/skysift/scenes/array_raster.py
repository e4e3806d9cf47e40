"""An image that is already in memory."""

from collections.abc import Sequence

import cv2
import numpy as np
from rasterio.enums import ColorInterp

from skysift.arrays import Array, Flags
from skysift.errors import RasterError
from skysift.scenes.bands import choose_bands
from skysift.scenes.raster import Bounds, valid_values


class ArrayRaster:
    """An (H, W) grey or (H, W, 3) RGB array; a fourth band is left out. Masked means no data."""

    name = "array"
    has_overviews = has_light_tiles = sequential = False

    def __init__(self, array: Array, bands: Sequence[int] | None = None) -> None:
        values = array[..., None] if array.ndim == 2 else array
        if values.ndim != 3 or not values.size or values.dtype.kind not in "uif":
            raise RasterError(f"an image is (H, W, 3) numbers, not {array.dtype} {array.shape}")
        self.height, self.width, count = values.shape
        if count > 4 and (bands is None or self.height <= 4):
            raise RasterError(
                f"an image is (H, W, 3), not {array.shape}; if its bands come first, pass "
                "array.transpose(1, 2, 0), and if it has more than four, choose with bands="
            )
        tags = [ColorInterp.red, ColorInterp.green, ColorInterp.blue, *[ColorInterp.gray] * count]
        self.bands = choose_bands(self.name, tags[:count], [], bands)
        self._values = np.ma.filled(values, 0)

    def read(self, bounds: Bounds, width: int, height: int) -> tuple[Array, Flags | None]:
        left, top, right, bottom = map(round, bounds)
        left, top = min(left, self.width - 1), min(top, self.height - 1)
        values = self._values[top : max(bottom, top + 1), left : max(right, left + 1)]
        if self.bands.numbers != tuple(range(1, values.shape[2] + 1)):
            values = values[..., [number - 1 for number in self.bands.numbers]]
        if values.shape[:2] != (height, width):
            values = values if values.dtype == np.uint8 else values.astype(np.float32)
            # One axis may shrink while the other grows, and each needs its own filter.
            shrunk = (min(width, values.shape[1]), min(height, values.shape[0]))
            values = cv2.resize(values, shrunk, interpolation=cv2.INTER_AREA)
            values = np.atleast_3d(
                cv2.resize(values, (width, height), interpolation=cv2.INTER_CUBIC)
            )
        return values, valid_values(values, None)

    def close(self) -> None:
        pass
