"""Checking the candidates of uncommon classes on a chip of their own.

The detector has seen few such objects, so its scores and boxes move with their size and with the
way that they lie. A chip shows one upside down and at a set size, and the mean of both looks errs
less than either.
"""

from dataclasses import replace

import cv2
import numpy as np

from skysift.arrays import Flags, Floats, Ints, Pixels
from skysift.geometry.boxes import corners_of, envelopes_of, turned_like
from skysift.geometry.candidates import Candidates
from skysift.geometry.overlap import areas_of, iou, touching_pairs
from skysift.geometry.suppression import SAME_CLASS_IOU, survivors
from skysift.geometry.windows import Window
from skysift.models.networks import CHIP
from skysift.pipeline.edges import are_cut, on_no_data
from skysift.pipeline.looks import Look
from skysift.pipeline.search import Search
from skysift.scenes.scene import LEVEL_STEP

_LEAST_RECHECKED = 0.3
_LEAST_ON_A_CHIP = 0.1
_LENGTH_SHOWN = 120
_MOST_ZOOM = 1.5
_MOST_CHIPS = 128  # In a block. They take about twice as long as its first look.


def with_doubts(search: Search) -> Search:
    """The search whose thresholds also pass what a chip may raise to them."""
    floors = np.where(_rechecked(search), _LEAST_RECHECKED, 1)
    return replace(search, thresholds=np.minimum(search.thresholds, floors))


def rechecked(search: Search, level: int, found: Candidates) -> Candidates:
    """From the candidates of one block, as `with_doubts` gives them, those that pass in the end."""
    uncommon = _rechecked(search)[found.labels]
    if not uncommon.any():
        return found
    kept = ~uncommon
    kept[uncommon] = survivors(found[uncommon])  # Or a twin would keep the score that this loses.
    found, uncommon = found[kept], uncommon[kept]
    rows = _mattering(search, found, uncommon & (found.scores >= _LEAST_RECHECKED))
    if len(rows):
        both = _on_chips(search, level, found[rows])
        found.boxes[rows], found.scores[rows], found.cut[rows] = both
    return found[found.scores >= search.thresholds[found.labels]]


def _rechecked(search: Search) -> Flags:
    return np.array([entry.rechecked for entry in search.card.classes])


def _mattering(search: Search, found: Candidates, doubted: Flags) -> Ints:
    """The doubted that are wanted, or may take a wanted one's box; the best, if there are many."""
    wanted = np.isin(found.labels, search.classes)
    if len(rivals := np.flatnonzero(doubted & ~wanted)):
        corners = corners_of(found.boxes[rivals])
        ours, _, at_most = touching_pairs(corners, corners_of(found.boxes[wanted]))
        wanted[rivals[ours[at_most > areas_of(corners)[ours] / 2]]] = True
    rows = np.flatnonzero(doubted & wanted)
    return rows[np.argsort(-found.scores[rows], kind="stable")[:_MOST_CHIPS]]


def _on_chips(search: Search, level: int, first: Candidates) -> tuple[Floats, Floats, Flags]:
    """Each candidate's box and score from both looks, and whether it is cut."""
    factor, boxes = LEVEL_STEP**level, first.boxes.copy()
    boxes[:, :4] /= factor
    lengths = boxes[:, 2:4].max(axis=1, keepdims=True)
    sides = (CHIP * np.maximum(lengths / _LENGTH_SHOWN, 1 / _MOST_ZOOM)).round()
    starts = (boxes[:, :2] - sides / 2).round()
    windows = [Window(*one) for one in np.hstack([starts, starts + sides]).astype(int).tolist()]
    pixels = np.concatenate([_chip(search.scene.read(one, level)) for one in windows])
    pages = [Window(0, 0, CHIP, CHIP).shifted(0, CHIP * number) for number in range(len(first))]
    look = Look(pixels, search.scene.extent(level), windows, pages, pages=pages)

    scales, origins = sides / CHIP, starts + sides * (1 + np.outer(range(len(first)), [0, 1]))
    boxes[:, :2] = origins - boxes[:, :2]
    boxes[:, :4] /= scales
    boxes, scores = _with_votes(search, look, replace(first, boxes=boxes))
    black = on_no_data(look, boxes, np.arange(len(first)))
    boxes[:, :4] *= scales
    boxes[:, :2] = origins - boxes[:, :2]
    extent = np.array(search.scene.extent()) / factor
    cut = first.cut | are_cut(envelopes_of(corners_of(boxes)), extent, black)
    boxes[:, :4] *= factor
    return boxes, scores, cut


def _with_votes(search: Search, look: Look, first: Candidates) -> tuple[Floats, Floats]:
    """Each box on a chip that overlaps its candidate votes on its place; the best has the score."""
    floors = np.where(_rechecked(search), _LEAST_ON_A_CHIP, 1.0)
    again, cells = search.networks.detect(look.pixels, floors, look.pages)
    chips = (cells[:, 1] // CHIP).astype(int)
    same = again.labels == first.labels[chips]
    same &= iou(corners_of(first.boxes[chips]), corners_of(again.boxes)) > SAME_CLASS_IOU
    again, chips = again[same], chips[same]
    scores, moves, votes = np.zeros(len(first)), np.zeros_like(first.boxes), again.scores**2
    np.maximum.at(scores, chips, again.scores)
    shares = votes / np.bincount(chips, votes)[chips] * (scores / (scores + first.scores))[chips]
    away = turned_like(again.boxes, first.boxes[chips]) - first.boxes[chips]
    np.add.at(moves, chips, shares[:, None] * away)
    moves[np.array([entry.unturned for entry in search.card.classes])[first.labels], 4] = 0
    return first.boxes + moves, (first.scores + scores) / 2


def _chip(ground: Pixels) -> Pixels:
    """By way of twice the size, since OpenCV averages fast only where it halves."""
    twice = cv2.resize(ground, (2 * CHIP, 2 * CHIP))
    return np.asarray(cv2.flip(cv2.resize(twice, (CHIP, CHIP), interpolation=cv2.INTER_AREA), -1))
