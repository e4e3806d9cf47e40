"""Opening files with GDAL, quietly and with failures that make sense."""

import logging
import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache
from itertools import islice
from typing import Any

import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.env import set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from skysift.errors import RasterError

_RETRYING = {"GDAL_HTTP_MAX_RETRY": "4", "GDAL_HTTP_RETRY_DELAY": "1"}
_CACHE_BYTES, _SMALL_CACHE_BYTES = 48 * 2**20, 4 * 2**20
_MOST_LISTED = 100
_DAMAGE = re.compile(
    "premature end|read error|bytes, expected|decoding error|IReadBlock|libpng", re.IGNORECASE
)
_OPENING = threading.Lock()  # Warning filters are the process's, not a thread's.
_thread = threading.local()


def public_name(path: str) -> str:
    """A path as results and messages show it: a URL loses its password and its signed query."""
    if "://" not in path and not path.startswith("/vsi"):
        return path
    return re.sub(r"(?<=://)[^/@\s]*@|\?\S*", "", path)


def _without_secrets(record: logging.LogRecord) -> bool:
    record.msg, record.args = " ".join(map(public_name, record.getMessage().split(" "))), None
    return True


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Set GDAL up, and turn its failures into one line that names the file."""
    if "://" in path or path.lower().endswith(".vrt"):  # GDAL's warnings quote URLs whole.
        for name in ("rasterio._env", "rasterio._err"):
            logging.getLogger(name).addFilter(_without_secrets)
    try:
        with set_up():
            yield
    except (RasterioError, CPLE_BaseError) as error:
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        raise RasterError(f"cannot read {public_name(path)}: {_reason(path, cause)}") from error


@contextmanager
def set_up() -> Iterator[None]:
    """GDAL's settings for this thread. Around many reads, it spares each of them the cost."""
    if getattr(_thread, "is_set_up", False):
        yield
        return
    retrying = {name: os.environ.get(name, value) for name, value in _RETRYING.items()}
    with rasterio.Env(
        GDAL_CACHEMAX=_CACHE_BYTES,
        GDAL_ERROR_ON_LIBJPEG_WARNING=True,
        # The shortcut for whole PNGs reads a cut-off or holed file without complaint.
        GDAL_PNG_WHOLE_IMAGE_OPTIM=False,
        # Each of thousands of files in a folder would list the others, to find its sidecars.
        GDAL_READDIR_LIMIT_ON_OPEN=_MOST_LISTED,
        **retrying,
    ):
        _thread.is_set_up = True
        try:
            yield
        finally:
            _thread.is_set_up = False


def size_cache(*, small: bool) -> None:
    """Within `set_up`. Tiles that are read only once decode faster into memory that is reused."""
    set_gdal_config("GDAL_CACHEMAX", _SMALL_CACHE_BYTES if small else _CACHE_BYTES)


def _reason(path: str, cause: BaseException) -> str:
    # GDAL also quotes a URL by its last part, which `public_name` would not know for one.
    query = path[path.index("?") :] if "?" in path and public_name(path) != path else ""
    text = " ".join(public_name(word) for word in str(cause).replace(query, "").split())
    if str(cause).startswith(f"{path}: No such file"):
        return "there is no such file"
    if "not recognized as" in text:
        return "it is not an image in a format that GDAL knows"
    if _DAMAGE.search(text):
        return f"it is cut off or damaged ({text})"
    return text


def open_dataset(path: str, mode: str = "r", **options: Any) -> Any:
    crowded = _is_crowded(os.path.dirname(path))
    with (
        _OPENING,
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN=True) if crowded else nullcontext(),
    ):
        return rasterio.open(path, mode, **options)


@lru_cache(maxsize=64)
def _is_crowded(folder: str) -> bool:
    """GDAL would begin to list it for each file, give up, and then ask for sidecars by name."""
    with suppress(OSError, ValueError), os.scandir(folder or ".") as entries:
        return any(islice(entries, _MOST_LISTED, None))
    return False


def copy_raster(source: str, target: str) -> None:
    """Copy a raster with its world file and the like. A VRT goes on naming the same sources."""
    with reading(source):
        if source.lower().endswith(".vrt"):
            rasterio.shutil.copy(os.path.abspath(source), target, driver="VRT")
        else:
            rasterio.shutil.copyfiles(source, target)
