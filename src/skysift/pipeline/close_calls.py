"""Which candidates need a second look.

A broad object is known by its own shape, so it is first shown with no more context than its marks.
That moves scores a little, which matters only near the threshold. Those few are looked at again,
with all of their context. Nor does its shape need the finest detail, so the first look can be made
from the overview that the screener has read, and most of the scene is never decoded.
"""

import numpy as np

from skysift.arrays import Flags, Floats
from skysift.geometry.boxes import corners_of, envelopes_of
from skysift.geometry.candidates import Candidates
from skysift.pipeline.screening import CELL
from skysift.pipeline.search import Block, Search

_BELOW, _ABOVE = 0.15, 0.1
_LEAST_DOUBTED = 0.15  # Lower scores are many, and stay wrong on a second look.
_MIDDLE = 0.4  # Of a box's sides.


def looks_twice(search: Search, block: Block) -> bool:
    return block.level == 0 and search.screened and search.area is None


def may_sketch(search: Search, block: Block) -> bool:
    """Whether the first look can come from the overview."""
    broad = all(search.card.classes[number].broad for number in search.classes)
    return broad and search.scene.uses_overviews and looks_twice(search, block)


def doubted_scores(search: Search) -> tuple[Floats, Floats]:
    """(classes,) twice: a close call scores at least the first, and less than the second."""
    least, sure = np.full((2, len(search.thresholds)), np.inf)
    for number in search.classes:
        if (entry := search.card.classes[number]).broad:
            least[number] = max(search.thresholds[number] - _BELOW, _LEAST_DOUBTED)
            sure[number] = max(search.thresholds[number], entry.threshold) + _ABOVE
    return least, sure


def sifted(found: Candidates, least: Floats, sure: Floats) -> tuple[Candidates, Candidates]:
    """The candidates that stand, and the close calls that are not just the rim of a sure one."""
    certain = found.scores >= sure[found.labels]
    close = (found.scores >= least[found.labels]) & ~certain
    centres = found.boxes[:, :2] @ [1, 1j]
    gaps = abs(centres[close, None] - centres[certain])
    within = gaps < _MIDDLE * found.boxes[certain, 2:4].min(axis=1)
    within &= found.labels[close, None] == found.labels[certain]
    return found[~close], found[np.flatnonzero(close)[~within.any(axis=1)]]


def marks_on(found: Candidates, block: Block, shape: tuple[int, ...]) -> Flags:
    """The cells of a level-0 block that lie under the middles of the boxes, or nearest to them."""
    bounds = envelopes_of(corners_of(found.boxes * [1, 1, _MIDDLE, _MIDDLE, 1]))
    cells = (bounds.reshape(-1, 2, 2) - block.window[:2]) // CELL
    marked = np.zeros(shape, bool)
    for (left, top), (right, bottom) in cells.clip(0, np.subtract(shape[::-1], 1)).astype(int):
        marked[top : bottom + 1, left : right + 1] = True
    return marked
