"""What a scene is read from: stored values, and which of them are valid."""

from typing import Protocol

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
    has_overviews: bool
    sequential: bool
    """Whether reading any of it after `close` decodes all of it."""

    def read(self, bounds: Bounds, width: int, height: int) -> tuple[Array, Flags | None]:
        """(height, width, 1 or 3) values, and which are valid (None: all that are not zero)."""

    def close(self) -> None: ...


def valid_values(values: Array, nodata: float | None) -> Flags | None:
    """A pixel is valid unless a band is not finite or every band holds the nodata value."""
    bands = [values[..., band] for band in range(values.shape[2])]
    valid = None
    if nodata is not None and (nodata != 0 or values.dtype != np.uint8) and not np.isnan(nodata):
        valid = np.logical_or.reduce([band != nodata for band in bands])
    if values.dtype.kind == "f":
        finite = np.logical_and.reduce([np.isfinite(band) for band in bands])
        valid = finite if valid is None else valid & finite
    return valid
