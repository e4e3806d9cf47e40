"""Scoring saliency maps, image by image.

The truth is the union of the labelled boxes. Where a metric is about fixations, the objects'
centres stand for them. A map is taken as the screener gives it, and is not rescaled to 0-1.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skysift.arrays import Flags, Floats, Ints
from skysift.metrics.precision import f_score

BETA_SQUARED = 0.3
THRESHOLDS = np.linspace(0, 1, 256)


class Sample(NamedTuple):
    """One image's map and its truth."""

    saliency: Floats
    """(H, W), NaN on ground that is not scored."""
    truth: Flags
    """(H, W)"""
    centres: Floats
    """(N, 2) x and y, as shares of the width and the height."""


@dataclass(frozen=True)
class SaliencyScores:
    """Means over the images that hold objects; for `mae`, over all."""

    precision: Floats
    """At each of `THRESHOLDS`."""
    recall: Floats
    max_f_beta: float
    mae: float
    nss: float
    sim: float
    cc: float
    auc_judd: float
    shuffled_auc: float | None
    """None if only one image holds objects."""


def score_saliency(samples: Iterable[Sample], centres: Sequence[Floats]) -> SaliencyScores | None:
    """`centres` are those of each sample, so that maps can come one at a time.

    None if no object lies on ground that is scored.
    """
    everywhere = np.concatenate(centres)
    owners = np.repeat(np.arange(len(centres)), [len(some) for some in centres])
    figures: defaultdict[str, list[float]] = defaultdict(list)
    curves, shuffled = [], []
    for number, (saliency, whole_truth, own) in enumerate(samples):
        scored = ~np.isnan(saliency)
        values, truth = saliency[scored].astype(float), whole_truth[scored]
        if len(values):
            figures["mae"].append(abs(values - truth).mean())
        fixations = _places(own, scored)
        if not (len(fixations) and truth.any()):
            continue
        fixated = saliency.ravel()[fixations]
        scored.ravel()[fixations] = False
        curves.append(precision_and_recall(values, truth))
        figures["nss"].append(nss(values, fixated))
        figures["sim"].append(sim(values, truth))
        figures["cc"].append(cc(values, truth))
        figures["auc_judd"].append(auc_judd(fixated, saliency[scored]))
        elsewhere = _places(everywhere[owners != number], ~np.isnan(saliency))
        if len(elsewhere):
            shuffled.append(auc(fixated, saliency.ravel()[elsewhere]))
    if not curves:
        return None
    precision, recall = np.mean(curves, axis=0)
    return SaliencyScores(
        precision,
        recall,
        max_f_beta=float(f_score(precision, recall, BETA_SQUARED).max()),
        **{name: float(np.mean(values)) for name, values in figures.items()},
        shuffled_auc=float(np.mean(shuffled)) if shuffled else None,
    )


def precision_and_recall(values: Floats, truth: Flags) -> tuple[Floats, Floats]:
    """Of the pixels that reach each of `THRESHOLDS`."""
    marked, right = _reaching(values, THRESHOLDS), _reaching(values[truth], THRESHOLDS)
    return right / np.maximum(marked, 1), right / truth.sum()


def nss(values: Floats, fixated: Floats) -> float:
    """Normalised scanpath saliency: how many deviations the fixations lie above the mean."""
    return float((fixated.mean(dtype=float) - values.mean()) / max(values.std(), 1e-7))


def sim(values: Floats, truth: Flags) -> float:
    """What the two share, each taken as a distribution."""
    return float(np.minimum(values / max(float(values.sum()), 1e-30), truth / truth.sum()).sum())


def cc(values: Floats, truth: Flags) -> float:
    """Pearson's correlation; 0 if either is flat."""
    covariance = np.mean((values - values.mean()) * (truth - truth.mean()))
    return float(covariance / max(values.std() * truth.std(), 1e-12))


def auc_judd(fixated: Floats, others: Floats) -> float:
    """The area under the ROC curve, with a threshold at each fixation's value."""
    thresholds = np.unique(fixated)
    hits, alarms = (
        np.concatenate([[1], _reaching(some, thresholds) / max(len(some), 1), [0]])
        for some in (fixated, others)
    )
    return float(-np.trapezoid(hits, alarms))


def auc(fixated: Floats, others: Floats) -> float:
    """How often a fixation's value is above another's, with a tie as half."""
    others = np.sort(others)
    below = np.searchsorted(others, fixated, "left") + np.searchsorted(others, fixated, "right")
    return float(below.mean() / 2 / len(others))


def _reaching(values: Floats, thresholds: Floats) -> Ints:
    return len(values) - np.searchsorted(np.sort(values), thresholds)


def _places(centres: Floats, scored: Flags) -> Ints:
    """The flat indices of the centres that fall on scored pixels."""
    height, width = scored.shape
    on_image = ((centres >= 0) & (centres < 1)).all(axis=1)
    columns, rows = (centres[on_image] * [width, height]).astype(int).T
    return np.asarray((rows * width + columns)[scored[rows, columns]])
