"""Matching detections to truths, as the DOTA, VOC and COCO reference tools do."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Self

import numpy as np

from skysift.arrays import Flags, Floats, Ints
from skysift.formats.labels.dataset import LabelledImage
from skysift.geometry.overlap import touching_pairs
from skysift.metrics.pairs import SLACK, Pairs
from skysift.metrics.pairs import Protocol as Protocol
from skysift.names import numbers_of


@dataclass(frozen=True)
class Truths:
    """N labelled objects."""

    corners: Floats
    labels: Ints
    ignored: Flags

    @classmethod
    def of(cls, image: LabelledImage, classes: Sequence[str]) -> Self:
        return cls(image.corners_px, numbers_of(image.names, classes), image.ignored)


@dataclass(frozen=True)
class Matches:
    """How each of N detections fared."""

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
    """Match one image's detections to its truths."""
    ours, theirs, _ = touching_pairs(corners, truths.corners)
    alike = labels[ours] == truths.labels[theirs]
    pairs = Pairs.measured(corners, truths.corners, ours[alike], theirs[alike], protocol)
    return match_pairs(pairs, labels, scores, truths, protocol, least_iou)


def match_pairs(
    pairs: Pairs,
    labels: Ints,
    scores: Floats,
    truths: Truths,
    protocol: Protocol,
    least_iou: float = 0.5,
) -> Matches:
    """The same, given the pairs of one class that touch. They may span many images."""
    found, counted = np.full(len(scores), -1), np.ones(len(scores), bool)
    if protocol == "coco":
        # An ignored truth is a crowd: it excuses whatever lies in it and found nothing else.
        crowd = truths.ignored[pairs.theirs]
        counted[pairs.ours[crowd & (pairs.share_of_ours >= least_iou - SLACK)]] = False
        taken = best_free(pairs[~crowd & (pairs.iou >= least_iou - SLACK)], scores)
        found[taken.ours], counted[taken.ours] = taken.theirs, True
        return Matches(labels, scores, found, counted)

    # Best score first, each detection takes the truth it overlaps most; if taken, it is false.
    close = pairs[pairs.iou > least_iou + SLACK]
    close = close[np.lexsort((close.theirs, -close.iou))]
    claimants, first = np.unique(close.ours, return_index=True)
    claimed = close.theirs[first]
    counted[claimants[truths.ignored[claimed]]] = False
    queue = np.argsort(-scores[claimants], kind="stable")
    winners = queue[np.unique(claimed[queue], return_index=True)[1]]
    found[claimants[winners]] = claimed[winners]
    return Matches(labels, scores, np.where(counted, found, -1), counted)


def best_free(pairs: Pairs, scores: Floats) -> Pairs:
    """Best score first, each detection takes the truth it overlaps most among those still free."""
    pairs = pairs[np.lexsort((-pairs.theirs, -pairs.iou, pairs.ours, -scores[pairs.ours]))]
    rows: dict[int, int] = {}
    served = -1
    # Each choice depends on all before it, so this cannot be done on whole arrays.
    for row, ours, theirs in zip(count(), pairs.ours.tolist(), pairs.theirs.tolist()):
        if ours != served and theirs not in rows:
            rows[theirs], served = row, ours
    return pairs[np.array(list(rows.values()), int)]
