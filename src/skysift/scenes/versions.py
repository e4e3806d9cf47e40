"""Telling whether an input is still what it was, without reading its pixels."""

import ctypes
import os
import re
from collections.abc import Iterable
from contextlib import closing
from functools import cache
from itertools import takewhile
from pathlib import Path

import rasterio._base

from skysift.scenes.gdal import open_dataset, public_name, reading

_ARCHIVE = re.compile(r"^(/vsi(zip|tar|gzip|7z|rar)/\{?)+|\}")
_VALIDATORS = ("etag=", "last-modified=")


def version_of(files: Iterable[str]) -> list[object] | None:
    """What changes when any of a raster's files does; None if one of them cannot tell."""
    versions: list[object] = []
    for number, file in enumerate(files):
        inner = _ARCHIVE.sub("", file)
        if not inner.startswith("/vsi"):
            versions.append(_local(inner))
        else:
            versions.append(_remote(file) if inner == file else None)
        if number and versions[-1] and file.lower().endswith(".vrt"):
            with reading(file), closing(open_dataset(file)) as nested:
                versions.append(version_of(nested.files))
    return versions if versions and all(versions) else None


def forget_remote_files() -> None:
    """GDAL keeps the sizes and bytes of URLs for as long as a process lives."""
    if gdal := _gdal():
        gdal.VSICurlClearCache()


def _local(name: str) -> tuple[str, int, int, int] | None:
    """Of the file, or of the archive that its path leads through."""
    file = name if os.path.isfile(name) else next(filter(os.path.isfile, Path(name).parents), None)
    if file is None:
        return None
    status = os.stat(file)
    return os.path.abspath(name), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _remote(name: str) -> list[str] | None:
    """The server's ETag and date. The signature is left out, so a fresh one changes nothing."""
    if not (gdal := _gdal()):
        return None
    with reading(name):
        listed = gdal.VSIGetFileMetadata(name.encode(), b"HEADERS", None)
    headers = [header.decode("latin-1") for header in takewhile(bool, listed or ())]
    gdal.CSLDestroy(listed)
    found = sorted(header for header in headers if header.lower().startswith(_VALIDATORS))
    return [public_name(name), *found] if found else None


@cache
def _gdal() -> ctypes.CDLL | None:
    """rasterio's own GDAL, for calls that it does not wrap. Windows does not offer it this way."""
    library = ctypes.CDLL(rasterio._base.__file__)
    if not hasattr(library, "VSIGetFileMetadata"):
        return None
    library.VSIGetFileMetadata.restype = ctypes.POINTER(ctypes.c_char_p)
    return library
