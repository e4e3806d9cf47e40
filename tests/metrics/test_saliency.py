"""Each saliency metric, on maps small enough to work out by hand."""

from statistics import correlation, pstdev

import numpy as np
import pytest

from skysift.metrics.saliency import Sample, score_saliency

VALUES = [0.9, 0.5, 0.7, 0.1, 0.3, 0.1, 0.1, 0.5]
TRUTH = [1, 1, 0, 0, 1, 0, 0, 0]
# The centres are on the 0.9 and the 0.3.
FIRST = Sample(
    np.reshape(VALUES, (2, 4)), np.reshape(TRUTH, (2, 4)) > 0, np.array([(0.1, 0.1), (0.1, 0.9)])
)
PERFECT = Sample(np.array([[0.0, 1.0]]), np.array([[False, True]]), np.array([(0.6, 0.2)]))
EMPTY = Sample(np.full((1, 2), 0.25), np.zeros((1, 2), bool), np.empty((0, 2)))


def scored(*samples):
    return score_saliency(samples, [sample.centres for sample in samples])


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("mae", (0.1 + 0.5 + 0.7 + 0.1 + 0.7 + 0.1 + 0.1 + 0.5) / 8),
        # The best threshold marks the 0.9 alone, or everything from 0.3: 1.3 PR / (0.3 P + R).
        ("max_f_beta", max(1.3 * (1 / 3) / (0.3 + 1 / 3), 1.3 * 0.6 / (0.18 + 1))),
        ("nss", (0.6 - 0.4) / pstdev(VALUES)),
        ("sim", (0.9 + 0.5 + 0.3) / 3.2),
        ("cc", correlation(VALUES, TRUTH)),
        # The curve runs (0, 0), (0, 1/2), (3/6, 1), (1, 1).
        ("auc_judd", 0.5 * 0.75 + 0.5),
    ],
)
def test_one_image(metric, expected):
    assert getattr(scored(FIRST), metric) == pytest.approx(expected)


def test_the_curve():
    scores = scored(FIRST)
    at = [0, 51, 102, 153, 204, 255]  # Thresholds of 0, 0.2, ... 1.
    assert scores.precision[at] == pytest.approx([3 / 8, 3 / 5, 2 / 4, 1 / 2, 1, 0])
    assert scores.recall[at] == pytest.approx([1, 1, 2 / 3, 1 / 3, 1 / 3, 0])


def test_shuffled_auc_sets_an_images_centres_against_those_of_the_others():
    assert scored(FIRST).shuffled_auc is None
    # On the first map 0.9 and 0.3 meet 0.7; on the second, 1 meets 0 and 0.
    assert scored(FIRST, PERFECT).shuffled_auc == pytest.approx((0.5 + 1) / 2)


def test_a_flat_map_scores_as_chance():
    flat = [one._replace(saliency=np.full(one.truth.shape, 0.3)) for one in (FIRST, PERFECT)]
    scores = scored(*flat)
    assert (scores.nss, scores.cc) == pytest.approx((0, 0), abs=1e-6)
    assert (scores.auc_judd, scores.shuffled_auc) == (0.5, 0.5)


def test_an_image_with_no_object_counts_only_for_the_mean_error():
    scores = scored(PERFECT, EMPTY)
    assert (scores.max_f_beta, scores.sim, scores.cc, scores.auc_judd) == pytest.approx([1] * 4)
    assert scores.mae == 0.125
    assert scored(EMPTY) is None


def test_ground_that_is_not_scored_changes_nothing():
    wide = Sample(
        np.hstack([FIRST.saliency, np.full((2, 4), np.nan)]),
        np.hstack([FIRST.truth, np.ones((2, 4), bool)]),
        np.vstack([FIRST.centres / [2, 1], (0.9, 0.9), (1.2, 0.5)]),
    )
    for metric in ("mae", "max_f_beta", "nss", "sim", "cc", "auc_judd"):
        assert getattr(scored(wide), metric) == getattr(scored(FIRST), metric)
