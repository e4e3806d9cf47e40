"""Training ground. A site is one image, or the tiles of one scene joined again."""

import re
import threading
import zlib
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from skysift.arrays import Flags, Floats, Ints, Pixels
from skysift.formats.labels import LabelledImage
from skysift.geometry.boxes import boxes_of, lengthwise
from skysift.geometry.windows import Window
from skysift.names import numbers_of
from skysift.scenes.cache import ChunkCache
from skysift.scenes.file_raster import FileRaster
from skysift.scenes.prepare import Reading, describe
from skysift.scenes.scene import LEVEL_STEP, Scene

_TILE_NAME = re.compile(r"(.+)__([\d.]+)__(\d+)___(\d+)")  # As DOTA's own tools name tiles.
_OPEN_FILES = 64


@dataclass(frozen=True)
class Site:
    """Images, where they lie, and their objects, each once."""

    scene_name: str
    images: Sequence[LabelledImage]
    places: Sequence[Window]
    boxes: Floats
    """(N, 5); lengthwise where there is no front."""
    labels: Ints
    fronted: Flags

    def covers(self, points: Floats) -> Flags:
        """Which of (N, 2) points lie on one of the images."""
        places = np.array(self.places)
        inside = (points[:, None] >= places[:, :2]) & (points[:, None] < places[:, 2:])
        return np.asarray(inside.all(axis=2).any(axis=1))


def gather_sites(images: Sequence[LabelledImage], classes: Sequence[str]) -> list[Site]:
    """Join tiles that abut and do not overlap; every other image is a site of its own."""
    groups: dict[tuple[str, str], list[tuple[LabelledImage, Window]]] = defaultdict(list)
    for image in images:
        described = describe(image.path, Reading())
        described.raster.close()
        image = replace(image, gsd_m=described.gsd_m or image.gsd_m)
        place = Window(0, 0, described.raster.width, described.raster.height)
        if tile := _TILE_NAME.fullmatch(image.path.stem):
            groups[tile[1], tile[2]].append((image, place.shifted(int(tile[3]), int(tile[4]))))
        else:
            groups[f"{image.path.parent.name}/{image.path.stem}", ""].append((image, place))
    sites = []
    for (name, _), members in groups.items():
        side = max(max(place.width, place.height) for _, place in members)
        if all(place.left % side == place.top % side == 0 for _, place in members):
            sites.append(_site(name, members, classes))
        else:
            sites += [_site(name, [member], classes) for member in members]
    return sites


def _site(
    name: str, members: Sequence[tuple[LabelledImage, Window]], classes: Sequence[str]
) -> Site:
    images, places = zip(*members, strict=True)
    corners = np.concatenate([image.corners_px + place[:2] for image, place in members])
    labels = numbers_of([name for image in images for name in image.names], classes)
    fronted = np.concatenate([image.fronted for image in images])
    # An object on a seam is listed by both tiles, and one of them may know better about its front.
    order = np.argsort(fronted, kind="stable")
    rows = np.column_stack([corners.reshape(-1, 8).round(), labels])[order]
    once = order[np.unique(rows, axis=0, return_index=True)[1]]
    boxes = boxes_of(corners[once])
    boxes[:, 2:4] = np.maximum(boxes[:, 2:4], 1)
    boxes = np.where(fronted[once, None], boxes, lengthwise(boxes))
    return Site(name, images, places, boxes, labels[once], fronted[once])


def hold_back(
    sites: Sequence[Site], classes: int, share: float = 0.07
) -> tuple[list[Site], list[Site]]:
    """Split whole scenes into those to learn from and those to calibrate on.

    Every class gets scenes among the latter where it can spare them.
    """
    counts: dict[str, Floats] = defaultdict(lambda: np.zeros(classes))
    for site in sites:
        counts[site.scene_name] += np.bincount(site.labels, minlength=classes)
    names = sorted(counts, key=lambda name: zlib.crc32(name.encode()))
    total = np.sum(list(counts.values()), axis=0)
    held: set[str] = set()
    taken = np.zeros(classes)
    for label in np.argsort(total):
        for name in names:
            wanted = counts[name][label] and taken[label] < share * total[label]
            if wanted and name not in held and (taken + counts[name] <= 2 * share * total).all():
                held.add(name)
                taken += counts[name]
    empty = [name for name in names if not counts[name].any()]
    held.update(empty[: int(share * len(empty))])
    return (
        [site for site in sites if site.scene_name not in held],
        [site for site in sites if site.scene_name in held],
    )


class SiteReader:
    """Reads windows of sites, in bounded memory and with a bounded number of files open."""

    def __init__(self, cache_bytes: int) -> None:
        self._cache = ChunkCache(cache_bytes)
        self._scenes: dict[Path, Scene] = {}
        self._recent: OrderedDict[Path, Scene] = OrderedDict()
        self._lock = threading.Lock()

    def read(self, site: Site, window: Window, level: int) -> Pixels:
        """A window, in the site's pixels at that level; black where the site has no image."""
        out = np.zeros((window.height, window.width, 3), np.uint8)
        for image, place in zip(site.images, site.places, strict=True):
            left, top = (round(edge / LEVEL_STEP**level) for edge in place[:2])
            if (place.reduced(LEVEL_STEP**level) & window).area:
                with self._lock:
                    self._scene(image.path).read(window.shifted(-left, -top), level, out)
        return out

    def _scene(self, path: Path) -> Scene:
        if path not in self._scenes:
            self._scenes[path] = Scene(FileRaster(str(path)), cache=self._cache)
        self._recent[path] = self._scenes[path]
        self._recent.move_to_end(path)
        if len(self._recent) > _OPEN_FILES:
            self._recent.popitem(last=False)[1].raster.close()
        return self._scenes[path]

    def close(self) -> None:
        for scene in self._recent.values():
            scene.raster.close()
        self._cache.close()
