"""The values here were worked out by hand, in fractions."""

import numpy as np
import pytest

from skysift.pipeline.fuzzy import fuzzy_rate, fuzzy_threshold, histogram_of, membership


def counts(*pairs):
    return histogram_of(np.array([score for score, times in pairs for _ in range(times)]))


def test_eq_18_is_zadehs_s_function():
    x = np.array([0.1, 0.4, 0.45, 0.5, 0.52, 0.55, 0.6, 0.9])
    assert membership(x, 0.5, 0.1) == pytest.approx([0, 0, 1 / 8, 1 / 2, 17 / 25, 7 / 8, 1, 1])


def test_eq_17_weighs_each_score_by_its_doubt():
    # At 0.5 the doubts are 0, 1/8, 1/2 and 8/25; at 0.4 they are 0, 1/8, 0 and 0.
    held = counts((0.05, 99), (0.2, 1), (0.45, 4), (0.5, 2), (0.52, 3))
    at_half = 2 / 10 * (4 / 8 + 2 / 2 + 3 * 8 / 25)
    assert fuzzy_rate(held, np.array([0.5, 0.4]), 0.1) == pytest.approx([at_half, 2 / 10 * 4 / 8])


@pytest.mark.parametrize(
    ("pairs", "threshold"),
    [
        # The window reaches 0.09 to each side, so the rate is 0 from 0.29 to 0.71.
        ([(0.2, 50), (0.8, 5)], 0.5),
        # A lone score at the end makes a low valley, but a shallow one: 1 against 30.
        ([(0.15, 40), (0.55, 30), (0.95, 1)], 0.35),
        # A V whose floor never reaches 0.
        ([(n / 100, 3 + abs(n - 42)) for n in range(20, 81)], 0.42),
        ([(n / 100, 101 - n) for n in range(10, 91)], None),
        ([(0.7, 9)], None),
        ([(0.02, 5), (0.09, 5)], None),
    ],
)
def test_the_threshold_is_the_deepest_interior_valley(pairs, threshold):
    assert fuzzy_threshold(counts(*pairs)) == threshold
