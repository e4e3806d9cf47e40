"""Precision against recall for one class, and what follows from that curve."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skysift.arrays import Floats
from skysift.metrics.matching import Matches, Protocol, Truths

LEAST_SCORE = 0.03
"""A model is searched down to this score, to draw the whole curve."""


@dataclass(frozen=True)
class Curve:
    """Precision and recall with the threshold at each detection's score, from the highest."""

    scores: Floats
    precision: Floats
    recall: Floats
    truths: int

    def average_precision(self, protocol: Protocol) -> float:
        """The mean at 11 recalls for `dota` and 101 for `coco`; the curve's area for `voc`."""
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        if protocol == "voc":
            return float(np.diff(self.recall, prepend=0) @ envelope)
        # Spelt as in the reference tools: DOTA's 0.3 is a hair above three tenths.
        recalls = np.arange(0.0, 1.1, 0.1) if protocol == "dota" else np.linspace(0, 1, 101)
        reached = np.searchsorted(self.recall, recalls)
        return float(np.append(envelope, 0)[reached].mean())

    @property
    def max_recall(self) -> float:
        return float(self.recall.max(initial=0))

    def at(self, thresholds: Floats) -> tuple[Floats, Floats]:
        """Precision and recall of the detections that reach each threshold."""
        reached = np.searchsorted(-self.scores, -thresholds, side="right")
        return np.append(0, self.precision)[reached], np.append(0, self.recall)[reached]

    def f1_at(self, thresholds: Floats) -> Floats:
        return f_score(*self.at(thresholds))


def f_score(precision: Floats | float, recall: Floats | float, beta_squared: float = 1) -> Floats:
    weighted = np.maximum(beta_squared * precision + recall, 1e-12)
    return np.asarray((1 + beta_squared) * precision * recall / weighted)


def mean_average_precision(curves: Sequence[Curve], protocol: Protocol) -> float:
    """Over the classes that have truths."""
    return float(np.mean([c.average_precision(protocol) for c in curves if c.truths] or 0))


def curve_of(matches: Sequence[Matches], truths: Sequence[Truths], labels: Sequence[int]) -> Curve:
    """The curve over all images, for one class or for several pooled."""
    ours = np.isin(np.concatenate([image.labels for image in matches]), labels)
    ours &= np.concatenate([image.counted for image in matches])
    scores = np.concatenate([image.scores for image in matches])[ours]
    order = np.argsort(-scores, kind="stable")
    hits = np.cumsum(np.concatenate([image.truths for image in matches])[ours][order] >= 0)
    wanted = np.concatenate([image.labels[~image.ignored] for image in truths])
    count = int(np.isin(wanted, labels).sum())
    return Curve(scores[order], hits / np.arange(1, len(hits) + 1), hits / max(count, 1), count)
