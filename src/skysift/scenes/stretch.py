"""The stretch rule: one linear map to 8 bits per scene, shared by training and detection."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from skysift.arrays import Array, Pixels

SAMPLE_PIXELS = 500_000
"""Sampling stops once it has this many valid pixels."""

_MIDDLING = 100  # An 8-bit scene with values on both sides of this is left alone.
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
        pixels = np.asarray(stretched, np.uint8).reshape(values.shape)
        pixels |= pixels == 0
        return pixels


def fit_stretch(samples: Iterable[Array]) -> Stretch:
    """Settle the stretch from (N, bands) arrays of valid pixels, taking no more than needed.

    8-bit pixels are left alone unless clearly dark or hazy. Other depths go from their 0.2nd to
    their 99.8th percentile, over a span wide enough that featureless ground does not turn to noise.
    """
    taken, count, bright, dark = [], 0, 0, 0
    for sample in samples:
        taken.append(sample)
        count += len(sample)
        if sample.dtype == np.uint8:
            above = int(np.count_nonzero(sample >= _MIDDLING)) // sample.shape[1]
            bright, dark = bright + above, dark + len(sample) - above
            if min(bright, dark) > _TAIL * SAMPLE_PIXELS:
                return Stretch()
        if count >= SAMPLE_PIXELS:
            break
    if not count or min(bright, dark) > _TAIL * count:
        return Stretch()
    values = np.concatenate(taken)
    low, median, high = map(float, np.quantile(values, [_TAIL, 0.5, 1 - _TAIL]))
    if values.dtype == np.uint8:
        if high < _MIDDLING:
            return Stretch(0, max(high * 1.03, 255 / _MOST_8_BIT_GAIN))
        # Snow, sand and cloud have no dark pixels either, but they have no detail to bring out.
        hazy = low >= _MIDDLING - 1 and high - low > 255 / _MOST_8_BIT_GAIN
        return Stretch(low - (high - low) / 16, high + (high - low) / 32) if hazy else Stretch()
    lacking = max(1.25 * abs(median) - (high - low), 0)
    low, high = low - lacking / 4, high + lacking * 3 / 4
    return Stretch(low, high if high > low else low + 1)
