"""What became of each truth and each detection at one threshold, and the figures that follow."""

from dataclasses import dataclass

import numpy as np

from skysift.arrays import Flags, Floats, Ints
from skysift.geometry.boxes import boxes_of
from skysift.metrics.comparison import Comparison
from skysift.metrics.matching import best_free
from skysift.metrics.pairs import SLACK
from skysift.metrics.precision import f_score

RATES = ("detected", "missed", "wrong_class", "false_alarm")
LOCALISATIONS = ("correct", "inside", "around", "other_overlap", "no_overlap")
GOOD_HEADING_DEG = 15

_NEARLY_ALL = 0.95  # A box in another may poke a corner out.


@dataclass(frozen=True)
class Figures:
    """Of one class or of all. Shares are from 0 to 1, and None where there is nothing to judge."""

    detections: int
    precision: float
    recall: float
    f1: float
    mean_iou: float | None
    """Of the true detections."""
    rates: dict[str, float]
    """Shares of the truths and the false alarms together, so they sum to 1."""
    localisation: dict[str, float]
    """Shares of the detections, by how they lie on the truths of their class."""
    heading_error_deg: float | None
    """The median, over true detections whose label has a front."""
    heading_within_15_deg: float | None


@dataclass(frozen=True)
class Outcomes:
    """For each of the comparison's N detections, at an IoU of 0.5."""

    comparison: Comparison
    counted: Flags
    hit: Ints
    """The truth that it found, or -1."""
    mistaken: Ints
    """The truth, otherwise missed, that it found under the wrong class, or -1."""
    iou: Floats
    localisation: Ints
    """Its place in `LOCALISATIONS`."""
    heading_error_deg: Floats

    @staticmethod
    def of(comparison: Comparison) -> Outcomes:
        found, truths, matches = comparison.found, comparison.truths, comparison.matches()
        alike, unlike, count = comparison.alike, comparison.unlike, len(found.scores)
        least = 0.5 - SLACK if comparison.protocol == "coco" else 0.5 + SLACK

        false = matches.counted & (matches.truths < 0)
        unfound = ~truths.ignored & ~_among(len(truths.labels), matches.truths)
        confused = unlike[(unlike.iou > least) & false[unlike.ours] & unfound[unlike.theirs]]
        confused = best_free(confused, found.scores)
        mistaken = np.full(count, -1)
        mistaken[confused.ours] = confused.theirs

        true = alike[matches.truths[alike.ours] == alike.theirs]
        iou, heading_error_deg = np.full((2, count), np.nan)
        iou[true.ours] = true.iou
        faced = true[found.fronted[true.ours] & truths.fronted[true.theirs]]
        turn = boxes_of(found.corners[faced.ours]) - boxes_of(truths.corners[faced.theirs])
        heading_error_deg[faced.ours] = abs((np.degrees(turn[:, 4]) + 180) % 360 - 180)

        kinds = (
            alike.iou > least,
            alike.share_of_ours >= _NEARLY_ALL,
            alike.share_of_theirs >= _NEARLY_ALL,
            alike.iou > SLACK,
        )
        localisation = np.select([_among(count, alike.ours[k]) for k in kinds], range(4), 4)
        return Outcomes(
            comparison, matches.counted, matches.truths, mistaken, iou, localisation,
            heading_error_deg,
        )  # fmt: skip

    @property
    def false_alarms(self) -> Flags:
        return self.counted & (self.hit < 0) & (self.mistaken < 0)

    @property
    def misses(self) -> Flags:
        """For each truth."""
        ignored = self.comparison.truths.ignored
        return ~ignored & ~_among(len(ignored), np.maximum(self.hit, self.mistaken))

    @property
    def confusion(self) -> Ints:
        """Counts by true class (rows) and detected class. The last row and column are for none."""
        ours, theirs = self.comparison.found.labels, self.comparison.truths.labels
        counts = np.zeros((len(self.comparison.classes) + 1,) * 2, int)
        truth = np.maximum(self.hit, self.mistaken)
        rows = np.append(theirs, -1)[truth]
        np.add.at(counts, (rows[self.counted], ours[self.counted]), 1)
        np.add.at(counts[:, -1], theirs[self.misses], 1)
        return counts

    def figures(self) -> tuple[Figures, dict[str, Figures]]:
        """Of all classes pooled, and of each."""
        classes, confusion = self.comparison.classes, self.confusion
        each = {name: self._figures([number], confusion) for number, name in enumerate(classes)}
        return self._figures(list(range(len(classes))), confusion), each

    def _figures(self, numbers: list[int], confusion: Ints) -> Figures:
        ours = self.counted & np.isin(self.comparison.found.labels, numbers)
        detections, truths = int(ours.sum()), int(confusion[numbers].sum())
        hits, missed = int(confusion[numbers, numbers].sum()), int(confusion[numbers, -1].sum())
        counts = (hits, missed, truths - hits - missed, int(confusion[-1, numbers].sum()))
        precision, recall = hits / max(detections, 1), hits / max(truths, 1)
        kinds = np.bincount(self.localisation[ours], minlength=len(LOCALISATIONS)) / max(
            detections, 1
        )
        turns = self.heading_error_deg[ours & ~np.isnan(self.heading_error_deg)]
        return Figures(
            detections=detections,
            precision=precision,
            recall=recall,
            f1=float(f_score(precision, recall)),
            mean_iou=float(np.nanmean(self.iou[ours])) if hits else None,
            rates={name: n / max(sum(counts), 1) for name, n in zip(RATES, counts, strict=True)},
            localisation=dict(zip(LOCALISATIONS, kinds.tolist(), strict=True)),
            heading_error_deg=float(np.median(turns)) if len(turns) else None,
            heading_within_15_deg=float(np.mean(turns <= GOOD_HEADING_DEG)) if len(turns) else None,
        )


def _among(count: int, rows: Ints) -> Flags:
    """(count,) which places are named in `rows`, where -1 names none."""
    return np.asarray(np.bincount(rows + 1, minlength=count + 1)[1:] > 0)
