"""The encoder of both networks: MobileNetV4-Conv-Small (Qin et al., 2024) down to stride 32.

It has only convolutions and ReLU, which gain most from int8, and no global pooling, so a cell's
features do not depend on how far the window reaches.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from skysift.networks.layers import ConvNorm

WIDTHS = (64, 96, 128)
"""Channels at strides 8, 16 and 32."""

IMAGENET_REPOSITORY = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
_IMAGENET_MEAN = (123.675, 116.28, 103.53)
_IMAGENET_STD = (58.395, 57.12, 57.375)


class _Bottleneck(nn.Module):
    """A universal inverted bottleneck. A kernel size of 0 leaves that depthwise layer out."""

    def __init__(
        self, inputs: int, outputs: int, first: int, middle: int, growth: int, stride: int = 1
    ) -> None:
        super().__init__()
        wide = inputs * growth
        self.layers = nn.Sequential()
        if first:
            self.layers.add_module(
                "dw_start", ConvNorm(inputs, inputs, first, groups=inputs, linear=True)
            )
        self.layers.add_module("pw_exp", ConvNorm(inputs, wide))
        if middle:
            self.layers.add_module("dw_mid", ConvNorm(wide, wide, middle, stride, groups=wide))
        self.layers.add_module("pw_proj", ConvNorm(wide, outputs, linear=True))
        self.residual = stride == 1

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.layers(x)
        return x + y if self.residual else y


class Encoder(nn.Module):
    """Pixels to features at strides 8, 16 and 32.

    The first convolution keeps its ImageNet weights: its map is the largest, and learning it
    would take a large share of each training step on a CPU.
    """

    def __init__(self, last_blocks: int = 6) -> None:
        """`last_blocks` of the six at stride 32 are kept."""
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 32, 3, 2, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(32, 32, 3, 2, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(32, 32, 1),
            nn.ReLU(inplace=True),
        )
        self.stem[0].requires_grad_(False)
        self.stride8 = nn.Sequential(ConvNorm(32, 96, 3, 2), ConvNorm(96, 64))
        self.stride16 = nn.Sequential(
            _Bottleneck(64, 96, 5, 5, 3, stride=2),
            *(_Bottleneck(96, 96, 0, 3, 2) for _ in range(4)),
            _Bottleneck(96, 96, 3, 0, 4),
        )
        self.stride32 = nn.Sequential(
            _Bottleneck(96, 128, 3, 3, 6, stride=2),
            _Bottleneck(128, 128, 5, 5, 4),
            _Bottleneck(128, 128, 0, 5, 4),
            _Bottleneck(128, 128, 0, 5, 3),
            *(_Bottleneck(128, 128, 0, 3, 4) for _ in range(2)),
        )
        del self.stride32[last_blocks:]

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine = self.stride8(self.stem(pixels.permute(0, 3, 1, 2).float()))
        middle = self.stride16(fine)
        return fine, middle, self.stride32(middle)

    def load_imagenet(self, weights: dict[str, Tensor]) -> None:
        """Take the tensors of `IMAGENET_REPOSITORY`, folding the stem's normalising into it."""
        self.load_state_dict(dict(_folded_stem(weights)) | dict(_renamed_stages(weights)))


def _folded_stem(weights: dict[str, Tensor]) -> Iterator[tuple[str, Tensor]]:
    layers = {
        0: ("conv_stem", "bn1"),
        2: ("blocks.0.0.conv", "blocks.0.0.bn1"),
        4: ("blocks.0.1.conv", "blocks.0.1.bn1"),
    }
    for index, (conv, norm) in layers.items():
        gain = weights[f"{norm}.weight"] / (weights[f"{norm}.running_var"] + 1e-5).sqrt()
        kernel = weights[f"{conv}.weight"] * gain.view(-1, 1, 1, 1)
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
        if index == 0:
            kernel = kernel / torch.tensor(_IMAGENET_STD).view(3, 1, 1)
            bias = bias - (kernel * torch.tensor(_IMAGENET_MEAN).view(3, 1, 1)).sum((1, 2, 3))
        yield f"stem.{index}.weight", kernel
        yield f"stem.{index}.bias", bias


def _renamed_stages(weights: dict[str, Tensor]) -> Iterator[tuple[str, Tensor]]:
    for name, tensor in weights.items():
        match name.split(".", 3):
            case ["blocks", "1", block, rest]:
                yield f"stride8.{block}.{rest.replace('bn1', 'bn')}", tensor
            case ["blocks", "2", block, rest]:
                yield f"stride16.{block}.layers.{rest}", tensor
            case ["blocks", "3", block, rest]:
                yield f"stride32.{block}.layers.{rest}", tensor
