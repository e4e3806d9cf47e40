"""Painted scenes, and a detector that reads their colours, so that tests need no trained model."""

import warnings

import cv2
import numpy as np
import rasterio
from rasterio.transform import from_origin

from skysift.geometry.boxes import boxes_of, corners_of, lengthwise
from skysift.geometry.candidates import Candidates
from skysift.models.card import Card, ClassCard
from skysift.models.design import Design

GROUND = 110
SHIP, CAR, TANK = range(3)
COLOURS = [(230, 30, 30), (30, 230, 30), (30, 30, 230)]
CARD = Card(
    [
        ClassCard("ship", 0.4, screen_threshold=0.2, typical_m=40),
        ClassCard("small-car", 0.4, typical_m=5),
        ClassCard("tank", 0.4, screen_threshold=0.2, unturned=True, typical_m=30),
    ],
    gsd_range_m=(0.12, 0.75),
    coarsest_m=4.0,
    networks=Design(screen_shrink=2),
)
UTM = {"crs": "EPSG:32633", "transform": from_origin(500_000, 5_000_000, 0.5, 0.5)}


def paint(width, height, objects=()):
    """Objects are (class, x, y, length, width, degrees)."""
    pixels = np.full((height, width, 3), GROUND, np.uint8)
    for label, x, y, along, across, degrees in objects:
        reach = int(along + across) // 2 + 2
        rows = np.arange(max(int(y) - reach, 0), min(int(y) + reach, height))[:, None]
        columns = np.arange(max(int(x) - reach, 0), min(int(x) + reach, width))
        away = (columns + 0.5 - x + 1j * (rows + 0.5 - y)) * np.exp(-1j * np.radians(degrees))
        inside = np.nonzero((abs(away.real) < along / 2) & (abs(away.imag) < across / 2))
        pixels[rows[inside[0], 0], columns[inside[1]]] = COLOURS[label]
    return pixels


class ColourReader:
    """Each blob of red, green or blue is an object, as far as the window shows it."""

    def __init__(self):
        self.searched_px = 0
        self.screened_px = 0

    def detect(self, pixels, thresholds, pages=()):
        self.searched_px += sum(page.area for page in pages) or pixels.shape[0] * pixels.shape[1]
        boxes, labels = [], []
        for label, mask in enumerate(_masks(pixels, 100)):
            for outline in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
                box = boxes_of(cv2.boxPoints(cv2.minAreaRect(outline))[None].astype(float))
                rim = 1 if abs(np.sin(2 * box[0, 4])) < 0.02 else 0.5
                if thresholds[label] <= 0.9:
                    boxes.append(lengthwise(box + [0.5, 0.5, rim, rim, 0])[0])
                    labels.append(label)
        boxes = np.array(boxes).reshape(-1, 5)
        found = Candidates.seen(boxes, np.array(labels, int), np.full(len(boxes), 0.9))
        return found, boxes[:, :2] // 8 * 8 + 4

    def prepare(self, network, shape=None):
        pass

    def screen(self, pixels, classes):
        self.screened_px += pixels.shape[0] * pixels.shape[1]
        masks = np.dstack(_masks(pixels, 40))[..., classes] > 0
        spots = masks.reshape(len(masks) // 8, 8, -1, 8, len(classes))
        return spots.any(axis=(1, 3)).astype(np.float32)


def _masks(pixels, least):
    bands = cv2.split(pixels)
    excess = (cv2.subtract(bands[n], cv2.max(bands[n - 1], bands[n - 2])) for n in range(3))
    return [cv2.inRange(values, least, 255) for values in excess]


def write_raster(path, pixels, *, edit=None, **profile):
    """`pixels` are (H, W, bands). `edit` may change the dataset before it is closed."""
    height, width, count = pixels.shape
    shape = {"width": width, "height": height, "count": count, "dtype": pixels.dtype}
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(path, "w", **shape, **profile) as dataset,
    ):
        if edit:
            edit(dataset)
        dataset.write(pixels.transpose(2, 0, 1))
    return path


def write_dota(folder, scenes, names=("ship", "small-car", "tank")):
    """`scenes` maps a stem to (width, height, objects)."""
    for part in ("images", "labelTxt"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for stem, (width, height, objects) in scenes.items():
        pixels = paint(width, height, objects)
        cv2.imwrite(str(folder / "images" / f"{stem}.png"), pixels[..., ::-1])
        lines = [
            " ".join(f"{v:.2f}" for v in corners_of(np.array([[*box, np.radians(turn)]])).ravel())
            + f" {names[label]} 0\n"
            for label, *box, turn in objects
        ]
        (folder / "labelTxt" / f"{stem}.txt").write_text("".join(lines))
    return folder


def sizes_px(found):
    """(N, 4): each object's centre, length and width in its source's pixels."""
    return lengthwise(boxes_of(found.corners_px))[:, :4]


def assert_found(found, objects, tolerance=1.5):
    """Exactly these objects were found, each whole and in its place."""
    assert len(found) == len(objects)
    for label, *size, _ in objects:
        close = (abs(sizes_px(found) - size) <= tolerance).all(axis=1)
        assert list(found.label[close]) == [CARD.names[label]], (size, sizes_px(found))
