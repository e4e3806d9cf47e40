"""Choosing how a raster is resampled and turned so that a model sees what it knows."""

from dataclasses import dataclass

import numpy as np

from skysift.scenes.georeference import Georeference
from skysift.scenes.scene import View

_NEAR_ENOUGH = 1.04  # Resampling by less would only blur.


@dataclass(frozen=True)
class Preference:
    """The pixels that a model knows."""

    range_m: tuple[float, float] | None = None
    zoom: float = 1.0
    """For a raster whose pixel size cannot be compared with the range."""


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
    preference: Preference,
) -> View:
    """Square pixels of a size that is preferred, unmirrored and with north towards the top."""
    sides = np.array(size_m or (1.0, 1.0))
    target = float(np.sqrt(sides.prod()))
    if size_m is not None and preference.range_m is not None:
        target = min(max(target, preference.range_m[0]), preference.range_m[1])
    else:
        target /= preference.zoom
    zoom = sides / target
    if abs(np.log(zoom)).max() < np.log(_NEAR_ENOUGH):
        zoom = np.ones(2)
    if georeference.kind == "none":
        return View(*zoom.tolist())
    centre = np.tile([width / 2, height / 2], (2, 1))
    right, down = np.radians(georeference.spans(centre, centre + np.eye(2))[1])
    mirrored = bool(np.sin(down - right) < 0)
    flip_y = bool(np.cos(down) > 0.01)
    return View(float(zoom[0]), float(zoom[1]), mirrored != flip_y, flip_y)
