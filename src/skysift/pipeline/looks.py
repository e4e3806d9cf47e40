"""How a block's marked ground is shown to the detector: the three window policies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from skysift.arrays import Flags, Pixels
from skysift.geometry.windows import Window
from skysift.models.design import SQUARE
from skysift.models.networks import BLOCK, MARGIN
from skysift.pipeline.regions import alone, cover, pack
from skysift.pipeline.screening import CELL, context_of
from skysift.pipeline.search import Block, Search

_PACKED_COST = 1.3  # Per pixel: the runtime is fastest on the one shape of a whole block.


@dataclass(frozen=True)
class Look:
    """One image for the detector, holding some regions. Windows are in the level's pixels."""

    pixels: Pixels
    cores: Sequence[Window]
    """The ground that each region answers for."""
    windows: Sequence[Window]
    """The same with its context."""
    places: Sequence[Window]
    """Where each lies in `pixels`."""
    shrunk: float = 1.0
    """The level's pixels per pixel of the image."""


def looks_at(search: Search, block: Block, marked: Flags) -> Iterator[Look]:
    """Images that between them show every marked cell of the block."""
    policy = {"regions": _regions, "sliding": _sliding, "whole": _whole}
    return policy[search.card.networks.windows](search, block, marked)


def _regions(search: Search, block: Block, marked: Flags) -> Iterator[Look]:
    """The marks with their context, packed into one image; or the whole block, if that is less."""
    origin = block.window.reduced(CELL)
    limits = search.scene.extent(block.level).reduced(CELL)
    # Marks span whole objects, so they need little context, except where the block cuts them.
    margin = 1 if search.screened and search.area is None else MARGIN // CELL
    whole = Window(0, 0, marked.shape[1], marked.shape[0]).shifted(*origin[:2])
    cores, windows = [whole], [whole.grown(MARGIN // CELL) & limits]
    canvas, places = alone(windows[0])
    if not marked.all():
        regions, context = cover(marked, margin), context_of(search, block, marked)
        seen = [
            _with_context(one, context, margin).shifted(*origin[:2]) & limits for one in regions
        ]
        if (packed := pack(seen))[0].area * _PACKED_COST < canvas.area:
            cores, windows = [one.shifted(*origin[:2]) for one in regions], seen
            canvas, places = packed
    cores, windows, places = ([w.scaled(CELL) for w in some] for some in (cores, windows, places))
    canvas = canvas.scaled(CELL)
    pixels = np.zeros((canvas.height, canvas.width, 3), np.uint8)
    for window, place in zip(windows, places, strict=True):
        search.scene.read(window, block.level, pixels[place.within(canvas)])
    yield Look(pixels, cores, windows, places)


def _with_context(region: Window, context: Flags, margin: int) -> Window:
    """The region with the context within `margin` of it, and a full margin at the block's edge."""
    block = Window(0, 0, context.shape[1], context.shape[0])
    reach = region.grown(margin) & block
    rows, columns = context[reach.within(block)].nonzero()
    needed = Window(columns.min(), rows.min(), columns.max() + 1, rows.max() + 1).shifted(
        *reach[:2]
    )
    sides = zip(region, block, needed, block.grown(MARGIN // CELL), strict=True)
    return Window(*(far if edge == limit else int(near) for edge, limit, near, far in sides))


def _sliding(search: Search, block: Block, marked: Flags) -> Iterator[Look]:
    """DFS's sliding windows. They overlap by two margins, and those with no mark are left out."""
    cells = Window(0, 0, marked.shape[1], marked.shape[0])
    for tile in cells.tiles((SQUARE - 2 * MARGIN) // CELL):
        if marked[tile.within(cells)].any():
            core = tile.scaled(CELL).shifted(*block.window[:2])
            pixels = search.scene.read(core.grown(MARGIN), block.level)
            place = Window(0, 0, SQUARE, SQUARE)
            yield Look(pixels, [core & block.window], [core.grown(MARGIN)], [place])


def _whole(search: Search, block: Block, _: Flags) -> Iterator[Look]:
    """YOLOv2's one look at the scene. Each block takes that look, and keeps its own part."""
    scene, level = search.scene, 0
    while max(scene.extent(level)) > BLOCK:
        level += 1
    shrunk = max(scene.extent()) / SQUARE
    width, height = (max(round(side / shrunk), 1) for side in scene.extent()[2:])
    pixels = np.zeros((SQUARE, SQUARE, 3), np.uint8)
    pixels[:height, :width] = cv2.resize(
        scene.read(scene.extent(level), level), (width, height), interpolation=cv2.INTER_AREA
    )
    yield Look(pixels, [block.window], [scene.extent()], [Window(0, 0, width, height)], shrunk)
