"""From one scene's findings to objects with places, lengths and bearings."""

import zlib
from itertools import chain

import numpy as np
import rasterio.features
import shapely

from skysift.arrays import Array, Floats
from skysift.formats.results.objects import Objects
from skysift.geometry.boxes import corners_of, lengthwise, midlines
from skysift.geometry.candidates import Candidates
from skysift.models.card import Card
from skysift.pipeline.screening import CELL, Ground
from skysift.scenes.prepare import Described
from skysift.scenes.scene import Scene

_Rings = list[list[tuple[float, float]]]

_STATUS = {
    Ground.SEARCHED: "searched",
    Ground.SCREENED_OUT: "screened out",
    Ground.NO_DATA: "no data",
}


class Searched:
    """A scene after its search. It can be read again, for pictures."""

    def __init__(self, described: Described, scene: Scene, ground: Array, notes: list[str]) -> None:
        self.described, self.scene, self.notes = described, scene, notes
        self.cells = np.array([np.count_nonzero(ground == kind) for kind in Ground])
        """How many cells there are of each kind of `Ground`."""
        # A result keeps one of these for each of thousands of scenes.
        self._packed, self._shape = zlib.compress(ground.tobytes(), 1), ground.shape

    @property
    def ground(self) -> Array:
        return np.frombuffer(zlib.decompress(self._packed), np.uint8).reshape(self._shape)

    def coverage(self) -> dict[str, shapely.Geometry]:
        """The ground of each status, in map coordinates."""
        size = (self.scene.width, self.scene.height)
        bent = self.described.georeference.kind in ("GCPs", "RPCs")

        def to_map(cells: Floats) -> Floats:
            points = self.scene.to_raster(np.minimum(cells * CELL, size))
            return self.described.georeference.to_map(points)

        parts: dict[int, list[_Rings]] = {kind: [] for kind in _STATUS}
        ground = self.ground
        if self.cells[Ground.SEARCHED] == ground.size:  # Tracing is slow to set up.
            down, across = ground.shape
            parts[Ground.SEARCHED].append([[(across, 0), (across, down), (0, down), (0, 0)]])
        else:
            for outline, kind in rasterio.features.shapes(ground, ground > 0):
                parts[int(kind)].append(outline["coordinates"])
        return {
            status: shapely.transform(_multipolygon(parts[kind], 4 if bent else 64), to_map)
            for kind, status in _STATUS.items()
            if parts[kind]
        }


def _multipolygon(polygons: list[_Rings], longest_edge: float) -> shapely.Geometry:
    """Made on whole arrays, since there may be thousands of islands."""
    rings = list(chain.from_iterable(polygons))
    ring_of, polygon_of = (
        np.repeat(np.arange(len(wholes)), list(map(len, wholes))) for wholes in (rings, polygons)
    )
    outlines = shapely.linearrings(list(chain.from_iterable(rings)), indices=ring_of)
    outlines = shapely.segmentize(outlines, longest_edge)
    return shapely.multipolygons(shapely.polygons(outlines, indices=polygon_of))


def measure(
    found: Candidates, described: Described, scene: Scene, card: Card, first_id: int
) -> Objects:
    """The objects, with map corners in the scene's own CRS."""
    fronted = np.array([entry.fronted for entry in card.classes])[found.labels]
    corners = scene.to_raster(
        corners_of(np.where(fronted[:, None], found.boxes, lengthwise(found.boxes)))
    )
    if scene.view.flip_x != scene.view.flip_y:
        corners = corners[:, [1, 0, 3, 2]]
    starts, ends = midlines(corners)
    georeference = described.georeference
    sides_m, bearings = georeference.spans(starts, ends)
    if described.size_is_given and described.gsd_m is not None:
        sides_m = np.hypot(*(ends - starts).T) * described.gsd_m
    length_m, width_m = sides_m.reshape(2, -1)
    bearing = bearings[: len(found)].round(1) % 360
    lon, lat = georeference.lonlat(corners.mean(axis=1)).round(8).T
    return Objects(
        id=np.arange(len(found), dtype=np.int64) + first_id,
        source=np.full(len(found), described.name, object),
        label=np.array(card.names, object)[found.labels],
        score=found.scores.round(5),
        cut=found.cut,
        length_m=length_m.round(2),
        width_m=width_m.round(2),
        axis_deg=(bearing % 180).round(1),
        heading_deg=np.where(fronted, bearing, np.nan),
        lon=lon,
        lat=lat,
        corners_px=corners,
        corners_map=georeference.to_map(corners),
    )
