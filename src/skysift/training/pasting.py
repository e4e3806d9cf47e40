"""Setting an object down on other ground.

Labelled objects mostly stand in crowds, in the usual places. A screener that sees only those
learns the places, and passes over a plane alone on a taxiway.
"""

import cv2
import numpy as np

from skysift.arrays import Floats, Pixels
from skysift.geometry.boxes import corners_of
from skysift.geometry.windows import Window

_COLOUR_MATCH = 0.75


def free_ground(
    pixels: Pixels, shown: Pixels, taken: Floats, side: int, random: np.random.Generator
) -> Window | None:
    """A square on one layer of a canvas and clear of the `taken` boxes; the plainest of a few."""
    corners = random.integers(0, len(pixels) - side, (40, 2))
    middles, (x, y, along, across, _) = corners + side / 2, taken.T.copy()
    gaps = np.maximum(abs(middles[:, :1] - x), abs(middles[:, 1:] - y))
    corners = corners[(gaps > 0.4 * (side + np.maximum(along, across))).all(axis=1)]
    probes = corners[:, None] + np.mgrid[1:8:2, 1:8:2].reshape(2, -1).T * side // 8
    x, y = np.moveaxis(probes, 2, 0)
    whole = np.flatnonzero((shown[y, x] == shown[y, x][:, :1]).all(axis=1) & shown[y, x].all(1))[:3]
    if not len(whole):
        return None
    plainest = whole[pixels[y[whole], x[whole], 1].std(axis=1).argmin()]
    return Window(0, 0, side, side).shifted(*corners[plainest].tolist())


def outline_mask(box: Floats, side: int) -> Floats:
    """(side, side) 1 within the box, fading to 0 just outside it."""
    mask = np.zeros((side, side), np.float32)
    corners = corners_of(box[None] + [0, 0, 3, 3, 0])[0] - 0.5
    cv2.fillConvexPoly(mask, corners.round().astype(np.int32), 1)
    return np.asarray(cv2.GaussianBlur(mask, (0, 0), 0.8 + float(box[2:4].min()) / 20))


def blend(ground: Pixels, cutting: Pixels, mask: Floats) -> bool:
    """Lay `cutting` on `ground` in place, tinted so that its own ground hardly shows.

    It gives False, and changes nothing, if the object would be lost in the clutter there.
    """
    rim = (mask > 0.1) & (mask < 0.9)
    theirs, ours = (np.median(pixels[rim], axis=0) for pixels in (cutting, ground))
    tinted = np.clip(cutting + _COLOUR_MATCH * (ours - theirs), 1, 255)
    if _spread((tinted - ours)[mask > 0.5]) < _spread(ground - ours) + 8:
        return False
    # What looks like its own ground lets the new ground through, markings and all.
    contrast = abs(cutting - theirs).max(axis=2) / 25
    cover = (mask * np.clip(cv2.dilate(contrast, np.ones((2, 2))), 0.3, 1))[..., None]
    ground[...] = (ground + cover * (tinted - ground)).round()
    return True


def _spread(differences: Floats) -> float:
    return float(np.sqrt(np.square(differences).mean()))
