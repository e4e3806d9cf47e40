"""Choosing the channels that a network can best do without, for the work that they take.

The layer that read a dropped channel makes up for it from the others, by least squares. What is
still lost is weighed by the loss's gradients there (Hassibi and Stork, 1992; Wang et al., 2019).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, unfold

from skysift.networks.layers import ConvNorm
from skysift.networks.thinning import Layer, keep_channels, passages
from skysift.training.feeding import Batches
from skysift.training.fitting import Loss
from skysift.training.sampling import Batch

STEP = 16  # Channels. AVX-512 works on so many at once, so fewer would save nothing.

_BATCHES = 24
_IMITATION = 10
_MOST_PLACES_A_SIDE = 48
_DEPTHWISE_COST = 8  # Of a product, beside one in a full convolution.


class Cut(NamedTuple):
    """A passage with `STEP` fewer channels than at the cut before."""

    harm: float
    """What this cut adds to the loss, for each product that it saves."""
    kept: Tensor
    kernel: Tensor
    shift: Tensor
    """The reader's new kernel, and what must be added to its outputs."""


@dataclass
class Survey:
    """Sums over what a passage's reader is given, and over the gradients of what it gives."""

    passage: list[Layer]
    moments: Tensor | float = 0.0
    gradients: Tensor | float = 0.0
    places: int = 0
    products: float = 0.0
    """For each channel."""

    def watch(self, layer: nn.Conv2d, inputs: tuple[Tensor], output: Tensor) -> None:
        share = layer.weight.numel() / self.passage[0].out_channels
        self.products += output[:, 0].numel() * share * (_DEPTHWISE_COST if layer.groups > 1 else 1)
        if layer is not self.passage[-1]:
            return
        x = inputs[0].detach()
        stride = max(x.shape[2] // _MOST_PLACES_A_SIDE, 1)
        seen = unfold(x, layer.kernel_size, padding=layer.padding, stride=stride).mT.flatten(0, 1)
        seen = torch.cat([seen, seen.new_ones(len(seen), 1)], dim=1).double()
        self.moments += seen.T @ seen
        self.places += len(seen)
        output.register_hook(self._add_gradient)

    def _add_gradient(self, gradient: Tensor) -> None:
        rows = gradient.movedim(1, 3).flatten(0, 2)
        self.gradients += (rows.T @ rows).double()

    def cuts(self) -> Iterator[Cut]:
        reader = self.passage[-1]
        whole = reader.weight.detach().double()
        means = self.moments[-1, :-1] / self.places
        spread = self.moments[:-1, :-1] / self.places - means.outer(means)
        inverse = torch.linalg.inv(spread + 1e-5 * spread.diag().mean() * torch.eye(len(means)))
        kernel, count, harm = whole.flatten(1).clone(), whole.shape[1], 0.0
        columns, kept = torch.arange(len(means)).view(count, -1), torch.arange(count)
        while len(kept) > STEP:
            own = columns[kept]
            blocks = torch.linalg.inv(inverse[own[:, :, None], own[:, None]])
            parts = kernel[:, own].permute(1, 0, 2)
            losses = ((parts @ blocks) * (self.gradients @ parts)).sum((1, 2))
            least = int(losses.argmin())
            spill = blocks[least] @ inverse[own[least]]
            kernel -= parts[least] @ spill
            inverse -= inverse[:, own[least]] @ spill
            kept, harm = kept[kept != kept[least]], harm + float(losses[least])
            if len(kept) % STEP == 0:
                shift = (whole.flatten(1) - kernel) @ means
                new = kernel.view(whole.shape).float()
                yield Cut(harm / self.products / STEP, kept, new, shift.float())
                harm = 0.0


def surveys_of(network: nn.Module, batches: Batches, loss_of: Loss) -> list[Survey]:
    surveys = [Survey(passage) for passage in passages(network.eval())]
    hooks = [
        layer.register_forward_hook(survey.watch)
        for survey in surveys
        for layer in survey.passage
        if isinstance(layer, nn.Conv2d)
    ]
    for batch in map(batches, range(_BATCHES)):
        loss_of(network(torch.from_numpy(batch.pixels)), batch).backward()
    for hook in hooks:
        hook.remove()
    network.zero_grad()
    return surveys


def prune(network: nn.Module, batches: Batches, loss_of: Loss, share: float) -> None:
    """Make the least harmful cuts, until they save that share of the passages' products."""
    surveys = surveys_of(network, batches, loss_of)
    left = share * sum(one.products * one.passage[0].out_channels for one in surveys)
    offers, chosen = [list(survey.cuts()) for survey in surveys], {}
    while left > 0:
        _, number = min((cuts[0].harm, n) for n, cuts in enumerate(offers) if cuts)
        chosen[number] = offers[number].pop(0)
        left -= STEP * surveys[number].products
    following = dict(pairwise(one for one in network.modules() if isinstance(one, Layer)))
    for number, cut in sorted(chosen.items()):
        reader = surveys[number].passage[-1]
        reader.weight.data = cut.kernel
        if reader.bias is None:
            following[reader].running_mean -= cut.shift
        else:
            reader.bias.data += cut.shift
        keep_channels(surveys[number].passage, cut.kept)


def with_imitation(loss_of: Loss, thin: nn.Module, whole: nn.Module) -> Loss:
    """That loss, and how far the thin network's maps are from those that it made before pruning."""
    maps: dict[nn.Module, Tensor] = {}
    pairs = [
        (ours, theirs)
        for ours, theirs in zip(thin.modules(), whole.modules(), strict=True)
        if isinstance(ours, ConvNorm) and ours.conv.out_channels == theirs.conv.out_channels
    ]
    for layer in chain(*pairs):
        layer.register_forward_hook(lambda layer, _, output: maps.update({layer: output}))
    whole.train().to(memory_format=torch.channels_last)  # So both use the batch's statistics.

    def loss(outputs: Sequence[Tensor], batch: Batch) -> Tensor:
        with torch.no_grad():
            whole(torch.from_numpy(batch.pixels))
        errors = [mse_loss(maps[a].float(), maps[b]) / maps[b].var() for a, b in pairs]
        return loss_of(outputs, batch) + _IMITATION * torch.stack(errors).mean()

    return loss
