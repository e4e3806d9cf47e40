"""Setting a model's thresholds, on scenes that it did not learn from."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import shapely

from skysift.arrays import Floats, Ints
from skysift.geometry.boxes import boxes_of, corners_of
from skysift.metrics.matching import Matches, Protocol, Truths, match
from skysift.metrics.precision import LEAST_SCORE, curve_of, mean_average_precision
from skysift.models.card import Card
from skysift.models.networks import BLOCK, Networks
from skysift.pipeline.joining import Findings, search_scene
from skysift.pipeline.screening import CELL, Ground, on_cells, saliency_of
from skysift.pipeline.search import Search
from skysift.scenes.scene import Scene
from skysift.threads import usable_cores
from skysift.training.sites import Tile

COARSER = 0.6
"""The screen is also tried on the scenes shrunk to this, as a coarser sensor would show them."""

_POOLED_WEIGHT = 100  # A class's own F1 counts as much as the pooled one at this many truths.
_DOUBT = 0.1
_SCREEN_LOSS = 0.01  # Of the centres. Most of those lie beside other marks, and are searched too.
# Objects that all look alike say little of those in other imagery. Under the focal loss, this is
# the saliency of a spot with one chance in forty of being an object's centre.
_HIGHEST_SCREEN = 0.35
_FEWEST_FOR_A_SCREEN = 100  # Fewer found objects cannot vouch for keeping 99%.
_SHORTEST_SEEN = 6  # In the screener's own pixels.
_NARROWLY = 0.05  # Above the threshold.
_MOST_FOUND_NARROWLY = 0.15
_UNCOMMON = 0.05  # Of the labels.
_LEVELS = np.geomspace(1e-5, 1, 101)


@dataclass(frozen=True)
class Trial:
    """An unscreened search of one held-back image, and what the screener made of it."""

    matches: Matches
    truths: Truths
    """Difficult objects count here, since users want them too; only those cut off are ignored."""
    scored: tuple[Matches, Truths]
    """The same as `evaluate` has it."""
    saliency: Floats
    """Per detection, of its class at its centre."""
    ground: Floats
    """(classes, levels) How many cells reach each of `_LEVELS`."""


def try_on(
    tiles: Sequence[Tile],
    card: Card,
    networks: Networks,
    protocol: Protocol,
    zoom: float = 1.0,
) -> list[Trial]:
    everything = range(len(card.classes))
    thresholds = np.full(len(everything), LEAST_SCORE)

    def trial(tile: Tile) -> Trial:
        image, view, scale = tile.image, tile.scene.view, zoom * card.zoom
        view = replace(view, zoom_x=view.zoom_x * scale, zoom_y=view.zoom_y * scale)
        with Scene(tile.scene.raster, view) as scene:
            area = (
                None
                if image.area_px is None
                else shapely.transform(image.area_px, scene.from_raster)
            )
            search = Search(scene, card, networks, everything, thresholds, screen=False, area=area)
            findings = search_scene(search, blocks, lambda _: None)
            saliency, ground = _screen(search, findings)
        found, truths = findings.objects, Truths.of(image, card.names)
        corners = scene.to_raster(corners_of(found.boxes))
        size = (scene.raster.width, scene.raster.height)
        cut = ((truths.corners < 0) | (truths.corners > size)).any(axis=(1, 2))
        wanted = replace(truths, ignored=truths.ignored & cut)
        against = partial(match, corners, found.labels, found.scores, protocol=protocol)
        return Trial(against(wanted), wanted, (against(truths), truths), saliency, ground)

    with ThreadPoolExecutor(usable_cores()) as blocks, ThreadPoolExecutor(usable_cores()) as scenes:
        return list(scenes.map(trial, tiles))


def _screen(search: Search, findings: Findings) -> tuple[Floats, Floats]:
    extent, found = search.scene.extent(), findings.objects
    shrink = search.card.networks.screen_shrink
    centres = np.clip(found.boxes[:, :2], 0, [extent.width - 1, extent.height - 1]).astype(int)
    at_objects, counts = np.zeros(len(found)), np.zeros((len(search.classes), len(_LEVELS)))
    for tile in extent.tiles(BLOCK):
        cells = (tile & extent).reduced(CELL)
        searched = findings.ground[cells.within(extent.reduced(CELL))] == Ground.SEARCHED
        if searched.any():
            saliency = saliency_of(search.scene, search.networks, tile, shrink, search.classes)
            saliency = on_cells(saliency, shrink)
            here = ((centres >= tile[:2]) & (centres < tile[2:])).all(axis=1)
            columns, rows = (centres[here] // CELL - cells[:2]).T
            at_objects[here] = saliency[rows, columns, found.labels[here]]
            counts += (saliency[searched.nonzero()][..., None] + _LEVELS[0] >= _LEVELS).sum(axis=0)
    return at_objects, counts


def score_of(trials: Sequence[Trial], classes: int, protocol: Protocol) -> float:
    matches, truths = zip(*(trial.scored for trial in trials), strict=True)
    return mean_average_precision(
        [curve_of(matches, truths, [c]) for c in range(classes)], protocol
    )


def with_thresholds(card: Card, trials: Sequence[Trial]) -> Card:
    """Each class gets the score with the best F1; a rare class leans on the rare ones pooled."""
    matches, truths = [t.matches for t in trials], [t.truths for t in trials]
    grid = np.linspace(0.15, 0.7, 56)
    curves = [curve_of(matches, truths, [number]) for number in range(len(card.classes))]
    rare = [number for number, curve in enumerate(curves) if curve.truths < _POOLED_WEIGHT]
    enough = sum(curves[number].truths for number in rare) >= _POOLED_WEIGHT / 2
    pooled = curve_of(matches, truths, rare if enough else range(len(curves))).f1_at(grid)
    entries = []
    for entry, curve in zip(card.classes, curves, strict=True):
        f1 = (curve.truths * curve.f1_at(grid) + _POOLED_WEIGHT * pooled) / (
            curve.truths + _POOLED_WEIGHT
        )
        # The middle of the plateau carries over to other scenes better than its highest bump.
        best = grid[f1 >= 0.99 * f1.max()].mean()
        entries.append(replace(entry, threshold=round(float(best), 2)))
    return replace(card, classes=entries)


def _surely_reached(values: Floats) -> float:
    """What all but `_SCREEN_LOSS` of such values reach, allowing for how few have been seen.

    How many of these lie under that true level is nearly Poisson. Under 230 give their lowest.
    """
    expected, counts = _SCREEN_LOSS * len(values), np.arange(1, len(values))
    chances = np.exp(np.cumsum([-expected, *np.log(expected / counts)]))
    return float(np.sort(values)[max(int(np.sum(chances.cumsum() <= _DOUBT)) - 1, 0)])


def with_screen(card: Card, trials: Sequence[Trial]) -> Card:
    """Each class gets a saliency that nearly all of its found objects reach.

    A class gets none, and is searched everywhere, if it is too small for the screener to see, too
    rare to tell, if most ground would be kept anyway, or if many of its objects are found so
    narrowly that seeing less around them would lose them.
    """
    labels = np.concatenate([trial.matches.labels for trial in trials])
    scores = np.concatenate([trial.matches.scores for trial in trials])
    saliency = np.concatenate([trial.saliency for trial in trials])
    # A detection on an ignored truth is a true object too.
    true = np.concatenate([(t.matches.truths >= 0) | ~t.matches.counted for t in trials])
    room = scores - np.array([entry.threshold for entry in card.classes])[labels]
    true &= room >= 0
    narrow = np.bincount(labels[true & (room < _NARROWLY)], minlength=len(card.classes))
    ground = np.sum([trial.ground for trial in trials], axis=0)
    own = [saliency[true & (labels == number)] for number in range(len(card.classes))]
    lengths = np.concatenate([boxes_of(t.truths.corners)[:, 2:4].max(axis=1) for t in trials])
    visible = lengths * card.zoom / card.networks.screen_shrink >= _SHORTEST_SEEN
    votes = np.bincount(np.concatenate([t.truths.labels for t in trials]), visible - 0.5, len(own))
    entries = []
    for entry, values, reached, vote, doubtful in zip(
        card.classes, own, ground, votes, narrow, strict=True
    ):
        least = min(_surely_reached(values), _HIGHEST_SCREEN) if len(values) else 0
        kept = np.interp(least, _LEVELS, reached) / max(reached[0], 1)
        usable = kept < 0.6 and vote >= 0 and len(values) >= _FEWEST_FOR_A_SCREEN
        usable &= doubtful <= _MOST_FOUND_NARROWLY * len(values)
        entries.append(replace(entry, screen_threshold=float(f"{least:.2g}") if usable else None))
    return replace(card, classes=entries)


def with_rechecks(card: Card, labels: Ints) -> Card:
    """For the uncommon classes that are searched everywhere, beside which chips cost little."""
    shares = np.bincount(labels, minlength=len(card.classes)) / len(labels)
    entries = [
        replace(entry, rechecked=bool(entry.screen_threshold is None and share < _UNCOMMON))
        for entry, share in zip(card.classes, shares, strict=True)
    ]
    return replace(card, classes=entries)
