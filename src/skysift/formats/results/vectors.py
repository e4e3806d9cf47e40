"""Results as GeoPackage, FlatGeobuf and Shapefile, and reading any vector format back."""

import json
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from skysift.errors import LabelError
from skysift.formats.boxes_layer import write_boxes
from skysift.formats.layers import OBJECTS_LAYER, read_layer, write_columns, write_layer
from skysift.formats.results.objects import FIELDS, Delivery, Stored
from skysift.formats.results.qgis import style_table


def write_geopackage(delivery: Delivery, path: Path) -> None:
    metadata = {"skysift": json.dumps(delivery.provenance)}
    # Version 1.2 opens without a warning in older QGIS.
    options: dict[str, Any] = {"layer_metadata": metadata, "dataset_options": {"VERSION": "1.2"}}
    _write(delivery, path, driver="GPKG", layer=OBJECTS_LAYER, **options)
    several = {"geometry_type": "MultiPolygon", "promote_to_multi": True}
    for name, layers in groupby(delivery.extra_layers, itemgetter(0)):
        for number, (_, layer) in enumerate(layers):
            write_layer(path, layer, "GPKG", layer=name, append=number > 0, **several)
    style = style_table(OBJECTS_LAYER, delivery.classes)
    write_columns(path, None, style, driver="GPKG", layer="layer_styles")


def write_flatgeobuf(delivery: Delivery, path: Path) -> None:
    options = {"DESCRIPTION": json.dumps(delivery.provenance)}
    _write(delivery, path, driver="FlatGeobuf", layer=OBJECTS_LAYER, layer_options=options)


def write_shapefile(delivery: Delivery, path: Path) -> None:
    # A field's name has room for ten characters.
    _write(delivery, path, heading="heading", driver="ESRI Shapefile", encoding="UTF-8")


def _write(delivery: Delivery, path: Path, heading: str = "heading_deg", **options: Any) -> None:
    names = [heading if name == "heading_deg" else name for name in FIELDS]
    parts = (
        (part.corners_map, dict(zip(names, part.fields().values(), strict=True)))
        for part in delivery.parts
    )
    write_boxes(path, parts, crs=delivery.crs, **options)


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
