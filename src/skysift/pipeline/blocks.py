"""The unit of work: one block of one level, from pixels to candidates.

A block keeps the candidates whose cells lie in it or just beside it. Neighbouring blocks may
disagree on which cell sees an object best, so both keep it, and joining drops one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from skysift.arrays import Array, Floats
from skysift.geometry.boxes import corners_of, envelopes_of, overhangs, upright
from skysift.geometry.candidates import Candidates
from skysift.pipeline.close_calls import first_thresholds, looks_twice, marks_on, sifted
from skysift.pipeline.edges import are_cut, on_no_data
from skysift.pipeline.looks import Look, cheapest_look, looks_at
from skysift.pipeline.rechecking import rechecked, with_doubts
from skysift.pipeline.screening import CELL, Ground, ground_of
from skysift.pipeline.search import Block, Search
from skysift.scenes.gdal import set_up, size_cache
from skysift.scenes.scene import LEVEL_STEP


@dataclass(frozen=True)
class Outcome:
    """A block's candidates in level-0 pixels, and the `Ground` of its cells."""

    block: Block
    candidates: Candidates
    ground: Array


@set_up()
def search_block(search: Search, block: Block) -> Outcome:
    size_cache(small=search.scene.reads_tiles_once)
    ground = ground_of(search, block)
    parts, asked, search = [], search, with_doubts(search)
    for look in looks_at(search, block, ground):
        if look.regions is None:  # One window takes in unmarked cells too.
            parts.append(_candidates(search, block, look, search.thresholds))
            searched = ground[look.core.reduced(CELL).within(block.window.reduced(CELL))]
            searched[searched == Ground.SCREENED_OUT] = Ground.SEARCHED
        elif looks_twice(search, block):
            parts += _with_second_look(search, block, look, ground.shape)
        else:
            parts.append(_candidates(search, block, look, search.thresholds))
    return Outcome(block, rechecked(asked, block.level, Candidates.joined(parts)), ground)


def _with_second_look(
    search: Search, block: Block, look: Look, shape: tuple[int, ...]
) -> Iterator[Candidates]:
    found = _candidates(search, block, look, first_thresholds(search))
    standing, close_calls = sifted(search, found)
    yield standing
    if len(close_calls):
        again = cheapest_look(search, block, marks_on(close_calls, block, shape), None)
        yield _candidates(search, block, again, search.thresholds)


def _candidates(search: Search, block: Block, look: Look, thresholds: Floats) -> Candidates:
    found, cells = search.networks.detect(look.pixels, thresholds, look.pages)
    if not len(found):
        return found
    windows, places = np.array(look.windows), np.array(look.places)
    shifts, own = windows[:, :2] - places[:, :2], look.core.grown(CELL // 2)
    if look.shrunk != 1:  # The centre of the last cell may lie off the image.
        cells = np.minimum(cells, places[0, 2:] - 1)
    if look.regions is None or look.answers is None:
        regions, kept, own = np.zeros(len(found), int), True, own & look.windows[0]
    else:
        x, y = (cells // (CELL // 2)).astype(int).T
        regions = look.regions[y // 2, x // 2]
        kept = look.answers[y, x] & (regions >= 0)
        own &= search.scene.extent(block.level).snapped(CELL)
    at = cells * look.shrunk + shifts[regions]
    kept &= ((at >= own[:2]) & (at < own[2:])).all(axis=1)
    found, regions = found[kept], regions[kept]

    factor = LEVEL_STEP**block.level
    unturned = np.array([entry.unturned for entry in search.card.classes])[found.labels]
    boxes = np.where(unturned[:, None], upright(found.boxes), found.boxes)
    black = on_no_data(look, boxes, regions)
    boxes[:, :4] *= look.shrunk
    boxes[:, :2] += shifts[regions]
    bounds, seen = envelopes_of(corners_of(boxes)), windows[regions]
    extent = np.array(search.scene.extent()) / factor
    partial = ((overhangs(bounds, seen) > -1) & (overhangs(extent, seen) > 0)).any(axis=1)
    cut = are_cut(bounds, extent, black)
    boxes[:, :4] *= factor

    shortest, longest = search.band(block.level)
    length = boxes[:, 2:4].max(axis=1)
    wanted = search.classes_at(block.level)[found.labels]
    wanted &= (length >= shortest) & (length <= longest)
    wanted &= ~black.all(axis=1)
    return replace(found, boxes=boxes, partial=partial, cut=cut)[wanted]
