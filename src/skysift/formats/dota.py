"""DOTA's layout: `images/` beside `labelTxt/`, one quadrilateral a line."""

import math
import re
from pathlib import Path

import numpy as np

from skysift.formats.labels import (
    Dataset,
    LabelledImage,
    bad_line,
    numbered_lines,
    paired,
    subfolder,
)
from skysift.names import class_key

_FRONTED = frozenset({"plane", "helicopter", "ship", "small-vehicle", "large-vehicle"})
_ROUND = frozenset({"storage-tank", "roundabout"})
_FROM_OUTLINE = (
    3  # The flag of a rectangle fitted to an outline: its corners say nothing of a front.
)
_HEADER = re.compile(r"(imagesource|gsd|acquisition dates?)\s*:\s*(.*)", re.IGNORECASE)


def read(folder: Path) -> Dataset | None:
    """The dataset in `folder`, or None if it is laid out otherwise."""
    images, labels = subfolder(folder, "images"), subfolder(folder, "labelTxt")
    if images is None or labels is None:
        return None
    pairs = paired(images, labels)
    return Dataset(
        [_read_image(image, text) if text else LabelledImage(image) for image, text in pairs],
        _ROUND,
    )


def _read_image(image: Path, text: Path) -> LabelledImage:
    numbers, names, flags, gsd_m = [], [], [], None
    for number, line in numbered_lines(text):
        if header := _HEADER.fullmatch(line):
            if header[1].lower() == "gsd" and re.fullmatch(r"\d*\.?\d+", header[2]):
                gsd_m = float(header[2]) or None
            continue
        try:
            corners, name, flag = _parse(line)
        except ValueError:
            raise bad_line(text, number, line, "x1 y1 ... x4 y4 class [difficult]") from None
        numbers.append(corners)
        names.append(name)
        flags.append(flag)
    corners_px = np.array(numbers, float).reshape(-1, 4, 2)
    flagged = np.array(flags, int)
    has_front = {name: class_key(name) in _FRONTED for name in set(names)}
    fronted = np.array([has_front[name] for name in names], bool) & (flagged != _FROM_OUTLINE)
    return LabelledImage(image, corners_px, names, flagged != 0, fronted, gsd_m)


def _parse(line: str) -> tuple[list[float], str, int]:
    words = line.split()
    corners, rest = [float(word) for word in words[:8]], words[8:]
    flag = int(rest.pop()) if len(rest) > 1 and rest[-1].isdecimal() and len(rest[-1]) == 1 else 0
    if not rest or not math.isfinite(sum(corners)):
        raise ValueError(line)
    return corners, " ".join(rest), flag
