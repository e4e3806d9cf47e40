from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import load

from skysift.networks.adfcn import ADFCN
from skysift.networks.factoring import Factored, factorable, low_ranks
from skysift.networks.layers import ConvNorm
from skysift.networks.thinning import restore_shapes, thinned
from skysift.training.checkpoint import Checkpoint
from skysift.training.export import weights_of
from skysift.training.fitting import fit
from skysift.training.recalling import draw_back
from skysift.training.rounding import rounded


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def lowered(network, rank):
    for _, conv in factorable(network):
        conv.weight.data = Factored(conv, rank).kernel().contiguous()
    return network.eval()


def ranks(network):
    return [rank for *_, rank in low_ranks(network)]


def noise(step=0):
    return SimpleNamespace(pixels=np.random.default_rng(step).random((2, 64, 8, 8), np.float32))


@pytest.mark.parametrize("stride", [1, 2])
def test_factors_give_the_outputs_of_the_whole_up_to_its_edges(stride):
    whole, x = lowered(ConvNorm(64, 48, 3, stride), 32), torch.rand(2, 64, 7, 10)
    thin = thinned(whole)
    assert thin.conv.down.out_channels == 32
    torch.testing.assert_close(thin(x), whole(x), atol=1e-5, rtol=0)


@pytest.mark.parametrize("rank", [96, 192])
def test_a_layer_stays_whole_if_its_factors_would_save_nothing(rank):
    whole = lowered(ConvNorm(64, 64, 3), rank)
    assert thinned(whole) is whole


def test_ranks_outlast_being_stored():
    opened = ADFCN(2)
    assert not ranks(opened)
    restore_shapes(opened, thinned(lowered(ADFCN(2), 32)))
    opened.load_state_dict(load(weights_of(opened)))
    assert ranks(opened) == [32] * 6


def test_a_factored_layer_learns_and_keeps_its_rank(tmp_path):
    network = lowered(ConvNorm(64, 64, 3), 16)
    before = network.conv.weight.clone()

    def loss(outputs, _):
        return (outputs.float() - 1).square().mean()

    def hurry(stage, _):
        stage.progress = 1.0 if stage.steps == 20 else 0.0

    fit("net", network, noise, loss, 600, Checkpoint(tmp_path / "a", ""), hurry)
    assert ranks(network) == [16]
    assert (network.conv.weight - before).norm() > 0.005 * before.norm()


def test_going_back_towards_the_start_keeps_the_rank():
    start, tuned = lowered(ConvNorm(64, 64, 3), 16), ConvNorm(64, 64, 3)
    tuned.conv.weight.data = start.conv.weight.data + 0.1 * tuned.conv.weight.data
    halfway = lowered(tuned, 16).conv.weight.lerp(start.conv.weight, 0.5)
    draw_back(tuned, start.state_dict(), [noise()], lambda *_: 1)
    assert ranks(tuned) == [16]
    assert (tuned.conv.weight - halfway).norm() < 0.01 * halfway.norm()


def test_factors_are_rounded_at_little_cost():
    thin, pixels = thinned(lowered(ConvNorm(64, 64, 3), 16)), noise().pixels
    before, after = (net(torch.from_numpy(pixels)) for net in (thin, rounded(thin, pixels)))
    assert 0 < (after - before).norm() < 0.02 * before.norm()
