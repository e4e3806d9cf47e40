"""DFS and its baseline, YOLOv2: single-stage detectors that adjust prior boxes.

`skysift.models.priors` says what their channels mean.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import pixel_unshuffle

from skysift.models.priors import CLASS_CHANNEL, OBJECT_CHANNEL
from skysift.networks.encoder import WIDTHS, Encoder
from skysift.networks.layers import ConvNorm, head
from skysift.networks.unet import BOTTOM, TOP, UNet


class DFS(UNet):
    """Pixels to maps at strides 8, 16 and 32, each with `priors` slots in a cell."""

    def __init__(self, classes: int, priors: int) -> None:
        super().__init__()
        self.bottom_head, self.top_head, self.coarse_head = (
            _slot_head(width, classes, priors) for width in (BOTTOM, TOP, TOP)
        )

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        bottom, top, coarse = self.features(pixels)
        return self.bottom_head(bottom), self.top_head(top), self.coarse_head(coarse.relu())


class YOLOv2(nn.Module):
    """Pixels to one map at stride 32, which also sees the stride-16 features, folded."""

    def __init__(self, classes: int, priors: int, width: int = 256, passed: int = 32) -> None:
        super().__init__()
        _, middle, coarse = WIDTHS
        self.encoder = Encoder()
        self.deep = ConvNorm(coarse, width - 4 * passed, 3)
        self.passthrough = ConvNorm(middle, passed)
        self.coarse_head = _slot_head(width, classes, priors)

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        _, middle, coarse = self.encoder(pixels)
        folded = pixel_unshuffle(self.passthrough(middle), 2)
        return (self.coarse_head(torch.cat([self.deep(coarse), folded], dim=1)),)


def _slot_head(width: int, classes: int, priors: int) -> nn.Sequential:
    slot = CLASS_CHANNEL + classes
    return head(width, priors * slot, rare=slice(OBJECT_CHANNEL, None, slot))
