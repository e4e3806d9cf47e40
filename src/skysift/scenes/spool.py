"""Decoding a file once, in order, into a tiled temporary copy that can be read by windows."""

import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil

_IN_MEMORY_BYTES = 96 * 2**20
_LAYOUT = {"driver": "GTiff", "tiled": True, "interleave": "band"}


def spool(dataset: Any, cleanup: ExitStack) -> str:
    """The path of the copy, which lasts until `cleanup` closes."""
    pixel_bytes = sum(np.dtype(kind).itemsize for kind in dataset.dtypes)
    if dataset.width * dataset.height * pixel_bytes > _IN_MEMORY_BYTES:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="skysift-"))
        copy = str(Path(folder, "tiles.tif"))
        rasterio.shutil.copy(dataset, copy, bigtiff="if_safer", **_LAYOUT)
        return copy
    copy = f"/vsimem/{uuid.uuid4().hex}.tif"
    rasterio.shutil.copy(dataset, copy, **_LAYOUT)
    cleanup.callback(rasterio.shutil.delete, copy)
    return copy
