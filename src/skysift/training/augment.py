"""Making one sensor's pixels look like many: light, haze, colour, sharpness and noise."""

import cv2
import numpy as np

from skysift.arrays import Floats, Pixels

_LEVELS = np.arange(256, dtype=np.float32)[:, None] / 255
_GREY = np.tile([0.299, 0.587, 0.114], (3, 1))


def vary(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """The same ground, as another day or camera might have shown it."""
    saturation = 0.0 if random.random() < 0.06 else random.uniform(0.6, 1.5)
    mix = saturation * np.eye(3) + (1 - saturation) * _GREY
    varied = cv2.LUT(cv2.transform(pixels, mix), _tone_curve(pixels, random)[None])
    softness = random.random()
    if softness < 0.25:
        varied = cv2.GaussianBlur(varied, (0, 0), random.uniform(0.5, 1.3))
    elif softness < 0.35:
        blurred = cv2.GaussianBlur(varied, (0, 0), 1.2)
        amount = random.uniform(0.3, 1.2)
        varied = cv2.addWeighted(varied, 1 + amount, blurred, -amount, 0)
    if random.random() < 0.15:
        reach = int(random.integers(4, 16))
        noise = np.asarray(random.integers(0, reach, varied.shape, dtype=np.uint8))
        varied = cv2.addWeighted(varied, 1, noise, 1, -reach / 2)
    return np.asarray(varied)


def stretch_or_not(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """The cascade paper's only change of colour: half of the images get a 2% stretch."""
    if random.random() < 0.5:
        return pixels
    return np.asarray(cv2.LUT(pixels, (255 * _stretched_levels(pixels)).round().astype(np.uint8)))


def _stretched_levels(pixels: Pixels) -> Floats:
    """(256, 1) from 0 to 1, with 2% cut off at each end and the gain capped."""
    low, high = np.quantile(pixels[::8, ::8], [0.02, 0.98]) / 255
    return np.asarray(np.clip((_LEVELS - low) / max(high - low, 0.4), 0, 1))


def _tone_curve(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """A (256, 3) table."""
    levels = _stretched_levels(pixels) if random.random() < 0.15 else _LEVELS
    levels = levels ** np.exp(random.uniform(-0.45, 0.35)) * np.exp(random.uniform(-0.25, 0.25))
    if random.random() < 0.3:
        haze = random.uniform(0, 0.4)
        levels = levels * (1 - haze) + haze * random.uniform(0.45, 0.9)
    table = np.clip(levels * np.exp(random.normal(0, 0.045, 3)) * 255, 0, 255)
    table[0] = 0
    return np.asarray(table.round(), np.uint8)
