"""The cascade paper's fuzzy adaptive threshold, from a histogram of one scene's scores.

Histograms add up, so each block gives its own and the order of the blocks does not matter.
"""

import numpy as np

from skysift.arrays import Floats, Ints

LEAST_SCORE = 0.1
SCORES = np.arange(101) / 100
"""The score that each bin stands for."""

_WINDOW = 0.3  # Of the range of the scores.


def histogram_of(scores: Floats) -> Ints:
    """h(C) of Eq. 17: how many of the scores from `LEAST_SCORE` up are nearest each of `SCORES`."""
    bins = np.rint(scores[scores >= LEAST_SCORE] * (len(SCORES) - 1)).astype(int)
    return np.bincount(bins, minlength=len(SCORES))


def membership(x: Floats, q: Floats | float, reach: float) -> Floats:
    """Eq. 18, with the third branch mended: Zadeh's S-function, from q - reach to q + reach."""
    rise = np.clip((x - q + reach) / (2 * reach), 0, 1)
    return np.where(rise <= 0.5, 2 * rise**2, 1 - 2 * (1 - rise) ** 2)


def fuzzy_rate(counts: Ints, q: Floats, reach: float) -> Floats:
    """Eq. 17 at each of (N,) thresholds: 0 where no score is in doubt, 1 where all are."""
    degree = membership(SCORES, q[:, None], reach)
    return np.asarray(2 * (np.minimum(degree, 1 - degree) * counts).sum(axis=1) / counts.sum())


def fuzzy_threshold(counts: Ints) -> float | None:
    """The middle of the fuzzy rate's deepest valley, or None if it has no valley."""
    (held,) = counts.nonzero()
    if len(held) < 2:
        return None
    q = SCORES[held[0] : held[-1] + 1]
    rate = fuzzy_rate(counts, q, _WINDOW * float(q[-1] - q[0]) / 2)
    rim = np.minimum(np.maximum.accumulate(rate), np.maximum.accumulate(rate[::-1])[::-1])
    depth = (rim - rate).round(12)
    if not depth.any():
        return None
    (floor,) = (depth == depth.max()).nonzero()
    return float(q[floor[len(floor) // 2]])
