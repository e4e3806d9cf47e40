import torch

from skysift.training.rounding import LEVELS, round_kernels


def test_kernels_land_on_the_grid_and_change_the_outputs_less_than_plain_rounding():
    torch.manual_seed(0)
    inputs = torch.randn(1, 48, 6) @ torch.randn(6, 2000) + 0.1 * torch.randn(48, 2000)
    kernels = torch.randn(1, 16, 48)
    steps = kernels.abs().amax(dim=2, keepdim=True) / LEVELS
    ours, plain = round_kernels(kernels, inputs @ inputs.mT), (kernels / steps).round() * steps
    torch.testing.assert_close(ours / steps, (ours / steps).round())
    torch.testing.assert_close(ours.abs().amax(dim=2, keepdim=True), steps * LEVELS)
    assert ((ours - kernels) @ inputs).norm() < 0.6 * ((plain - kernels) @ inputs).norm()
