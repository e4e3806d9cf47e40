import numpy as np
import pytest

from skysift.geometry.boxes import corners_of
from skysift.metrics.matching import Truths, match
from skysift.metrics.pairs import Pairs
from skysift.metrics.precision import curve_of

A, B, NOWHERE = (50, 50, 40, 20, 0), (150, 50, 40, 20, 0), (900, 900, 40, 20, 0)


def precision_of(detections, truths, protocol, ignored=()):
    """The detections come best first."""
    true = Truths(
        corners_of(np.array(truths, float)),
        np.zeros(len(truths), int),
        np.isin(np.arange(len(truths)), ignored),
    )
    count = len(detections)
    corners = corners_of(np.array(detections, float).reshape(-1, 5))
    matches = match(corners, np.zeros(count, int), np.linspace(0.9, 0.1, count), true, protocol)
    return curve_of([matches], [true], [0]).average_precision(protocol)


@pytest.mark.parametrize(
    ("detections", "voc", "dota"),
    [
        pytest.param([A], 0.5, 6 / 11, id="case 32"),
        pytest.param([], 0, 0, id="nothing"),
        pytest.param([A, B, NOWHERE], 1, 1, id="a late false alarm"),
        pytest.param([NOWHERE, A, B], 2 / 3, 2 / 3, id="an early false alarm"),
        pytest.param([A, A, B], 0.5 + 1 / 3, (6 + 5 * 2 / 3) / 11, id="a duplicate"),
        pytest.param([(50, 50, 40, 10, 0)], 0, 0, id="an overlap of exactly a half"),
    ],
)
def test_average_precision(detections, voc, dota):
    assert precision_of(detections, [A, B], "voc") == pytest.approx(voc)
    assert precision_of(detections, [A, B], "dota") == pytest.approx(dota)


def test_case_32_under_coco():
    assert precision_of([A], [A, B], "coco") == pytest.approx(51 / 101)


def test_coco_takes_an_overlap_of_exactly_a_half_and_the_best_truth_still_free():
    assert precision_of([(50, 50, 40, 10, 0)], [A], "coco") == 1
    assert precision_of([A, A], [A, (54, 50, 40, 20, 0)], "coco") == 1


def test_a_detection_that_is_no_rectangle_is_measured_as_it_is():
    square = np.array([[(0.0, 0), (10, 0), (10, 10), (0, 10)]])
    kite = np.array([[(0.0, 0), (10, 0), (20, 20), (0, 10)]])
    first = np.zeros(1, int)
    assert Pairs.measured(kite, square, first, first, "dota").iou == pytest.approx(100 / 200)
    assert Pairs.measured(kite + 10, square, first, first, "dota").iou == 0
    moved = Pairs.measured(kite, square + 10, first, first, "dota")
    assert moved.share_of_theirs == pytest.approx(0.5)


def test_ignored_truths_and_detections_on_them_do_not_count():
    assert precision_of([B, B, A], [A, B], "dota", ignored=[1]) == 1


def test_a_detection_does_not_fall_back_on_its_second_best_truth():
    assert precision_of([A, A], [A, (54, 50, 40, 20, 0)], "voc") == 0.5


def test_voc_compares_envelopes_and_dota_polygons():
    rising, falling = (50, 50, 80, 10, np.pi / 4), (50, 50, 80, 10, -np.pi / 4)
    assert precision_of([rising], [falling], "voc") == 1
    assert precision_of([rising], [falling], "dota") == 0
