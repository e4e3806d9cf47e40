"""Polygons that bound a search, from any vector file."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from skysift.arrays import Array, Floats, Ints
from skysift.errors import LabelError
from skysift.formats.vectors import read_layer
from skysift.scenes.georeference import Georeference, is_geographic, reproject, unwrapped
from skysift.scenes.scene import Scene


@dataclass(frozen=True)
class Areas:
    """Named polygons. With no CRS, they are in the raster's own map coordinates."""

    path: Path
    polygons: Array
    names: list[str]
    crs: str | None

    def on_scene(self, scene: Scene, georeference: Georeference) -> shapely.Geometry:
        """Their union in level-0 pixels, as far as it lies on the scene."""
        if self.crs is not None and georeference.crs is None:
            raise LabelError(f"{self.path} has a CRS and {scene.raster.name} has none")
        frame = shapely.box(*scene.extent().grown(2))
        outline = shapely.get_coordinates(frame.segmentize(frame.length / 200))
        footprint = self._from_map(georeference.to_map(scene.to_raster(outline)), georeference.crs)
        if not np.isfinite(footprint).all():
            return shapely.Polygon()
        # Clipped where they are, since far from the scene its projection may mean nothing.
        bounds = shapely.make_valid(shapely.Polygon(unwrapped(footprint, self.crs)))
        polygons = self._around_the_globe()[0]
        near = shapely.intersection(polygons[shapely.intersects(bounds, polygons)], bounds)
        union = shapely.union_all(near[shapely.area(near) > 0]).segmentize(bounds.length / 400)
        middle = georeference.to_map(np.array([[scene.raster.width, scene.raster.height]]) / 2)

        def to_scene(points: Floats) -> Floats:
            if self.crs is not None and georeference.crs is not None:
                points = reproject(points, self.crs, georeference.crs)
            points = unwrapped(np.vstack([middle, points]), georeference.crs)[1:]
            return scene.from_raster(georeference.to_pixels(points))

        return shapely.make_valid(shapely.transform(union, to_scene))

    def holding(self, points: Floats, crs: str | None) -> tuple[Ints, Ints]:
        """Pairs of the index of one of (N, 2) map points and of a polygon that holds it."""
        polygons, owners = self._around_the_globe()
        tree = shapely.STRtree(shapely.points(self._from_map(points, crs)))
        areas, held = tree.query(polygons, "intersects")
        return held, owners[areas]

    def _from_map(self, points: Floats, crs: str | None) -> Floats:
        return points if crs is None or self.crs is None else reproject(points, crs, self.crs)

    def _around_the_globe(self) -> tuple[Array, Ints]:
        """The polygons, in degrees also a turn east and west, and which one each copy is."""
        turns = (0, -360, 360) if is_geographic(self.crs) else (0,)
        copies = [shapely.transform(self.polygons, np.array([t, 0.0]).__add__) for t in turns]
        return np.concatenate(copies), np.tile(np.arange(len(self.polygons)), len(turns))


def read_areas(path: Path) -> Areas:
    """Each is named by its field `name`, else its first text field, else its place in the file."""
    layer = read_layer(path)
    polygons = shapely.make_valid(layer.geometries, method="structure", keep_collapsed=False)
    flat = ~(shapely.area(polygons) > 0)
    if flat.any() or not len(polygons):
        which = f"feature {flat.argmax() + 1} is not one" if len(polygons) else "it is empty"
        raise LabelError(f"{path} must hold polygons, and {which}")
    if is_geographic(layer.crs) and abs(shapely.bounds(polygons)[:, 1::2]).max() > 90.001:
        raise LabelError(f"{path} says that it is in degrees, and is not; save it with its CRS")
    texts = {name: column for name, column in layer.fields.items() if column.dtype == object}
    field = min(texts, key=lambda name: name.casefold() != "name", default=None)
    given = [None] * len(polygons) if field is None else texts[field]
    names = [str(name or number) for number, name in enumerate(given, 1)]
    counts = Counter(names)
    names = [name if counts[name] == 1 else f"{name} ({n})" for n, name in enumerate(names, 1)]
    return Areas(path, polygons, names, layer.crs)
