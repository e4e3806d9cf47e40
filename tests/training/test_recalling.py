from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch

import skysift
from skysift.models.card import Card, ClassCard
from skysift.reports.drawn_scene import draw_scene
from skysift.training.recalling import draw_back, kindred


def test_a_new_class_starts_from_the_one_that_its_objects_are_taken_for():
    pixels, drawn = draw_scene()
    tanks = [(x, y) for name, x, y in drawn if name == "storage-tank"]
    centres = np.array([*tanks, (20, 20), *tanks])
    side = -(-max(pixels.shape) // 32) * 32
    square = cv2.copyMakeBorder(pixels, 0, side - pixels.shape[0], 0, side - pixels.shape[1], 0)
    labels = np.array([0] * len(tanks) + [1] + [2] * len(tanks))
    batch = SimpleNamespace(pixels=square[None], boxes=centres, labels=labels, canvases=0 * labels)
    card, model = Card([*map(ClassCard, ("silo", "meadow", "Ship"))]), skysift.load()
    tank, ship = map(model.classes.index, ("storage-tank", "ship"))
    assert kindred(card, model.file, [batch]).tolist() == [tank, -1, ship]


@pytest.mark.parametrize(("steepness", "kept"), [(0, 0.5), (0.9, 0.8), (5, 1)])
def test_weights_go_back_only_as_far_as_held_back_ground_bears(steepness, kept):
    network = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.ones_(network.weight)
    held = [SimpleNamespace(pixels=np.ones(1, np.float32))]
    draw_back(network, {"weight": torch.zeros(1, 1)}, held, lambda y, _: 1 + steepness * (1 - y))
    assert network.weight.item() == pytest.approx(kept)
