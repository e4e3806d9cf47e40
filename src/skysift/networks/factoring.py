"""Running a 3 x 3 convolution of low rank as two thin ones (Jaderberg et al., 2014).

Its weights are stored multiplied out, so they load like any others.
"""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from skysift.networks.layers import ConvNorm

STEP = 16
"""Channels. AVX-512 works on so many at once, so fewer would save nothing."""

_NEGLIGIBLE = 1e-3  # Of a kernel's length. Storing it in half precision moves it by a fifth of it.


class Factored(nn.Module):
    """One convolution down the columns into `rank` channels, and one along the rows."""

    def __init__(self, conv: nn.Conv2d, rank: int) -> None:
        super().__init__()
        inputs, outputs, stride = conv.in_channels, conv.out_channels, conv.stride[0]
        self.down = nn.Conv2d(inputs, rank, (3, 1), (stride, 1), (1, 0), bias=False)
        self.along = nn.Conv2d(rank, outputs, (1, 3), (1, stride), (0, 1), bias=False)
        left, sizes, right = torch.linalg.svd(matrix_of(conv.weight.data), full_matrices=False)
        # Mixed, the channels have like ranges, as they must to share one scale in int8.
        mixed = _cosines(rank) * sizes[:rank].sqrt()
        self.down.weight.data = (mixed @ right[:rank]).view(rank, inputs, 3, 1)
        along = (left[:, :rank] @ mixed.T).view(outputs, 3, rank, 1)
        self.along.weight.data = along.permute(0, 2, 3, 1).contiguous()

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.along(self.down(x))
        return y

    def kernel(self) -> Tensor:
        """That of the one convolution that does the same."""
        return torch.einsum("orax,rcyb->ocyx", self.along.weight.data, self.down.weight.data)


def matrix_of(kernel: Tensor) -> Tensor:
    """(outputs x columns, inputs x rows)"""
    return kernel.permute(0, 3, 1, 2).reshape(3 * len(kernel), -1)


def _cosines(count: int) -> Tensor:
    """The orthogonal matrix of the fourth discrete cosine transform."""
    places = torch.arange(count) + 0.5
    return (places.outer(places) * math.pi / count).cos() * math.sqrt(2 / count)


def factorable(network: nn.Module) -> Iterator[tuple[nn.Module, nn.Conv2d]]:
    for layer in network.modules():
        conv = layer.conv if isinstance(layer, ConvNorm) else None
        if isinstance(conv, nn.Conv2d) and (conv.kernel_size, conv.groups) == ((3, 3), 1):
            yield layer, conv


def share_of_work(conv: nn.Conv2d, rank: int) -> float:
    """The products of its factors, over its own."""
    inputs, outputs = conv.in_channels, conv.out_channels
    return rank * (conv.stride[0] * inputs + outputs) / (3 * inputs * outputs)


def low_ranks(network: nn.Module) -> list[tuple[nn.Module, nn.Conv2d, int]]:
    """The layers whose factors would be less work, and their ranks."""
    found = []
    for layer, conv in factorable(network):
        sizes = torch.linalg.svdvals(matrix_of(conv.weight.data))
        for rank in range(STEP, len(sizes), STEP):
            if sizes[rank:].norm() < _NEGLIGIBLE * sizes.norm() and share_of_work(conv, rank) < 1:
                found.append((layer, conv, rank))
                break
    return found
