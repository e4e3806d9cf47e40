"""The unit of work: one block of one level, from pixels to candidates.

A candidate belongs to the block that holds the cell that emitted it. Neighbouring blocks predict
slightly different centres for one object, so centres could not settle that.
"""

from dataclasses import dataclass, replace

import numpy as np

from skysift.arrays import Array, Flags, Floats, Pixels
from skysift.geometry.boxes import corners_of, envelopes_of, points_in, upright
from skysift.geometry.candidates import Candidates
from skysift.geometry.windows import Window
from skysift.pipeline.regions import alone, cover, pack
from skysift.pipeline.screening import CELL, Ground, context_of, ground_of
from skysift.pipeline.search import MARGIN, Block, Search
from skysift.scenes.scene import LEVEL_STEP

_OUTLINE = np.array([(x, y) for x in (-0.5, 0, 0.5) for y in (-0.5, 0, 0.5) if x or y])
_AROUND = np.array([(0, 0), (-2, -2), (-2, 2), (2, -2), (2, 2)])


@dataclass(frozen=True)
class Outcome:
    """A block's candidates in level-0 pixels, and the `Ground` of its cells."""

    block: Block
    candidates: Candidates
    ground: Array


def search_block(search: Search, block: Block) -> Outcome:
    ground = ground_of(search, block)
    if not (ground == Ground.SEARCHED).any():
        return Outcome(block, Candidates.joined([]), ground)
    cores, windows, canvas, places = _plan(search, block, ground == Ground.SEARCHED)
    pixels = np.zeros((canvas.height, canvas.width, 3), np.uint8)
    for window, place in zip(windows, places, strict=True):
        search.scene.read(window, block.level, pixels[place.within(canvas)])
    found, cells = search.networks.detect(pixels, search.thresholds)
    for core in cores:  # A region takes in unmarked cells too.
        searched = ground[core.reduced(CELL).within(block.window.reduced(CELL))]
        searched[searched == Ground.SCREENED_OUT] = Ground.SEARCHED

    # The cell that sees an object best may lie just beside the marks, but not beside the block.
    own = np.array(
        [(core.grown(CELL // 2) & block.window & w) for core, w in zip(cores, windows, strict=True)]
    )
    shifts = np.array(windows)[:, :2] - np.array(places)[:, :2]
    at = cells[:, None] + shifts
    rows, regions = np.nonzero(((at >= own[:, :2]) & (at < own[:, 2:])).all(axis=2))
    found = found[rows]

    factor = LEVEL_STEP**block.level
    unturned = np.array([entry.unturned for entry in search.card.classes])[found.labels]
    boxes = np.where(unturned[:, None], upright(found.boxes), found.boxes)
    on_no_data = _on_no_data(pixels, boxes, np.array(places)[regions])
    boxes[:, :2] += shifts[regions]
    bounds, seen = envelopes_of(corners_of(boxes)), np.array(windows)[regions]
    extent = np.array(search.scene.extent()) / factor
    outward = np.array([-1, -1, 1, 1])
    partial = (((bounds - seen) * outward > -1) & ((extent - seen) * outward > 0)).any(axis=1)
    cut = ((bounds - extent) * outward > -1).any(axis=1) | on_no_data.any(axis=1)
    boxes[:, :4] *= factor

    shortest, longest = search.band(block.level)
    length = boxes[:, 2:4].max(axis=1)
    kept = (length >= shortest) & (length <= longest) & search.classes_at(block.level)[found.labels]
    kept &= ~on_no_data.all(axis=1)
    return Outcome(block, replace(found, boxes=boxes, partial=partial, cut=cut)[kept], ground)


def _plan(
    search: Search, block: Block, marked: Flags
) -> tuple[list[Window], list[Window], Window, list[Window]]:
    """In pixels: the regions, the same with their context, a canvas, and their places on it."""
    origin = block.window.reduced(CELL)
    limits = search.scene.extent(block.level).reduced(CELL)
    everything = Window(0, 0, marked.shape[1], marked.shape[0])
    # Marks span whole objects, so they need little context, except where the block cuts them.
    margin = 1 if search.screened and search.area is None else MARGIN // CELL
    whole = everything.shifted(*origin[:2])
    cores, windows = [whole], [whole.grown(MARGIN // CELL) & limits]
    canvas, places = alone(windows[0])
    if not marked.all():
        regions, context = cover(marked, margin), context_of(search, block, marked)
        seen = [
            _with_context(one, context, margin).shifted(*origin[:2]) & limits for one in regions
        ]
        if (packed := pack(seen))[0].area < canvas.area:
            cores, windows = [one.shifted(*origin[:2]) for one in regions], seen
            canvas, places = packed
    cores, windows, places = ([w.scaled(CELL) for w in some] for some in (cores, windows, places))
    return cores, windows, canvas.scaled(CELL), places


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


def _on_no_data(pixels: Pixels, boxes: Floats, places: Array) -> Flags:
    """(N, 9) for each box's centre and points on its outline: is it black all around there?"""
    reach = boxes + [0, 0, 8, 8, 0]
    points = np.concatenate([boxes[:, None, :2], points_in(reach, _OUTLINE)], axis=1)
    probes = points.astype(int)[:, :, None] + _AROUND
    probes = np.clip(probes, places[:, None, None, :2], places[:, None, None, 2:] - 1)
    return np.asarray(~pixels[probes[..., 1], probes[..., 0]].any(axis=(2, 3)))
