"""The parts of a model's card that follow from its training data."""

import numpy as np

from skysift.geometry.boxes import boxes_of
from skysift.models.card import BROAD_PX, Card, ClassCard
from skysift.models.design import Design
from skysift.names import numbers_of
from skysift.training.corpus import Corpus

_LONGER_THAN_SEEN = 1.25
_COARSER_THAN_SEEN = 1.3  # Training shrinks its patches by this and more.


def card_of(corpus: Corpus, design: Design) -> Card:
    """Classes with their kinds of box and their sizes, and the pixel sizes. No thresholds yet."""
    images = [tile.image for site in (*corpus.learnt, *corpus.held) for tile in site.tiles]
    labelled = [image for image in images if image.names]
    sized = [(image, image.gsd_m) for image in labelled if image.gsd_m]
    if 2 * len(sized) < len(labelled):  # A few images cannot speak for all.
        sized = []
    lengths_m = np.concatenate(
        [[], *(boxes_of(image.corners_px)[:, 2:4].max(axis=1) * gsd_m for image, gsd_m in sized)]
    )
    labels = numbers_of([name for image, _ in sized for name in image.names], corpus.classes)
    widths = np.concatenate([site.boxes[:, 2:4].min(axis=1) for site in corpus.learnt])
    owners = np.concatenate([site.labels for site in corpus.learnt])
    votes = np.bincount(owners, (widths * corpus.zoom >= BROAD_PX) - 0.5, len(corpus.classes))
    oriented, entries = design.detector == "adfcn", []
    for number, name in enumerate(corpus.classes):
        own = lengths_m[labels == number]
        entries.append(
            ClassCard(
                name,
                fronted=oriented and bool(corpus.fronted[number]),
                unturned=not oriented or bool(corpus.unturned[number]),
                typical_m=_rounded(np.median(own)) if len(own) else None,
                longest_m=_rounded(_LONGER_THAN_SEEN * own.max()) if len(own) else None,
                broad=bool(votes[number] > 0),
            )
        )
    if not sized:
        return Card(entries, zoom=corpus.zoom, networks=design)
    finest, coarsest = np.quantile([gsd_m for _, gsd_m in sized], [0.05, 0.95]) / corpus.zoom
    # Where training enlarged its images, detection must enlarge the same images as much.
    coarsest *= _COARSER_THAN_SEEN if corpus.zoom <= 1 else 1
    finest, coarsest = _rounded(finest), _rounded(coarsest)
    # Enlarging helps for a while; past about 4 m few made things keep a shape.
    limit = min(max(4.0, 2 * coarsest * max(corpus.zoom, 1)), 8 * coarsest)
    return Card(entries, (finest, coarsest), _rounded(limit), corpus.zoom, design)


def _rounded(value: float | np.floating) -> float:
    return float(f"{value:.2g}")
