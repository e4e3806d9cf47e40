"""What each network should have said about a batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from skysift.arrays import Floats, Ints
from skysift.geometry.boxes import corners_of
from skysift.models.cells import GEOMETRY_CHANNELS, STRIDES, decode_cells
from skysift.training.sampling import Batch

_CELLS_PER_OBJECT = 8
_MASK_SHARE = 0.4  # Of each side. Whole boxes would run together where objects crowd.
_CENTRE_EMPHASIS, _RIM_EMPHASIS = 6.0, 0.6
_NEIGHBOURS = np.stack(np.meshgrid(np.arange(-2, 3), np.arange(-2, 3)), axis=-1).reshape(-1, 2)
SIZES = ((5.0, 96.0), (44.0, np.inf))
"""The longer side of the objects that the bottom and the top output may answer for."""


@dataclass(frozen=True)
class Assignment:
    """The P cells that answer for an object, as rows of all outputs flattened and joined."""

    cells: Ints
    objects: Ints
    centres: Floats
    strides: Floats
    quality: Floats
    """The score that the cell should give: how well it could draw the box."""


def assign(
    batch: Batch,
    cells_at: Callable[[Ints], Floats],
    grids: Sequence[tuple[int, int]],
    bands: Sequence[tuple[float, float]] = SIZES,
) -> Assignment:
    """Give each object the cells near its centre that already see it best.

    `cells_at` gives rows of all the outputs, each of shape `grids[i]`, flattened and joined.
    """
    parts, start = [], 0
    for stride, sizes, (rows, columns) in zip(STRIDES, bands, grids, strict=False):
        objects, places, centrality = _nearby_cells(batch, stride, sizes)
        index = start + (batch.canvases[objects] * rows + places[:, 1]) * columns + places[:, 0]
        strides = np.full((len(index), 1), float(stride))
        parts.append((index, objects, (places + 0.5) * stride, strides, centrality))
        start += len(batch.pixels) * rows * columns
    index, objects, centres, strides, centrality = map(np.concatenate, zip(*parts, strict=True))

    cells = cells_at(index)
    predicted = decode_cells(cells[:, :GEOMETRY_CHANNELS], centres, strides)
    overlap = rough_overlap(predicted, batch.boxes[objects])
    logits = cells[np.arange(len(cells)), GEOMETRY_CHANNELS + batch.labels[objects]]
    merit = np.exp(-np.logaddexp(0, -logits) / 2) * (overlap + 0.02) ** 3 * centrality + 1e-30

    order = np.lexsort((-merit, objects))
    rank = np.arange(len(order)) - np.searchsorted(objects[order], objects[order])
    best, rank = order[rank < _CELLS_PER_OBJECT], rank[rank < _CELLS_PER_OBJECT]
    # A contested cell goes to the object that ranks it first, else to the one that it fits best.
    best = best[np.lexsort((-merit[best], rank > 0))]
    best = best[np.unique(index[best], return_index=True)[1]]

    top_merit, top_overlap = np.zeros((2, len(batch.boxes)))
    np.maximum.at(top_merit, objects[best], merit[best])
    np.maximum.at(top_overlap, objects[best], overlap[best])
    quality = np.sqrt(merit[best] / top_merit[objects[best]])
    quality *= np.maximum(top_overlap[objects[best]], 0.2)
    return Assignment(index[best], objects[best], centres[best], strides[best], quality)


def masked_cells(batch: Batch, grids: Sequence[tuple[int, int]]) -> Assignment:
    """The paper's object mask: every cell in the middle of a box, and the smallest box on top."""
    parts, start = [], 0
    longer = batch.boxes[:, 2:4].max(axis=1)
    cores = batch.boxes * [1, 1, _MASK_SHARE, _MASK_SHARE, 1]
    for stride, (least, most), grid in zip(STRIDES, SIZES, grids, strict=True):
        owners = np.full((len(batch.pixels), *grid), -1, np.int32)
        outlines = (corners_of(cores) / stride - 0.5).round().astype(np.int32)
        for one in np.argsort(-longer):
            if least <= longer[one] < most:
                cv2.fillConvexPoly(owners[batch.canvases[one]], outlines[one], int(one))
        index = np.flatnonzero(owners >= 0)
        _, rows, columns = np.unravel_index(index, owners.shape)
        centres = (np.column_stack([columns, rows]) + 0.5) * stride
        parts.append((start + index, owners.flat[index], centres, np.full((len(index), 1), stride)))
        start += owners.size
    cells, objects, centres, strides = map(np.concatenate, zip(*parts, strict=True))
    return Assignment(cells, objects, centres, strides, np.ones(len(cells)))


def _nearby_cells(
    batch: Batch, stride: int, sizes: tuple[float, float]
) -> tuple[Ints, Ints, Floats]:
    """Pairs of an object and a cell (x, y) within its ellipse, and how central the cell is."""
    longer = batch.boxes[:, 2:4].max(axis=1)
    objects = np.flatnonzero((longer >= sizes[0]) & (longer < sizes[1]))
    boxes, patches = batch.boxes[objects, None], batch.patches[objects, None]
    places = (boxes[..., :2] // stride).astype(int) + _NEIGHBOURS
    centres = (places + 0.5) * stride
    away = ((centres - boxes[..., :2]) @ [1, 1j]) * np.exp(-1j * boxes[..., 4])
    radii = np.maximum(boxes[..., 2:4] / 2, 0.75 * stride)
    distance = (away.real / radii[..., 0]) ** 2 + (away.imag / radii[..., 1]) ** 2
    inside = ((centres >= patches[..., :2]) & (centres < patches[..., 2:])).all(axis=-1)
    pairs = np.nonzero(inside & (distance <= 1))
    return objects[pairs[0]], places[pairs], np.exp(-distance[pairs])


def rough_overlap(boxes: Floats, truths: Floats) -> Floats:
    """A fast estimate of the IoU of (N, 5) pairs: as if parallel, less a loss for the turn."""
    turn = boxes[:, 4] - truths[:, 4]
    crosswise = abs(np.sin(turn)) > np.sqrt(0.5)
    sides = np.where(crosswise[:, None], boxes[:, [3, 2]], boxes[:, 2:4])
    away = ((boxes[:, :2] - truths[:, :2]) @ [1, 1j]) * np.exp(-1j * truths[:, 4])
    apart = abs(np.column_stack([away.real, away.imag]))
    spans = np.clip((sides + truths[:, 2:4]) / 2 - apart, 0, np.minimum(sides, truths[:, 2:4]))
    shared = spans.prod(axis=1)
    parallel = shared / (sides.prod(axis=1) + truths[:, 2:4].prod(axis=1) - shared)
    aspect = truths[:, 2] / truths[:, 3]
    return np.asarray(parallel / (1 + 0.22 * (aspect + 1 / aspect) * abs(np.sin(2 * turn))))


def saliency_truth(batch: Batch, classes: int, stride: int) -> Floats:
    """(C, classes, h, w): the union of each class's boxes, as far as their own ground shows."""
    shown = batch.shown[:, None, stride // 2 :: stride, stride // 2 :: stride]
    truth = np.zeros((3, len(shown), classes, *shown.shape[2:]), np.uint8)
    patches = batch.patches // stride
    outlines = (corners_of(batch.boxes) / stride - 0.5 - patches[:, None, :2]).round()
    for outline, layer, canvas, label, (left, top, right, bottom) in zip(
        outlines.astype(np.int32), batch.layers, batch.canvases, batch.labels, patches, strict=True
    ):
        cv2.fillConvexPoly(truth[layer, canvas, label, top:bottom, left:right], outline, 1)
    return np.asarray(np.choose(shown, truth), np.float32)


def saliency_emphasis(batch: Batch, classes: int, stride: int) -> Floats:
    """(C, classes, h, w): how much each salient cell counts.

    The screen keeps an object if it marks its centre. Weighing centres up and the rest down makes
    a small object count nearly as much as a large one, and keeps the marks from spreading.
    """
    count, side = batch.pixels.shape[:2]
    emphasis = np.full((count, classes, side // stride, side // stride), _RIM_EMPHASIS, np.float32)
    centres = np.clip(batch.boxes[:, :2], batch.patches[:, :2], batch.patches[:, 2:] - 1)
    columns, rows = (centres // stride).astype(int).T
    emphasis[batch.canvases, batch.labels, rows, columns] = _CENTRE_EMPHASIS
    return emphasis
