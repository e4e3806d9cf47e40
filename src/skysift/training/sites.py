"""Training ground. A site is one image, or the tiles of one scene joined again.

Its frame is level 0 of its scenes: square pixels, turned as detection turns them.
"""

import re
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import rasterio.features
import shapely
from rasterio.transform import Affine

from skysift.arrays import Flags, Floats, Ints, Pixels
from skysift.formats.images import header_of
from skysift.formats.labels.dataset import LabelledImage
from skysift.geometry.boxes import boxes_of, lengthwise
from skysift.geometry.windows import Window
from skysift.names import numbers_of
from skysift.scenes.cache import ChunkCache
from skysift.scenes.scene import LEVEL_STEP, Scene
from skysift.threads import usable_cores

_TILE_NAME = re.compile(r"(.+)__([\d.]+)__(\d+)___(\d+)")  # As DOTA's own tools name tiles.
_OPEN_FILES = 64
_BYTES_PER_PIXEL = 4.5  # With the coarser levels, and any overviews that they are made from.
_MOST_DECODERS = 6


@dataclass(frozen=True)
class Tile:
    """One image of a site, and where it lies."""

    image: LabelledImage
    scene: Scene
    place: Window

    def to_site(self, points_px: Floats) -> Floats:
        return self.scene.from_raster(points_px) + self.place[:2]

    @cached_property
    def ground(self) -> shapely.Geometry:
        """What was labelled, in the site's frame."""
        whole = shapely.box(*self.place)
        area = self.image.area_px
        return whole if area is None else whole & shapely.transform(area, self.to_site)

    def within(self, area: shapely.Geometry) -> Tile:
        area_px = shapely.transform(
            area, lambda points: self.scene.to_raster(points - self.place[:2])
        )
        return replace(self, image=self.image.within(area_px))


@dataclass(frozen=True)
class Site:
    """Tiles, and their objects, each once."""

    scene_name: str
    tiles: Sequence[Tile]
    boxes: Floats
    """(N, 5); lengthwise where there is no front."""
    labels: Ints
    fronted: Flags

    @cached_property
    def ground(self) -> shapely.Geometry:
        return shapely.union_all([tile.ground for tile in self.tiles])

    @cached_property
    def is_partial(self) -> bool:
        """Whether some of its pixels were not labelled."""
        return any(tile.image.area_px is not None for tile in self.tiles)

    def covers(self, points: Floats) -> Flags:
        """Which of (N, 2) points lie on labelled ground."""
        if self.is_partial:
            return np.asarray(shapely.intersects_xy(self.ground, points))
        places = np.array([tile.place for tile in self.tiles])
        inside = (points[:, None] >= places[:, :2]) & (points[:, None] < places[:, 2:])
        return np.asarray(np.any(inside.all(axis=2), axis=1))

    def near(self, bounds: Floats) -> Ints:
        """The rows of at least those boxes that reach within left, top, right and bottom."""
        order, x, reach = self._by_x
        rows: Ints = order[slice(*np.searchsorted(x, [bounds[0] - reach, bounds[2] + reach]))]
        y: Floats = self.boxes[rows, 1]
        return rows.compress((y >= bounds[1] - reach) & (y <= bounds[3] + reach))

    @cached_property
    def _by_x(self) -> tuple[Ints, Floats, float]:
        order = np.argsort(self.boxes[:, 0])
        return order, self.boxes[order, 0], float(self.boxes[:, 2:4].max(initial=0))


def gather_sites(images: Sequence[LabelledImage], classes: Sequence[str]) -> list[Site]:
    """Join tiles that abut and do not overlap; every other image is a site of its own."""
    groups: dict[tuple[str, str], list[Tile]] = defaultdict(list)
    for image in images:
        described = header_of(image.path)
        scene = described.scene()
        place, group = scene.extent(), (f"{image.path.parent.name}/{image.path.stem}", "")
        if named := _TILE_NAME.fullmatch(image.path.stem):
            place, group = place.shifted(int(named[3]), int(named[4])), (named[1], named[2])
        groups[group].append(
            Tile(replace(image, gsd_m=described.gsd_m or image.gsd_m), scene, place)
        )
    sites = []
    for (name, _), tiles in groups.items():
        side = max(max(tile.place.width, tile.place.height) for tile in tiles)
        if all(tile.place.left % side == tile.place.top % side == 0 for tile in tiles):
            sites.append(_site(name, tiles, classes))
        else:
            sites += [_site(name, [tile], classes) for tile in tiles]
    return sites


def _site(name: str, tiles: Sequence[Tile], classes: Sequence[str]) -> Site:
    corners = np.concatenate([tile.to_site(tile.image.corners_px) for tile in tiles])
    labels = numbers_of([name for tile in tiles for name in tile.image.names], classes)
    fronted = np.concatenate([tile.image.fronted for tile in tiles])
    # An object on a seam is listed by both tiles, and one of them may know better about its front.
    order = np.argsort(fronted, kind="stable")
    rows = np.column_stack([corners.reshape(-1, 8).round(), labels])[order]
    once = order[np.unique(rows, axis=0, return_index=True)[1]]
    boxes = boxes_of(corners[once])
    boxes[:, 2:4] = np.maximum(boxes[:, 2:4], 1)
    boxes = np.where(fronted[once, None], boxes, lengthwise(boxes))
    return Site(name, tiles, boxes, labels[once], fronted[once])


class SiteReader:
    """Reads windows of sites, in bounded memory and with a bounded number of files open."""

    def __init__(self, cache_bytes: int) -> None:
        self._cache, self._cache_bytes = ChunkCache(cache_bytes), cache_bytes
        self._scenes: dict[Path, Scene] = {}
        self._recent: OrderedDict[Path, Scene] = OrderedDict()
        self._lock = threading.Lock()

    def hold(self, sites: Sequence[Site]) -> bool:
        """Decode the sites now and close every file, or give False if they would not fit.

        Processes forked after that share the pixels, and no open file.
        """
        tiles = {tile.image.path: tile for site in sites for tile in site.tiles}
        if _BYTES_PER_PIXEL * sum(tile.place.area for tile in tiles.values()) > self._cache_bytes:
            return False

        def decode(tile: Tile) -> None:
            scene = self._new_scene(tile, use_overviews=False)
            scene.unload()
            for level in (1, 2):
                scene.read(scene.extent(level), level)

        with ThreadPoolExecutor(usable_cores(_MOST_DECODERS)) as pool:
            list(pool.map(decode, (tiles[path] for path in tiles.keys() - self._scenes)))
        for scene in self._recent.values():
            scene.raster.close()
        return True

    def read(self, site: Site, window: Window, level: int) -> Pixels:
        """A window, in the site's pixels at that level. Ground that was not labelled is black."""
        factor = LEVEL_STEP**level
        out = np.zeros((window.height, window.width, 3), np.uint8)
        for tile in site.tiles:
            if (tile.place.reduced(factor) & window).area:
                left, top = (round(edge / factor) for edge in tile.place[:2])
                with self._lock:
                    self._scene(tile).read(window.shifted(-left, -top), level, out)
        if site.is_partial:
            outline = shapely.box(*window.scaled(factor))
            if (unlabelled := outline - site.ground).area:
                frame = Affine(factor, 0, window.left * factor, 0, factor, window.top * factor)
                parts = [part for part in shapely.get_parts(unlabelled) if part.area]
                out[rasterio.features.rasterize(parts, out.shape[:2], transform=frame) > 0] = 0
        return out

    def _scene(self, tile: Tile) -> Scene:
        path = tile.image.path
        if path not in self._scenes:
            scene = self._new_scene(tile)
            if scene.raster.sequential:
                scene.unload()
        self._recent[path] = self._scenes[path]
        self._recent.move_to_end(path)
        if len(self._recent) > _OPEN_FILES:
            self._recent.popitem(last=False)[1].raster.close()
        return self._scenes[path]

    def _new_scene(self, tile: Tile, *, use_overviews: bool = True) -> Scene:
        scene = Scene(tile.scene.raster, tile.scene.view, self._cache, use_overviews=use_overviews)
        self._scenes[tile.image.path] = scene
        return scene

    def close(self) -> None:
        for scene in self._recent.values():
            scene.raster.close()
        self._cache.close()
