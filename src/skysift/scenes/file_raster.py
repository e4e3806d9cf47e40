"""A raster that GDAL reads."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import cv2
import numpy as np
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.windows import Window as SourceWindow

from skysift.arrays import Array, Flags
from skysift.errors import RasterError
from skysift.scenes.bands import choose_bands
from skysift.scenes.gdal import open_dataset, public_name, reading
from skysift.scenes.overviews import overviews_match
from skysift.scenes.raster import Bounds, valid_values
from skysift.scenes.spool import Spool

MOST_PIXELS = 10**11
MOST_SIDE = 2_000_000
_LANES = 8
_KERNEL_REACH = 4  # Resampling reads a little beyond a window.


class FileRaster:
    """A raster that GDAL reads. Threads may read it at once; reading after `close` reopens it.

    One that was opened by its path can be pickled, and its copy does not inspect the file again.
    """

    def __init__(self, source: Any, bands: Sequence[int] | None = None) -> None:
        """`source` is a path, or a rasterio dataset that its owner keeps open."""
        self._borrowed = None if isinstance(source, str) else source
        self._path = source if isinstance(source, str) else source.name
        self.name = public_name(self._path)
        self._begin()
        with reading(self._path), ExitStack() as on_failure:
            on_failure.callback(self.close)
            self.dataset = self._open(self._path) if self._borrowed is None else self._borrowed
            self._inspect(bands)
            on_failure.pop_all()

    def _begin(self) -> None:
        self._cleanup, self._lock, self._checking = ExitStack(), threading.RLock(), threading.Lock()
        self._idle: dict[int, list[Any]] = defaultdict(list)
        self._turns = [threading.Lock() for _ in range(_LANES)]
        self._spool: Spool | None = None

    def __getstate__(self) -> dict[str, Any]:
        own = ("dataset", "_cleanup", "_lock", "_checking", "_idle", "_turns", "_spool")
        path = os.path.abspath(self._path) if os.path.exists(self._path) else self._path
        state = {name: value for name, value in vars(self).items() if name not in own}
        return state | {"_path": path}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._begin()

    def _open(self, path: str, **options: str) -> Any:
        # Not entered as a context: that would tie the handle to this thread's GDAL settings.
        dataset = open_dataset(path, **options)
        self._cleanup.callback(dataset.close)
        return dataset

    def _reopen(self) -> Any:
        if self._borrowed is not None:
            return self._borrowed
        dataset = self._open(self._path, **self._options)
        if (dataset.shape, dataset.dtypes) != self._header:
            raise RasterError(f"{self.name} is another image than it was when the search began")
        return dataset

    def _inspect(self, bands: Sequence[int] | None) -> None:
        dataset = self.dataset
        self.width, self.height = dataset.width, dataset.height
        self._header, self._is_tiff = (dataset.shape, dataset.dtypes), dataset.driver == "GTiff"
        # Looking a GeoTIFF's CRS up takes four fifths of the time to open it.
        self._options = {"GEOREF_SOURCES": "PAM"} if self._is_tiff else {}
        if not dataset.count:
            parts = dataset.subdatasets
            hint = f"; name one of its parts, such as {parts[0]}" if parts else ""
            raise RasterError(f"{self.name} has no bands{hint}")
        if self.width * self.height > MOST_PIXELS or max(self.width, self.height) > MOST_SIDE:
            raise RasterError(
                f"{self.name} claims {self.width:,} x {self.height:,} pixels; the limits are "
                f"{MOST_SIDE:,} a side and {MOST_PIXELS:,} in all"
            )
        tags = dataset.colorinterp
        self.bands = choose_bands(self.name, tags, dataset.descriptions, bands)
        first = self.bands.numbers[0]
        if "complex" in dataset.dtypes[first - 1]:
            raise RasterError(f"{self.name} holds complex numbers, not an optical image")
        self._palette = None
        if tags[first - 1] == ColorInterp.palette:
            colours = dataset.colormap(first)
            table = np.zeros((2**16, 4), np.uint8)
            table[list(colours)] = list(colours.values())
            self._palette = table[:, :3] * (table[:, 3:] != 0)
        self._nodata = dataset.nodatavals[first - 1]
        flags = dataset.mask_flag_enums[first - 1]
        self._masked = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags
        self._alpha = tags.index(ColorInterp.alpha) + 1 if ColorInterp.alpha in tags else None
        self._alpha_checked = self._alpha is None
        # Only a strip's whole width can be decoded, so windows would decode it over and over.
        in_strips = dataset.block_shapes[0][1] >= self.width and dataset.driver != "VRT"
        self.sequential = in_strips and max(self.width, self.height) > 512
        self._has_overviews = not self.sequential and 2 in dataset.overviews(first)
        # Those of JPEG 2000, and of a JPEG alone, are no copies but a part of its pixels.
        self._overviews_checked = (
            not self._has_overviews
            or dataset.driver.startswith("JP2")
            or (dataset.driver == "JPEG" and len(dataset.files) == 1)
        )
        tile = dataset.block_shapes[0]
        self._large_tile = tile if max(tile) > 512 and not self.sequential else None
        plain = self._is_tiff and dataset.dtypes == ("uint8",) * 3 and not self.sequential
        self.has_light_tiles = plain and tile in ((256, 256), (512, 512))
        if not self.sequential:
            self._idle[0].append(dataset)

    @property
    def has_overviews(self) -> bool:
        self._check_overviews()
        return self._has_overviews

    def _check_overviews(self) -> None:
        if self._overviews_checked:
            return
        with self._checking, reading(self._path):
            if not self._overviews_checked:
                with self._handle(0, 0, 0) as dataset:
                    self._has_overviews = overviews_match(dataset, self.bands.numbers[0])
                if not self._has_overviews:
                    self._options["OVERVIEW_LEVEL"] = "NONE"
                    self._idle = defaultdict(list)
                self._overviews_checked = True

    def read(self, bounds: Bounds, width: int, height: int) -> tuple[Array, Flags | None]:
        left, top, right, bottom = bounds
        window = SourceWindow(left, top, right - left, bottom - top)
        shrinks = window.width > width and window.height > height
        if window.width > width or window.height > height:
            self._check_overviews()
        resampling = Resampling.average if shrinks else Resampling.cubic
        if self._palette is not None:
            resampling = Resampling.nearest
        numbers = list(self.bands.numbers)
        lowest = bottom + _KERNEL_REACH * max(window.height / height, 1) * (window.height != height)
        with reading(self._path), self._handle(int(left), int(top), lowest) as dataset:
            self._check_alpha(dataset)
            shape = (len(numbers), height, width)
            planes = dataset.read(numbers, window=window, out_shape=shape, resampling=resampling)
            # OpenCV interleaves faster than GDAL or NumPy.
            merge = cv2.merge if planes.dtype in (np.uint8, np.uint16, np.float32) else np.dstack
            values = np.atleast_3d(merge([*planes]))
            valid = valid_values(values, self._nodata)
            if self._masked or self._alpha:
                read, band = dataset.read, self._alpha
                if self._masked and self.sequential:  # A spool holds it as its last band.
                    band = dataset.count
                elif self._masked:
                    read, band = dataset.read_masks, numbers[0]
                opaque = read(band, window=window, out_shape=(height, width)) != 0
                valid = opaque if valid is None else valid & opaque
        if self._palette is not None:
            values = self._palette.take(values[..., 0], axis=0)
        return values, valid

    def _check_alpha(self, dataset: Any) -> None:
        with self._lock:
            if not self._alpha_checked:
                self._alpha = self._alpha if _is_opacity(dataset, self._alpha) else None
                self._alpha_checked = True

    @contextmanager
    def _handle(self, x: int, y: int, lowest_row: float) -> Iterator[Any]:
        """Lend a dataset handle, since one handle serves one thread at a time.

        Each handle decodes for itself, so the reads in one large tile all wait for the same one.
        """
        tile = self._large_tile
        lane = (y // tile[0] * 3 + x // tile[1]) % _LANES if tile else 0
        if self.sequential:
            with self._lock:
                self._spool = self._spool or Spool(
                    self._reopen(), self._cleanup, masked=self._masked
                )
            with self._spool.down_to(lowest_row if self._alpha_checked else np.inf) as unfinished:
                if unfinished is not None:
                    yield unfinished
                    return
        with self._turns[lane] if tile else nullcontext():
            with self._lock:
                if idle := self._idle[lane]:
                    dataset = idle.pop()
                else:
                    dataset = self._open(self._spool.path) if self._spool else self._reopen()
            try:
                with self._lock if dataset is self._borrowed else nullcontext():
                    yield dataset
            finally:
                idle.append(dataset)

    def close(self) -> None:
        self._spool, self._idle = None, defaultdict(list)
        self._cleanup.close()


def _is_opacity(dataset: Any, band: int | None) -> bool:
    """Whether a band tagged as alpha is one. GDAL tags any fourth band so, infrared included.

    Opacity is nearly all clear or one solid value; infrared takes every value between.
    """
    side = min(128, dataset.width, dataset.height)
    windows = [
        SourceWindow(int(left), int(top), side, side)
        for top in np.unique(np.linspace(0, dataset.height - side, 6).round())
        for left in np.unique(np.linspace(0, dataset.width - side, 6).round())
    ]
    values = np.concatenate([dataset.read(band, window=window).ravel() for window in windows])
    shown = values[values != 0]
    return not shown.size or bool(np.mean(shown == shown.max()) > 0.5)
