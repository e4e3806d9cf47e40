"""Training batches, cut from sites on the fly.

A canvas is four patches that meet at a random point. Each patch is turned, scaled and varied on
its own, and most are placed around an object, with rare classes picked nearly as often as common
ones. Detection packs unrelated regions side by side too, so the networks learn to bear that.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import shapely

from skysift.arrays import Array, Flags, Floats, Ints, Pixels
from skysift.geometry.boxes import corners_of_envelopes, envelopes_of, upright
from skysift.geometry.windows import Window
from skysift.scenes.scene import LEVEL_STEP
from skysift.training.augment import vary
from skysift.training.pasting import blend, free_ground, outline_mask
from skysift.training.sites import Site, SiteReader

_PLENTY = 5000  # Objects of a class; more earn it no more attention.
_PASTED_LENGTHS = (12, 56)
_DECOY_SHARE = 0.2


@dataclass(frozen=True)
class Sampling:
    """How one network's batches are made. Sizes are in the canvas's pixels."""

    canvases: int
    side: int
    scales: tuple[float, float]
    coarse_share: float
    """The share of patches shown one level smaller still."""
    anywhere_share: float
    empty_share: float
    largest: float
    """An object that a patch is placed around is shrunk to this at most."""
    reach: float
    """An object is taught if its centre is no further than this share of its size outside."""
    favour: float = 0.15
    """A class is picked in proportion to this power of its count."""
    pastes: int = 0
    """How many objects from elsewhere are tried on the free ground of each canvas."""
    vary: Callable[[Pixels, np.random.Generator], Pixels] = vary


@dataclass(frozen=True)
class Batch:
    """(C, side, side, 3) canvases and the N objects on them."""

    pixels: Pixels
    shown: Pixels
    """(C, side, side) The layer that each pixel is from: 1, 2 for the one beneath, or 0."""
    boxes: Floats
    labels: Ints
    fronted: Flags
    layers: Ints
    canvases: Ints
    patches: Ints
    """(N, 4) The window of each object's patch."""


class _Aim(NamedTuple):
    site: Site
    point: Floats
    scale: float
    slack: Floats
    """How far from the patch's middle the point may land."""


class Sampler:
    """Makes the batch for any step, the same one each time."""

    def __init__(
        self,
        sites: Sequence[Site],
        reader: SiteReader,
        sampling: Sampling,
        unturned: Flags,
        *,
        any_angle: bool,
    ) -> None:
        """`unturned` marks the classes whose boxes stay upright however the ground is turned."""
        self._sites, self._reader, self._sampling = sites, reader, sampling
        self._unturned, self._any_angle = unturned, any_angle
        self._empty = [site for site in sites if not len(site.labels)]
        self._owners = np.repeat(np.arange(len(sites)), [len(site.labels) for site in sites])
        self._boxes = np.concatenate([site.boxes for site in sites])
        labels = np.concatenate([site.labels for site in sites])
        counts = np.bincount(labels, minlength=len(unturned))
        # One car park must not stand for all cars, nor one class for all objects.
        crowd = np.concatenate([np.bincount(site.labels)[site.labels] for site in sites])
        odds = crowd**-0.5 * np.clip(self._boxes[:, 2:4].max(axis=1) / 24, 0.1, 1) ** 2
        # A tile's labels may run far off it; there is little to see around such a centre.
        odds *= np.concatenate([site.covers(site.boxes[:, :2]) for site in sites]) + 1e-6
        odds /= np.bincount(labels, odds)[labels]
        odds *= np.minimum(counts, _PLENTY)[labels] ** sampling.favour
        self._cumulative = np.cumsum(odds / odds.sum())

    def batch(self, step: int) -> Batch:
        random = np.random.default_rng([step, self._sampling.side])
        count, side = self._sampling.canvases, self._sampling.side
        pixels = np.empty((count, side, side, 3), np.uint8)
        shown = np.empty((count, side, side), np.uint8)
        whole = Window(0, 0, side, side)
        parts: list[tuple[Array, ...]] = []
        for canvas in range(count):
            first = len(parts)
            x, y = (int(cut) * side // 16 for cut in random.integers(5, 12, 2))
            for patch in (
                Window(0, 0, x, y),
                Window(x, 0, side, y),
                Window(0, y, x, side),
                Window(x, y, side, side),
            ):
                place = (canvas, *patch.within(whole))
                pixels[place], shown[place], *objects = self._filled_patch(patch, random)
                parts.append(_columns(objects, canvas, patch))
            for _ in range(self._sampling.pastes):
                taken = np.concatenate([part[0] for part in parts[first:]])
                if pasted := self._paste(pixels[canvas], shown[canvas], taken, random):
                    parts.append(_columns(pasted, canvas, whole))
        return Batch(
            pixels, shown, *(np.concatenate(column) for column in zip(*parts, strict=True))
        )

    def _paste(
        self, pixels: Pixels, shown: Pixels, taken: Floats, random: np.random.Generator
    ) -> tuple[Array, ...] | None:
        """Put an object clear of the `taken` boxes. It gives boxes, labels, fronts and layers."""
        site, box = self.any_object(random)
        scale, length = self._any_scale(random), float(box[2:4].max())
        scale = min(scale, _PASTED_LENGTHS[1] / length * random.uniform(0.5, 1))
        side = int(1.5 * scale * length) + 12
        if scale * length < _PASTED_LENGTHS[0]:
            return None
        if (patch := free_ground(pixels, shown, taken, side, random)) is None:
            return None
        place, middle = patch.within(Window(0, 0, *shown.shape)), np.full(2, side / 2)
        point = box[:2]
        if random.random() < _DECOY_SHARE:  # Or any pasted thing would look like an object.
            point = point + random.uniform(1, 3) * length * random.choice([-1, 1], 2)
        aim = _Aim(site, point, scale, np.zeros(2))
        cutting, boxes, labels, fronted = self._patch(patch, aim, middle, random)
        if _hole(cutting).mean() > 25:
            return None
        away = np.hypot(*(boxes[:, :2] - patch[:2] - middle).T)
        angle = boxes[away.argmin(), 4] if len(boxes) else 0
        mask = outline_mask(np.array([*middle, *box[2:4] * scale, angle]), side)
        if not blend(pixels[place], self._sampling.vary(cutting, random), mask):
            return None
        x, y = (boxes[:, :2] - patch[:2]).astype(int).clip(0, side - 1).T
        came = mask[y, x] > 0.5
        return boxes[came], labels[came], fronted[came], np.full(came.sum(), shown[place].max())

    def _filled_patch(self, patch: Window, random: np.random.Generator) -> tuple[Array, ...]:
        """A patch, and mostly a second one showing where the first has no imagery.

        It gives pixels and the layer shown at each, then boxes, labels, fronts and layers.
        """
        size = np.array([patch.width, patch.height])
        pixels, *objects = self._patch(patch, self._aim(size, 1.0, random), size / 2, random)
        hole, layers = _hole(pixels), np.ones(len(objects[0]), int)
        shown, pixels = (hole == 0).astype(np.uint8), self._sampling.vary(pixels, random)
        moments = cv2.moments(hole[::4, ::4], binaryImage=True)
        if moments["m00"] * 16 < 0.12 * patch.area or random.random() < 0.15:
            return pixels, shown, *objects, layers
        middle = np.array([moments["m10"], moments["m01"]]) * 4 / moments["m00"]
        under, *more = self._patch(patch, self._aim(size, 0.2, random), middle, random)
        shown[hole > _hole(under)] = 2
        cv2.copyTo(self._sampling.vary(under, random), hole, pixels)
        if not self._sampling.reach:
            x, y = (more[0][:, :2] - patch[:2]).astype(int).clip(0, size - 1).T
            more = [column[hole[y, x] > 0] for column in more]
        columns = zip((*objects, layers), (*more, np.full(len(more[0]), 2)), strict=True)
        return pixels, shown, *map(np.concatenate, columns)

    def _patch(
        self, patch: Window, aim: _Aim, middle: Floats, random: np.random.Generator
    ) -> tuple[Array, ...]:
        """Pixels, boxes, labels and fronts of some ground, with its subject near `middle`."""
        size = np.array([patch.width, patch.height])
        site, point, scale, slack = aim
        turn = int(random.integers(4)) * np.pi / 2
        if self._any_angle and random.random() < 0.7:
            turn = random.uniform(0, 2 * np.pi)
        mirror = random.choice([-1, 1])
        cos, sin = np.cos(turn), np.sin(turn)
        matrix = scale * np.array([[cos * mirror, -sin], [sin * mirror, cos]])
        inverse = np.linalg.inv(matrix)
        outline = corners_of_envelopes(np.array([[0.0, 0.0, *size]]))[0]
        # Of a few placings, take the one that hangs least over the edge of the imagery.
        shifts = middle + random.uniform(-1, 1, (4, 2)) * slack - matrix @ point
        probes = np.vstack([outline, outline / 2 + size / 4])
        grounded = site.covers(((probes - shifts[:, None]) @ inverse.T).reshape(-1, 2))
        shift = shifts[grounded.reshape(4, -1).sum(axis=1).argmax()]
        bounds = envelopes_of(((outline - shift) @ inverse.T)[None])[0]
        pixels = self._warp(site, bounds, matrix, shift, patch)

        rows = site.near(bounds)
        boxes = site.boxes[rows]
        boxes[:, :2] = boxes[:, :2] @ matrix.T + shift
        boxes[:, 2:4] *= scale
        boxes[:, 4] = (boxes[:, 4] if mirror > 0 else np.pi - boxes[:, 4]) + turn
        reach = self._sampling.reach * boxes[:, 2:4].max(axis=1, keepdims=True)
        near = (boxes[:, :2] >= -reach) & (boxes[:, :2] < size + reach)
        kept = np.flatnonzero(near.all(axis=1))
        if not self._sampling.reach:
            kept = kept[site.covers(site.boxes[rows[kept], :2])]
        boxes, labels = boxes[kept], site.labels[rows[kept]]
        boxes[:, :2] += patch[:2]
        boxes = np.where(self._unturned[labels, None], upright(boxes), boxes)
        return pixels, boxes, labels, site.fronted[rows[kept]]

    def _aim(self, size: Ints, freedom: float, random: np.random.Generator) -> _Aim:
        sampling, scale = self._sampling, self._any_scale(random)
        if random.random() < sampling.coarse_share:
            scale /= LEVEL_STEP
        choice = random.random()
        if choice < sampling.anywhere_share + sampling.empty_share:
            pool = self._empty if choice < sampling.empty_share and self._empty else self._sites
            site = pool[int(random.integers(len(pool)))]
            parts = shapely.get_parts(site.tiles[int(random.integers(len(site.tiles)))].ground)
            bounds = parts[random.integers(len(parts))].bounds
            points = random.uniform(bounds[:2], bounds[2:], (8, 2))
            return _Aim(site, points[site.covers(points).argmax()], scale, freedom * size / 2)
        site, box = self.any_object(random)
        room = min(sampling.largest, 1.1 * float(np.sqrt(size.prod())))
        if box[2:4].max() * scale > room:
            scale = room / float(box[2:4].max()) * random.uniform(0.5, 1)
        slack = np.maximum(size / 2 - 0.4 * scale * box[2:4].max(), size / 8)
        return _Aim(site, box[:2], scale, freedom * slack)

    def any_object(self, random: np.random.Generator) -> tuple[Site, Floats]:
        index = min(int(np.searchsorted(self._cumulative, random.random())), len(self._boxes) - 1)
        return self._sites[self._owners[index]], self._boxes[index]

    def _any_scale(self, random: np.random.Generator) -> float:
        least, most = np.log(self._sampling.scales)
        return float(np.exp(random.triangular(least, (least + most) / 2, most)))

    def _warp(
        self, site: Site, bounds: Floats, matrix: Floats, shift: Floats, patch: Window
    ) -> Pixels:
        scale = float(np.hypot(*matrix[0]))
        level = max(int(np.log(1.35 / scale) / np.log(LEVEL_STEP)), 0)
        factor = LEVEL_STEP**level
        window = Window(*np.floor(bounds / factor).astype(int).tolist()).grown(2)
        source = self._reader.read(site, window, level)
        if scale * factor < 0.75:  # Shrinking further than this without a blur would alias.
            source = np.asarray(cv2.GaussianBlur(source, (3, 3), 0.4 / (scale * factor)))
        # OpenCV counts from the centre of the first pixel, and we from its corner.
        offset = matrix @ ((np.array(window[:2]) + 0.5) * factor) + shift - 0.5
        warp = np.column_stack([matrix * factor, offset])
        return np.asarray(cv2.warpAffine(source, warp, (patch.width, patch.height)))


def _columns(objects: Sequence[Array], canvas: int, patch: Window) -> tuple[Array, ...]:
    found = len(objects[0])
    return *objects, np.full(found, canvas), np.tile(patch, (found, 1))


def _hole(pixels: Pixels) -> Pixels:
    """Above 0 where there is no imagery. A few black pixels are only shadow."""
    black = cv2.inRange(pixels, (0, 0, 0), (0, 0, 0))
    return np.asarray(cv2.morphologyEx(black, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8)))
