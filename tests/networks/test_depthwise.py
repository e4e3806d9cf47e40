import pytest
import torch

from skysift.networks.depthwise import Depthwise


@pytest.mark.parametrize("size", [(8, 12), (7, 9)])
@pytest.mark.parametrize(("side", "stride"), [(3, 1), (3, 2), (5, 1), (5, 2)])
def test_the_gradients_are_pytorchs_own(side, stride, size):
    torch.manual_seed(0)
    layer = Depthwise(16, 16, side, stride, side // 2, groups=16, bias=False)
    x = torch.randn(2, 16, *size).contiguous(memory_format=torch.channels_last).requires_grad_()
    ours, theirs = layer.train()(x), layer.eval()(x)
    pull = torch.randn_like(ours)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, (x, layer.weight), pull) for y in (ours, theirs)),
        atol=1e-4,
        rtol=1e-4,
    )
