"""The cascade paper's equations, against values worked out apart from the code."""

import math

import numpy as np
import pytest
import torch

from skysift.networks.adfcn import ADFCN
from skysift.networks.attention import SelfAttention
from skysift.networks.convlstm import ConvLSTM
from skysift.networks.sosa import SOSAFCN
from skysift.training.losses import angle_loss, box_loss, saliency_loss, side_distances


def test_eq_1_to_3_attention():
    torch.manual_seed(0)
    layer, x = SelfAttention(16), torch.randn(1, 16, 2, 3)
    assert torch.equal(layer(x), x)
    layer.gamma.data.fill_(0.7)
    f, g, h = (conv.weight.detach().numpy()[..., 0, 0] for conv in (layer.f, layer.g, layer.h))
    places = x[0].flatten(1).T.numpy()
    for j, x_j in enumerate(places):
        beta = np.exp([(f @ x_i) @ (g @ x_j) for x_i in places])
        o_j = sum(b * (h @ x_i) for b, x_i in zip(beta / beta.sum(), places, strict=True))
        assert layer(x)[0].flatten(1)[:, j].tolist() == pytest.approx(0.7 * o_j + x_j, abs=1e-5)


def test_eq_4_to_8_convlstm_on_one_pixel_is_an_lstm():
    torch.manual_seed(0)
    layer, x, cell = ConvLSTM(3, 2, steps=3), torch.randn(1, 3), torch.nn.LSTMCell(3, 2)
    order = [0, 1, 2, 3, 6, 7, 4, 5]  # PyTorch puts the output gate last.
    cell.weight_ih.data = layer.from_input.weight[order, :, 1, 1]
    cell.weight_hh.data = layer.from_state.weight[order, :, 1, 1]
    cell.bias_ih.data, cell.bias_hh.data = layer.from_input.bias[order], torch.zeros(8)
    state = cell(x, cell(x, cell(x)))[0]
    assert torch.allclose(layer(x[..., None, None])[..., 0, 0], state, atol=1e-6)


def test_eq_9_to_14_saliency_loss():
    truth = torch.tensor([1.0, 0, 0, 0]).view(1, 1, 2, 2)
    saliency = torch.tensor([0.8, 0.4, 0.2, 0.2]).view(1, 1, 2, 2)
    entropy = -(0.75 * math.log(0.8) + 0.25 * math.log(0.6 * 0.8 * 0.8)) / 4
    precision, recall, f_measure, error = 0.5, 0.8, 0.52 / 0.95, 0.25
    expected = entropy / 0.25 + 0.1 * (error - precision - recall - f_measure)
    assert saliency_loss(saliency.logit(), truth).item() == pytest.approx(expected, abs=1e-5)


def test_the_focal_saliency_loss_weighs_each_cell_by_its_error_and_emphasis():
    truth = torch.tensor([1.0, 0, 0, 0]).view(1, 1, 2, 2)
    saliency = torch.tensor([0.8, 0.4, 0.2, 0.2]).view(1, 1, 2, 2)
    entropy = -((6 + 2) * 0.2**2 * math.log(0.8) + 0.4**2 * math.log(0.6)) / 4
    expected = 150 * entropy + 0.1 * (0.25 - 0.5 - 0.8 - 0.52 / 0.95)
    loss = saliency_loss(saliency.logit(), truth, torch.full_like(truth, 6))
    assert loss.item() == pytest.approx(expected, abs=1e-4)


def test_empty_ground_still_teaches_the_screener():
    logits = torch.zeros(1, 2, 4, 4, requires_grad=True)
    saliency_loss(logits, torch.zeros(1, 2, 4, 4)).backward()
    assert (logits.grad > 0).all()


def test_eq_21_box_loss_from_four_side_distances():
    down = torch.tensor([math.pi / 2])
    ours = side_distances(torch.tensor([[0.0, 5]]), torch.tensor([[20.0, 10]]), down)
    assert ours[0].tolist() == pytest.approx([15, 5, 5, 5], abs=1e-5)
    truth = torch.tensor([[10.0, 5, 10, 5]])
    assert box_loss(truth, truth).item() == pytest.approx(0, abs=1e-6)
    assert box_loss(ours, truth).item() == pytest.approx(-math.log((0.6 + 0.1) / 1.1), abs=1e-5)


@pytest.mark.parametrize(
    ("turn", "aspect", "fronted", "costs"),
    [(180, 4, 1, True), (180, 4, 0, False), (90, 4, 0, True), (90, 1, 0, False), (45, 1, 0, True)],
)
def test_eq_22_has_the_period_of_the_label(turn, aspect, fronted, costs):
    multiples = math.radians(20 + turn) * torch.tensor([1.0, 2, 4])
    vectors = torch.stack([multiples.cos(), multiples.sin()], dim=1)
    vectors[1] *= aspect > 1
    given = torch.tensor([[math.radians(20)], [aspect], [fronted]])
    assert (angle_loss(vectors.view(1, 6), *given).item() > 0.01) == costs


def test_both_networks_answer_at_their_strides():
    pixels = torch.zeros(2, 64, 96, 3, dtype=torch.uint8)
    assert [o.shape[1:] for o in ADFCN(3)(pixels)] == [(13, 8, 12), (13, 4, 6)]
    assert [o.shape[1:] for o in SOSAFCN(3)(pixels)] == [(3, 8, 12), (3, 4, 6), (3, 2, 3)]
