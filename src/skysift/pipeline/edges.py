"""Whether the scene's edge, or ground with no data, cuts a box."""

import numpy as np

from skysift.arrays import Array, Flags, Floats
from skysift.geometry.boxes import overhangs, points_in
from skysift.pipeline.looks import Look
from skysift.pipeline.screening import CELL

_OUTLINE = np.array([(x, y) for x in (-0.5, 0, 0.5) for y in (-0.5, 0, 0.5) if x or y])
_AROUND = np.array([(0, 0), (-2, -2), (-2, 2), (2, -2), (2, 2)])


def are_cut(bounds: Floats, extent: Floats, black: Flags) -> Flags:
    """From envelopes and the scene's extent in a level's pixels, and what `on_no_data` gives."""
    return np.asarray((overhangs(bounds, extent) > -1).any(axis=1) | black.any(axis=1))


def on_no_data(look: Look, boxes: Floats, regions: Array) -> Flags:
    """(N, 9) for each box's centre and points on its outline: is it black all around there?"""
    reach = boxes + np.array([0, 0, 2, 2, 0]) * (4 + look.blur)
    points = np.concatenate([boxes[:, None, :2], points_in(reach, _OUTLINE)], axis=1)
    probes = points.astype(int)[:, :, None] + _AROUND
    places = np.array(look.places)[regions, None, None]
    x, y = np.moveaxis(np.clip(probes, places[..., :2], places[..., 2:] - 1), 3, 0)
    black = ~look.pixels[y, x].any(axis=3)
    if look.regions is not None:
        black &= look.regions[y // CELL, x // CELL] == regions[:, None, None]
    return np.asarray(black.all(axis=2))
