import pytest
import torch

from skysift.networks.adfcn import ADFCN
from skysift.networks.dfs import DFS, YOLOv2
from skysift.networks.sosa import SOSAFCN
from skysift.networks.thinning import passages, restore_shapes, thinned

KINDS = [lambda: ADFCN(2), lambda: DFS(2, 3), lambda: YOLOv2(2, 3), lambda: SOSAFCN(2, slim=True)]


@pytest.fixture
def pixels():
    torch.manual_seed(0)
    return torch.randint(256, (2, 64, 64, 3), dtype=torch.uint8)


def widths(network):
    return [passage[0].out_channels for passage in passages(network)]


@torch.no_grad()
def halved(network):
    for *makers, reader in passages(network):
        for weight in (weight for layer in makers for weight in layer.parameters()):
            weight[::2] = 0
        reader.weight[:, ::2] = 0
    return network


@pytest.mark.parametrize("kind", KINDS)
def test_silent_channels_go_and_the_outputs_stay(pixels, kind):
    network = halved(kind())
    thin = thinned(network)
    assert widths(thin) == [width // 2 for width in widths(network)]
    torch.testing.assert_close(thin(pixels), network(pixels), atol=2e-3, rtol=0)


def test_a_channel_with_only_a_bias_is_not_silent(pixels):
    network = ADFCN(2)
    network.top_head[0].bn.weight.data[:5] = 0
    network.top_head[0].bn.bias.data[:5] = 1
    assert widths(thinned(network)) == widths(network)


def test_a_thinned_network_goes_back_into_its_shapes(pixels):
    thin, whole = thinned(halved(ADFCN(2))), ADFCN(2)
    restore_shapes(whole, thin)
    assert widths(thinned(whole)) == widths(thin)
    torch.testing.assert_close(whole(pixels), thin(pixels), atol=2e-3, rtol=0)
