"""A depthwise convolution that learns quickly on a CPU.

PyTorch's gradients for a strided or 5 x 5 one fall back to plain loops, which take nearly half of
a training step. These are the same gradients, put together from shapes that have fast kernels.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad
from torch.nn.grad import conv2d_weight

_FAST_COLUMNS = 3


class Depthwise(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        plain = self.kernel_size[0] <= _FAST_COLUMNS and self.stride[0] == 1
        if plain or not (self.training and x.is_cpu):
            return super().forward(x)
        y: Tensor = _Convolution.apply(x, self.weight.to(x.dtype), self.stride[0])
        return y


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(x, kernel)
        ctx.stride = stride
        return conv2d(x, kernel, None, stride, kernel.shape[2] // 2, groups=len(kernel))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        (x, kernel), stride = ctx.saved_tensors, ctx.stride
        channels, _, side, _ = kernel.shape
        spread = gradient
        if stride > 1:
            spread = torch.zeros_like(x)
            spread[..., ::stride, ::stride] = gradient
        of_x = conv2d(spread, kernel.flip(2, 3), None, 1, side // 2, groups=channels)
        of_kernel = torch.empty_like(kernel)
        for left in range(0, side - _FAST_COLUMNS + 1, 2):
            shift = side // 2 - 1 - left
            of_kernel[..., left : left + _FAST_COLUMNS] = conv2d_weight(  # type: ignore[no-untyped-call]
                pad(x, (1 + shift, 1 - shift)),
                (channels, 1, side, _FAST_COLUMNS),
                gradient,
                stride,
                (side // 2, 0),
                groups=channels,
            )
        return of_x, of_kernel, None
