"""The one box type.

A box is a row `(x, y, along, across, angle)`: its centre, its side lengths and, in radians, the
direction of the `along` side. x runs right, y runs down, and the angle turns from x towards y.
Where an object has a front, the angle points at it.

Corners come as `(N, 4, 2)`. The edge from the first to the second is the front, as in DOTA.
"""

import numpy as np

from skysift.arrays import Flags, Floats

_CORNER_SIGNS = np.array([[1, -1], [1, 1], [-1, 1], [-1, -1]]) / 2


def corners_of(boxes: Floats) -> Floats:
    """(N, 5) boxes to (N, 4, 2) corners, clockwise on the image."""
    return points_in(boxes, _CORNER_SIGNS)


def points_in(boxes: Floats, shares: Floats) -> Floats:
    """(N, K, 2) points, from (K, 2) offsets off the centre in shares of `along` and `across`."""
    cos, sin = np.cos(boxes[:, 4:]), np.sin(boxes[:, 4:])
    along, across = boxes[:, 2:3] * shares[:, 0], boxes[:, 3:4] * shares[:, 1]
    x = boxes[:, :1] + along * cos - across * sin
    y = boxes[:, 1:2] + along * sin + across * cos
    return np.stack([x, y], axis=-1)


def boxes_of(corners: Floats) -> Floats:
    """(N, 4, 2) corners, in either winding, to the (N, 5) rectangles that best stand for them."""
    a, b, c, d = corners.transpose(1, 0, 2) @ np.array([1, 1j])
    forward, sideways = (a + b - c - d) / 2, (b + c - a - d) / 2
    # Both pairs of sides vote on the direction; the longer pair is the better witness.
    turned = sideways * 1j
    turned = np.where((turned * forward.conj()).real < 0, -turned, turned)
    angle = np.angle(forward * abs(forward) + turned * abs(turned))
    back = np.exp(-1j * angle)
    centre = (a + b + c + d) / 4
    along, across = abs((forward * back).real), abs((sideways * back).imag)
    return np.stack([centre.real, centre.imag, along, across, angle], axis=-1)


def lengthwise(boxes: Floats) -> Floats:
    """The same rectangles, with `along` as the longer side."""
    turned = boxes[:, [0, 1, 3, 2, 4]] + [0, 0, 0, 0, np.pi / 2]
    return np.where(boxes[:, 2:3] < boxes[:, 3:4], turned, boxes)


def turned_like(boxes: Floats, others: Floats) -> Floats:
    """The same rectangles, each with the one of its four angles that is nearest to the other's."""
    quarters = np.round((boxes[:, 4:] - others[:, 4:]) / (np.pi / 2))
    turned = np.where(quarters % 2, boxes[:, [0, 1, 3, 2, 4]], boxes)
    return np.asarray(turned - quarters * [0, 0, 0, 0, np.pi / 2])


def upright(boxes: Floats) -> Floats:
    """Boxes of the same centre and sides, turned the short way to an angle of 0."""
    return turned_like(boxes, np.zeros_like(boxes)) * [1, 1, 1, 1, 0]


def are_upright(corners: Floats) -> Flags:
    """(N,) whether the sides run along x and y, to the few degrees by which map grids differ."""
    sides = np.sort(abs(corners - np.roll(corners, 1, axis=1)), axis=2)
    return np.asarray((sides[..., 0] <= 0.06 * sides[..., 1] + 0.01).all(axis=1))


def midlines(corners: Floats) -> tuple[Floats, Floats]:
    """(2N, 2) starts and ends: each box's back to its front, and then each left to its right."""
    middles = (corners + np.roll(corners, -1, axis=1)) / 2
    ends, starts = middles.transpose(1, 0, 2).reshape(2, -1, 2)
    return starts, ends


def envelopes_of(corners: Floats) -> Floats:
    """(N, 4, 2) corners to (N, 4) upright bounds: left, top, right, bottom."""
    a, b, c, d = corners.transpose(1, 0, 2)
    low = np.minimum(np.minimum(a, b), np.minimum(c, d))
    return np.hstack([low, np.maximum(np.maximum(a, b), np.maximum(c, d))])


def overhangs(bounds: Floats, limits: Floats) -> Floats:
    """(N, 4) how far upright bounds reach past their limits on each side; negative if within."""
    return np.asarray((bounds - limits) * [-1, -1, 1, 1])


def corners_of_envelopes(envelopes: Floats) -> Floats:
    """(N, 4) upright bounds to (N, 4, 2) corners, from the top left."""
    return envelopes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
