"""The targets and losses of DFS and of YOLOv2."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot

from skysift.arrays import Floats, Ints
from skysift.geometry.boxes import corners_of, envelopes_of
from skysift.models.priors import CLASS_CHANNEL, OBJECT_CHANNEL, REACH_IN_STRIDES
from skysift.training.clustering import shape_iou
from skysift.training.losses import beside, box_loss, flattened, side_distances
from skysift.training.sampling import Batch

Levels = Sequence[tuple[int, Floats]]

_GOOD_FIT = 0.5
_SHORTEST = 4


@dataclass(frozen=True)
class Slots:
    """The P slots that answer for an object, as rows of all outputs flattened and joined."""

    rows: Ints
    labels: Ints
    offsets: Floats
    """(P, 2) From the cell's centre to the object's, in strides."""
    sizes: Floats
    """(P, 2) The object's width and height, in strides."""
    priors: Floats
    """(P, 2) The same of the slot's prior."""


def assign_slots(batch: Batch, levels: Levels, *, generous: bool) -> Slots:
    """Each object's envelope gets the prior that fits it best, in the cell that holds its centre.

    If `generous`, it also gets every prior that fits well, and the two next nearest cells.
    """
    bounds = envelopes_of(corners_of(batch.boxes))
    centres, sizes = batch.boxes[:, :2], bounds[:, 2:] - bounds[:, :2]
    fits = shape_iou(sizes, np.concatenate([priors for _, priors in levels]))
    taken = fits >= np.minimum(fits.max(axis=1, keepdims=True), _GOOD_FIT if generous else 1)
    taken &= sizes.max(axis=1, keepdims=True) >= _SHORTEST
    parts, start = [], 0
    for (stride, priors), own in zip(levels, np.split(taken, len(levels), axis=1), strict=True):
        side = batch.pixels.shape[1] // stride
        objects, prior = own.nonzero()
        at = centres[objects] / stride
        for step in [(0, 0), (1, 0), (0, 1)] if generous else [(0, 0)]:
            cells = (at // 1 + np.where(at % 1 < 0.5, -1, 1) * step).clip(0, side - 1).astype(int)
            flat = (batch.canvases[objects] * side + cells[:, 1]) * side + cells[:, 0]
            rows = start + flat * len(priors) + prior
            shapes = sizes[objects] / stride, priors[prior] / stride
            parts.append((rows, batch.labels[objects], at - cells - 0.5, *shapes))
        start += len(batch.pixels) * side * side * len(priors)
    columns = list(map(np.concatenate, zip(*parts, strict=True)))
    # A contested slot goes to the nearest object.
    order = np.hypot(*columns[2].T).argsort(kind="stable")
    once = order[np.unique(columns[0][order], return_index=True)[1]]
    return Slots(*(column[once] for column in columns))


def focal_loss(logits: Tensor, truth: Tensor, alpha: float = 0.25, gamma: float = 2) -> Tensor:
    """DFS's Eq. 6, -a (1 - p)^gamma log p, for each logit; `truth` is 0 or 1."""
    entropy = binary_cross_entropy_with_logits(logits, truth, reduction="none")
    balance = alpha * truth + (1 - alpha) * (1 - truth)
    return balance * (logits.sigmoid() - truth).abs() ** gamma * entropy


def dfs_loss(outputs: Sequence[Tensor], batch: Batch, levels: Levels, gamma: float = 2) -> Tensor:
    """Focal loss on whether a slot holds an object; where it does, a class loss and -log IoU."""
    slots, chosen, present = _slots_of(outputs, batch, levels, generous=True)
    tensor, ours = partial(beside, slots), slots[chosen.rows]
    level = torch.zeros(len(ours), device=slots.device)
    sizes = ours[:, 2:4].clamp(-4, 4).exp() * tensor(chosen.priors)
    boxes = box_loss(
        side_distances(_offsets(ours), sizes, level),
        side_distances(tensor(chosen.offsets), tensor(chosen.sizes), level),
    )
    classes = cross_entropy(ours[:, CLASS_CHANNEL:], tensor(chosen.labels).long(), reduction="sum")
    presence = focal_loss(slots[:, OBJECT_CHANNEL], present, gamma=gamma).sum()
    total = 2 ** (gamma + 1) / 2 * presence + 0.5 * classes + boxes.sum()
    return total / max(len(ours), 30 * len(batch.pixels))


def yolov2_loss(outputs: Sequence[Tensor], batch: Batch, levels: Levels) -> Tensor:
    """Squared errors throughout, with an object's presence counting five times an absence."""
    slots, chosen, present = _slots_of(outputs, batch, levels, generous=False)
    tensor, ours = partial(beside, slots), slots[chosen.rows]
    presence = (1 + 4 * present) * (slots[:, OBJECT_CHANNEL].sigmoid() - present).square()
    wanted = one_hot(tensor(chosen.labels).long(), slots.shape[1] - CLASS_CHANNEL)
    errors = (
        _offsets(ours) - tensor(chosen.offsets),
        ours[:, 2:4] - tensor(np.log(chosen.sizes / chosen.priors)),
        ours[:, CLASS_CHANNEL:].softmax(dim=1) - wanted,
    )
    total = presence.sum() + torch.cat(errors, dim=1).square().sum()
    return total / max(len(ours), 5 * len(batch.pixels))


def _slots_of(
    outputs: Sequence[Tensor], batch: Batch, levels: Levels, *, generous: bool
) -> tuple[Tensor, Slots, Tensor]:
    """(slots, channels), those that answer for an object, and (slots,) 1 at each of those."""
    cells = flattened(outputs)[0]
    slots = cells.view(-1, cells.shape[1] // len(levels[0][1]))
    chosen = assign_slots(batch, levels, generous=generous)
    present = torch.zeros(len(slots), device=slots.device)
    present[chosen.rows] = 1
    return slots, chosen, present


def _offsets(slots: Tensor) -> Tensor:
    return (slots[:, :2].sigmoid() - 0.5) * REACH_IN_STRIDES
