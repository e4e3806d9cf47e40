"""Results as GeoPackage, GeoJSON, FlatGeobuf and Shapefile."""

import json
from pathlib import Path

import numpy as np
import shapely

from skysift.errors import LabelError
from skysift.formats.layers import OBJECTS_LAYER, Layer, read_layer, write_columns, write_layer
from skysift.formats.results.objects import Delivery, Stored
from skysift.formats.results.qgis import style_table


def write_geopackage(delivery: Delivery, path: Path) -> None:
    metadata = {"skysift": json.dumps(delivery.provenance)}
    # Version 1.2 opens without a warning in older QGIS.
    options = {"layer_metadata": metadata, "dataset_options": {"VERSION": "1.2"}}
    write_layer(path, _objects(delivery), "GPKG", layer=OBJECTS_LAYER, **options)
    for name, layer in delivery.extra_layers.items():
        write_layer(
            path, layer, "GPKG", layer=name, geometry_type="MultiPolygon", promote_to_multi=True
        )
    style = style_table(OBJECTS_LAYER, delivery.classes)
    write_columns(path, None, style, driver="GPKG", layer="layer_styles")


def write_geojson(delivery: Delivery, path: Path) -> None:
    """The delivery must be in WGS84. GDAL winds the rings and cuts them at the antimeridian."""
    options = {"RFC7946": "YES", "COORDINATE_PRECISION": 8, "SIGNIFICANT_FIGURES": 10}
    options["DESCRIPTION"] = json.dumps(delivery.provenance)
    write_layer(path, _objects(delivery), "GeoJSON", layer=OBJECTS_LAYER, layer_options=options)


def write_flatgeobuf(delivery: Delivery, path: Path) -> None:
    options = {"DESCRIPTION": json.dumps(delivery.provenance)}
    write_layer(path, _objects(delivery), "FlatGeobuf", layer=OBJECTS_LAYER, layer_options=options)


def write_shapefile(delivery: Delivery, path: Path) -> None:
    layer = _objects(delivery)
    # A field's name has room for ten characters.
    fields = {
        name.replace("heading_deg", "heading"): column for name, column in layer.fields.items()
    }
    write_layer(
        path, Layer(layer.geometries, fields, layer.crs), "ESRI Shapefile", encoding="UTF-8"
    )


def _objects(delivery: Delivery) -> Layer:
    polygons = np.asarray(shapely.polygons(delivery.objects.corners_map))
    return Layer(polygons, delivery.objects.fields(), delivery.crs)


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
