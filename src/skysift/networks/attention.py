"""Self-attention over a feature map."""

import torch
from torch import Tensor, nn


class SelfAttention(nn.Module):
    """Eq. 1-3 of the cascade paper. It costs the square of the map's area, so keep that small."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.f = nn.Conv2d(channels, channels // 8, 1, bias=False)
        self.g = nn.Conv2d(channels, channels // 8, 1, bias=False)
        self.h = nn.Conv2d(channels, channels, 1, bias=False)
        self.gamma = nn.Parameter(torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        f, g, h = (layer(x).flatten(2) for layer in (self.f, self.g, self.h))
        beta = (g.transpose(1, 2) @ f).softmax(dim=2)  # (N, j, i)
        attended: Tensor = (h @ beta.transpose(1, 2)).reshape(x.shape)
        return x + self.gamma * attended
