"""Holding ground back from learning, so that thresholds are set on what the model has not seen."""

import zlib
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import shapely
import shapely.affinity

from skysift.arrays import Flags, Floats
from skysift.geometry.boxes import corners_of, envelopes_of
from skysift.training.sites import Site

_SCENE_SHARE = 0.07
_GROUND_SHARE = 0.15
_FEWEST_TO_SPLIT = 10


def hold_back(sites: Sequence[Site], classes: int) -> tuple[list[Site], list[Site]]:
    """The sites to learn from, and those held back: whole scenes, or if few, part of each."""
    held = _held_scenes(sites, classes)
    whole = [site for site in sites if site.scene_name in held]
    if sum(len(site.labels) for site in whole) >= _SCENE_SHARE / 4 * sum(
        len(s.labels) for s in sites
    ):
        return [site for site in sites if site.scene_name not in held], whole
    parts = [_cut(site) for site in sites]
    return [learnt for learnt, _ in parts], [rest for _, rest in parts if rest is not None]


def _held_scenes(sites: Sequence[Site], classes: int) -> set[str]:
    """Every class gets scenes among them, where it can spare some."""
    counts: dict[str, Floats] = defaultdict(lambda: np.zeros(classes))
    for site in sites:
        counts[site.scene_name] += np.bincount(site.labels, minlength=classes)
    names = sorted(counts, key=lambda name: zlib.crc32(name.encode()))
    wanted = _SCENE_SHARE * np.sum(list(counts.values()), axis=0)
    held: set[str] = set()
    taken = np.zeros(classes)
    for label in np.argsort(wanted):
        for name in names:
            needed = counts[name][label] and taken[label] < wanted[label]
            if needed and name not in held and (taken + counts[name] <= 2 * wanted).all():
                held.add(name)
                taken += counts[name]
    empty = [name for name in names if not counts[name].any()]
    return held | set(empty[: int(_SCENE_SHARE * len(empty))])


def _cut(site: Site) -> tuple[Site, Site | None]:
    """Hold back the end of a site. An object on the cut goes whole to the side that is learnt."""
    if len(site.labels) < _FEWEST_TO_SPLIT:
        return site, None
    ground = site.ground
    axis = int(np.ptp(site.boxes[:, :2], axis=0).argmax())
    bounds = np.array(ground.bounds)
    bounds[2 + axis] = np.ceil(np.quantile(site.boxes[:, axis], 1 - _GROUND_SHARE))
    near = shapely.box(*bounds)
    outlines = shapely.box(*(envelopes_of(corners_of(site.boxes)) + [-1, -1, 1, 1]).round().T)
    tree, learnt = shapely.STRtree(outlines), np.zeros(len(outlines), bool)
    reached = tree.query(near, "intersects")
    while len(reached):
        learnt[reached] = True
        over = outlines[reached][~shapely.within(outlines[reached], near)]
        near = shapely.union_all([near, *over])
        reached = np.setdiff1d(tree.query(over, "intersects")[1], np.flatnonzero(learnt))
    if learnt.all():
        return site, None
    return _part(site, ground & near, learnt), _part(site, ground - near, ~learnt)


def _part(site: Site, area: shapely.Geometry, rows: Flags) -> Site:
    tiles = [tile.within(area) for tile in site.tiles if (tile.ground & area).area]
    return Site(site.scene_name, tiles, site.boxes[rows], site.labels[rows], site.fronted[rows])
