"""Scenes with their boxes drawn."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from skysift.arrays import Flags, Floats, Pixels
from skysift.colours import colour_of
from skysift.formats.objects import Objects
from skysift.geometry.windows import Window
from skysift.pipeline.screening import CELL
from skysift.scenes.scene import LEVEL_STEP, Scene

_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Drawing:
    """A scene and what to draw on it."""

    scene: Scene
    objects: Objects
    classes: Sequence[str]
    """All of the model's, in order: a class's place picks its colour."""
    unsearched: Flags
    """Per cell."""


def overview(drawing: Drawing, longest_side: int) -> Pixels:
    """The whole scene, with ground that was not searched dimmed."""
    extent = drawing.scene.extent()
    scale = min(longest_side / max(extent.width, extent.height), 1)
    with drawing.scene as scene:
        pixels = _view(scene, extent, scale)
    rows, columns = ((np.arange(side) / scale // CELL).astype(int) for side in pixels.shape[:2])
    dimmed = drawing.unsearched[rows][:, columns]
    pixels[dimmed] = pixels[dimmed] // 2 + np.array([0, 0, 25], np.uint8)
    _outline(
        pixels, drawing, drawing.objects, scene.from_raster(drawing.objects.corners_px) * scale
    )
    return pixels


def chips(drawing: Drawing, side: int = 160) -> list[Pixels]:
    """A square around each object, with its box."""
    made = []
    with drawing.scene as scene:
        for row, corners in enumerate(scene.from_raster(drawing.objects.corners_px)):
            x, y = corners.mean(axis=0).round().astype(int).tolist()
            window = Window(x, y, x, y).grown(max(round(np.ptp(corners, axis=0).max()), 24))
            scale = side / window.width
            made.append(_view(scene, window, scale))
            _outline(made[-1], drawing, drawing.objects[row], (corners[None] - window[:2]) * scale)
    return made


def encoded(pixels: Pixels, suffix: str) -> bytes:
    """The bytes of a `.jpg` or `.png` file."""
    options = [cv2.IMWRITE_JPEG_QUALITY, 88] if suffix == ".jpg" else []
    return cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def _view(scene: Scene, window: Window, scale: float) -> Pixels:
    level = max(int(np.log(1 / scale) / np.log(LEVEL_STEP)), 0)
    size = (max(round(window.width * scale), 1), max(round(window.height * scale), 1))
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    pixels = scene.read(window.reduced(LEVEL_STEP**level), level)
    return np.asarray(cv2.resize(pixels, size, interpolation=method))


def _outline(pixels: Pixels, drawing: Drawing, objects: Objects, corners: Floats) -> None:
    """Draw the boxes, and a tick out of the front of those that have one."""
    front = corners[:, :2].mean(axis=1)
    ticks = np.stack([front, front + (front - corners.mean(axis=1)) * 0.3], axis=1)
    has_front = ~np.isnan(objects.heading_deg)
    for number, name in enumerate(drawing.classes):
        ours = objects.label == name
        for shapes in (corners[ours], ticks[ours & has_front]):
            fixed = list(((shapes - 0.5) * 2**_SUBPIXEL_BITS).round().astype(np.int32))
            cv2.polylines(pixels, fixed, True, colour_of(number), 1, cv2.LINE_AA, _SUBPIXEL_BITS)
