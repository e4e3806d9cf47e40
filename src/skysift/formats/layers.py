"""Layers of vector files, through pyogrio."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from skysift.arrays import Array
from skysift.errors import LabelError, OutputError

OBJECTS_LAYER = "objects"


def ogr() -> Any:
    """pyogrio. It loads a GDAL of its own, which a search need not wait for."""
    import pyogrio.raw

    return pyogrio


def _failures() -> tuple[type[Exception], ...]:
    return ogr().errors.DataSourceError, ogr().errors.DataLayerError


@dataclass(frozen=True)
class Layer:
    """Shapely geometries and their fields."""

    geometries: Array
    fields: Mapping[str, Array]
    crs: str | None


def write_layer(path: Path, contents: Layer, driver: str, **options: Any) -> None:
    options = {"geometry_type": "Polygon", "driver": driver, "crs": contents.crs} | options
    write_columns(path, shapely.to_wkb(contents.geometries), contents.fields, **options)


def write_columns(
    path: Path, geometries: Array | None, fields: Mapping[str, Array], **options: Any
) -> None:
    with writing(path):
        ogr().raw.write(path, geometries, list(fields.values()), list(fields), **options)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn pyogrio's failures into one line."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided")
            yield
    except _failures() as error:
        raise OutputError(f"cannot write {path.name}: {error}") from error


def read_layer(path: Path, *, polygons: bool = False) -> Layer:
    """The file's one layer of geometries, or the objects of a skysift result."""
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            names = [name for name, kind in ogr().list_layers(path) if kind]
            if len(names) != 1 and OBJECTS_LAYER not in names:
                raise LabelError(
                    f"{path} must have one layer of polygons, and has {', '.join(names) or 'none'}"
                )
            name = names[0] if len(names) == 1 else OBJECTS_LAYER
            about, _, geometries, columns = ogr().raw.read(path, layer=name, force_2d=True)
    except _failures() as error:
        reason = "it is in no vector format that GDAL knows, or is damaged"
        raise LabelError(
            f"cannot read {path}: {reason if path.exists() else 'there is no such file'}"
        ) from error
    fields = dict(zip(about["fields"], columns, strict=True))
    with np.errstate(invalid="ignore"):
        shapes = shapely.from_wkb(geometries, on_invalid="fix")
    if polygons and not len(shapes):
        raise LabelError(f"{path} must hold polygons, and is empty")
    bad = (shapely.get_dimensions(shapes) != 2) | ~np.isfinite(shapely.bounds(shapes)).all(axis=1)
    if polygons and bad.any():
        raise LabelError(f"{path} must hold polygons, and feature {bad.argmax() + 1} is not one")
    return Layer(shapes, fields, about["crs"])
