"""SOSA-FCN, the screener: an attention prior, refined from the top down by ConvLSTMs."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from skysift.networks.attention import SelfAttention
from skysift.networks.convlstm import ConvLSTM
from skysift.networks.encoder import WIDTHS, ConvNorm, Encoder


class SOSAFCN(nn.Module):
    """Pixels to (N, classes, h, w) saliency logits at strides 8, 16 and 32 (the prior)."""

    def __init__(self, classes: int, hidden: tuple[int, int] = (16, 32)) -> None:
        super().__init__()
        fine, middle, coarse = WIDTHS
        self.encoder = Encoder()
        self.attention = SelfAttention(coarse)
        self.prior = nn.Conv2d(coarse, classes, 1)
        assert self.prior.bias is not None
        nn.init.constant_(self.prior.bias, -3)
        self.middle = _Refinement(middle, coarse, hidden[1], classes)
        self.fine = _Refinement(fine, 2 * hidden[1], hidden[0], classes)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine, middle, coarse = self.encoder(pixels)
        coarse = self.attention(coarse)
        prior = self.prior(coarse)
        rough, middle = self.middle(prior, middle, coarse)
        return self.fine(rough, fine, middle)[0], rough, prior


class _Refinement(nn.Module):
    """One level of the pyramid: the saliency from above, corrected by this level's features."""

    def __init__(self, inputs: int, above: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.from_above = ConvNorm(above, 2 * hidden, linear=True)
        self.compress = ConvNorm(inputs, 2 * hidden, 3, linear=True)
        self.lstm = ConvLSTM(2 * hidden + classes, hidden)
        self.output = nn.Sequential(
            ConvNorm(hidden, 2 * hidden, 3), nn.Conv2d(2 * hidden, classes, 1)
        )

    def forward(self, saliency: Tensor, own: Tensor, above: Tensor) -> tuple[Tensor, Tensor]:
        saliency = interpolate(saliency, scale_factor=2.0)
        features = self.compress(own) + interpolate(self.from_above(above), scale_factor=2.0)
        state = self.lstm(torch.cat([features, saliency], dim=1).sigmoid())
        return saliency + self.output(state), features.relu()
