"""How a block's marked ground is shown to the detector: the three window policies."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import cv2
import numpy as np

from skysift.arrays import Flags, Pixels
from skysift.geometry.windows import Window
from skysift.models.design import SQUARE
from skysift.models.networks import BLOCK, FULL_SIDE, MARGIN
from skysift.pipeline.regions import Layout, alone, cover, pack
from skysift.pipeline.screening import CELL, context_of
from skysift.pipeline.search import Block, Search

_PACKED_COST = 1.15  # Per pixel, beside a whole block.
_FULL = Window(0, 0, FULL_SIDE, FULL_SIDE).reduced(CELL)
_WORTH_PADDING = 0.4  # A coarse level's few blocks have a shape each, which costs more than black.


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
    pages: Sequence[Window] = ()
    """As `Networks.detect` takes them."""


def looks_at(search: Search, block: Block, marked: Flags) -> Iterator[Look]:
    """Images that between them show every marked cell of the block."""
    policy = {"regions": _regions, "sliding": _sliding, "whole": _whole}
    return policy[search.card.networks.windows](search, block, marked)


def _regions(search: Search, block: Block, marked: Flags) -> Iterator[Look]:
    """The marks with their context, packed onto pages; or the whole block, if that is less."""
    origin = block.window.reduced(CELL)
    limits = search.scene.extent(block.level).reduced(CELL)
    # Marks span whole objects, so they need little context, except where the block cuts them.
    margin = 1 if search.screened and search.area is None else MARGIN // CELL
    whole = Window(0, 0, marked.shape[1], marked.shape[0]).shifted(*origin[:2])
    cores, windows = [whole], [whole.grown(MARGIN // CELL) & limits]
    layout = alone(windows[0])
    if block.level and layout.area > _WORTH_PADDING * _FULL.area:
        layout = layout._replace(pages=[_FULL])
    if marked.mean() * _PACKED_COST < 1:
        context = context_of(search, block, marked)
        seen = cache(partial(_with_context, context=context, margin=margin))
        for regions, lay in _plans(marked, seen, margin):
            shown = [seen(region).shifted(*origin[:2]) & limits for region in regions]
            if (laid := lay(shown)).area * _PACKED_COST < layout.area:
                cores, windows, layout = [one.shifted(*origin[:2]) for one in regions], shown, laid
    canvas = layout.canvas.scaled(CELL)
    cores, windows, places, pages = (
        [one.scaled(CELL) for one in some] for some in (cores, windows, *layout)
    )
    pixels = np.zeros((canvas.height, canvas.width, 3), np.uint8)
    for window, place in zip(windows, places, strict=True):
        search.scene.read(window, block.level, pixels[place.within(canvas)])
    yield Look(pixels, cores, windows, places, pages=pages)


def _plans(
    marked: Flags, seen: Callable[[Window], Window], margin: int
) -> Iterator[tuple[list[Window], Callable[[list[Window]], Layout]]]:
    """Regions that hold the marks, and how to lay them out."""
    if margin > 1:  # Cutting such ground to pages would mostly add margins.
        yield [_around(marked)], lambda shown: alone(shown[0])
    yield cover(marked, seen), pack


def _around(cells: Flags) -> Window:
    left, top, across, down = cv2.boundingRect(cells.view(np.uint8))
    return Window(left, top, left + across, top + down)


def _with_context(region: Window, context: Flags, margin: int) -> Window:
    """The region with the context within `margin` of it, and a full margin at the block's edge."""
    block = Window(0, 0, context.shape[1], context.shape[0])
    reach = region.grown(margin) & block
    needed = _around(context[reach.within(block)]).shifted(*reach[:2])
    sides = zip(region, block, needed, block.grown(MARGIN // CELL), strict=True)
    return Window(*(far if edge == limit else near for edge, limit, near, far in sides))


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
