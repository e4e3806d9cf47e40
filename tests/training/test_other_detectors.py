"""DFS, YOLOv2 and the cascade paper's own losses, against values worked out apart from the code."""

import math

import numpy as np
import pytest
import torch

from skysift.models.card import Card, ClassCard
from skysift.models.decoding import floors_of, passing_cells, read_candidates
from skysift.models.design import Design
from skysift.models.priors import levels_of
from skysift.networks.building import networks_of
from skysift.training.checkpoint import Stage
from skysift.training.clustering import YOLOV2_PRIORS, cluster_priors, mean_iou, shape_iou
from skysift.training.fitting import step_pace_at
from skysift.training.losses import detector_loss
from skysift.training.optimiser import RATE
from skysift.training.paper_losses import cosine_loss, dice_loss, iou_loss, paper_loss
from skysift.training.prior_losses import assign_slots, dfs_loss, focal_loss, yolov2_loss
from skysift.training.starting import draw_gaussian
from skysift.training.targets import masked_cells
from tests.training.test_batches import batch_of

NINE = [(w * side, side) for side in (12, 40, 130) for w in (0.5, 1, 2)]
DFS = Design("dfs", windows="sliding", priors=NINE)
YOLOV2 = Design("yolov2", windows="whole", priors=YOLOV2_PRIORS)
CLASSES = [ClassCard("a"), ClassCard("b")]


def test_dfs_eq_1_the_distance_is_one_less_the_iou_of_the_shapes():
    overlaps = shape_iou(np.array([[10.0, 20]]), np.array([[10.0, 20], [20, 10], [20, 40]]))
    assert overlaps[0] == pytest.approx([1, 100 / 300, 200 / 800])


def test_clustering_finds_small_and_rare_shapes_among_large_ones():
    shapes = np.array([[6.0, 6], [8, 20], [20, 8], [150, 150], [300, 100]])
    sizes = shapes.repeat([500, 20, 20, 300, 300], axis=0)
    sizes *= np.random.default_rng(0).uniform(0.95, 1.05, sizes.shape)
    priors = cluster_priors(sizes, 5)
    assert shape_iou(shapes, priors).max(axis=1).min() > 0.95
    assert mean_iou(sizes, priors) > 0.9 > mean_iou(sizes, np.array(YOLOV2_PRIORS))


def test_clustering_bears_fewer_shapes_than_priors():
    assert cluster_priors(np.array([[9.0, 4.0]]), 9).tolist() == [[9, 4]] * 9


def test_dfs_eq_2_to_6_focal_loss():
    logits, truth = torch.tensor([0.9, 0.9]).logit(), torch.tensor([1.0, 0])
    expected = [-0.25 * 0.1**2 * math.log(0.9), -0.75 * 0.9**2 * math.log(0.1)]
    assert focal_loss(logits, truth).tolist() == pytest.approx(expected, rel=1e-4)
    plain = [-0.5 * math.log(0.9), -0.5 * math.log(0.1)]
    assert focal_loss(logits, truth, 0.5, 0).tolist() == pytest.approx(plain, rel=1e-4)


def test_yolov2_answers_with_one_slot_and_squared_errors():
    batch = batch_of([[32 * 3.75, 32 * 2.5, 42 * math.e, 55, 0]])
    slots = assign_slots(batch, levels_of(YOLOV2), generous=False)
    assert slots.rows.tolist() == [(2 * 16 + 3) * 5 + 1]  # 102 x 128 fits 114 x 55 best.
    presence = 0.25 * (16 * 16 * 5 - 1) + 5 * 0.25
    box = 0.25**2 + math.log(42 * math.e / 102) ** 2 + math.log(55 / 128) ** 2
    loss = yolov2_loss([torch.zeros(1, 5 * 7, 16, 16)], batch, levels_of(YOLOV2))
    assert 5 * loss.item() == pytest.approx(presence + box + 2 * 0.25, rel=1e-5)


@pytest.mark.parametrize(("design", "loss_of"), [(DFS, dfs_loss), (YOLOV2, yolov2_loss)])
def test_outputs_that_minimise_the_loss_decode_to_the_envelopes(design, loss_of):
    card = Card(CLASSES, networks=design)
    batch = batch_of([[100, 60, 30, 14, 0], [300, 333, 100, 100, math.pi / 4]])
    shapes = [o.shape for o in networks_of(card)[0](torch.from_numpy(batch.pixels))]
    outputs = [torch.zeros(shape, requires_grad=True) for shape in shapes]
    optimiser = torch.optim.Adam(outputs, 0.3, (0.8, 0.9), eps=1e-15)
    for _ in range(70):
        optimiser.zero_grad()
        loss_of(outputs, batch, levels_of(design)).backward()
        optimiser.step()
        optimiser.param_groups[0]["lr"] *= 0.93
    thresholds = np.array([0.6, 0.6])
    maps = (output[0].detach().permute(1, 2, 0).contiguous().numpy() for output in outputs)
    passing = [passing_cells(output, floors_of(card, thresholds)) for output in maps]
    found, _ = read_candidates(card, passing, thresholds)
    truths = np.array([[100, 60, 30, 14, 0], [300, 333, 141.4, 141.4, 0]])
    errors = abs(found.boxes[:, None] - truths).max(axis=2)
    assert errors.min(axis=0).max() < 2
    assert errors.min(axis=1).max() < 4
    assert set(found.labels) == {0}


def test_eq_19_dice():
    predicted, truth = torch.tensor([0.9, 0.6, 0.5, 0]), torch.tensor([1.0, 1, 0, 0])
    assert dice_loss(predicted, truth).item() == pytest.approx(1 - 2 * 1.5 / 4)


def test_eq_21_minus_log_iou():
    ours, truth = torch.tensor([[15.0, 5, 5, 5]]), torch.tensor([[10.0, 5, 10, 5]])
    assert iou_loss(ours, truth).item() == pytest.approx(-math.log(150 / 250))


@pytest.mark.parametrize(("fronted", "periods"), [(1, (1, 2, 4)), (0, (2, 4))])
def test_eq_22_one_less_the_cosine(fronted, periods):
    multiples = 0.9 * torch.tensor([1.0, 2, 4])
    vectors = torch.stack([multiples.cos(), multiples.sin()], dim=1).view(1, 6)
    loss = cosine_loss(vectors, *torch.tensor([[0.2], [4], [fronted]]))
    assert loss.item() == pytest.approx(np.mean([1 - math.cos(0.7 * n) for n in periods]))


def test_eq_15_16_and_20_add_the_top_to_the_bottom():
    batch = batch_of([[100, 100, 16, 16, 0], [264, 264, 100, 100, 0]])
    mask = masked_cells(batch, [(64, 64), (32, 32)])
    assert np.bincount(mask.objects).tolist() == [1, 9]
    outputs = [torch.zeros(1, 12, side, side) for side in (64, 32)]
    dice = (1 - 1 / (0.5 * 64**2 + 1)) + (1 - 9 / (0.5 * 32**2 + 9))
    # Zeros give a box of four strides, which lies around the small object and inside the large one.
    overlap = -math.log(16**2 / 32**2) - math.log(64**2 / 100**2)
    expected = dice + 2 * math.log(2) + overlap + 2 * 0.25
    assert paper_loss(outputs, batch).item() == pytest.approx(expected, rel=1e-5)


def test_the_papers_start_and_schedule():
    detector, screener = networks_of(Card(CLASSES, networks=Design(leaky=True, one_saliency=True)))
    draw_gaussian(detector)
    assert detector.top.conv.weight.std().item() == pytest.approx(0.01, rel=0.02)
    assert detector.top.activation(torch.tensor(-1.0)).item() == pytest.approx(-0.1)
    assert screener(torch.zeros(2, 64, 64, 3))[0].shape == (2, 1, 8, 8)
    rates = [RATE * step_pace_at(Stage(progress=share), 60) for share in (0, 0.3, 0.4, 0.7, 1)]
    assert rates == pytest.approx([3e-3, 3e-3, 3e-4, 3e-5, 3e-5])


@pytest.mark.parametrize("boxes", [[], [[50, 50, 1, 1, 0], [50, 50, 300, 1, 1], [511, 0, 9, 9, 0]]])
@pytest.mark.parametrize(
    ("design", "loss_of"),
    [
        (DFS, lambda outputs, batch: dfs_loss(outputs, batch, levels_of(DFS))),
        (YOLOV2, lambda outputs, batch: yolov2_loss(outputs, batch, levels_of(YOLOV2))),
        (Design(), paper_loss),
        (Design(), lambda outputs, batch: detector_loss(outputs, batch, np.ones(2), [(5, 999)])),
    ],
)
def test_case_28_every_loss_bears_empty_batches_and_thin_labels(design, loss_of, boxes):
    sides = {"dfs": (64, 32, 16), "yolov2": (16,), "adfcn": (64, 32)}[design.detector]
    channels = {"dfs": 21, "yolov2": 35, "adfcn": 12}[design.detector]
    outputs = [torch.zeros(1, channels, side, side, requires_grad=True) for side in sides]
    loss_of(outputs, batch_of(boxes)).backward()
    assert outputs[0].grad.isfinite().all()
