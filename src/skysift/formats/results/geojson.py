"""Results as GeoJSON (RFC 7946). GDAL takes six times as long to write it."""

import json
from pathlib import Path

import numpy as np
import shapely
import shapely.affinity

from skysift.arrays import Floats
from skysift.formats.layers import OBJECTS_LAYER
from skysift.formats.results.lines import Cells, lines_of, numbers, texts
from skysift.formats.results.objects import FIELDS, Delivery, Objects

_POLYGON = '{"type":"Polygon","coordinates":[[' + ",".join(["[%.8f,%.8f]"] * 5) + "]]}"
_PROPERTIES = ",".join(f'"{name}":{{}}' for name in FIELDS)
_FEATURE = '{{"type":"Feature","properties":{{' + _PROPERTIES + '}},"geometry":{}}}'


def write(delivery: Delivery, path: Path) -> None:
    """The delivery must be in WGS84."""
    about = {"type": "FeatureCollection", "name": OBJECTS_LAYER}
    about["description"] = json.dumps(delivery.provenance)
    with path.open("w", encoding="utf-8") as file:
        file.write(json.dumps(about)[:-1] + ', "features": [')
        separator = "\n"
        for part in filter(len, delivery.parts):
            cells = [*_properties(part), ("%s", _geometries(part.corners_map))]
            file.write(separator + ",\n".join(lines_of(_FEATURE, cells)))
            separator = ",\n"
        file.write("\n]}\n")


def _properties(part: Objects) -> list[Cells]:
    return [
        texts(column, lambda value: json.dumps(value, ensure_ascii=False))
        if column.dtype.kind in "Ob"
        else numbers(name, column, "null")
        for name, column in part.fields().items()
    ]


def _geometries(corners: Floats) -> list[str]:
    """Anticlockwise, from -180° to 180°, and cut in two where they cross that."""
    corners = corners - (corners[..., :1].min(axis=1, keepdims=True) + 180) // 360 * [360, 0]
    first, second = (corners[:, 2:] - corners[:, :2]).transpose(1, 2, 0)
    clockwise = first[0] * second[1] < first[1] * second[0]
    rings = np.where(
        clockwise[:, None, None], corners[:, [0, 3, 2, 1, 0]], corners[:, [0, 1, 2, 3, 0]]
    )
    shapes = list(lines_of("{}", [(_POLYGON, *rings.reshape(-1, 10).T.tolist())]))
    for row in np.flatnonzero(corners[..., 0].max(axis=1) > 180):
        whole = shapely.Polygon(rings[row])
        west, east = (shapely.clip_by_rect(whole, x, -90, x + 360, 90) for x in (-180, 180))
        halves = shapely.MultiPolygon([west, shapely.affinity.translate(east, -360)])
        shapes[row] = shapely.to_geojson(shapely.orient_polygons(halves))
    for row in np.flatnonzero(~np.isfinite(corners).all(axis=(1, 2))):
        shapes[row] = "null"
    return shapes
