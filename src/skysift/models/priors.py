"""What the outputs of DFS and YOLOv2 say.

Each cell has a slot for each of its output's priors. A slot has four box channels, a logit for
holding an object, and one logit per class. The box channels are the centre's place by the cell,
through a sigmoid, and the logs of the width and height over the prior's.
"""

from collections.abc import Sequence

import numpy as np

from skysift.arrays import Floats
from skysift.geometry.candidates import Candidates
from skysift.models.cells import Cells, logit, sigmoid
from skysift.models.design import Design

OBJECT_CHANNEL = 4
CLASS_CHANNEL = 5
REACH_IN_STRIDES = 2
"""The span of the centres that a cell can give, so that it can answer for a neighbour's object."""

_STRIDES = {"dfs": (8, 16, 32), "yolov2": (32,)}


def levels_of(design: Design) -> Sequence[tuple[int, Floats]]:
    """Each output's stride and its (A, 2) priors. The smallest priors go to the finest output."""
    strides = _STRIDES[design.detector]
    return list(zip(strides, np.split(np.array(design.priors), len(strides)), strict=True))


def read_slots(
    passing: Cells, stride: int, priors: Floats, thresholds: Floats
) -> tuple[Candidates, Floats]:
    """The candidates in some cells, and the (N, 2) centres of those that gave them."""
    slots = passing.values.reshape(len(passing.values), len(priors), -1)
    cell, prior = np.nonzero(slots[..., OBJECT_CHANNEL] >= logit(thresholds).min())
    slots = slots[cell, prior].astype(float)
    logits = slots[:, CLASS_CHANNEL:]
    labels = logits.argmax(axis=1)
    sureness = 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)
    scores = sigmoid(slots[:, OBJECT_CHANNEL]) * sureness
    cells = passing.centres(stride)[cell]
    centres = cells + (sigmoid(slots[:, :2]) - 0.5) * REACH_IN_STRIDES * stride
    sides = np.exp(np.clip(slots[:, 2:4], -4, 4)) * priors[prior]
    boxes = np.column_stack([centres, sides, np.zeros(len(slots))])
    passed = scores >= thresholds[labels]
    return Candidates.seen(boxes, labels, scores)[passed], cells[passed]
