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
from skysift.models.card import BROAD_PX
from skysift.pipeline.screening import CELL
from skysift.pipeline.search import Block, Search

_BELOW, _ABOVE = 0.15, 0.1
_LEAST_DOUBTED = 0.15  # Lower scores are many, and stay wrong on a second look.
_LEAST_IF_NARROW = 0.1  # The small ones of a broad class lose far more in the first look.
_MIDDLE = 0.4  # Of a box's sides.


def looks_twice(search: Search, block: Block) -> bool:
    return block.level == 0 and search.screened and search.area is None


def may_sketch(search: Search, block: Block) -> bool:
    """Whether the first look can come from the overview."""
    broad = all(search.card.classes[number].broad for number in search.classes)
    return broad and search.scene.uses_overviews and looks_twice(search, block)


def first_thresholds(search: Search) -> Floats:
    """(classes,) Low enough for a first look to give every close call."""
    return np.minimum(search.thresholds, np.where(_doubted(search), _LEAST_IF_NARROW, 1))


def _doubted(search: Search) -> Flags:
    entries = enumerate(search.card.classes)
    return np.array([entry.broad and number in search.classes for number, entry in entries])


def sifted(search: Search, found: Candidates) -> tuple[Candidates, Candidates]:
    """The candidates that stand, and the close calls that are not just the rim of a sure one."""
    asked, doubted = search.thresholds[found.labels], _doubted(search)[found.labels]
    usual = np.array([entry.threshold for entry in search.card.classes])[found.labels]
    narrow = found.boxes[:, 2:4].min(axis=1) < BROAD_PX
    least = np.where(narrow, _LEAST_IF_NARROW, np.maximum(asked - _BELOW, _LEAST_DOUBTED))
    certain = doubted & (found.scores >= np.maximum(asked, usual) + _ABOVE)
    close = doubted & (found.scores >= least) & ~certain
    centres = found.boxes[:, :2] @ [1, 1j]
    gaps = abs(centres[close, None] - centres[certain])
    within = gaps < _MIDDLE * found.boxes[certain, 2:4].min(axis=1)
    within &= found.labels[close, None] == found.labels[certain]
    standing = ~close & (found.scores >= asked)
    return found[standing], found[np.flatnonzero(close)[~within.any(axis=1)]]


def marks_on(found: Candidates, block: Block, shape: tuple[int, ...]) -> Flags:
    """The cells of a level-0 block that lie under the middles of the boxes, or nearest to them."""
    bounds = envelopes_of(corners_of(found.boxes * [1, 1, _MIDDLE, _MIDDLE, 1]))
    cells = (bounds.reshape(-1, 2, 2) - block.window[:2]) // CELL
    marked = np.zeros(shape, bool)
    for (left, top), (right, bottom) in cells.clip(0, np.subtract(shape[::-1], 1)).astype(int):
        marked[top : bottom + 1, left : right + 1] = True
    return marked
