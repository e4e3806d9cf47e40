"""The stretch rule: one linear map to 8 bits per scene, shared by training and detection."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from skysift.arrays import Array, Pixels

SAMPLE_PIXELS = 500_000
"""Sampling stops once it has this many valid pixels."""

_DARK_BELOW = 100
_MOST_8_BIT_GAIN = 4
_TAIL = 0.002


@dataclass(frozen=True)
class Stretch:
    """Values from `low` to `high` become 0 to 255, in every band alike so that colours hold."""

    low: float = 0.0
    high: float = 255.0

    def __call__(self, values: Array) -> Pixels:
        if values.dtype == np.uint8 and self == Stretch():
            return values
        gain = 255 / (self.high - self.low)
        if values.dtype not in (np.uint8, np.uint16, np.int16, np.float32):
            values = values.astype(np.float32)
        # Valid ground stays above 0, which stands for no data.
        stretched = cv2.addWeighted(values, gain, values, 0, -self.low * gain, dtype=cv2.CV_8U)
        pixels: Pixels = np.maximum(stretched, 1, out=stretched).reshape(values.shape)
        return pixels


def fit_stretch(samples: Iterable[Array]) -> Stretch:
    """Settle the stretch from (N, bands) arrays of valid pixels, taking no more than needed.

    8-bit pixels are left alone unless clearly dark. Other depths go from their 0.2nd to their
    99.8th percentile, over a span wide enough that a featureless scene does not turn to noise.
    """
    taken, count, bright = [], 0, 0
    for sample in samples:
        taken.append(sample)
        count += len(sample)
        if sample.dtype == np.uint8:
            bright += int(np.count_nonzero(sample >= _DARK_BELOW)) // sample.shape[1]
            if bright > _TAIL * SAMPLE_PIXELS:
                return Stretch()
        if count >= SAMPLE_PIXELS:
            break
    if not count:
        return Stretch()
    values = np.concatenate(taken)
    if values.dtype == np.uint8 and bright > _TAIL * count:
        return Stretch()
    low, median, high = map(float, np.quantile(values, [_TAIL, 0.5, 1 - _TAIL]))
    if values.dtype == np.uint8:
        return Stretch(0, min(max(high * 1.15, 255 / _MOST_8_BIT_GAIN), 255))
    lacking = max(1.25 * abs(median) - (high - low), 0)
    low, high = low - lacking / 4, high + lacking * 3 / 4
    return Stretch(low, high if high > low else low + 1)
