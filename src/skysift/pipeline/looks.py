"""How a block's marked ground is shown to the detector: the three window policies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from skysift.arrays import Array, Flags, Pixels
from skysift.geometry.windows import Window
from skysift.models.design import SQUARE
from skysift.models.networks import BLOCK, FULL_SIDE, MARGIN
from skysift.pipeline.close_calls import may_sketch
from skysift.pipeline.regions import REACH, Layout, Region, alone, grown, pack, regions_of
from skysift.pipeline.screening import CELL, Ground, context_of
from skysift.pipeline.search import Block, Search
from skysift.scenes.scene import CHUNK

_PACKED_COST = 1.15  # Per pixel, beside a whole block.
_OVERVIEW_BLUR = 4
_FULL = Window(0, 0, FULL_SIDE, FULL_SIDE).reduced(CELL)
_WORTH_PADDING = 0.4  # A coarse level's few blocks have a shape each, which costs more than black.


@dataclass(frozen=True)
class Look:
    """One image for the detector, holding some regions. Windows are in the level's pixels."""

    pixels: Pixels
    core: Window
    """The ground that it answers for."""
    windows: Sequence[Window]
    """Each region's ground, with its context."""
    places: Sequence[Window]
    """Where each lies in `pixels`."""
    shrunk: float = 1.0
    """The level's pixels per pixel of the image."""
    pages: Sequence[Window] = ()
    """As `Networks.detect` takes them."""
    regions: Array | None = None
    """If it is packed: the region that each of its cells shows, or -1."""
    answers: Flags | None = None
    """If it is packed: its half cells that are marked or beside a mark. It answers for no more."""
    blur: int = 0
    """How many pixels the imagery may have spread into where there is none."""


def looks_at(search: Search, block: Block, ground: Array) -> Iterator[Look]:
    """Images that between them show every cell of the block that is to be searched."""
    marked = ground == Ground.SEARCHED
    if not marked.any():
        return
    match search.card.networks.windows:
        case "regions":
            context = context_of(search, block, ground)
            yield cheapest_look(search, block, marked, context, sharp=False)
        case "sliding":
            yield from _sliding(search, block, marked)
        case "whole":
            yield _whole(search, block)


def cheapest_look(
    search: Search, block: Block, marked: Flags, context: Flags | None, *, sharp: bool = True
) -> Look:
    """The marks packed onto pages with that context, or with the most; or one window, if less.

    Where the overview will do, pages are enlarged from it, but for the tiles under `sharp` marks.
    """
    origin = block.window.reduced(CELL)
    limits = search.scene.extent(block.level).reduced(CELL)
    core = Window(0, 0, marked.shape[1], marked.shape[0]).shifted(*origin[:2])
    layout = alone(window := core.grown(REACH) & limits)
    if block.level and layout.canvas.area > _WORTH_PADDING * _FULL.area:
        layout = layout._replace(pages=[_FULL])
    if (search.area is not None or not search.screened) and not marked.all():
        part = _around(marked).shifted(*origin[:2])  # Cutting it to pages would mostly add margins.
        laid = alone(shown := part.grown(REACH) & limits)
        if laid.canvas.area * _PACKED_COST < layout.canvas.area:
            core, window, layout = part, shown, laid
    if np.count_nonzero(marked) * _PACKED_COST < core.area:
        regions = _regions(marked, context, origin, limits)
        if (packed := pack(regions)).canvas.area * _PACKED_COST < layout.canvas.area:
            return _packed(search, block, regions, packed, sharp=sharp)
    canvas, window, place = (one.scaled(CELL) for one in (layout.canvas, window, *layout.places))
    pixels = np.zeros((canvas.height, canvas.width, 3), np.uint8)
    search.scene.read(window, block.level, pixels[place.within(canvas)])
    return Look(pixels, core.scaled(CELL), [window], [place])


def _around(cells: Flags) -> Window:
    left, top, across, down = cv2.boundingRect(cells.view(np.uint8))
    return Window(left, top, left + across, top + down)


def _regions(marked: Flags, context: Flags | None, origin: Window, limits: Window) -> list[Region]:
    """Context that reaches the block's edge goes on beyond it, since the object may."""
    inner = Window(0, 0, marked.shape[1], marked.shape[0]).shifted(*origin[:2])
    outer = inner.grown(REACH)
    marks = np.zeros((outer.height, outer.width), bool)
    marks[inner.within(outer)] = marked
    shown = np.ones_like(marks)
    if context is not None:
        rows, columns = (np.arange(-REACH, side + REACH) for side in marked.shape)
        shown = context.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")
    kept = outer & limits
    return list(regions_of(marks[kept.within(outer)], shown[kept.within(outer)], *kept[:2]))


def _packed(
    search: Search, block: Block, regions: Sequence[Region], layout: Layout, *, sharp: bool
) -> Look:
    """The gaps between regions show more of their ground, as far as that is decoded anyway."""
    canvas = layout.canvas
    numbers = np.full((canvas.height, canvas.width), -1, np.int16)
    marked = np.zeros(numbers.shape, bool)
    for number, (region, place) in enumerate(zip(regions, layout.places, strict=True)):
        part = place.within(canvas)
        numbers[part][region.shown] = number
        marked[part] |= region.marked
    windows = np.array([region.window for region in regions])
    shifts, needed = windows[:, :2] - np.array(layout.places)[:, :2], numbers >= 0
    for _ in range(REACH):
        numbers = np.where(numbers < 0, grown(numbers, 1), numbers)
    cells = shifts[numbers] + np.indices(numbers.shape)[::-1].transpose(1, 2, 0)
    chunks = cells // (CHUNK // CELL) @ [1, 2**32]
    if sketched := may_sketch(search, block):
        pixels, needed = search.scene.sketch(cells, numbers >= 0, CELL), marked & sharp
    else:
        pixels = np.zeros((canvas.height * CELL, canvas.width * CELL, 3), np.uint8)
        numbers[~np.isin(chunks, chunks[needed])] = -1
    decoded = np.isin(chunks, chunks[needed]) & (numbers >= 0)
    search.scene.gather(cells, decoded, block.level, pixels)
    answers = grown(marked.repeat(2, 0).repeat(2, 1), 1)
    return Look(
        pixels,
        block.window,
        [region.window.scaled(CELL) for region in regions],
        [place.scaled(CELL) for place in layout.places],
        pages=[page.scaled(CELL) for page in layout.pages],
        regions=numbers,
        answers=answers,
        blur=_OVERVIEW_BLUR * sketched,
    )


def _sliding(search: Search, block: Block, marked: Flags) -> Iterator[Look]:
    """DFS's sliding windows. They overlap by two margins, and those with no mark are left out."""
    cells = Window(0, 0, marked.shape[1], marked.shape[0])
    for tile in cells.tiles((SQUARE - 2 * MARGIN) // CELL):
        if marked[tile.within(cells)].any():
            core = tile.scaled(CELL).shifted(*block.window[:2])
            pixels = search.scene.read(core.grown(MARGIN), block.level)
            place = Window(0, 0, SQUARE, SQUARE)
            yield Look(pixels, core & block.window, [core.grown(MARGIN)], [place])


def _whole(search: Search, block: Block) -> Look:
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
    return Look(pixels, block.window, [scene.extent()], [Window(0, 0, width, height)], shrunk)
