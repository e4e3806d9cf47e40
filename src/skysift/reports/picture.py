"""Scenes with their boxes drawn."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from skysift.arrays import Flags, Floats, Ints, Pixels
from skysift.colours import colour_of
from skysift.formats.results.objects import Objects
from skysift.geometry.windows import Window
from skysift.names import numbers_of
from skysift.pipeline.screening import CELL
from skysift.scenes.scene import LEVEL_STEP, Scene

_CHIP_SIDE = 160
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


@dataclass(frozen=True)
class Marks:
    """N boxes in the raster's own pixels, their colours' numbers, and which have a front."""

    corners_px: Floats
    labels: Ints
    fronted: Flags

    @staticmethod
    def of(objects: Objects, classes: Sequence[str]) -> Marks:
        labels = numbers_of(objects.label, classes)
        return Marks(objects.corners_px, labels, ~np.isnan(objects.heading_deg))


def overview(drawing: Drawing, longest_side: int) -> Pixels:
    """The whole scene, with ground that was not searched dimmed."""
    extent = drawing.scene.extent()
    scale = min(longest_side / max(extent.width, extent.height), 1)
    with drawing.scene as scene:
        pixels = _view(scene, extent, scale)
    rows, columns = ((np.arange(side) / scale // CELL).astype(int) for side in pixels.shape[:2])
    dimmed = drawing.unsearched[rows][:, columns]
    pixels[dimmed] = pixels[dimmed] // 2 + np.array([0, 0, 25], np.uint8)
    marks = Marks.of(drawing.objects, drawing.classes)
    _outline(pixels, marks, scene.from_raster(marks.corners_px) * scale)
    return pixels


def chip(scene: Scene, corners_px: Floats, marks: Marks) -> Pixels:
    """A square around one box's (4, 2) corners, with the marks that fall on it."""
    corners = scene.from_raster(corners_px)
    x, y = corners.mean(axis=0).round().astype(int).tolist()
    window = Window(x, y, x, y).grown(max(round(np.ptp(corners, axis=0).max()), 24))
    scale = _CHIP_SIDE / window.width
    pixels = _view(scene, window, scale)
    _outline(pixels, marks, (scene.from_raster(marks.corners_px) - window[:2]) * scale)
    return pixels


def contact_sheet(chips: Sequence[tuple[str, Pixels]], across: int = 10) -> Pixels:
    """Chips in rows, each above its caption."""
    width, height = _CHIP_SIDE + 4, _CHIP_SIDE + 24
    rows = -(-len(chips) // across)
    sheet = np.full((rows * height, min(len(chips), across) * width, 3), 255, np.uint8)
    for number, (caption, pixels) in enumerate(chips):
        top, left = number // across * height, number % across * width
        cell = sheet[top : top + height, left : left + _CHIP_SIDE]
        cell[:_CHIP_SIDE] = pixels
        cv2.putText(
            cell,
            caption,
            (2, height - 9),
            cv2.FONT_HERSHEY_SIMPLEX,
            0.45,
            (0, 0, 0),
            1,
            cv2.LINE_AA,
        )
    return sheet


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


def _outline(pixels: Pixels, marks: Marks, corners: Floats) -> None:
    """Draw the boxes at these corners, and a tick out of the front of those that have one."""
    front = corners[:, :2].mean(axis=1)
    ticks = np.stack([front, front + (front - corners.mean(axis=1)) * 0.3], axis=1)
    weight = 1 + max(pixels.shape) // 1500  # A large picture is mostly seen reduced.
    for label in np.unique(marks.labels).tolist():
        ours = marks.labels == label
        for shapes in (corners[ours], ticks[ours & marks.fronted]):
            fixed = list(((shapes - 0.5) * 2**_SUBPIXEL_BITS).round().astype(np.int32))
            cv2.polylines(
                pixels, fixed, True, colour_of(label), weight, cv2.LINE_AA, _SUBPIXEL_BITS
            )
