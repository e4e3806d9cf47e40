"""DOTA's layout: `images/` beside `labelTxt/`, one quadrilateral a line."""

import re
from pathlib import Path

import numpy as np

from skysift.formats.images import files_in, images_in, paired, subfolder
from skysift.formats.labels.dataset import Dataset, LabelledImage
from skysift.formats.text import bad_line, finite, numbered_lines
from skysift.geometry.boxes import boxes_of
from skysift.names import class_key

FRONTED = frozenset({"plane", "helicopter", "ship", "small-vehicle", "large-vehicle"})
_ROUND = frozenset({"storage-tank", "roundabout"})
_FROM_OUTLINE = 3  # The flag of a box fitted to an outline, whose corners tell of no front.
_FLAGS = frozenset("0123456789")
_HEADER = re.compile(r"(imagesource|gsd|acquisition dates?)\s*:\s*(.*)", re.IGNORECASE)


def read(folder: Path, split: str) -> Dataset | None:
    images, labels = subfolder(folder, "images"), subfolder(folder, "labelTxt")
    if images is None or labels is None:
        return None
    images, labels = (subfolder(place, split) or place for place in (images, labels))
    pairs = list(paired(images_in(images), files_in(labels, {".txt"})))
    labelled = [_read_image(image, text) if text else LabelledImage(image) for image, text in pairs]
    bare = sum(text is None for _, text in pairs)
    return Dataset(labelled, _ROUND).noting(bare, "images with no label file, taken as empty")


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
    has_front = {name: class_key(name) in FRONTED for name in set(names)}
    fronted = np.array([has_front[name] for name in names], bool) & (flagged != _FROM_OUTLINE)
    return LabelledImage(image, corners_px, names, flagged != 0, fronted, gsd_m)


def _parse(line: str) -> tuple[list[float], str, int]:
    words = line.split()
    corners, rest = finite(words[:8]), words[8:]
    flag = int(rest.pop()) if len(rest) > 1 and rest[-1] in _FLAGS else 0
    if not rest or (len(rest) > 1 and rest[-1].startswith(("0.", "1."))):  # That is a score.
        raise ValueError(line)
    return corners, " ".join(rest), flag


def write(dataset: Dataset, folder: Path) -> None:
    (folder / "labelTxt").mkdir()
    for image in dataset.images:
        # With no front, the first edge is put in the top half, so that none is read into it.
        backward = ~image.fronted & (np.sin(boxes_of(image.corners_px)[:, 4]) > 0)
        corners = np.where(
            backward[:, None, None], np.roll(image.corners_px, 2, 1), image.corners_px
        )
        lines = [f"gsd:{image.gsd_m:.8f}\n"] if image.gsd_m else []
        for row, name, ignored in zip(
            corners.reshape(-1, 8), image.names, image.ignored, strict=True
        ):
            lines.append(("%.2f " * 8) % tuple(row) + f"{'-'.join(name.split())} {ignored:d}\n")
        (folder / "labelTxt" / f"{image.path.stem}.txt").write_text(
            "".join(lines), encoding="utf-8"
        )
