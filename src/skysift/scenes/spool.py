"""Decoding a file once, in order, into a tiled temporary copy that can be read by windows."""

import tempfile
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import rasterio.shutil
from rasterio.enums import ColorInterp
from rasterio.errors import RasterBlockError
from rasterio.windows import Window

from skysift.errors import OutputError
from skysift.scenes.gdal import open_dataset, set_up

_IN_MEMORY_BYTES = 96 * 2**20
_COLUMNS, _ROWS = 512, 64
_ROWS_AT_A_TIME = 8 * _ROWS
_STEPS_AHEAD = 6  # Two rows of blocks.
_LAYOUT = {"tiled": True, "blockxsize": _COLUMNS, "blockysize": _ROWS, "interleave": "band"}


class Spool:
    """The copy grows a little ahead of its readers, so the top is searched while the rest decodes.

    It lasts until `cleanup` closes. The mask of a `masked` source is one more band: as alpha,
    it keeps what it hides out of resampled pixels.
    """

    def __init__(self, source: Any, cleanup: ExitStack, *, masked: bool) -> None:
        self._source, self._masked, self._rows = source, masked, 0
        self._steps: list[Future[None]] = []
        self._asking, self._using = threading.Lock(), threading.Lock()
        kind, count = np.dtype(source.dtypes[0]), source.count + masked
        in_memory = source.width * source.height * count * kind.itemsize <= _IN_MEMORY_BYTES
        if in_memory:
            self.path = f"/vsimem/{uuid.uuid4().hex}.tif"
        else:
            folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="skysift-"))
            self.path = str(Path(folder, "tiles.tif"))
        profile = {name: getattr(source, name) for name in ("width", "height", "nodata")}
        profile |= {"driver": "GTiff", "dtype": kind, "count": count, "photometric": "minisblack"}
        profile |= _LAYOUT | {"bigtiff": "yes", "sparse_ok": True}
        if count in (2, 4) and (masked or source.colorinterp[-1] == ColorInterp.alpha):
            profile |= {"alpha": "yes", "photometric": "rgb" if count == 4 else "minisblack"}
        open_dataset(self.path, "w", **profile).close()
        if in_memory:
            cleanup.callback(rasterio.shutil.delete, self.path, "GTiff")
        self._copy = open_dataset(self.path, "r+")
        cleanup.callback(lambda: self._copy.close())
        self._decoder = ThreadPoolExecutor(1)
        cleanup.callback(self._decoder.shutdown, cancel_futures=True)

    @contextmanager
    def down_to(self, row: float) -> Iterator[Any | None]:
        """The unfinished copy, with those rows in it; or None once anyone may open its `path`."""
        last = int(min(row, self._source.height) - 0.01) // _ROWS_AT_A_TIME
        with self._asking:
            tops = range(0, self._source.height, _ROWS_AT_A_TIME)
            for top in tops[len(self._steps) : last + 1 + _STEPS_AHEAD]:
                self._steps.append(self._decoder.submit(self._decode, top))
        self._steps[last].result()
        with self._using:
            if self._rows < self._source.height:
                yield self._copy
                return
        yield None

    @set_up()
    def _decode(self, first: int) -> None:
        if first > self._rows:  # A decoder that has failed may go on with anything.
            self._steps[first // _ROWS_AT_A_TIME - 1].result()
        source = self._source
        bottom = min(self._rows + _ROWS_AT_A_TIME, source.height)
        for top in range(self._rows, bottom, _ROWS):
            window = Window(0, top, source.width, min(_ROWS, bottom - top))
            values = source.read(window=window)
            if self._masked:
                mask = source.read_masks([1], window=window).astype(values.dtype)
                values = np.concatenate([values, mask])
            with self._using:
                self._copy.write(values, window=window)
        with self._using:
            self._copy.close()
            self._copy = open_dataset(self.path, "r+")
            self._check_written(bottom)
            self._rows = bottom

    def _check_written(self, bottom: int) -> None:
        """Closing reports no failure, and a tile that found no room would read as empty ground."""
        rows = range(self._rows // _ROWS, -(-bottom // _ROWS))
        columns = range(-(-self._source.width // _COLUMNS))
        try:
            for tile in product(self._copy.indexes, rows, columns):
                self._copy.block_size(*tile)
        except RasterBlockError as error:
            raise OutputError(
                f"cannot keep decoded pixels in {tempfile.gettempdir()}; make room there, "
                "or set TMPDIR"
            ) from error
