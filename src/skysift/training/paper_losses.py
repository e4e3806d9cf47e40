"""AD-FCN's losses as the cascade paper has them, for `--recipe paper`."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from skysift.models.cells import GEOMETRY_CHANNELS
from skysift.training.losses import angle_errors, beside, flattened, geometry_of, overlap_of
from skysift.training.sampling import Batch
from skysift.training.targets import masked_cells


def paper_loss(outputs: Sequence[Tensor], batch: Batch) -> Tensor:
    """Eq. 15, 16 and 20: Dice, -log IoU and 1 - cos, at the top plus at the bottom.

    Dice is on the mask of all objects, with a class loss beside it: under Dice alone, rare classes
    never start.
    """
    cells, grids = flattened(outputs)
    chosen = masked_cells(batch, grids)
    logits = cells[:, GEOMETRY_CHANNELS:]
    mask = torch.zeros(len(cells), device=cells.device)
    mask[chosen.cells] = 1
    labels = beside(cells, batch.labels[chosen.objects]).long()
    distances, true_distances, angles = geometry_of(cells, batch, chosen)
    each = cross_entropy(logits[chosen.cells], labels, reduction="none")
    each = each + iou_loss(distances, true_distances) + cosine_loss(*angles)

    sizes = [len(batch.pixels) * rows * columns for rows, columns in grids]
    levels = np.searchsorted(np.cumsum(sizes), chosen.cells, side="right")
    means = each @ beside(cells, 1 / np.bincount(levels)[levels])
    masks = torch.split(torch.stack([logits.amax(dim=1).sigmoid(), mask]), sizes, dim=1)
    return means + torch.stack([dice_loss(*level) for level in masks]).sum()


def dice_loss(predicted: Tensor, truth: Tensor) -> Tensor:
    """1 - Eq. 19, on soft masks."""
    return 1 - 2 * (predicted * truth).sum() / (predicted.sum() + truth.sum()).clamp(min=1)


def iou_loss(distances: Tensor, truths: Tensor) -> Tensor:
    """Eq. 21: -log IoU, from (P, 4) side distances."""
    return -overlap_of(distances, truths)[0].clamp(min=1e-4).log()


def cosine_loss(vectors: Tensor, angles: Tensor, aspects: Tensor, fronted: Tensor) -> Tensor:
    """Eq. 22 at each period of the label. For unit vectors, half the squared error is 1 - cos."""
    once, twice, fourfold = (angle_errors(vectors, angles, aspects, fronted)[0] / 2).unbind(1)
    return (fronted * once + twice + fourfold) / (fronted + 2)
