"""Showing a detector the ground that it was wrong about.

Batches are mostly cut around labels. So a rare class is seldom shown beside what only looks like
it, and a roof then outscores most real courts.
"""

from typing import NamedTuple

import numpy as np

import skysift
from skysift.arrays import Floats, Ints
from skysift.geometry.boxes import boxes_of, corners_of
from skysift.metrics.matching import Truths, match
from skysift.names import numbers_of
from skysift.training.corpus import Corpus
from skysift.training.sampling import Sampler, Sampling
from skysift.training.sites import Site, SiteReader

_LEAST_SCORE = 0.2
_NEAR_MISS_IOU = 0.3
_SHARE = 0.35  # Of the patches that are placed around an object.


class Mistakes(NamedTuple):
    """False detections: the number of each one's site, its box there, and how often to show it."""

    owners: Ints
    boxes: Floats
    odds: Floats


def mistakes_of(model: skysift.Model, corpus: Corpus, *, unless_named: str) -> Mistakes:
    """On the ground that is learnt from, but for images whose names start so."""
    tiles = [
        (number, tile)
        for number, site in enumerate(corpus.learnt)
        for tile in site.tiles
        if not tile.image.path.name.startswith(unless_named)
    ]
    paths = [str(tile.image.path) for _, tile in tiles]
    found = model.detect(paths, threshold=_LEAST_SCORE, screen=False)
    sources, labels = numbers_of(found.source, paths), numbers_of(found.label, corpus.classes)
    corners, false = found.corners_px.copy(), np.ones(len(found), bool)
    for source, (number, tile) in enumerate(tiles):
        rows, site = np.flatnonzero(sources == source), corpus.learnt[number]
        corners[rows] = tile.to_site(corners[rows])
        # With every truth ignored, only the detections that meet none are counted.
        truths = Truths(corners_of(site.boxes), site.labels, np.ones(len(site.labels), bool))
        ours = corners[rows], labels[rows], found.score[rows]
        false[rows] = match(*ours, truths, "dota", _NEAR_MISS_IOU).counted
    # A sure mistake costs more precision, and so does one among few true objects.
    counts = np.bincount(np.concatenate([site.labels for site in corpus.learnt]))
    odds = found.score**3 / (counts[labels] + 50) ** 0.75
    owners = np.array([number for number, _ in tiles])[sources]
    return Mistakes(owners[false], boxes_of(corners[false]), odds[false] / odds[false].sum())


class Reviser(Sampler):
    """Places some of its patches around mistakes."""

    def __init__(
        self, corpus: Corpus, reader: SiteReader, sampling: Sampling, mistakes: Mistakes
    ) -> None:
        any_angle = not corpus.upright
        super().__init__(corpus.learnt, reader, sampling, corpus.unturned, any_angle=any_angle)
        self._mistakes, self._odds_so_far = mistakes, mistakes.odds.cumsum()

    def any_object(self, random: np.random.Generator) -> tuple[Site, Floats]:
        if random.random() >= _SHARE:
            return super().any_object(random)
        row = np.searchsorted(self._odds_so_far, random.random() * self._odds_so_far[-1])
        return self._sites[self._mistakes.owners[row]], self._mistakes.boxes[row]
