"""One small scene whose every figure is worked out by hand."""

import numpy as np
import pytest

from skysift.geometry.boxes import corners_of
from skysift.metrics.comparison import Comparison, Detected, Labelled
from skysift.metrics.outcomes import Outcomes

SHIP, CAR = range(2)
TRUTHS = [
    (SHIP, 0, 0, 40, 20, 0),
    (SHIP, 100, 0, 40, 20, 0),
    (SHIP, 200, 0, 40, 20, 0),
    (SHIP, 300, 0, 40, 20, 0),
    (SHIP, 400, 0, 40, 20, 0),
    (CAR, 500, 0, 40, 20, 0),
    (CAR, 600, 0, 40, 20, 350),
    (CAR, 700, 0, 40, 20, 0),  # Ignored.
]
FOUND = [
    (SHIP, 0, 0, 40, 20, 180),  # True, and facing backwards.
    (SHIP, 110, 0, 40, 20, 0),  # True, at an IoU of 30 / 50.
    (SHIP, 0, 0, 38, 20, 0),  # A duplicate.
    (SHIP, 200, 0, 10, 10, 0),  # Inside its truth.
    (SHIP, 300, 0, 80, 40, 0),  # Around it.
    (SHIP, 430, 0, 40, 20, 0),  # On its end.
    (SHIP, 500, 0, 40, 20, 0),  # On a car.
    (SHIP, 502, 0, 40, 20, 0),  # On the same car again.
    (CAR, 100, 0, 40, 20, 0),  # On a ship that was found.
    (CAR, 600, 0, 40, 20, -10),  # True.
    (CAR, 700, 0, 40, 20, 0),  # Not counted.
]


def outcomes_of(found, truths=TRUTHS, ignored=(7,), images=None):
    def columns(rows):
        rows = np.array(rows, float).reshape(-1, 6)
        boxes = np.column_stack([rows[:, 1:5], np.radians(rows[:, 5])])
        return corners_of(boxes), rows[:, 0].astype(int)

    ours, theirs = np.arange(len(found)), np.arange(len(truths))
    images = ours * 0 if images is None else np.array(images)
    detected = Detected(*columns(found), 0.9 - ours / 100, images, ours >= 0)
    labelled = Labelled(*columns(truths), np.isin(theirs, ignored), theirs * 0, theirs >= 0)
    return Outcomes.of(Comparison.of(["ship", "car"], "dota", detected, labelled))


def test_precision_recall_f1_and_mean_iou():
    overall, each = outcomes_of(FOUND).figures()
    assert overall.detections == 10
    assert (overall.precision, overall.recall, overall.f1) == pytest.approx((3 / 10, 3 / 7, 6 / 17))
    assert overall.mean_iou == pytest.approx((1 + 0.6 + 1) / 3)
    ship = each["ship"]
    assert (ship.precision, ship.recall, ship.mean_iou) == pytest.approx((2 / 8, 2 / 5, 0.8))


def test_the_four_rates_share_one_denominator():
    overall, each = outcomes_of(FOUND).figures()
    assert overall.rates == pytest.approx(
        {"detected": 3 / 13, "missed": 3 / 13, "wrong_class": 1 / 13, "false_alarm": 6 / 13}
    )
    assert list(each["car"].rates.values()) == pytest.approx([1 / 3, 0, 1 / 3, 1 / 3])


def test_confusion():
    assert outcomes_of(FOUND).confusion.tolist() == [[2, 0, 3], [1, 1, 0], [5, 1, 0]]


def test_the_five_kinds_of_localisation():
    assert outcomes_of(FOUND).figures()[0].localisation == pytest.approx(
        {"correct": 0.4, "inside": 0.1, "around": 0.1, "other_overlap": 0.1, "no_overlap": 0.3}
    )


def test_heading_error_goes_the_short_way_round():
    overall, each = outcomes_of(FOUND).figures()
    assert overall.heading_within_15_deg == pytest.approx(2 / 3)
    assert each["ship"].heading_error_deg == pytest.approx(90)
    turned = outcomes_of([(CAR, 0, 0, 40, 20, -175)], [(CAR, 0, 0, 40, 20, 175)])
    assert turned.figures()[0].heading_error_deg == pytest.approx(10)


def test_maximum_recall():
    curves = outcomes_of(FOUND).comparison.curves()
    assert [curve.max_recall for curve in curves.values()] == [2 / 5, 1 / 2]


def test_with_no_detections_everything_is_missed():
    overall, _ = outcomes_of([]).figures()
    assert (overall.f1, overall.rates["missed"]) == (0, 1)
    assert overall.mean_iou is overall.heading_error_deg is None


def test_a_detection_meets_only_its_own_images_truths_however_large_it_is():
    found = [TRUTHS[0], (SHIP, 0, 0, 1e9, 1e9, 0)]
    overall, _ = outcomes_of(found, images=[1, 1]).figures()
    assert overall.localisation["no_overlap"] == 1
