"""Exact overlap of quadrilaterals, with a spatial index to find the pairs worth measuring."""

import numpy as np
import shapely

from skysift.arrays import Array, Floats, Ints
from skysift.geometry.boxes import envelopes_of


def areas_of(corners: Floats) -> Floats:
    """(N,) areas of (N, 4, 2) corners."""
    first, second = corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]
    return np.asarray(abs(first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]) / 2)


def touching_pairs(first: Floats, second: Floats) -> tuple[Ints, Ints, Floats]:
    """Indices of the pairs whose envelopes meet, and the area that those envelopes share."""
    ours, theirs = envelopes_of(first), envelopes_of(second)
    # A diagonal has its box's envelope and is cheaper to make.
    tree = shapely.STRtree(shapely.linestrings(theirs.reshape(-1, 2, 2)))
    i, j = tree.query(
        tree.geometries if first is second else shapely.linestrings(ours.reshape(-1, 2, 2))
    )
    spans = np.minimum(ours[i, 2:], theirs[j, 2:]) - np.maximum(ours[i, :2], theirs[j, :2])
    return i, j, spans[:, 0] * spans[:, 1]


def shared_areas(first: Floats, second: Floats) -> Floats:
    """(N,) areas that each of (N, 4, 2) rectangles shares with the quadrilateral paired with it.

    Each pair is moved to the frame in which the rectangle is the unit square. Clamping the other
    outline to that square then leaves exactly the outline of the overlap.
    """
    origin = first[:, :1]
    u, v = first[:, 1:2] - origin, first[:, 3:4] - origin
    area = _cross(u, v)
    scale = np.divide(1, area, out=np.zeros_like(area), where=area != 0)
    x, y = _cross(second - origin, v) * scale, _cross(u, second - origin) * scale
    dx, dy = np.roll(x, -1, axis=1) - x, np.roll(y, -1, axis=1) - y
    # Green's theorem along each edge: the integral of clamp(x) dy while 0 < y < 1. The integrand
    # is linear between the places where x crosses 0 and 1, so trapezoids are exact.
    start, end = _crossings(y, dy, 0.0, 1.0)
    stops = [start, *_crossings(x, dx, start, end), end]
    heights = [np.clip(x + stop * dx, 0, 1) for stop in stops]
    swept = sum((stops[k + 1] - stops[k]) * (heights[k] + heights[k + 1]) for k in range(3))
    return np.asarray(abs((swept * dy).sum(axis=1) * area[:, 0] / 2))


def iou(first: Floats, second: Floats) -> Floats:
    """(N,) intersection over union of (N, 4, 2) rectangles and their paired quadrilaterals."""
    shared = shared_areas(first, second)
    return np.asarray(shared / np.maximum(areas_of(first) + areas_of(second) - shared, 1e-12))


def _cross(a: Floats, b: Floats) -> Floats:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _crossings(
    start: Floats, change: Floats, low: Floats | float, high: Floats | float
) -> tuple[Array, Array]:
    """When `start + t * change` enters and leaves 0..1, with t held from `low` to `high`."""
    change = np.where(change == 0, 1e-30, change)
    a, b = -start / change, (1 - start) / change
    return np.clip(np.minimum(a, b), low, high), np.clip(np.maximum(a, b), low, high)
