"""Writing a layer of boxes that may be too large for memory."""

import tempfile
from collections.abc import Iterable, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from skysift.arrays import Array, Floats
from skysift.formats.layers import ogr, write_columns, writing

Boxes = tuple[Floats, Mapping[str, Array]]
"""(N, 4, 2) corners, and their fields."""

_WKB_POLYGON = np.dtype([("head", "V13"), ("ring", "<f8", (5, 2))])
_WKB_HEAD = b"\1" + np.array([3, 1, 5], "<u4").tobytes()  # Little-endian; a polygon, 1 ring of 5.


def write_boxes(path: Path, parts: Iterable[Boxes], **options: Any) -> None:
    """There must be a part. Several reach GDAL as an Arrow stream: few drivers can append well."""
    options["geometry_type"] = "Polygon"
    parts = iter(parts)
    first = list(islice(parts, 2))
    if len(first) == 1:
        corners, fields = first[0]
        write_columns(path, _wkb(corners).astype(object), fields, **options)
        return
    from nanoarrow.ipc import InputStream, StreamWriter

    with tempfile.TemporaryFile(dir=path.parent) as file:
        with StreamWriter.from_writable(file) as writer:
            for corners, fields in chain(first, parts):
                writer.write_array(_batch(_wkb(corners), fields))
        file.seek(0)
        with writing(path), InputStream.from_readable(file) as stream:
            ogr().raw.write_arrow(stream, path, geometry_name="geom", **options)


def _wkb(corners: Floats) -> Array:
    polygons = np.empty(len(corners), _WKB_POLYGON)
    polygons["head"], polygons["ring"] = _WKB_HEAD, corners[:, [0, 1, 2, 3, 0]]
    return polygons.view(f"V{_WKB_POLYGON.itemsize}")


def _batch(geometries: Array, fields: Mapping[str, Array]) -> Any:
    import nanoarrow as arrow

    def converted(column: Array) -> Any:
        if column.dtype.kind in "Ob":
            kind = arrow.string() if column.dtype == object else arrow.bool_()
            return arrow.c_array(column.tolist(), kind)
        kind = arrow.float64() if column.dtype.kind == "f" else arrow.int64()
        known = np.packbits(column == column, bitorder="little")
        return arrow.c_array_from_buffers(kind, len(column), [known, np.ascontiguousarray(column)])

    count = len(geometries)
    buffers = [
        None,
        np.arange(count + 1, dtype=np.int32) * geometries.itemsize,
        geometries.tobytes(),
    ]
    columns = {name: converted(column) for name, column in fields.items()}
    columns["geom"] = arrow.c_array_from_buffers(arrow.binary(), count, buffers)
    schema = arrow.struct({name: column.schema for name, column in columns.items()}, nullable=False)
    return arrow.c_array_from_buffers(schema, count, [None], children=columns.values())
