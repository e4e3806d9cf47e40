"""Rounding kernels to the few levels that int8 inference allows, at the least cost to the outputs.

Weights are rounded one input at a time, and those not yet rounded make up for the error, as far as
their inputs go together with that one (Frantar et al., 2022).
"""

import copy
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from skysift.arrays import Pixels

LEVELS = 64
"""On each side of 0. Without VNNI, x86 adds pairs of products in 16 bits; more would overflow."""

_MOST_PLACES_A_SIDE = 32
_DAMPING = 0.003


@torch.no_grad()
def rounded(network: nn.Module, samples: Sequence[Pixels]) -> nn.Module:
    """A copy whose kernels, with one scale for each output channel, lie on the quantiser's grid."""
    network = copy.deepcopy(network).eval()
    moments: dict[nn.Conv2d, Tensor] = defaultdict(lambda: torch.zeros(()))

    def gather(conv: Any, inputs: tuple[Tensor]) -> None:
        patches = _patches(conv, inputs[0])
        moments[conv] = moments[conv] + patches @ patches.mT

    convs = [module for module in network.modules() if isinstance(module, nn.Conv2d)]
    hooks = [conv.register_forward_pre_hook(gather) for conv in convs]
    for sample in samples:
        network(torch.from_numpy(sample[None]))
    for hook in hooks:
        hook.remove()
    for conv, moment in moments.items():
        kernels = conv.weight.reshape(conv.groups, conv.out_channels // conv.groups, -1)
        conv.weight.copy_(round_kernels(kernels, moment).reshape(conv.weight.shape))
    return network


def _patches(conv: nn.Conv2d, x: Tensor) -> Tensor:
    """(groups, inputs, places): what the kernel sees, at some places of a (1, C, H, W) map."""
    (rows, columns), step = conv.kernel_size, max(x.shape[2] // _MOST_PLACES_A_SIDE, 1)
    padded = pad(x[0], [columns // 2] * 2 + [rows // 2] * 2)
    windows = padded.unfold(1, rows, step).unfold(2, columns, step)
    return (
        windows.permute(0, 3, 4, 1, 2).flatten(3).reshape(conv.groups, conv.weight[0].numel(), -1)
    )


def round_kernels(kernels: Tensor, moments: Tensor) -> Tensor:
    """(G, outputs, inputs) kernels, given the (G, inputs, inputs) second moments of the inputs."""
    peaks, peak_at = kernels.abs().max(dim=2, keepdim=True)
    steps = (peaks / LEVELS).clamp(min=1e-20)
    levels = (kernels / steps).double()
    peak_levels = levels.gather(2, peak_at).round()[..., 0]
    energy = moments.diagonal(dim1=1, dim2=2).double()
    damping = _DAMPING * (energy + 0.1 * energy.mean(dim=1, keepdim=True)) + 1e-9
    spread = torch.linalg.cholesky(torch.linalg.inv(moments + damping.diag_embed()), upper=True)
    for n in range(levels.shape[2]):
        # The largest weight stays, since the quantiser takes the channel's scale from it.
        free = levels[..., n].round().clamp(-LEVELS, LEVELS)
        chosen = torch.where(peak_at[..., 0] == n, peak_levels, free)
        error = (levels[..., n] - chosen) / spread[:, n, n, None]
        levels[..., n:].baddbmm_(error[..., None], spread[:, n, None, n:], alpha=-1)
    return levels.round().float() * steps
