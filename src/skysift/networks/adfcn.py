"""AD-FCN, the detector: a U-Net whose top and bottom both predict, and are both supervised."""

from torch import Tensor, nn

from skysift.models.cells import GEOMETRY_CHANNELS
from skysift.networks.encoder import WIDTHS, Encoder
from skysift.networks.layers import ConvNorm, head, merge


class ADFCN(nn.Module):
    """Pixels to the bottom (stride 8) and top (stride 16) maps, each (N, 10 + classes, h, w).

    `skysift.models.cells` says what the channels mean.
    """

    def __init__(self, classes: int, top: int = 128, bottom: int = 64) -> None:
        super().__init__()
        fine, middle, coarse = WIDTHS
        self.encoder = Encoder()
        self.from_coarse = ConvNorm(coarse, top, 3, linear=True)
        self.from_middle = ConvNorm(middle, top, linear=True)
        self.top = ConvNorm(top, top, 3)
        self.top_head = _head(top, classes)
        self.from_top = ConvNorm(top, bottom, linear=True)
        self.from_fine = ConvNorm(fine, bottom, linear=True)
        self.bottom = ConvNorm(bottom, bottom, 3)
        self.bottom_head = _head(bottom, classes)
        self.activation = nn.ReLU(inplace=True)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        fine, middle, coarse = self.encoder(pixels)
        top = self.top(self.activation(merge(self.from_middle(middle), self.from_coarse(coarse))))
        bottom = self.bottom(self.activation(merge(self.from_fine(fine), self.from_top(top))))
        return self.bottom_head(bottom), self.top_head(top)


def _head(width: int, classes: int) -> nn.Sequential:
    return head(width, GEOMETRY_CHANNELS + classes, rare=slice(GEOMETRY_CHANNELS, None))
