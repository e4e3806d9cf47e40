"""Leaving out the work that pruning has made needless: silent channels, and full ranks.

A pruned network keeps its shapes, so its weights load like any others.
"""

import copy
from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor, nn

from skysift.networks.factoring import Factored, low_ranks
from skysift.networks.layers import ConvNorm

Layer = nn.Conv2d | nn.BatchNorm2d


def passages(network: nn.Module) -> Iterator[list[Layer]]:
    """Runs of layers from one full convolution to the next, whose channels nothing else reads."""
    for module in network.modules():
        parts = list(module.modules())[1:]
        if isinstance(module, nn.Sequential) and not any(map(_may_branch, parts)):
            layers = [part for part in parts if isinstance(part, Layer)]
            full = [n for n, one in enumerate(layers) if getattr(one, "groups", 0) == 1]
            yield from (layers[first : last + 1] for first, last in pairwise(full))


def _may_branch(module: nn.Module) -> bool:
    return not isinstance(module, Layer | ConvNorm | nn.ReLU | nn.LeakyReLU | nn.Identity)


def thinned(network: nn.Module) -> nn.Module:
    """A copy that gives the same outputs with less work; itself, if there is none to save."""
    if all(_heard(passage).all() for passage in passages(network)) and not low_ranks(network):
        return network
    network = copy.deepcopy(network)
    for passage in passages(network):
        if (heard := _heard(passage)).any():
            keep_channels(passage, heard.nonzero()[:, 0])
    for layer, conv, rank in low_ranks(network):
        layer.add_module("conv", Factored(conv, rank))
    return network


def _heard(passage: list[Layer]) -> Tensor:
    weights = [weight.reshape(len(weight), -1) for weight in passage[-2].parameters()]
    return torch.cat(weights, dim=1).any(dim=1)


def restore_shapes(whole: nn.Module, thin: nn.Module) -> None:
    """Give a network the weights of a thinned one, and silence its other channels."""
    theirs = thin.state_dict() | {
        f"{name}.weight": layer.kernel()
        for name, layer in thin.named_modules()
        if isinstance(layer, Factored)
    }
    for name, ours in whole.state_dict().items():
        padded = torch.zeros_like(ours)
        padded[tuple(map(slice, theirs[name].shape))] = theirs[name]
        ours.copy_(padded)


def keep_channels(passage: list[Layer], kept: Tensor) -> None:
    *makers, reader = passage
    for layer in makers:
        for tensor in layer.state_dict(keep_vars=True).values():
            if tensor.ndim:
                tensor.data = tensor.data[kept]
        if isinstance(layer, nn.Conv2d):
            layer.out_channels = len(kept)
            if layer.groups > 1:
                layer.groups = layer.in_channels = len(kept)
    reader.weight.data = reader.weight.data[:, kept]
    reader.in_channels = len(kept)
