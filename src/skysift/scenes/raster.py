"""What a scene is read from: stored values, and which of them are valid."""

from typing import Protocol

import cv2
import numpy as np

from skysift.arrays import Array, Flags
from skysift.scenes.bands import Bands

Bounds = tuple[float, float, float, float]
"""Left, top, right and bottom in the raster's own pixels."""


class Raster(Protocol):
    """Several threads read one at once."""

    name: str
    width: int
    height: int
    bands: Bands
    has_light_tiles: bool
    """Whether it is stored in small tiles of 8-bit RGB, which chunks do not share."""
    sequential: bool
    """Whether reading any of it after `close` decodes all of it."""

    @property
    def has_overviews(self) -> bool:
        """Whether it has a half-size overview that shows its pixels. Asking may read a few."""

    def read(self, bounds: Bounds, width: int, height: int) -> tuple[Array, Flags | None]:
        """(height, width, 1 or 3) values, and which are valid (None: all that are not zero)."""

    def close(self) -> None: ...


def valid_values(values: Array, nodata: float | None) -> Flags | None:
    """A pixel is valid unless a band is not finite or every band holds the nodata value."""
    valid = None
    if nodata is not None and (nodata != 0 or values.dtype != np.uint8) and not np.isnan(nodata):
        valid = any_band(values != nodata)
    if values.dtype.kind == "f":
        finite = ~any_band(~np.isfinite(values))
        valid = finite if valid is None else valid & finite
    return valid


def any_band(flags: Flags) -> Flags:
    """`flags.any(axis=2)`, which NumPy is slow at."""
    none = (0,) * flags.shape[2]
    return np.asarray(cv2.inRange(np.ascontiguousarray(flags).view(np.uint8), none, none) == 0)
