"""How much detections and truths overlap, measured as a protocol asks."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import shapely

from skysift.arrays import Flags, Floats, Ints
from skysift.geometry.boxes import corners_of_envelopes, envelopes_of
from skysift.geometry.overlap import areas_of, shared_areas

Protocol = Literal["dota", "voc", "coco"]
SLACK = 1e-9
"""Keeps an overlap that is exactly at a threshold from falling either way by rounding."""

_MOST_SKEW_PX = 0.05  # Rounded corners still make a rectangle.
_PAIRS_AT_ONCE = 4096


@dataclass(frozen=True)
class Pairs:
    """N pairs of a detection and a truth."""

    ours: Ints
    theirs: Ints
    iou: Floats
    share_of_ours: Floats
    """How much of the detection lies in the truth."""
    share_of_theirs: Floats

    @staticmethod
    def measured(
        corners: Floats, true_corners: Floats, ours: Ints, theirs: Ints, protocol: Protocol
    ) -> Pairs:
        """`dota` compares the polygons, and the others their upright envelopes."""
        if protocol != "dota":
            corners = corners_of_envelopes(envelopes_of(corners))
            true_corners = corners_of_envelopes(envelopes_of(true_corners))
        batches = np.array_split(np.arange(len(ours)), len(ours) // _PAIRS_AT_ONCE + 1)
        shared = np.concatenate(
            [_shared(corners[ours[rows]], true_corners[theirs[rows]]) for rows in batches]
        )
        areas = areas_of(corners)[ours], areas_of(true_corners)[theirs]
        wholes = (areas[0] + areas[1] - shared, *areas)
        return Pairs(ours, theirs, *(shared / np.maximum(whole, 1e-12) for whole in wholes))

    def __getitem__(self, rows: Ints | Flags) -> Pairs:
        return Pairs(*(column[rows] for column in vars(self).values()))


def _shared(first: Floats, second: Floats) -> Floats:
    shared = shared_areas(first, second)
    # Other tools detect any quadrilateral, for which the quick way does not hold.
    skew = abs(first[:, 0] - first[:, 1] + first[:, 2] - first[:, 3])
    if (general := np.maximum(*skew.T) > _MOST_SKEW_PX).any():
        shapes = (shapely.make_valid(shapely.polygons(side[general])) for side in (first, second))
        shared[general] = shapely.area(shapely.intersection(*shapes))
    return shared
