"""Deciding, cell by cell, which ground is worth the detector's time."""

from collections.abc import Sequence
from enum import IntEnum

import cv2
import numpy as np
import shapely

from skysift.arrays import Array, Flags, Floats, Pixels
from skysift.geometry.windows import Window
from skysift.models.card import ClassCard
from skysift.models.networks import BLOCK, SALIENCY_STRIDE, SCREEN_MARGIN, SIZE_STEP, Networks
from skysift.pipeline.regions import grown
from skysift.pipeline.search import Block, Search
from skysift.scenes.raster import any_band
from skysift.scenes.scene import CHUNK, LEVEL_STEP, Scene

CELL = SIZE_STEP
_CONTEXT, _MARK = 1, 2
_FRINGE = 0.7
_REACH = 4  # Of the context, in steps of 8 pixels.
_SCREENED_LEVELS = 2  # Coarser ones cost less to search than to screen.


class Ground(IntEnum):
    """What became of a cell."""

    OUTSIDE_AREA = 0
    NO_DATA = 1
    SCREENED_OUT = 2
    SEARCHED = 3


def saliency_of(
    scene: Scene, networks: Networks, tile: Window, shrink: int, classes: Sequence[int]
) -> Floats:
    """(h, w, classes) saliency of a level-0 block. Attention spans the block and no more."""
    if min(scene.width, scene.height) < 3 * BLOCK:  # Else padding the edges is cheaper than shapes.
        tile &= scene.extent()
    inner = tile.reduced(shrink).snapped(4 * SIZE_STEP)
    saliency = networks.screen(scene.read_shrunk(inner.grown(SCREEN_MARGIN), shrink), classes)
    edge = SCREEN_MARGIN // SALIENCY_STRIDE
    return saliency[edge:-edge, edge:-edge]


def on_cells(saliency: Array, shrink: int) -> Array:
    """The highest saliency in each cell, from the screener's finer grid."""
    ratio = CELL / (SALIENCY_STRIDE * shrink)
    for axis in (0, 1):
        count = saliency.shape[axis]
        first = (np.arange(int(np.ceil(count / ratio))) * ratio + 1e-6).astype(int)
        second = np.minimum(first + 1, count - 1)
        saliency = np.maximum(saliency.take(first, axis), saliency.take(second, axis))
    return saliency


def ground_of(search: Search, block: Block) -> Array:
    """The `Ground` of each of the block's cells that lies on the scene."""
    core = (block.window & search.scene.extent(block.level)).snapped(CELL)
    inside = _in_area(search, core, block.level)
    ground = np.where(inside, Ground.NO_DATA, Ground.OUTSIDE_AREA).astype(np.uint8)
    if not inside.any():
        return ground
    present = inside & _has_data(search, core, block.level, inside)
    ground[present] = Ground.SCREENED_OUT
    if search.screened and block.level < _SCREENED_LEVELS and present.any():
        present &= _marked(search, core, block.level, present)
    ground[present] = Ground.SEARCHED
    return ground


def _in_area(search: Search, core: Window, level: int) -> Flags:
    cells = core.reduced(CELL)
    if search.area is None:
        return np.ones((cells.height, cells.width), bool)
    side = CELL * LEVEL_STEP**level
    outline = shapely.box(*cells.scaled(side))
    # Threads cannot share a prepared geometry, so each block prepares its own part.
    part = shapely.intersection(search.area, outline)
    if part.is_empty:
        return np.zeros((cells.height, cells.width), bool)
    shapely.prepare(part)
    y, x = np.mgrid[cells.top : cells.bottom, cells.left : cells.right] * side
    return np.asarray(shapely.intersects(part, shapely.box(x, y, x + side, y + side)))


def _has_data(search: Search, core: Window, level: int, inside: Flags) -> Flags:
    """Judged at 16 points in each cell. Chunks outside the area stay unread."""
    scene, cells = search.scene, core.reduced(CELL)
    present = np.zeros_like(inside)
    for tile in [core] if inside.all() else core.tiles(CHUNK):
        place = (tile & core).reduced(CELL).within(cells)
        if inside[place].any():
            probes = scene.probes(tile & core, level, CELL // 4, cheap=search.screened)
            present[place] = _not_black(probes)
    if level == 0 and inside.all() and not scene.uses_overviews and 1 in search.needed_levels:
        scene.read(core.reduced(LEVEL_STEP), 1)  # For coarser levels, while the pixels are at hand.
    return present


def _not_black(probes: Pixels) -> Flags:
    return _pooled(any_band(probes != 0), 4)


def context_of(search: Search, block: Block, ground: Array) -> Flags | None:
    """The cells that the detector must see, to judge the marked ones; None for all near them."""
    if not search.screened or search.area is not None:
        return None
    beside = grown(marked := ground == Ground.SEARCHED, 1)
    if block.level > 0:
        return beside
    core = (block.window & search.scene.extent()).snapped(CELL)
    # Where the data ends beside an object, that must show for it to be known as cut.
    return np.asarray(
        _marked(search, core, 0, marked, _CONTEXT) | beside & (ground == Ground.NO_DATA)
    )


def _marked(search: Search, core: Window, level: int, present: Flags, least: int = _MARK) -> Flags:
    factor = LEVEL_STEP**level
    fine = core.scaled(factor).reduced(CELL)
    marked = np.zeros((fine.height, fine.width), bool)
    relevant = search.classes_at(level)[search.classes]
    for tile in (core.scaled(factor) & search.scene.extent()).tiles(BLOCK):
        cells = tile.reduced(CELL)
        if present[(cells & fine).reduced(factor).within(core.reduced(CELL))].any():
            marks = _marks(search, tile)
            known = Window(0, 0, marks.shape[1], marks.shape[0]).shifted(*cells[:2]) & fine
            marked[known.within(fine)] = (
                marks[known.within(cells)][..., relevant].max(axis=2) >= least
            )
    return _pooled(marked, factor)


def _marks(search: Search, tile: Window) -> Pixels:
    """(h, w, wanted classes) `_MARK`, `_CONTEXT` or 0 for the cells of a level-0 block."""

    def make() -> Pixels:
        shrink = search.card.networks.screen_shrink
        saliency = saliency_of(search.scene, search.networks, tile, shrink, search.classes)
        entries = [search.card.classes[number] for number in search.classes]
        return np.dstack(
            [_class_marks(saliency[..., n], entry, shrink) for n, entry in enumerate(entries)]
        )

    return search.marks.get(tile, make, dear=True)


def _class_marks(saliency: Floats, entry: ClassCard, shrink: int) -> Pixels:
    """A faint spot of its own may be an object; the faint fringe of a bright one is not."""
    spots = saliency >= np.maximum(entry.screen_threshold or 0, _FRINGE * grown(saliency, 1))
    context = 0 if entry.broad else _spread(spots, shrink)
    return np.where(on_cells(spots, shrink), _MARK, context).astype(np.uint8)


def _spread(spots: Flags, shrink: int) -> Flags:
    """The cells within `_REACH` of the screener's spots."""
    fine = spots.repeat(shrink, 0).repeat(shrink, 1).view(np.uint8)
    return _pooled(grown(fine, _REACH), CELL // SALIENCY_STRIDE)


def _pooled(values: Array, factor: int) -> Flags:
    """Whether any value is above 0, in each square of that side."""
    highest = cv2.dilate(values.view(np.uint8), np.ones((factor, factor), np.uint8), anchor=(0, 0))
    return np.asarray(highest[::factor, ::factor] > 0)
