"""Choosing the channels and ranks that a network can best do without, for the work that they take.

The layer that read a dropped channel makes up for it from the others, by least squares. What is
still lost is weighed by the loss's gradients there (Hassibi and Stork, 1992; Wang et al., 2019).
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, unfold

from skysift.networks.factoring import STEP, factorable, matrix_of, share_of_work
from skysift.networks.layers import ConvNorm
from skysift.networks.thinning import Layer, keep_channels, passages
from skysift.training.feeding import Batches
from skysift.training.fitting import Loss
from skysift.training.sampling import Batch

_BATCHES = 24
_IMITATION = 10
_PLACES = 6000  # In each batch.
_WORTH_FACTORING = 0.6  # Of the work. A second layer has costs beside its products.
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
    products: float = 0.0
    """For each channel of the passage."""

    def watch(self, layer: nn.Conv2d, inputs: tuple[Tensor], output: Tensor) -> None:
        share = layer.weight.numel() / self.passage[0].out_channels
        self.products += output[:, 0].numel() * share * (_DEPTHWISE_COST if layer.groups > 1 else 1)
        if layer is self.passage[-1]:
            output.register_hook(partial(self._add, inputs[0].detach()))

    def _add(self, x: Tensor, gradient: Tensor) -> None:
        """Places are drawn by their gradients: most are bare ground, where errors cost nothing."""
        reader, rows = self.passage[-1], gradient.movedim(1, 3).flatten(0, 2)
        seen = unfold(x, reader.kernel_size, padding=reader.padding, stride=reader.stride)
        seen = seen.mT.flatten(0, 1)[rows.norm(dim=1).multinomial(_PLACES, replacement=True)]
        seen = torch.cat([seen, seen.new_ones(_PLACES, 1)], dim=1).double()
        self.moments += seen.T @ seen
        self.gradients += (rows.T @ rows).double()

    def cuts(self) -> Iterator[Cut]:
        whole = self.passage[-1].weight.detach().double()
        moments = self.moments / self.moments[-1, -1]
        means = moments[-1, :-1]
        inverse = _damped(moments[:-1, :-1] - means.outer(means), 1e-5).inverse()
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

    def lowered(self, rank: int) -> tuple[float, Tensor]:
        """The harm of giving a 3 x 3 reader that rank, and its kernel then."""
        whole = self.passage[-1].weight.detach().double()
        count, spread = whole.shape[1], _damped(self.moments[:-1, :-1], 1e-5)
        in_a_column = torch.einsum("cyxdzx->cydz", spread.view(count, 3, 3, count, 3, 3))
        given = torch.linalg.cholesky(in_a_column.reshape(3 * count, -1))
        wanted = torch.linalg.cholesky(_damped(self.gradients, 1e-3))
        weighed = matrix_of(torch.einsum("op,ocyx->pcyx", wanted, whole)) @ given
        down = (torch.linalg.svd(weighed).Vh[:rank] @ given.inverse()).view(rank, count, 3)
        reads = torch.einsum("rcy,xz->rxcyz", down, torch.eye(3).double()).reshape(3 * rank, -1)
        kernel = whole.flatten(1) @ spread @ reads.T @ (reads @ spread @ reads.T).inverse() @ reads
        lost = whole.flatten(1) - kernel
        return float(((lost @ spread) * (self.gradients @ lost)).sum()), kernel.view(whole.shape)


def _damped(moments: Tensor, share: float) -> Tensor:
    return moments + share * moments.diag().mean() * torch.eye(len(moments))


def surveys_of(
    network: nn.Module, parts: Iterable[list[Layer]], batches: Batches, loss_of: Loss
) -> list[Survey]:
    network.eval()
    surveys = [Survey(passage) for passage in parts]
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
    surveys = surveys_of(network, passages(network), batches, loss_of)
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


def lower_ranks(network: nn.Module, batches: Batches, loss_of: Loss, share: float) -> None:
    """Take the least harmful steps down in rank, until they save that share of the 3 x 3 work."""
    surveys = surveys_of(network, ([conv] for _, conv in factorable(network)), batches, loss_of)
    left, steps = 0.0, []
    for survey in surveys:
        (conv,), harm = survey.passage, 0.0
        work = whole = survey.products * conv.out_channels
        left += share * whole
        for rank in reversed(range(STEP, 3 * min(conv.weight.shape[:2]), STEP)):
            if (less := whole * share_of_work(conv, rank)) <= _WORTH_FACTORING * whole:
                more, kernel = survey.lowered(rank)
                steps.append(((more - harm) / (work - less), work - less, conv, kernel))
                harm, work = more, less
    for _, saved, conv, kernel in sorted(steps, key=lambda step: step[0]):
        if left > 0:
            conv.weight.data, left = kernel.float(), left - saved


def with_imitation(loss_of: Loss, thin: nn.Module, whole: nn.Module) -> Loss:
    """That loss, and how far the thin network's maps are from those that it made before pruning."""
    maps: dict[nn.Module, Tensor] = {}
    layers = ([one for one in net.modules() if isinstance(one, ConvNorm)] for net in (thin, whole))
    pairs = [(a, b) for a, b in zip(*layers, strict=True) if len(a.bn.bias) == len(b.bn.bias)]
    for layer in chain(*pairs):
        layer.register_forward_hook(lambda layer, _, output: maps.update({layer: output}))
    whole.train().to(memory_format=torch.channels_last)  # So both use the batch's statistics.

    def loss(outputs: Sequence[Tensor], batch: Batch) -> Tensor:
        with torch.no_grad():
            whole(torch.from_numpy(batch.pixels))
        errors = [mse_loss(maps[a].float(), maps[b]) / maps[b].var() for a, b in pairs]
        return loss_of(outputs, batch) + _IMITATION * torch.stack(errors).mean()

    return loss
