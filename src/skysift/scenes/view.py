"""Choosing how a raster is resampled and turned so that a model sees what it knows."""

import numpy as np

from skysift.scenes.georeference import Georeference
from skysift.scenes.scene import View

_NEAR_ENOUGH = 1.04  # Resampling by less would only blur.


def pixel_size(georeference: Georeference, width: int, height: int) -> tuple[float, float] | None:
    """Metres on the ground per pixel along x and y, at the raster's centre."""
    centre = np.tile([width / 2, height / 2], (2, 1))
    x, y = georeference.spans(centre - np.eye(2) / 2, centre + np.eye(2) / 2)[0].tolist()
    return (x, y) if np.isfinite(x * y) and x * y > 0 else None


def choose_view(
    georeference: Georeference,
    width: int,
    height: int,
    size_m: tuple[float, float] | None,
    known_m: tuple[float, float] | None,
) -> View:
    """Square pixels of a size within `known_m`, unmirrored and with north towards the top."""
    zoom = np.ones(2)
    if size_m is not None:
        target = float(np.sqrt(size_m[0] * size_m[1]))
        if known_m is not None:
            target = min(max(target, known_m[0]), known_m[1])
        if abs(np.log(np.divide(size_m, target))).max() > np.log(_NEAR_ENOUGH):
            zoom = np.divide(size_m, target)
    if georeference.kind == "none":
        return View(*zoom.tolist())
    centre = np.tile([width / 2, height / 2], (2, 1))
    right, down = np.radians(georeference.spans(centre, centre + np.eye(2))[1])
    mirrored = bool(np.sin(down - right) < 0)
    flip_y = bool(np.cos(down) > 0.01)
    return View(float(zoom[0]), float(zoom[1]), mirrored != flip_y, flip_y)
