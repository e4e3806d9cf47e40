"""Matching detections to truths, as the DOTA and VOC reference tools do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from skysift.arrays import Flags, Floats, Ints
from skysift.formats.labels.dataset import LabelledImage
from skysift.geometry.boxes import corners_of_envelopes, envelopes_of
from skysift.geometry.overlap import iou, touching_pairs
from skysift.names import numbers_of

Protocol = Literal["dota", "voc"]


@dataclass(frozen=True)
class Truths:
    """One image's N labelled objects."""

    corners: Floats
    labels: Ints
    ignored: Flags

    @classmethod
    def of(cls, image: LabelledImage, classes: Sequence[str]) -> Self:
        return cls(image.corners_px, numbers_of(image.names, classes), image.ignored)


@dataclass(frozen=True)
class Matches:
    """How each of one image's N detections fared."""

    labels: Ints
    scores: Floats
    truths: Ints
    """The truth that the detection found, or -1."""
    counted: Flags
    """False for a detection on an ignored truth, which is neither right nor wrong."""


def match(
    corners: Floats,
    labels: Ints,
    scores: Floats,
    truths: Truths,
    protocol: Protocol,
    least_iou: float = 0.5,
) -> Matches:
    """Best score first, each detection takes the truth it overlaps most; if taken, it is false."""
    true_corners = truths.corners
    if protocol == "voc":
        corners = corners_of_envelopes(envelopes_of(corners))
        true_corners = corners_of_envelopes(envelopes_of(true_corners))
    ours, theirs, _ = touching_pairs(corners, true_corners)
    alike = labels[ours] == truths.labels[theirs]
    ours, theirs = ours[alike], theirs[alike]
    overlap = iou(corners[ours], true_corners[theirs])
    close = np.flatnonzero(overlap > least_iou + 1e-9)
    close = close[np.lexsort((theirs[close], -overlap[close]))]
    claimants, first = np.unique(ours[close], return_index=True)
    claimed = theirs[close][first]

    counted = np.ones(len(scores), bool)
    counted[claimants[truths.ignored[claimed]]] = False
    queue = np.argsort(-scores[claimants], kind="stable")
    winners = queue[np.unique(claimed[queue], return_index=True)[1]]
    found = np.full(len(scores), -1)
    found[claimants[winners]] = claimed[winners]
    return Matches(labels, scores, np.where(counted, found, -1), counted)
