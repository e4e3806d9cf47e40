"""DFS's dimension clustering: prior boxes from the sizes of the labels."""

import numpy as np

from skysift.arrays import Floats

YOLOV2_PRIORS = ((42, 55), (102, 128), (162, 259), (303, 155), (360, 320))
"""The five that YOLOv2 has for Pascal VOC, in the pixels of its 416 pixel image."""

_MOST_SIZES = 20_000
_MOST_ROUNDS = 300
_TRIES = 4


def shape_iou(sizes: Floats, priors: Floats) -> Floats:
    """(N, K) the IoU of (N, 2) and (K, 2) widths and heights, as boxes with one centre."""
    shared = np.minimum(sizes[:, :1], priors[:, 0]) * np.minimum(sizes[:, 1:], priors[:, 1])
    return np.asarray(shared / (sizes.prod(axis=1)[:, None] + priors.prod(axis=1) - shared))


def mean_iou(sizes: Floats, priors: Floats) -> float:
    """Of each size with the prior that fits it best."""
    return float(shape_iou(sizes, priors).max(axis=1).mean())


def cluster_priors(sizes: Floats, count: int) -> Floats:
    """(count, 2) priors, smallest first: the best of a few runs of k-means++ on 1 - IoU."""
    random = np.random.default_rng(0)
    sizes = random.permutation(sizes)[:_MOST_SIZES]
    runs = (_settled(sizes, _seeds(sizes, count, random)) for _ in range(_TRIES))
    priors = max(runs, key=lambda priors: mean_iou(sizes, priors))
    return np.asarray(priors[priors.prod(axis=1).argsort()])


def _seeds(sizes: Floats, count: int, random: np.random.Generator) -> Floats:
    """Each next seed is the likelier, the further it is from those before it."""
    seeds = random.choice(sizes, 1)
    while len(seeds) < count:
        odds = (1 - shape_iou(sizes, seeds).max(axis=1)) ** 2 + 1e-12
        seeds = np.vstack([seeds, random.choice(sizes, p=odds / odds.sum())])
    return seeds


def _settled(sizes: Floats, priors: Floats) -> Floats:
    for _ in range(_MOST_ROUNDS):
        nearest = shape_iou(sizes, priors).argmax(axis=1)
        members = np.bincount(nearest, minlength=len(priors))[:, None]
        sums = np.column_stack([np.bincount(nearest, side, len(priors)) for side in sizes.T])
        moved = np.where(members, sums / np.maximum(members, 1), priors)
        if np.allclose(moved, priors, rtol=1e-3):
            break
        priors = moved
    return priors
