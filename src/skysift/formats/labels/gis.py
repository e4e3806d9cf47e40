"""Labels drawn in a GIS, or found by skysift: polygons in any CRS, over one raster or several."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import shapely

from skysift.arrays import Array, Flags, Floats
from skysift.errors import LabelError
from skysift.formats.images import ImageIndex, header_of
from skysift.formats.labels.dataset import Dataset, LabelledImage, smallest_boxes
from skysift.formats.layers import OBJECTS_LAYER, Layer, read_layer, write_layer
from skysift.formats.overlay import Overlay
from skysift.formats.results import table
from skysift.geometry.boxes import midlines
from skysift.names import class_name
from skysift.scenes.frames import check_one_frame, moved, shared_crs
from skysift.scenes.prepare import Described

SUFFIXES = (".gpkg", ".shp", ".geojson", ".fgb", ".kml", ".gml", ".sqlite")


def read_file(file: Path, rasters: Sequence[Path], label_field: str | None) -> Dataset:
    """Each raster gets the polygons that lie on it, or that name it where there is no CRS."""
    layer = read_layer(file, polygons=True)
    names = _names(layer, file, label_field)
    overlay = Overlay(file, layer.geometries, layer.crs)
    ignored = layer.fields.get("difficult", np.zeros(len(names))) == 1
    headings = layer.fields.get("heading_deg", layer.fields.get("heading"))
    if headings is None or "source" not in layer.fields or headings.dtype.kind != "f":
        headings = np.full(len(names), np.nan)  # Only skysift's own field is known to be a front.
    owners = _owners(layer, file, rasters)
    images, placed = [], np.zeros(len(names), bool)
    for path in rasters:
        described = header_of(path)
        rows, polygons = overlay.on_raster(described)
        if owners is not None:
            rows, polygons = rows[owners[rows] == path], polygons[owners[rows] == path]
        corners, fronted = _facing(smallest_boxes(polygons), headings[rows], described)
        images.append(LabelledImage(path, corners, names[rows].tolist(), ignored[rows], fronted))
        placed[rows] = True
    if not placed.any():
        where = rasters[0] if len(rasters) == 1 else "the rasters"
        raise LabelError(f"no label of {file} lies on {where}; check the CRS of each")
    return Dataset(images).noting(int((~placed).sum()), "labels that lie on no raster, left out")


def read_table(file: Path, rasters: Sequence[Path]) -> Dataset:
    """A CSV result, whose corners are in its sources' own pixels."""
    stored, index = table.read(file), ImageIndex(rasters)
    images = []
    for source in dict.fromkeys(stored.source):
        rows = np.flatnonzero(stored.source == source)
        never = np.zeros(len(rows), bool)
        names = stored.label[rows].tolist()
        images.append(
            LabelledImage(index.find(source, file), stored.corners[rows], names, never, never)
        )
    return Dataset(images)


def _names(layer: Layer, file: Path, label_field: str | None) -> Array:
    spelt = {name.casefold(): name for name in layer.fields}
    texts = [name for name, column in layer.fields.items() if column.dtype == object]
    field = spelt.get((label_field or "label").casefold())
    if field is None and label_field is None and len(texts) == 1:
        field = texts[0]
    if not layer.fields and label_field is None:
        return np.full(len(layer.geometries), file.stem, object)
    if field is None:
        fields = ", ".join(layer.fields) or "none"
        raise LabelError(f"choose the class field of {file} with --label-field; it has {fields}")
    names: list[str] = []
    try:
        names.extend(map(cache(class_name), layer.fields[field].tolist()))
    except ValueError:
        raise LabelError(f"{file}, feature {len(names) + 1}: its {field} is empty") from None
    return np.array(names, object)


def _owners(layer: Layer, file: Path, rasters: Sequence[Path]) -> Array | None:
    """With no map to place them, polygons over several rasters need the field `source`."""
    if len(rasters) == 1 or header_of(rasters[0]).georeference.kind != "none":
        return None
    sources = layer.fields.get("source")
    if sources is None or not all(sources):
        raise LabelError(
            f"the rasters have no georeference, so each label of {file} needs a source"
        )
    index = ImageIndex(rasters)
    found = {source: index.find(source, file) for source in set(sources)}
    return np.array([found[source] for source in sources], object)


def _facing(corners: Floats, headings: Floats, described: Described) -> tuple[Floats, Flags]:
    """Start each box that has a heading at the edge that faces that way."""
    fronted = ~np.isnan(headings)
    rows = np.flatnonzero(fronted)
    bearings = described.georeference.spans(*midlines(corners[rows]))[1].reshape(2, -1)
    ahead, aside = np.cos(np.radians(bearings - headings[rows]))
    first = np.argmax([ahead, aside, -ahead, -aside], axis=0)
    corners[rows] = corners[rows[:, None], (first[:, None] + np.arange(4)) % 4]
    return corners, fronted


def write(dataset: Dataset, folder: Path) -> None:
    headers = [header_of(image.path) for image in dataset.images]
    check_one_frame(headers)
    crs, outlines, sources, headings = shared_crs(headers), [], [], []
    for image, header in zip(dataset.images, headers, strict=True):
        georeference = header.georeference
        outlines.append(moved(georeference.to_map(image.corners_px), georeference.crs, crs))
        bearings = georeference.spans(*midlines(image.corners_px))[1][: len(image.names)]
        headings.append(np.where(image.fronted, bearings, np.nan))
        sources += [image.path.name] * len(image.names)
    fields = {
        "source": np.array(sources, object),
        "label": np.array(dataset.names, object),
        "difficult": np.concatenate([image.ignored for image in dataset.images]),
        "heading_deg": np.concatenate(headings),
    }
    layer = Layer(np.asarray(shapely.polygons(np.concatenate(outlines))), fields, crs)
    write_layer(folder / "labels.gpkg", layer, "GPKG", layer=OBJECTS_LAYER)
