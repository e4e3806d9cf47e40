"""Vector files through pyogrio: it writes four formats, and reads whatever GDAL does."""

import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import pyogrio.errors
import pyogrio.raw
import shapely

from skysift.arrays import Array
from skysift.errors import LabelError, OutputError
from skysift.formats.objects import Delivery, Layer, Stored
from skysift.formats.qgis import style_table

OBJECTS_LAYER = "objects"
_FAILURES = (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError)


def write_geopackage(delivery: Delivery, path: Path) -> None:
    metadata = {"skysift": json.dumps(delivery.provenance)}
    # Version 1.2 opens without a warning in older QGIS.
    options = {"layer_metadata": metadata, "dataset_options": {"VERSION": "1.2"}}
    _write(path, _objects(delivery), "GPKG", layer=OBJECTS_LAYER, **options)
    for name, layer in delivery.extra_layers.items():
        _write(path, layer, "GPKG", layer=name, geometry_type="MultiPolygon", promote_to_multi=True)
    style = style_table(OBJECTS_LAYER, delivery.classes)
    _write_columns(path, None, style, driver="GPKG", layer="layer_styles")


def write_geojson(delivery: Delivery, path: Path) -> None:
    """The delivery must be in WGS84. GDAL winds the rings and cuts them at the antimeridian."""
    options = {"RFC7946": "YES", "COORDINATE_PRECISION": 8, "SIGNIFICANT_FIGURES": 10}
    options["DESCRIPTION"] = json.dumps(delivery.provenance)
    _write(path, _objects(delivery), "GeoJSON", layer=OBJECTS_LAYER, layer_options=options)


def write_flatgeobuf(delivery: Delivery, path: Path) -> None:
    options = {"DESCRIPTION": json.dumps(delivery.provenance)}
    _write(path, _objects(delivery), "FlatGeobuf", layer=OBJECTS_LAYER, layer_options=options)


def write_shapefile(delivery: Delivery, path: Path) -> None:
    layer = _objects(delivery)
    # A field's name has room for ten characters.
    fields = {
        name.replace("heading_deg", "heading"): column for name, column in layer.fields.items()
    }
    _write(path, Layer(layer.geometries, fields, layer.crs), "ESRI Shapefile", encoding="UTF-8")


def _objects(delivery: Delivery) -> Layer:
    polygons = np.asarray(shapely.polygons(delivery.objects.corners_map))
    return Layer(polygons, delivery.objects.fields(), delivery.crs)


def _write(path: Path, contents: Layer, driver: str, **options: Any) -> None:
    options = {"geometry_type": "Polygon", "driver": driver, "crs": contents.crs} | options
    _write_columns(path, shapely.to_wkb(contents.geometries), contents.fields, **options)


def _write_columns(
    path: Path, geometries: Array | None, fields: Mapping[str, Array], **options: Any
) -> None:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided")
            pyogrio.raw.write(path, geometries, list(fields.values()), list(fields), **options)
    except _FAILURES as error:
        raise OutputError(f"cannot write {path.name}: {error}") from error


def read_layer(path: Path) -> Layer:
    """The file's one layer of geometries, or the objects of a skysift result."""
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            names = [name for name, kind in pyogrio.list_layers(path) if kind]
            if len(names) != 1 and OBJECTS_LAYER not in names:
                raise LabelError(
                    f"{path} must have one layer of polygons, and has {', '.join(names) or 'none'}"
                )
            name = names[0] if len(names) == 1 else OBJECTS_LAYER
            about, _, geometries, columns = pyogrio.raw.read(path, layer=name, force_2d=True)
    except _FAILURES as error:
        reason = "it is in no vector format that GDAL knows, or is damaged"
        raise LabelError(
            f"cannot read {path}: {reason if path.exists() else 'there is no such file'}"
        ) from error
    fields = dict(zip(about["fields"], columns, strict=True))
    return Layer(shapely.from_wkb(geometries, on_invalid="fix"), fields, about["crs"])


def read(path: Path) -> Stored:
    layer = read_layer(path)
    if not len(layer.geometries):
        return Stored(np.empty(0, object), np.empty(0, object), np.empty(0), np.empty((0, 4, 2)))
    if missing := [name for name in ("source", "label", "score") if name not in layer.fields]:
        raise LabelError(f"{path} is not a skysift result: it has no field {missing[0]!r}")
    source, label, score = (layer.fields[name] for name in ("source", "label", "score"))
    geometries = layer.geometries.copy()
    edited = shapely.get_num_coordinates(geometries) != 5
    geometries[edited] = shapely.oriented_envelope(geometries[edited])
    unfilled = ~(source.astype(bool) & label.astype(bool)) | np.isnan(score.astype(float))
    if (bad := (shapely.get_num_coordinates(geometries) != 5) | unfilled).any():
        raise LabelError(
            f"{path}, feature {bad.argmax() + 1}: needs a box, source, label and score"
        )
    corners = shapely.get_coordinates(geometries).reshape(-1, 5, 2)[:, :4]
    return Stored(source, label, score.astype(float), corners, False, layer.crs)
