import numpy as np
import pytest

from skysift.geometry.boxes import corners_of
from skysift.metrics.matching import Truths, match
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


def test_ignored_truths_and_detections_on_them_do_not_count():
    assert precision_of([B, B, A], [A, B], "dota", ignored=[1]) == 1


def test_a_detection_does_not_fall_back_on_its_second_best_truth():
    assert precision_of([A, A], [A, (54, 50, 40, 20, 0)], "voc") == 0.5


def test_voc_compares_envelopes_and_dota_polygons():
    rising, falling = (50, 50, 80, 10, np.pi / 4), (50, 50, 80, 10, -np.pi / 4)
    assert precision_of([rising], [falling], "voc") == 1
    assert precision_of([rising], [falling], "dota") == 0
