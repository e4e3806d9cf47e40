"""What a cell of AD-FCN's output says.

A cell has ten geometry channels and then one logit per class.

Channels 0-3 are its distances to the four sides of its box, held as their half-differences (the
way to the centre, in strides along x and y) and the logs of their sums (`along` and `across`).
The plain distances would swap places wherever the angle wraps, which a network cannot follow.

Channels 4-9 are the angle, as the cosine and sine of once, twice and four times it. Each holds
where the one before has no meaning: four times gives the sides' directions even for a square,
twice says which of them is the axis, and once says which end of the axis is the front.
"""

from typing import NamedTuple

import numpy as np

from skysift.arrays import Flags, Floats, Ints
from skysift.geometry.candidates import Candidates

GEOMETRY_CHANNELS = 10
STRIDES = (8, 16)
"""Of the bottom and the top output."""

SIDE_IN_STRIDES = 4
"""The side that a channel's 0 stands for."""

_AROUND = np.mgrid[:3, :3].reshape(2, -1)


def decode_cells(geometry: Floats, centres: Floats, strides: Floats | int) -> Floats:
    """(N, 10) geometry at (N, 2) cell centres, with one stride or (N, 1), to (N, 5) boxes."""
    sides = np.exp(np.clip(geometry[:, 2:4], -4, 5)) * SIDE_IN_STRIDES * strides
    once, twice, fourfold = (geometry[:, 4::2] + 1j * geometry[:, 5::2]).T
    angle = np.angle(fourfold + twice * twice) / 4
    back = np.exp(-1j * angle)
    quarter = ((twice + once * once / 2) * back * back).real < 0
    angle = angle + quarter * (np.pi / 2)
    angle = angle + ((once * np.exp(-1j * angle)).real < 0) * np.pi
    return np.column_stack([centres + geometry[:, :2] * strides, sides, angle])


class Cells(NamedTuple):
    """Some cells of one output: their (N, channels) values and their places."""

    values: Floats
    rows: Ints
    columns: Ints

    def centres(self, stride: int) -> Floats:
        return (np.column_stack([self.columns, self.rows]) + 0.5) * stride


def read_cells(passing: Cells, stride: int, thresholds: Floats) -> tuple[Candidates, Floats]:
    """The candidates in some cells, and the (N, 2) centres of those that gave them.

    A cell offers its best class, if that reaches the class's threshold.
    """
    cells = passing.values
    labels = cells[:, GEOMETRY_CHANNELS:].argmax(axis=1)
    logits = cells[np.arange(len(cells)), GEOMETRY_CHANNELS + labels]
    passed = logits >= logit(thresholds)[labels]
    centres = passing.centres(stride)[passed]
    boxes = decode_cells(cells[passed, :GEOMETRY_CHANNELS], centres, stride)
    found = Candidates.seen(boxes, labels[passed], sigmoid(logits[passed].astype(float)))
    kept = ~_echoes(found, passing.rows[passed], passing.columns[passed])
    return found[kept], centres[kept]


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.maximum(logits, -30))))


def logit(scores: Floats) -> Floats:
    scores = np.clip(scores, 1e-9, 1 - 1e-9)
    return np.asarray(np.log(scores / (1 - scores)))


def _echoes(found: Candidates, rows: Ints, columns: Ints) -> Flags:
    """Cells next to a better one that puts the same class in the same place.

    Most candidates are such, and this is far cheaper than measuring their overlap.
    """
    index = np.full((rows.max(initial=0) + 3, columns.max(initial=0) + 3), -1)
    index[rows + 1, columns + 1] = np.arange(len(found))
    down, across = _AROUND
    near = index[rows[:, None] + down, columns[:, None] + across]
    better = (near >= 0) & (found.scores[near] > found.scores[:, None])
    cell, side = np.nonzero(better & (found.labels[near] == found.labels[:, None]))
    ours, theirs = found.boxes[cell], found.boxes[near[cell, side]]
    apart = np.hypot(ours[:, 0] - theirs[:, 0], ours[:, 1] - theirs[:, 1])
    echo = np.zeros(len(found), bool)
    echo[cell[apart < 0.3 * np.minimum(ours[:, 2], ours[:, 3])]] = True
    return echo
