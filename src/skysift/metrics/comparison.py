"""A whole dataset's detections beside its truths, as columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skysift.arrays import Flags, Floats, Ints
from skysift.formats.labels.dataset import Dataset
from skysift.geometry.overlap import touching_pairs
from skysift.metrics.matching import Matches, Truths, match_pairs
from skysift.metrics.pairs import Pairs, Protocol
from skysift.metrics.precision import Curve, curve_of
from skysift.names import numbers_of

COCO_IOUS = tuple(percent / 100 for percent in range(50, 100, 5))


@dataclass(frozen=True)
class Labelled(Truths):
    """The N truths of all images."""

    images: Ints
    fronted: Flags

    @staticmethod
    def across(dataset: Dataset) -> Labelled:
        images = dataset.images
        return Labelled(
            dataset.corners_px,
            numbers_of(dataset.names, dataset.classes),
            np.concatenate([image.ignored for image in images]),
            np.repeat(np.arange(len(images)), [len(image.names) for image in images]),
            np.concatenate([image.fronted for image in images]),
        )


@dataclass(frozen=True)
class Detected:
    """The N detections of all images, each in its own image's pixels."""

    corners: Floats
    labels: Ints
    scores: Floats
    images: Ints
    fronted: Flags

    def __getitem__(self, rows: Ints | Flags) -> Detected:
        return Detected(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class Comparison:
    """Detections, truths, and every pair of them that touches."""

    classes: Sequence[str]
    protocol: Protocol
    found: Detected
    truths: Labelled
    alike: Pairs
    """The pairs of one class."""
    unlike: Pairs

    @staticmethod
    def of(
        classes: Sequence[str], protocol: Protocol, found: Detected, truths: Labelled
    ) -> Comparison:
        # Laid out in a row, all images share one spatial index.
        low, high = truths.corners.min(), truths.corners.max()
        laid_out = (
            np.clip(side.corners, low, high) + side.images[:, None, None] * [high - low + 1, 0]
            for side in (found, truths)
        )
        ours, theirs, _ = touching_pairs(*laid_out)
        pairs = Pairs.measured(found.corners, truths.corners, ours, theirs, protocol)
        alike = found.labels[ours] == truths.labels[theirs]
        return Comparison(classes, protocol, found, truths, pairs[alike], pairs[~alike])

    def matches(self, least_iou: float = 0.5) -> Matches:
        labels, scores = self.found.labels, self.found.scores
        return match_pairs(self.alike, labels, scores, self.truths, self.protocol, least_iou)

    def curves(self, least_iou: float = 0.5) -> dict[str, Curve]:
        """For each class that has truths."""
        matches = self.matches(least_iou)
        curves = (curve_of([matches], [self.truths], [n]) for n in range(len(self.classes)))
        return {name: one for name, one in zip(self.classes, curves, strict=True) if one.truths}

    def average_precisions(self) -> dict[float, dict[str, float]]:
        """Per class, at each IoU that the protocol takes the mean over."""
        return {
            iou: {
                n: curve.average_precision(self.protocol) for n, curve in self.curves(iou).items()
            }
            for iou in (COCO_IOUS if self.protocol == "coco" else [0.5])
        }
