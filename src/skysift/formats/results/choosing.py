"""Choosing a result's format from its suffix."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from skysift.errors import OutputError
from skysift.files import check_writable, staged
from skysift.formats.results import geojson, table, task1, vectors
from skysift.formats.results.objects import Delivery, Stored
from skysift.scenes.frames import check_one_frame
from skysift.scenes.prepare import Described


@dataclass(frozen=True)
class Format:
    write: Callable[[Delivery, Path], None]
    read: Callable[[Path], Stored]
    frame: Literal["pixels", "map", "wgs84"]
    has_metadata: bool = True
    """If not, the provenance goes into a file beside it."""
    companions: tuple[str, ...] = ()
    """Suffixes of files that belong to it, and must not outlive it when it is replaced."""


_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx")
_FORMATS = {
    ".gpkg": Format(
        vectors.write_geopackage,
        vectors.read,
        "map",
        companions=(".gpkg-wal", ".gpkg-shm"),
    ),
    ".geojson": Format(geojson.write, vectors.read, "wgs84"),
    ".json": Format(geojson.write, vectors.read, "wgs84"),
    ".fgb": Format(vectors.write_flatgeobuf, vectors.read, "map"),
    ".shp": Format(
        vectors.write_shapefile,
        vectors.read,
        "map",
        has_metadata=False,
        companions=_SHAPEFILE_PARTS,
    ),
    ".csv": Format(table.write, table.read, "pixels", has_metadata=False),
    ".zip": Format(task1.write, task1.read, "pixels", has_metadata=False),
}


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in _FORMATS:
        raise OutputError(f"{path} must end in one of {', '.join(_FORMATS)}")
    return _FORMATS[path.suffix.lower()]


def check_result_path(path: Path, *, overwrite: bool) -> None:
    companions = _companions(path)
    for taken in (path, *companions):
        check_writable(taken, overwrite=overwrite)


def check_format_suits(scenes: Sequence[Described], path: Path) -> None:
    """Refuse a format that would misplace these scenes' objects."""
    frame = format_of(path).frame
    if frame == "map":
        check_one_frame(scenes)
    for scene in scenes:
        if frame == "wgs84" and not scene.georeference.on_earth:
            raise OutputError(
                f"{scene.name} has no georeference, and GeoJSON holds only longitude and "
                "latitude; write a .gpkg or .csv"
            )


def write_result(delivery: Delivery, path: Path) -> None:
    chosen = format_of(path)
    with staged(path) as target:
        chosen.write(delivery, target)
        if not chosen.has_metadata:
            provenance = json.dumps(delivery.provenance, indent=1)
            _provenance_beside(target).write_text(provenance, encoding="utf-8")
        for stale in _companions(path):
            stale.unlink(missing_ok=True)


def read_result(path: Path) -> Stored:
    return task1.read(path) if path.is_dir() else format_of(path).read(path)


def _companions(path: Path) -> list[Path]:
    return [path.with_suffix(suffix) for suffix in format_of(path).companions]


def _provenance_beside(path: Path) -> Path:
    return path.with_name(f"{path.name}.skysift.json")
