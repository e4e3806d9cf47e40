"""The layers that the networks share."""

from torch import Tensor, nn
from torch.nn.functional import interpolate

from skysift.networks.depthwise import Depthwise


class ConvNorm(nn.Module):
    """A convolution, batch normalisation and, unless `linear`, ReLU."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        *,
        groups: int = 1,
        linear: bool = False,
    ) -> None:
        super().__init__()
        kind = Depthwise if groups > 1 else nn.Conv2d
        self.conv = kind(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
        self.bn = nn.BatchNorm2d(outputs, momentum=0.03)
        self.activation = nn.Identity() if linear else nn.ReLU(inplace=True)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.activation(self.bn(self.conv(x)))
        return y


def merge(skip: Tensor, above: Tensor) -> Tensor:
    """A map plus the one above it in the pyramid."""
    return skip + interpolate(above, scale_factor=2.0)


def head(width: int, outputs: int, rare: slice) -> nn.Sequential:
    """A detector's last two layers. The `rare` channels are logits that are nearly always low."""
    output = nn.Conv2d(width, outputs, 1)
    nn.init.normal_(output.weight, std=0.01)
    assert output.bias is not None
    nn.init.zeros_(output.bias)
    # Nearly every cell is background; starting there keeps the first steps calm.
    nn.init.constant_(output.bias[rare], -5.5)
    return nn.Sequential(ConvNorm(width, width, 3), output)
