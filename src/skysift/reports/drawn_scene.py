"""A made-up airfield with fuel tanks and tennis courts, for the demo. No model trains on it."""

from itertools import pairwise

import cv2
import numpy as np

from skysift.arrays import Floats, Pixels
from skysift.geometry.boxes import corners_of_envelopes

GSD_M = 0.35
_WIDTH, _HEIGHT = 1280, 896
_FINE = 2  # Drawn this much larger and then reduced, which softens edges as a lens does.
_SUN = np.array([0.8, 0.6])

_PLANES = (  # x, y, heading in degrees, length in metres
    (130, 390, 180, 38), (290, 385, 180, 44), (450, 390, 175, 36), (625, 375, 185, 52),
    (810, 330, 60, 38), (1050, 95, 270, 42),
)  # fmt: skip
_TANKS = (
    (930, 590, 26),
    (1025, 590, 26),
    (1120, 590, 26),
    (930, 690, 26),
    (1025, 690, 26),
    (1120, 690, 26),
)
_COURTS = ((160, 740), (230, 740), (300, 740))

Colour = tuple[int, int, int]


def draw_scene() -> tuple[Pixels, list[tuple[str, float, float]]]:
    """The pixels, and each object's class and centre."""
    random = np.random.default_rng(0)
    canvas = np.full((_HEIGHT * _FINE, _WIDTH * _FINE, 3), (92, 104, 70), np.uint8)
    _ground(canvas)
    for x, y, heading_deg, length_m in _PLANES:
        _plane(canvas, x, y, heading_deg, length_m / GSD_M)
    for x, y, diameter_m in _TANKS:
        _tank(canvas, x, y, diameter_m / GSD_M / 2)
    for x, y in _COURTS:
        _court(canvas, x, y)
    pixels = cv2.resize(canvas, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_AREA)
    grain = np.ones((_HEIGHT, _WIDTH), np.float32)
    for size, strength in ((1, 0.02), (4, 0.012), (16, 0.012), (64, 0.02)):
        noise = random.standard_normal((_HEIGHT // size, _WIDTH // size), np.float32)
        grain += strength * cv2.resize(noise, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_CUBIC)
    weathered = cv2.GaussianBlur(pixels * grain[..., None], (0, 0), 0.6)
    kinds = {"plane": _PLANES, "storage-tank": _TANKS, "tennis-court": _COURTS}
    drawn = [(name, float(row[0]), float(row[1])) for name, rows in kinds.items() for row in rows]
    return np.clip(weathered, 1, 255).astype(np.uint8), drawn


def _ground(canvas: Pixels) -> None:
    _fill(canvas, _box(0, 30, _WIDTH, 160), (98, 98, 100))
    _fill(canvas, _box(700, 160, 780, 240), (122, 121, 118))
    _fill(canvas, _box(30, 230, 920, 500), (140, 138, 132))
    _fill(canvas, _box(0, 94.5, _WIDTH, 95.5), (190, 170, 90))
    for x in range(30, 920, 44):
        _fill(canvas, _box(x, 230, x + 0.5, 500), (128, 126, 121))
    _fill(canvas, _box(30, 265, 740, 266), (190, 170, 90))
    _fill(canvas, _box(0, 540, 850, 560), (104, 104, 104))
    _fill(canvas, _box(850, 515, 1210, 775), (146, 134, 114))
    _fill(canvas, _box(115, 680, 345, 800), (78, 122, 94))


def _plane(canvas: Pixels, x: float, y: float, heading_deg: float, length: float) -> None:
    """An airliner. Its parts are halves, in shares of its length: forward, and to one side."""
    body = [(0.5, 0), (0.485, 0.02), (0.45, 0.04), (0.39, 0.052), (-0.25, 0.052), (-0.5, 0.01)]
    wing = [(0.14, 0), (0.12, 0.05), (-0.12, 0.47), (-0.155, 0.47), (-0.06, 0.16), (-0.06, 0)]
    tail = [(-0.36, 0), (-0.48, 0.18), (-0.515, 0.18), (-0.47, 0)]
    engine = [(0.17, 0.125), (0.17, 0.175), (0.04, 0.17), (0.04, 0.13)]
    fin = [(-0.32, 0), (-0.4, 0.008), (-0.5, 0.006), (-0.5, 0)]
    sin, cos = np.sin(np.radians(heading_deg)), np.cos(np.radians(heading_deg))
    parts = [
        (np.array(half) @ [[sin, -cos], [side * cos, side * sin]] * length + (x, y), colour)
        for half, colour in (
            (engine, (215, 217, 222)),
            (wing, (200, 203, 208)),
            (tail, (212, 214, 218)),
            ([*body, (-0.5, 0)], (244, 244, 244)),
            (fin, (60, 80, 140)),
        )
        for side in (-1, 1)
    ]
    for outline, _ in parts:
        _fill(canvas, outline + _SUN * length * 0.06, (52, 54, 60))
    for outline, colour in parts:
        _fill(canvas, outline, colour)


def _tank(canvas: Pixels, x: float, y: float, radius: float) -> None:
    turns = np.linspace(0, 2 * np.pi, 49)
    rim = np.column_stack([np.cos(turns), np.sin(turns)])
    for reach in (0.1, 0.2, 0.3):
        _fill(canvas, (rim + _SUN * reach) * radius + (x, y), (48, 47, 50))
    _fill(canvas, rim * radius + (x, y), (176, 176, 172))
    for first, second in pairwise(rim):  # A shallow cone, lighter towards the sun.
        tone = round(214 - 14 * float(first @ _SUN))
        wedge = np.array([(0, 0), first, second]) * radius * 0.95 + (x, y)
        _fill(canvas, wedge, (tone, tone, tone - 4))
    _fill(canvas, rim * 1.5 + (x, y), (130, 128, 124))


def _court(canvas: Pixels, x: float, y: float) -> None:
    def paint(left: float, top: float, right: float, bottom: float, colour: Colour) -> None:
        _fill(canvas, _box(left, top, right, bottom) / GSD_M + (x, y), colour)

    white, line = (228, 230, 228), 0.04
    paint(-5.5, -11.9, 5.5, 11.9, (72, 100, 142))
    for side in (-1, 1):
        for across in (5.5 * side, 4.1 * side):
            paint(across - line, -11.9, across + line, 11.9, white)
        for reach, along in ((5.5, 11.9 * side), (4.1, 6.4 * side)):
            paint(-reach, along - line, reach, along + line, white)
    paint(-line, -6.4, line, 6.4, white)
    paint(-6.4, 0, 6.4, 0.3, (50, 62, 70))


def _box(left: float, top: float, right: float, bottom: float) -> Floats:
    return corners_of_envelopes(np.array([[left, top, right, bottom]], float)).reshape(4, 2)


def _fill(canvas: Pixels, outline: Floats, colour: Colour) -> None:
    cv2.fillPoly(canvas, [(outline * _FINE).round().astype(np.int32)], colour)
