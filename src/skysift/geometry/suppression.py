"""Keeping one box per object.

A candidate goes if a better one overlaps it, whether or not that one stays. The rule is local, so
the outcome does not depend on the order of the candidates or on anything far away.
"""

import numpy as np

from skysift.arrays import Flags
from skysift.geometry.boxes import corners_of
from skysift.geometry.candidates import Candidates
from skysift.geometry.overlap import areas_of, shared_areas, touching_pairs

SAME_CLASS_IOU = 0.3
ANY_CLASS_IOU = 0.7
"""Two classes on one box are one object; a ship in a harbour, or a pitch in a track, is two."""

FRAGMENT_SHARE = 0.7
"""A partly seen box goes if this much of it lies in a better box of its class."""

_NEARLY_AS_GOOD = 0.85
_PARTIAL_HANDICAP = 0.75
_PAIRS_AT_ONCE = 8192


def survivors(
    candidates: Candidates, among: Flags | None = None, solid: Flags | None = None
) -> Flags:
    """(N,) whether each candidate stays. Those not `among` the judged only compete.

    A box of its own class within a `solid` one is a part of it, even if it scores a little higher.
    """
    stays = np.ones(len(candidates), bool) if among is None else among.copy()
    boxes, labels, partial = candidates.boxes, candidates.labels, candidates.partial
    merit = candidates.scores * np.where(partial, _PARTIAL_HANDICAP, 1)
    rank = np.empty(len(boxes), int)
    rank[np.lexsort((labels, *boxes.T[::-1], -merit))] = np.arange(len(boxes))
    corners = corners_of(boxes)
    areas = areas_of(corners)

    better, worse, at_most = touching_pairs(corners, corners)
    same = labels[better] == labels[worse]
    limit = np.where(same, SAME_CLASS_IOU, ANY_CLASS_IOU)
    needed = limit / (1 + limit) * (areas[better] + areas[worse])
    holds = same & (False if solid is None else solid[better])
    needed = np.where(
        holds | (same & partial[worse]), np.minimum(needed, FRAGMENT_SHARE * areas[worse]), needed
    )
    # Only so small a part cannot also suppress the whole.
    wins = holds & (areas[worse] < SAME_CLASS_IOU * areas[better])
    wins &= merit[better] >= _NEARLY_AS_GOOD * merit[worse]
    wins |= rank[better] < rank[worse]
    at_most = np.minimum(at_most, np.minimum(areas[better], areas[worse]))
    pairs = np.flatnonzero(stays[worse] & wins & (at_most > needed))

    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        some = pairs[start : start + _PAIRS_AT_ONCE]
        shared = shared_areas(corners[better[some]], corners[worse[some]])
        stays[worse[some][shared > needed[some]]] = False
    return stays
