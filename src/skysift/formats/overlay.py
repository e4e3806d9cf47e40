"""Laying polygons from any CRS over rasters."""

from pathlib import Path

import numpy as np
import shapely

from skysift.arrays import Array, Floats, Ints
from skysift.errors import LabelError
from skysift.scenes.georeference import is_geographic, reproject, unwrapped
from skysift.scenes.prepare import Described


class Overlay:
    """Polygons of one file. With no CRS, they are in each raster's own map coordinates."""

    def __init__(self, path: Path, polygons: Array, crs: str | None) -> None:
        self.path, self.polygons, self.crs = path, polygons, crs
        self._geographic = is_geographic(crs)
        if self._geographic and abs(shapely.bounds(polygons)[:, 1::2]).max() > 90.001:
            raise LabelError(f"{path} says that it is in degrees, and is not; save it with its CRS")
        self._tree = shapely.STRtree(polygons)

    def on_raster(self, described: Described, *, clip: bool = False) -> tuple[Ints, Array]:
        """The indices of the polygons that reach the raster, and those polygons in its pixels.

        Large polygons need `clip`: far from the raster, its projection may mean nothing.
        """
        georeference, raster = described.georeference, described.raster
        if self.crs is not None and georeference.crs is None:
            raise LabelError(f"{self.path} has a CRS and {raster.name} has none")
        frame = shapely.box(0, 0, raster.width, raster.height).buffer(2 * clip, join_style="mitre")
        outline = shapely.get_coordinates(frame.segmentize(frame.length / 200))
        footprint = self._from_map(georeference.to_map(outline), georeference.crs)
        if not np.isfinite(footprint).all():
            return np.empty(0, int), np.empty(0, object)
        footprints = np.asarray(shapely.polygons(self._copies(unwrapped(footprint, self.crs))))
        footprints = shapely.make_valid(footprints)
        copies, rows = self._tree.query(footprints, "intersects")
        order = np.argsort(rows, kind="stable")
        polygons = self.polygons[rows[order]]
        if clip:
            polygons = shapely.intersection(polygons, footprints[copies[order]])
            polygons = shapely.segmentize(polygons, footprints[0].length / 400)
        middle = georeference.to_map(np.array([[raster.width, raster.height]]) / 2)

        def to_pixels(points: Floats) -> Floats:
            if self.crs is not None and georeference.crs is not None:
                points = reproject(points, self.crs, georeference.crs)
            return georeference.to_pixels(
                unwrapped(np.vstack([middle, points]), georeference.crs)[1:]
            )

        return rows[order], shapely.transform(polygons, to_pixels)

    def holding(self, points: Floats, crs: str | None) -> tuple[Ints, Ints]:
        """Pairs of the index of one of (N, 2) map points and of a polygon that holds it."""
        copies = self._copies(self._from_map(points, crs)).reshape(-1, 2)
        owners, held = shapely.STRtree(shapely.points(copies)).query(self.polygons, "intersects")
        return held % max(len(points), 1), owners

    def _from_map(self, points: Floats, crs: str | None) -> Floats:
        return points if crs is None or self.crs is None else reproject(points, crs, self.crs)

    def _copies(self, points: Floats) -> Floats:
        """(copies, N, 2): the points, and in degrees also a turn to the east and to the west."""
        turns = (0, -360, 360) if self._geographic else (0,)
        return np.stack([points + [turn, 0] for turn in turns])
