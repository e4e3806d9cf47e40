"""A prepared scene: a raster as the networks see it, in 8-bit RGB at a pyramid of levels.

Level 0 is the raster resampled and turned the right way by its `View`. Each further level is
`LEVEL_STEP` times smaller.
"""

import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Self

import cv2
import numpy as np

from skysift.arrays import Array, Flags, Floats, Pixels
from skysift.geometry.windows import Window
from skysift.scenes.cache import ChunkCache
from skysift.scenes.raster import Raster, any_band
from skysift.scenes.stretch import Stretch, fit_stretch
from skysift.threads import in_order, usable_cores

LEVEL_STEP = 3
CHUNK = 512
_MOST_SAMPLERS = 4
_MOST_PIXELS_TO_REDUCE = 10**9  # What is reduced must be kept, in a temporary file.


@dataclass(frozen=True)
class View:
    """Level-0 pixels per raster pixel along each axis, and which axes are reversed."""

    zoom_x: float = 1.0
    zoom_y: float = 1.0
    flip_x: bool = False
    flip_y: bool = False


class Scene:
    """Reads windows of any level. Leaving it as a context closes the raster and the cache."""

    def __init__(
        self,
        raster: Raster,
        view: View | None = None,
        cache: ChunkCache | None = None,
        *,
        use_overviews: bool = True,
    ) -> None:
        """Where all of level 0 is read anyway, reducing it is cheaper than decoding overviews."""
        huge = raster.width * raster.height > _MOST_PIXELS_TO_REDUCE
        self._wants_overviews = use_overviews or huge
        self.raster = raster
        self.view = view or View()
        self._cache = cache or ChunkCache()
        self._key = object()
        self.width = max(round(raster.width * self.view.zoom_x), 1)
        self.height = max(round(raster.height * self.view.zoom_y), 1)
        self._stretch: Stretch | None = None
        self._fitting = threading.Lock()

    def __reduce__(self) -> tuple[Callable[..., Scene], tuple[Raster, View]]:
        """A copy shares nothing, and has read nothing."""
        return partial(Scene, use_overviews=self._wants_overviews), (self.raster, self.view)

    @property
    def uses_overviews(self) -> bool:
        return self._wants_overviews and self.raster.has_overviews

    @property
    def stretch(self) -> Stretch:
        with self._fitting:
            if self._stretch is None:
                with closing(self._samples()) as samples:
                    self._stretch = fit_stretch(samples)
            return self._stretch

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.raster.close()
        self._cache.close()

    @property
    def reads_tiles_once(self) -> bool:
        """Whether it is large, and each of its raster's tiles goes into one chunk as it is."""
        large = self.width * self.height > 2**25
        return large and self.raster.has_light_tiles and self.view == View()

    def extent(self, level: int = 0) -> Window:
        return Window(0, 0, self.width, self.height).reduced(LEVEL_STEP**level)

    def to_raster(self, points: Floats) -> Floats:
        """(..., 2) level-0 positions to the raster's own pixels."""
        size: Floats = np.array([self.raster.width, self.raster.height])
        scaled = points * (size / [self.width, self.height])
        return np.where([self.view.flip_x, self.view.flip_y], size - scaled, scaled)

    def from_raster(self, points: Floats) -> Floats:
        """(..., 2) positions in the raster's own pixels to level 0."""
        size: Floats = np.array([self.raster.width, self.raster.height])
        turned = np.where([self.view.flip_x, self.view.flip_y], size - points, points)
        return np.asarray(turned * (np.array([self.width, self.height]) / size))

    def read(self, window: Window, level: int = 0, out: Pixels | None = None) -> Pixels:
        """The window's pixels, black outside the scene. `out`, if given, must start black."""
        return _assembled(window, self.extent(level), partial(self._chunk, level=level), out)

    def gather(self, cells: Array, wanted: Flags, level: int, out: Pixels) -> None:
        """Fill the `wanted` squares of an image with the level's, at (h, w, 2) columns and rows.

        Those off the scene are black.
        """
        _gather(cells, wanted, self.extent(level), partial(self._chunk, level=level), out)

    def sketch(self, cells: Array, wanted: Flags, side: int) -> Pixels:
        """A new image of such squares of level 0, enlarged from the half-size overview."""
        half = np.zeros((*np.multiply(wanted.shape, side // 2), 3), np.uint8)
        chunk_at = partial(self._overview_chunk, shrink=2)
        _gather(cells, wanted, self.extent().reduced(2), chunk_at, half)
        return np.asarray(cv2.resize(half, None, fx=2, fy=2))

    def read_shrunk(self, window: Window, shrink: int) -> Pixels:
        """A window of the scene at 1/2 or 1/3 of its size."""
        if shrink == LEVEL_STEP:
            return self.read(window, 1)
        if self.uses_overviews:
            return self._overview(window, shrink)
        return self._halved(window, 0)

    def probes(self, window: Window, level: int, step: int, *, cheap: bool = False) -> Pixels:
        """Every so many pixels of a window. `cheap` ones of level 0 come from an overview."""
        shrink = 2 if cheap and level == 0 and self.uses_overviews else 1
        extent, step = self.extent(level).reduced(shrink), step // shrink

        def thinned(part: Window) -> Pixels:
            chunk = part.scaled(step) & extent
            pixels = self._overview_chunk(chunk, 2) if shrink == 2 else self._chunk(chunk, level)
            return _every(step, pixels, step // 2)  # An overview spreads into the next cell.

        wanted = window.reduced(shrink * step)
        return _assembled(wanted, extent.reduced(step), thinned, side=CHUNK // step)

    def unload(self) -> None:
        """Move all of level 0 into the cache for good, and close the raster."""
        for tile in self.extent().tiles(CHUNK):
            self._chunk(tile & self.extent(), 0, dear=True)
        self.raster.close()

    def _chunk(self, chunk: Window, level: int, *, dear: bool = False) -> Pixels:
        # With no overviews, making a coarse chunk again would decode all the ground under it.
        dear = dear or (level > 0 and not self.uses_overviews)
        key = (self._key, level, chunk)
        return self._cache.get(key, lambda: self._make(chunk, level), dear=dear)

    def _make(self, chunk: Window, level: int) -> Pixels:
        if level == 0:
            return self._render(chunk, chunk.width, chunk.height)
        if self.uses_overviews:
            # The nearest finer overview is read as it is stored, and OpenCV does the rest.
            factor = LEVEL_STEP**level
            shrink = 2 ** (factor.bit_length() - 1)
            finer = self._overview((chunk.scaled(factor) & self.extent()).reduced(shrink), shrink)
        else:  # Halving first is four times as fast as averaging threes, and like an overview.
            finer = self._halved(chunk.scaled(LEVEL_STEP).reduced(2), level - 1)
        return np.asarray(cv2.resize(finer, (chunk.width, chunk.height)))

    def _halved(self, window: Window, level: int) -> Pixels:
        def halved(part: Window) -> Pixels:
            chunk = self._chunk(part.scaled(2) & self.extent(level), level)
            size = (part.width, part.height)
            return np.asarray(cv2.resize(chunk, size, interpolation=cv2.INTER_AREA))

        return _assembled(window, self.extent(level).reduced(2), halved, side=CHUNK // 2)

    def _overview(self, window: Window, shrink: int) -> Pixels:
        extent = self.extent().reduced(shrink)
        return _assembled(window, extent, partial(self._overview_chunk, shrink=shrink))

    def _overview_chunk(self, chunk: Window, shrink: int) -> Pixels:
        ground = chunk.scaled(shrink) & self.extent()
        render = partial(self._render, ground, chunk.width, chunk.height)
        return self._cache.get((self._key, "overview", shrink, chunk), render)

    def _values(self, window: Window, width: int, height: int) -> tuple[Array, Array | None]:
        left, right = _span(window[::2], self.width, self.raster.width, flip=self.view.flip_x)
        top, bottom = _span(window[1::2], self.height, self.raster.height, flip=self.view.flip_y)
        values, valid = self.raster.read((left, top, right, bottom), width, height)
        turn = np.s_[:: -1 if self.view.flip_y else 1, :: -1 if self.view.flip_x else 1]
        return values[turn], None if valid is None else valid[turn]

    def _render(self, window: Window, width: int, height: int) -> Pixels:
        stretch, sampled = self.stretch, self._cache.take((self._key, window, width, height))
        values, valid = self._values(window, width, height) if sampled is None else (sampled, None)
        values = np.ascontiguousarray(values)
        pixels = stretch(values)
        if pixels is not values:
            valid = _not_blank(values) if valid is None else valid & _not_blank(values)
        if pixels.shape[2] == 1:
            pixels = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB))
        if valid is not None and not valid.all():
            pixels = np.asarray(cv2.copyTo(pixels, np.ascontiguousarray(valid).view(np.uint8)))
        return pixels

    def _samples(self) -> Generator[Array]:
        """Valid pixels from chunks all over the scene, the same ones however it is stored."""
        extent = self.extent()
        grid = extent.reduced(CHUNK)
        # Steps of the golden ratio visit every part of the scene early. They start at the top,
        # which a file that is decoded in order gives first.
        step = max(round(grid.area * 0.618), 1)
        while np.gcd(step, grid.area) != 1:
            step += 1
        places = (divmod(visit * step % grid.area, grid.width) for visit in range(grid.area))
        chunks = (Window(x, y, x + 1, y + 1).scaled(CHUNK) & extent for y, x in places)
        yield self._sample(next(chunks))  # This settles most 8-bit scenes.
        threads = min(usable_cores(), _MOST_SAMPLERS)
        with ThreadPoolExecutor(threads) as pool:
            yield from in_order(pool, self._sample, chunks, threads + 1)

    def _sample(self, chunk: Window) -> Array:
        values, valid = self._values(chunk, chunk.width, chunk.height)
        if valid is None or valid.all():  # So that it is decoded only once.
            self._cache.put((self._key, chunk, chunk.width, chunk.height), values)
        values = _every(4, values)
        kept = _not_blank(values) if valid is None else _not_blank(values) & valid[::4, ::4]
        return values.reshape(kept.size, -1).compress(kept.ravel(), axis=0)


def _every(step: int, values: Array, offset: int = 0) -> Array:
    """One value from each square of that side. NumPy is slow to copy `[::step, ::step]`."""
    rows, columns = (np.arange(0, side, step) + offset for side in values.shape[:2])
    return values.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")


def _span(edges: Sequence[int], ours: int, theirs: int, *, flip: bool) -> tuple[float, float]:
    """Two level-0 edges on one axis, in the raster's own pixels and in rising order."""
    first, last = (min(edge * (theirs / ours), theirs) for edge in edges)
    return (theirs - last, theirs - first) if flip else (first, last)


def _assembled(
    window: Window,
    extent: Window,
    chunk_at: Callable[[Window], Pixels],
    out: Pixels | None = None,
    side: int = CHUNK,
) -> Pixels:
    if out is None:
        out = np.zeros((window.height, window.width, 3), np.uint8)
    for tile in (window & extent).tiles(side):
        chunk = tile & extent
        shared = chunk & window
        out[shared.within(window)] = chunk_at(chunk)[shared.within(chunk)]
    return out


def _gather(
    cells: Array, wanted: Flags, extent: Window, chunk_at: Callable[[Window], Pixels], image: Pixels
) -> None:
    side = len(image) // len(cells)
    row_of_square = np.dtype((np.void, side * 3))  # NumPy copies these twice as fast.
    out = image.reshape(len(cells), side, -1).view(row_of_square)
    rows, columns = wanted.nonzero()
    chunks, within = np.divmod(cells[rows, columns], CHUNK // side)
    keys = chunks @ [1, 1j]
    for key in set(keys.tolist()):
        tile = Window(0, 0, 1, 1).shifted(int(key.real), int(key.imag)).scaled(CHUNK)
        pixels = chunk_at(tile) if tile & extent == tile else _assembled(tile, extent, chunk_at)
        here = np.flatnonzero(keys == key)
        squares = pixels.reshape(CHUNK // side, side, -1).view(row_of_square)
        out[rows[here], :, columns[here]] = squares[within[here, 1], :, within[here, 0]]


def _not_blank(values: Array) -> Array:
    """False where every band is 0, or the top of a deep integer type: collars come untagged too."""
    kept = any_band(values != 0)
    return kept & any_band(values != 65535) if values.dtype == np.uint16 else kept
