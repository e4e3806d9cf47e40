"""NWPU VHR-10's layout: upright boxes in `ground truth/`, beside positive and negative images."""

import re
from pathlib import Path

import numpy as np

from skysift.formats.images import files_in, images_in, paired, subfolder
from skysift.formats.labels.dataset import Dataset, LabelledImage
from skysift.formats.text import bad_line, numbered_lines
from skysift.geometry.boxes import corners_of_envelopes

CLASSES = (
    "airplane",
    "ship",
    "storage-tank",
    "baseball-diamond",
    "tennis-court",
    "basketball-court",
    "ground-track-field",
    "harbor",
    "bridge",
    "vehicle",
)
_NUMBER = r"\s*(-?\d+(?:\.\d+)?(?:[eE][-+]?\d{1,2})?)\s*"
_POINT = rf"\({_NUMBER},{_NUMBER}\)"
_LINE = re.compile(rf"{_POINT}\s*,\s*{_POINT}\s*,\s*(10|[1-9])(?:\.0+)?\s*,?")


def read(folder: Path, split: str) -> Dataset | None:
    positive, labels = subfolder(folder, "positive image set"), subfolder(folder, "ground truth")
    if positive is None or labels is None:
        return None
    images = [
        _read_image(image, text) if text else LabelledImage(image)
        for image, text in paired(images_in(positive), files_in(labels, {".txt"}))
    ]
    if negative := subfolder(folder, "negative image set"):
        images += map(LabelledImage, images_in(negative))
    return Dataset(images)


def _read_image(image: Path, text: Path) -> LabelledImage:
    rows = []
    for number, line in numbered_lines(text):
        if not (match := _LINE.fullmatch(line)):
            raise bad_line(text, number, line, "(x1,y1),(x2,y2),class with a class from 1 to 10")
        rows.append(match.groups())
    table = np.array(rows, float).reshape(-1, 5)
    names = [CLASSES[int(number) - 1] for number in table[:, 4]]
    never = np.zeros(len(table), bool)
    return LabelledImage(image, corners_of_envelopes(table[:, :4]), names, never, never)
