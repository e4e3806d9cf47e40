"""AD-FCN, the detector: a U-Net whose top and bottom both predict, and are both supervised."""

from torch import Tensor, nn

from skysift.models.cells import GEOMETRY_CHANNELS
from skysift.networks.layers import head
from skysift.networks.unet import BOTTOM, TOP, UNet


class ADFCN(UNet):
    """Pixels to the bottom (stride 8) and top (stride 16) maps, each (N, 10 + classes, h, w).

    `skysift.models.cells` says what the channels mean.
    """

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.top_head, self.bottom_head = _head(TOP, classes), _head(BOTTOM, classes)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        bottom, top, _ = self.features(pixels)
        return self.bottom_head(bottom), self.top_head(top)


def _head(width: int, classes: int) -> nn.Sequential:
    return head(width, GEOMETRY_CHANNELS + classes, rare=slice(GEOMETRY_CHANNELS, None))
