"""Keeping what a starting model knows, when there are few labels to learn from.

A few scenes hold few kinds of ground, so a detector tuned on them forgets that a tree is no tank.
Weights part of the way back to the start keep both (Wortsman et al., 2022).
"""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from safetensors.torch import load
from torch import Tensor, nn

from skysift.arrays import Ints
from skysift.models.card import Card
from skysift.models.cells import GEOMETRY_CHANNELS, STRIDES
from skysift.models.file import ModelFile, weights_name
from skysift.names import numbers_of
from skysift.networks.building import networks_of
from skysift.networks.factoring import Factored, low_ranks
from skysift.training.fitting import Loss
from skysift.training.sampling import Batch

_ALIKE = 0.2  # The mean score that a class must give another's objects.
_SHARES_KEPT = (0.5, 0.6, 0.7, 0.8, 0.9)
_MOST_LOSS = 1.2  # Beside that of the tuned weights.


@torch.no_grad()
def kindred(card: Card, model: ModelFile, batches: Sequence[Batch]) -> Ints:
    """For each class, the model's of that name; or the one that it takes those objects for; or -1.

    Only AD-FCNs have outputs that carry over.
    """
    if not card.networks.detector == model.card.networks.detector == "adfcn":
        return np.full(len(card.classes), -1)
    named = numbers_of(card.names, model.card.names)
    if (named >= 0).all() or not batches:
        return named
    detector = networks_of(model.card)[0].eval()
    detector.load_state_dict(load(model.part(weights_name("detector"))))
    sums = np.zeros((len(card.classes), len(model.card.classes)))
    for batch in batches:
        at_centres = []
        for output, stride in zip(detector(torch.from_numpy(batch.pixels)), STRIDES, strict=True):
            x, y = (batch.boxes[:, :2] // stride).astype(int).clip(0, output.shape[2] - 1).T
            at_centres.append(output.sigmoid().numpy()[batch.canvases, GEOMETRY_CHANNELS:, y, x])
        np.add.at(sums, batch.labels, np.max(at_centres, axis=0) - _ALIKE)
    return np.where(named >= 0, named, np.where(sums.max(axis=1) > 0, sums.argmax(axis=1), -1))


@torch.no_grad()
def draw_back(
    network: nn.Module, start: Mapping[str, Tensor], held: Sequence[Batch], loss_of: Loss
) -> None:
    """Go up to halfway back to `start`, as far as the `held` batches bear."""
    tuned = {name: tensor.clone() for name, tensor in network.eval().state_dict().items()}
    ranks = low_ranks(network)

    def loss_at(share: float) -> float:
        network.load_state_dict(
            {name: start[name].float().lerp(ours.float(), share) for name, ours in tuned.items()}
        )
        for _, conv, rank in ranks:  # A blend has the ranks of both, and would run more slowly.
            conv.weight.copy_(Factored(conv, rank).kernel())
        return sum(float(loss_of(network(torch.from_numpy(one.pixels)), one)) for one in held)

    most = _MOST_LOSS * loss_at(1)
    if not any(loss_at(share) <= most for share in _SHARES_KEPT):
        network.load_state_dict(tuned)
