"""The losses of both networks. Equation numbers are the cascade paper's."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from skysift.arrays import Array
from skysift.models.cells import GEOMETRY_CHANNELS, SIDE_IN_STRIDES
from skysift.training.sampling import Batch
from skysift.training.targets import SIZES, Assignment, assign

_EPSILON = 1e-6
_LEAST_SALIENT_SHARE = 0.03
_FOCAL_WEIGHT = 150


def detector_loss(
    outputs: Sequence[Tensor],
    batch: Batch,
    class_weights: Array,
    bands: Sequence[tuple[float, float]] = SIZES,
    crowding: float = 0.0,
) -> Tensor:
    """Eq. 15, 16 and 20: class, box and angle losses, at the top and at the bottom.

    The class loss is focal, towards the box's IoU, where the paper has Dice (Eq. 19). A box
    counts less by the power `crowding` of how many of its class share its canvas.
    """
    cells, grids = flattened(outputs[: len(bands)])
    chosen = assign(batch, lambda rows: cells.detach()[rows].cpu().numpy(), grids, bands)
    tensor = partial(beside, cells)
    labels = batch.labels[chosen.objects]
    logits = cells[:, GEOMETRY_CHANNELS:]
    wanted = torch.zeros_like(logits)
    wanted[chosen.cells, labels] = tensor(chosen.quality)
    focal = binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    focal = focal * (logits.sigmoid() - wanted).square()
    class_loss = focal.sum(0) @ tensor(class_weights)

    distances, true_distances, angles = geometry_of(cells, batch, chosen)
    geometry_loss = 2 * box_loss(distances, true_distances) + angle_loss(*angles)
    weights = chosen.quality * class_weights[labels]
    kinds = batch.canvases * len(class_weights) + batch.labels
    shares = weights * np.bincount(kinds)[kinds[chosen.objects]] ** -float(crowding)
    total = 2 * class_loss + geometry_loss @ tensor(shares * (weights.sum() / (shares.sum() or 1)))
    return total / max(float(np.sum(weights)), 50.0 * len(batch.pixels))


def flattened(outputs: Sequence[Tensor]) -> tuple[Tensor, list[tuple[int, int]]]:
    """(cells, channels) of all the outputs, one after another, and the grid of each."""
    cells = torch.cat([output.permute(0, 2, 3, 1).flatten(0, 2) for output in outputs]).float()
    return cells, [(output.shape[2], output.shape[3]) for output in outputs]


def beside(other: Tensor, array: Array) -> Tensor:
    """The array as floats on the other tensor's device."""
    return torch.as_tensor(array, dtype=torch.float32, device=other.device)


def geometry_of(
    cells: Tensor, batch: Batch, chosen: Assignment
) -> tuple[Tensor, Tensor, tuple[Tensor, Tensor, Tensor, Tensor]]:
    """The chosen cells' side distances, the true ones, and what `angle_loss` takes."""
    tensor = partial(beside, cells)
    geometry, truths = cells[chosen.cells, :GEOMETRY_CHANNELS], batch.boxes[chosen.objects]
    angles, aspects = tensor(truths[:, 4]), tensor(truths[:, 2] / truths[:, 3])
    distances = side_distances(
        geometry[:, :2], geometry[:, 2:4].clamp(-4, 5).exp() * SIDE_IN_STRIDES, angles
    )
    true_distances = side_distances(
        tensor((truths[:, :2] - chosen.centres) / chosen.strides),
        tensor(truths[:, 2:4] / chosen.strides),
        angles,
    )
    fronted = tensor(batch.fronted[chosen.objects])
    return distances, true_distances, (geometry[:, 4:], angles, aspects, fronted)


def side_distances(to_centre: Tensor, sides: Tensor, angles: Tensor) -> Tensor:
    """(P, 4): from a cell to the front, right, back and left of a box that lies at `angles`."""
    x, y = to_centre.unbind(1)
    cos, sin = angles.cos(), angles.sin()
    offsets = torch.stack([x * cos + y * sin, y * cos - x * sin], dim=1)
    return torch.cat([sides / 2 + offsets, sides / 2 - offsets], dim=1)


def box_loss(distances: Tensor, truths: Tensor) -> Tensor:
    """Eq. 21, softened so that it is finite at no overlap, and still pulls there."""
    iou, emptiness = overlap_of(distances, truths)
    return -((iou + 0.1) / 1.1).log() + emptiness


def overlap_of(distances: Tensor, truths: Tensor) -> tuple[Tensor, Tensor]:
    """From (P, 4) side distances: the IoU, and the share of the boxes' hull that is in neither."""

    def area(of: Tensor) -> Tensor:
        return (of[:, :2] + of[:, 2:]).clamp(min=0).prod(1)

    shared = area(torch.minimum(distances, truths))
    union = area(distances) + area(truths) - shared
    hull = area(torch.maximum(distances, truths))
    return shared / union, (hull - union) / hull


def angle_errors(
    vectors: Tensor, angles: Tensor, aspects: Tensor, fronted: Tensor
) -> tuple[Tensor, Tensor]:
    """(P, 3) squared errors at periods of 360°, 180° and 90°, and (P,) how elongated each box is.

    A square with no front has no axis, so its vector at 180° should be 0.
    """
    multiples = angles[:, None] * torch.tensor([1.0, 2.0, 4.0], device=angles.device)
    wanted = torch.stack([multiples.cos(), multiples.sin()], dim=2)
    elongation = (aspects.log().abs() / 0.4).clamp(max=1)
    wanted[:, 1] *= torch.maximum(fronted, elongation)[:, None]
    return (vectors.view(-1, 3, 2) - wanted).square().sum(2), elongation


def angle_loss(vectors: Tensor, angles: Tensor, aspects: Tensor, fronted: Tensor) -> Tensor:
    """Eq. 22's square root, which keeps pulling at small errors, at each period of the label."""
    squared, elongation = angle_errors(vectors, angles, aspects, fronted)
    once, twice, fourfold = ((squared + 0.01).sqrt() - 0.1).unbind(1)
    # A plane's box is nearly square and tells nothing of its heading, so that needs more teaching.
    heading = fronted * (0.15 + 0.85 * (1 - elongation)) * (once + squared[:, 0] / 2)
    return heading + 0.5 * twice + 0.3 * fourfold


def saliency_loss(logits: Tensor, truth: Tensor, emphasis: Tensor | None = None) -> Tensor:
    """Eq. 9-14, per class over the batch and then averaged. All are (N, classes, h, w).

    With an `emphasis` on each salient cell, the cross-entropy is focal. The paper's is balanced by
    area, and finds a false mark so cheap that it marks far more ground.
    """
    over = (0, 2, 3)
    saliency = logits.sigmoid()
    missed, invented = -truth * logsigmoid(logits), (truth - 1) * logsigmoid(-logits)
    error = (truth - saliency).abs()
    if emphasis is None:
        share = truth.mean(over, keepdim=True).clamp(_LEAST_SALIENT_SHARE, 0.5)
        # Divided by the share, so that the other four terms do not drown it on nearly empty ground.
        entropy = invented + missed * (1 - share) / share
    else:
        entropy = _FOCAL_WEIGHT * error.square() * (invented + emphasis * missed)
    hits = (truth * saliency).sum(over)
    precision = hits / (saliency.sum(over) + _EPSILON)
    recall = hits / (truth.sum(over) + _EPSILON)
    f_measure = 1.3 * precision * recall / (0.3 * precision + recall + _EPSILON)
    return (entropy.mean(over) + 0.1 * (error.mean(over) - precision - recall - f_measure)).mean()
