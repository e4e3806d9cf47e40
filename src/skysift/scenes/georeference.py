"""Where a raster's pixels are on the map and on the Earth.

Points are (..., 2) arrays. Map coordinates are always x (east) first, whatever the CRS declares.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyproj
from rasterio.transform import GCPTransformer, RPCTransformer

from skysift.arrays import Floats

WGS84 = "EPSG:4326"
_ELLIPSOID = pyproj.Geod(ellps="WGS84")

Mapping = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Georeference:
    """The way from pixels to map coordinates and back. With no georeference they are the same."""

    kind: str = "none"
    crs: str | None = None
    to_map: Mapping = np.asarray
    to_pixels: Mapping = np.asarray
    height_m: float | None = None
    """For RPCs, the height above the ellipsoid at which the ground is taken to lie."""

    @property
    def on_earth(self) -> bool:
        return self.crs is not None and _transformer(self.crs, WGS84) is not None

    def lonlat(self, points_px: Floats) -> Floats:
        """Longitude and latitude in WGS84; NaN where the raster is not placed on the Earth."""
        if self.crs is None or not self.on_earth:
            return np.full(points_px.shape, np.nan)
        lonlat = reproject(self.to_map(points_px), self.crs, WGS84)
        lonlat[~np.isfinite(lonlat)] = np.nan
        lonlat[..., 0] = (lonlat[..., 0] + 180) % 360 - 180
        return lonlat

    def spans(self, starts_px: Floats, ends_px: Floats) -> tuple[Floats, Floats]:
        """Lengths in metres (NaN if unknown), and bearings in degrees clockwise from true north.

        Off the Earth, bearings are from the map's top, or else the image's.
        """
        if self.on_earth:
            start, end = self.lonlat(np.array([starts_px, ends_px]))
            bearing, _, length = _ELLIPSOID.inv(*start.T, *end.T)
            return np.asarray(length), np.asarray(bearing) % 360
        east, north = (self.to_map(ends_px) - self.to_map(starts_px)).T
        unit = np.nan
        if self.crs is not None and not is_geographic(self.crs):
            unit = pyproj.CRS(self.crs).axis_info[0].unit_conversion_factor
        up = -north if self.kind == "none" else north
        return np.hypot(east, north) * unit, np.degrees(np.arctan2(east, up)) % 360


def georeference_of(dataset: Any, height_m: float | None = None) -> Georeference:
    """From a rasterio dataset's transform, else its ground control points, else its RPCs."""
    points, points_crs = dataset.gcps
    transform = dataset.transform
    placed = not transform.is_identity and not transform.is_degenerate
    if placed and (dataset.crs or not (points or dataset.rpcs)):
        there, back = (np.reshape(tuple(way)[:6], (2, 3)) for way in (transform, ~transform))
        crs = _text(dataset.crs)
        return Georeference("transform", crs, partial(_affine, there), partial(_affine, back))
    if len(points) >= 3:
        if points_crs and points_crs.is_geographic:  # A fit across the antimeridian needs 181°.
            for point in points:
                point.x += 360 * round((points[0].x - point.x) / 360)
        return Georeference(
            "GCPs", _text(points_crs), *_both_ways(partial(GCPTransformer, points), 0)
        )
    if dataset.rpcs:
        height_m = dataset.rpcs.height_off if height_m is None else height_m
        exact = partial(RPCTransformer, dataset.rpcs, RPC_PIXEL_ERROR_THRESHOLD=0.001)
        return Georeference("RPCs", WGS84, *_both_ways(exact, height_m), height_m)
    return Georeference()


def reproject(points: Floats, source: str, target: str) -> Floats:
    """Points in one CRS to another; infinite where there is no way."""
    transformer = _transformer(source, target)
    if transformer is None:
        return np.full(points.shape, np.inf)
    return np.stack(transformer.transform(points[..., 0], points[..., 1]), axis=-1)


def unwrapped(points: Floats, crs: str | None) -> Floats:
    """(..., K, 2) outlines in one piece: in degrees, on their first point's side of 180°."""
    if not is_geographic(crs):
        return points
    turns = np.round((points[..., :1, :1] - points[..., :1]) / 360)
    return points + turns * [360, 0]


def is_geographic(crs: str | None) -> bool:
    return crs is not None and pyproj.CRS(crs).is_geographic


def same_crs(first: str | None, second: str | None) -> bool:
    if first is None or second is None or first == second:
        return first == second
    return pyproj.CRS(first).equals(second, ignore_axis_order=True)


@lru_cache(maxsize=64)
def _transformer(source: str, target: str) -> pyproj.Transformer | None:
    try:
        return pyproj.Transformer.from_crs(source, target, always_xy=True)
    except pyproj.exceptions.ProjError:  # A site grid, or another planet.
        return None


def _text(crs: Any) -> str | None:
    return str(crs.to_wkt(version="WKT2_2019")) if crs else None


def _affine(matrix: Floats, points: Floats) -> Floats:
    return points[..., :1] * matrix[:, 0] + points[..., 1:] * matrix[:, 1] + matrix[:, 2]


def _both_ways(make: Callable[[], Any], height_m: float) -> tuple[Mapping, Mapping]:
    def apply(points: Floats, *, forward: bool) -> Floats:
        x, y = points.reshape(-1, 2).T
        if not len(x):
            return points
        heights = np.full(len(x), height_m)
        with make() as transformer:
            if forward:
                moved = transformer.xy(y, x, heights, offset="ul")
            else:
                moved = transformer.rowcol(x, y, heights, op=np.positive)[::-1]
        return np.column_stack(moved).reshape(points.shape)

    return partial(apply, forward=True), partial(apply, forward=False)
