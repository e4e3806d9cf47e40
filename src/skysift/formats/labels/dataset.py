"""Labelled images, as every reader returns them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import shapely

from skysift.arrays import Array, Flags, Floats, Ints
from skysift.errors import LabelError
from skysift.formats.images import header_of
from skysift.geometry.boxes import are_upright
from skysift.names import class_key


class Shape(NamedTuple):
    """One label as a file gives it: four corners, or an outline of any number of points."""

    name: str
    points: Floats
    ignored: bool = False
    is_outline: bool = False


@dataclass(frozen=True)
class LabelledImage:
    """An image and its objects, in the image's own pixels."""

    path: Path
    corners_px: Floats = field(default_factory=lambda: np.empty((0, 4, 2)))
    """(N, 4, 2)"""
    names: Sequence[str] = ()
    ignored: Flags = field(default_factory=lambda: np.empty(0, bool))
    """(N,) Objects that scoring neither asks for nor counts against a detector."""
    fronted: Flags = field(default_factory=lambda: np.empty(0, bool))
    """(N,) Whether the edge from the first corner to the second is really the front."""
    gsd_m: float | None = None
    area_px: shapely.Geometry | None = None
    """The ground that was labelled, where that is not the whole image."""

    @classmethod
    def of(cls, path: Path, shapes: Sequence[Shape]) -> Self:
        """From labels that have no front."""
        corners = np.empty((len(shapes), 4, 2))
        outlined = np.array([shape.is_outline for shape in shapes], bool)
        corners[~outlined] = np.reshape([s.points for s in shapes if not s.is_outline], (-1, 4, 2))
        outlines = [shapely.linestrings(shape.points) for shape in shapes if shape.is_outline]
        corners[outlined] = smallest_boxes(np.array(outlines, object))
        ignored = np.array([shape.ignored for shape in shapes], bool)
        return cls(path, corners, [s.name for s in shapes], ignored, np.zeros(len(shapes), bool))

    def only(self, rows: Ints | Flags) -> Self:
        return replace(
            self,
            corners_px=self.corners_px[rows],
            names=np.array(self.names, object)[rows].tolist(),
            ignored=self.ignored[rows],
            fronted=self.fronted[rows],
        )

    def within(self, area_px: shapely.Geometry) -> Self:
        """The part of the labelled ground in an area, with the objects whose centres are on it."""
        area_px = area_px if self.area_px is None else area_px & self.area_px
        inside = shapely.intersects_xy(area_px, self.corners_px.mean(axis=1))
        return replace(self.only(inside), area_px=area_px)


@dataclass(frozen=True)
class Dataset:
    """Labelled images, the classes whose outline is a circle, and what a user should know."""

    images: Sequence[LabelledImage]
    round_classes: frozenset[str] = frozenset()
    notes: Sequence[str] = ()

    @cached_property
    def names(self) -> list[str]:
        """Of every object, image after image."""
        return [name for image in self.images for name in image.names]

    @cached_property
    def corners_px(self) -> Floats:
        return np.concatenate([image.corners_px for image in self.images])

    @property
    def classes(self) -> list[str]:
        """Each class once, in its first spelling, in alphabetical order."""
        first = {class_key(name): name for name in reversed(dict.fromkeys(self.names))}
        return [first[key] for key in sorted(first)]

    @property
    def upright(self) -> bool:
        """Whether the boxes have their sides along the image's, bar a stray one."""
        return bool(are_upright(self.corners_px).mean() > 0.99)

    def noting(self, count: int, what: str) -> Self:
        """With a note on how many there are of something, if there are any."""
        return replace(self, notes=[*self.notes, f"{what}: {count:,}"]) if count else self


def smallest_boxes(geometries: Array) -> Floats:
    """(N, 4, 2) the smallest rotated box around each geometry; for a circle, the upright one."""
    corners = np.empty((len(geometries), 4, 2))
    boxed = shapely.get_num_coordinates(geometries) == 5
    rings = shapely.get_coordinates(geometries[boxed]).reshape(-1, 5, 2)
    corners[boxed] = rings[:, :4]
    # Most labels are rectangles already, and a hull costs far more than seeing that.
    a, b, c, d, end = rings.transpose(1, 0, 2) @ np.array([1, 1j])
    skew = abs(a - b + c - d) + abs(abs(a - c) - abs(b - d)) + abs(end - a)
    boxed[boxed] = skew < 1e-4 * np.minimum(abs(a - b), abs(b - c))
    corners[~boxed] = _around_hulls(shapely.convex_hull(geometries[~boxed]))
    return corners


def _around_hulls(hulls: Array) -> Floats:
    # A hull with no area would give a line or a point.
    flat = shapely.area(hulls) == 0
    hulls[flat] = shapely.buffer(hulls[flat], 1e-6, cap_style="square")
    boxes = shapely.oriented_envelope(hulls)
    circles = 4 * np.pi * shapely.area(hulls) > 0.97 * shapely.length(hulls) ** 2
    boxes[circles] = shapely.envelope(hulls[circles])
    return np.asarray(shapely.get_coordinates(boxes).reshape(-1, 5, 2)[:, :4])


def check_size(image: Path, width: float, height: float, labels: Path) -> None:
    """Labels made on a resized copy would land in the wrong places. 0 stands for not given."""
    raster = header_of(image).raster
    if width and height and (width, height) != (raster.width, raster.height):
        raise LabelError(
            f"{labels} is for an image of {width:g} x {height:g} pixels, and {image} has "
            f"{raster.width} x {raster.height}"
        )
