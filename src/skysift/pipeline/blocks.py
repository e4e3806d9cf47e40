"""The unit of work: one block of one level, from pixels to candidates.

A block keeps the candidates whose cells lie in it or just beside it. Neighbouring blocks may
disagree on which cell sees an object best, so both keep it, and joining drops one.
"""

from dataclasses import dataclass, replace

import numpy as np

from skysift.arrays import Array, Flags, Floats, Pixels
from skysift.geometry.boxes import corners_of, envelopes_of, points_in, upright
from skysift.geometry.candidates import Candidates
from skysift.pipeline.looks import Look, looks_at
from skysift.pipeline.screening import CELL, Ground, ground_of
from skysift.pipeline.search import Block, Search
from skysift.scenes.gdal import set_up
from skysift.scenes.scene import LEVEL_STEP

_OUTLINE = np.array([(x, y) for x in (-0.5, 0, 0.5) for y in (-0.5, 0, 0.5) if x or y])
_AROUND = np.array([(0, 0), (-2, -2), (-2, 2), (2, -2), (2, 2)])


@dataclass(frozen=True)
class Outcome:
    """A block's candidates in level-0 pixels, and the `Ground` of its cells."""

    block: Block
    candidates: Candidates
    ground: Array


@set_up()
def search_block(search: Search, block: Block) -> Outcome:
    ground = ground_of(search, block)
    marked, parts = ground == Ground.SEARCHED, []
    for look in looks_at(search, block, marked) if marked.any() else ():
        parts.append(_candidates(search, block, look))
        for core in look.cores:  # A region takes in unmarked cells too.
            searched = ground[core.reduced(CELL).within(block.window.reduced(CELL))]
            searched[searched == Ground.SCREENED_OUT] = Ground.SEARCHED
    return Outcome(block, Candidates.joined(parts), ground)


def _candidates(search: Search, block: Block, look: Look) -> Candidates:
    found, cells = search.networks.detect(look.pixels, search.thresholds, look.pages)
    if not len(found):
        return found
    windows, places = np.array(look.windows), np.array(look.places)

    pairs = zip(look.cores, look.windows, strict=True)
    own = np.array([core.grown(CELL // 2) & window for core, window in pairs])
    shifts = windows[:, :2] - places[:, :2]
    if look.shrunk != 1:  # The centre of the last cell may lie off the image.
        cells = np.minimum(cells, places[0, 2:] - 1)
    at = cells[:, None] * look.shrunk + shifts
    rows, regions = np.nonzero(((at >= own[:, :2]) & (at < own[:, 2:])).all(axis=2))
    found = found[rows]

    factor = LEVEL_STEP**block.level
    unturned = np.array([entry.unturned for entry in search.card.classes])[found.labels]
    boxes = np.where(unturned[:, None], upright(found.boxes), found.boxes)
    on_no_data = _on_no_data(look.pixels, boxes, places[regions])
    boxes[:, :4] *= look.shrunk
    boxes[:, :2] += shifts[regions]
    bounds, seen = envelopes_of(corners_of(boxes)), windows[regions]
    extent = np.array(search.scene.extent()) / factor
    outward = np.array([-1, -1, 1, 1])
    partial = (((bounds - seen) * outward > -1) & ((extent - seen) * outward > 0)).any(axis=1)
    cut = ((bounds - extent) * outward > -1).any(axis=1) | on_no_data.any(axis=1)
    boxes[:, :4] *= factor

    shortest, longest = search.band(block.level)
    length = boxes[:, 2:4].max(axis=1)
    kept = (length >= shortest) & (length <= longest) & search.classes_at(block.level)[found.labels]
    kept &= ~on_no_data.all(axis=1)
    return replace(found, boxes=boxes, partial=partial, cut=cut)[kept]


def _on_no_data(pixels: Pixels, boxes: Floats, places: Array) -> Flags:
    """(N, 9) for each box's centre and points on its outline: is it black all around there?"""
    reach = boxes + [0, 0, 8, 8, 0]
    points = np.concatenate([boxes[:, None, :2], points_in(reach, _OUTLINE)], axis=1)
    probes = points.astype(int)[:, :, None] + _AROUND
    probes = np.clip(probes, places[:, None, None, :2], places[:, None, None, 2:] - 1)
    return np.asarray(~pixels[probes[..., 1], probes[..., 0]].any(axis=(2, 3)))
