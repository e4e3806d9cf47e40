"""SOSA-FCN, the screener: an attention prior, refined from the top down by ConvLSTMs."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from skysift.networks.attention import SelfAttention
from skysift.networks.convlstm import ConvLSTM
from skysift.networks.encoder import WIDTHS, Encoder
from skysift.networks.layers import ConvNorm, merge


class SOSAFCN(nn.Module):
    """Pixels to (N, classes, h, w) saliency logits at strides 8, 16 and 32 (the prior)."""

    def __init__(
        self, classes: int, *, slim: bool = False, attention: bool = True, convlstm: bool = True
    ) -> None:
        """A `slim` one is shallower and narrower, and takes two thirds of the time.

        Attention and the ConvLSTM can be left out, to measure what they bring.
        """
        super().__init__()
        fine, middle, deep = WIDTHS
        coarse, hidden = (48, 8) if slim else (deep, 16)
        self.encoder = Encoder(last_blocks=2) if slim else Encoder()
        self.narrow = ConvNorm(deep, coarse) if slim else nn.Identity()
        self.attention = SelfAttention(coarse) if attention else nn.Identity()
        self.prior = nn.Conv2d(coarse, classes, 1)
        assert self.prior.bias is not None
        nn.init.constant_(self.prior.bias, -3)
        self.middle = _Refinement(middle, coarse, 2 * hidden, classes, convlstm=convlstm)
        self.fine = _Refinement(fine, 4 * hidden, hidden, classes, convlstm=convlstm)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine, middle, coarse = self.encoder(pixels)
        coarse = self.attention(self.narrow(coarse))
        prior = self.prior(coarse)
        rough, middle = self.middle(prior, middle, coarse)
        return self.fine(rough, fine, middle)[0], rough, prior


class _Refinement(nn.Module):
    """One level of the pyramid: the saliency from above, corrected by this level's features."""

    def __init__(
        self, inputs: int, above: int, hidden: int, classes: int, *, convlstm: bool
    ) -> None:
        super().__init__()
        self.from_above = ConvNorm(above, 2 * hidden, linear=True)
        self.compress = ConvNorm(inputs, 2 * hidden, 3, linear=True)
        given = 2 * hidden + classes
        self.lstm = ConvLSTM(given, hidden) if convlstm else ConvNorm(given, hidden, 3)
        self.activation = nn.ReLU()
        self.output = nn.Sequential(
            ConvNorm(hidden, 2 * hidden, 3), nn.Conv2d(2 * hidden, classes, 1)
        )

    def forward(self, saliency: Tensor, own: Tensor, above: Tensor) -> tuple[Tensor, Tensor]:
        features = merge(self.compress(own), self.from_above(above))
        hint = interpolate(saliency.sigmoid(), scale_factor=2.0)
        state = self.lstm(torch.cat([features.sigmoid(), hint], dim=1))
        return merge(self.output(state), saliency), self.activation(features)
