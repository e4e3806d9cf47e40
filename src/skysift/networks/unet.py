"""The encoder and the way back down to stride 8, which AD-FCN and DFS share."""

from torch import Tensor, nn

from skysift.networks.encoder import WIDTHS, Encoder
from skysift.networks.layers import ConvNorm, merge

BOTTOM, TOP = 64, 128
"""Channels at stride 8, and at strides 16 and 32."""


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse = WIDTHS
        self.encoder = Encoder()
        self.from_coarse = ConvNorm(coarse, TOP, 3, linear=True)
        self.from_middle = ConvNorm(middle, TOP, linear=True)
        self.top = ConvNorm(TOP, TOP, 3)
        self.from_top = ConvNorm(TOP, BOTTOM, linear=True)
        self.from_fine = ConvNorm(fine, BOTTOM, linear=True)
        self.bottom = ConvNorm(BOTTOM, BOTTOM, 3)
        self.activation = nn.ReLU(inplace=True)

    def features(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """At strides 8, 16 and 32; the last has had no activation."""
        fine, middle, coarse = self.encoder(pixels)
        coarse = self.from_coarse(coarse)
        top = self.top(self.activation(merge(self.from_middle(middle), coarse)))
        bottom = self.bottom(self.activation(merge(self.from_fine(fine), self.from_top(top))))
        return bottom, top, coarse
