"""Telling whether a raster's overviews show its pixels.

GDAL trusts them blindly, yet an `.ovr` outlives the file that it was made for, and overviews can be
created and never filled.
"""

from itertools import product
from typing import Any

import cv2
import numpy as np
from rasterio.windows import Window

_SIDE, _CELL = 256, 16
# Generous enough for overviews made from the nearest pixel, or stored as JPEG.
_OF_CONTRAST, _OF_BRIGHTNESS = 0.2, 0.02


def overviews_match(dataset: Any, band: int) -> bool:
    """Judged by the half-size one, in four places."""
    lefts, tops = (
        {side * third // 3 // _SIDE * _SIDE for third in (1, 2)}
        for side in (dataset.width, dataset.height)
    )
    width, height = (min(side // _CELL * _CELL, _SIDE) for side in (dataset.width, dataset.height))
    windows = (Window(left, top, width, height) for left, top in product(lefts, tops))
    return not width * height or all(_matches(dataset, band, window) for window in windows)


def _matches(dataset: Any, band: int, window: Window) -> bool:
    window = window.crop(dataset.height, dataset.width)
    full, half = (
        np.nan_to_num(dataset.read(band, window=window, out_shape=shape).astype(float))
        for shape in (None, (window.height // 2, window.width // 2))
    )
    cells = (window.width // _CELL, window.height // _CELL)
    ours, theirs = (cv2.resize(one, cells, interpolation=cv2.INTER_AREA) for one in (full, half))
    allowed = _OF_CONTRAST * full.std() + _OF_BRIGHTNESS * abs(full.mean())
    return bool(abs(ours - theirs).mean() <= allowed)
