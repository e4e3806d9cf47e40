"""One real scene stored in many ways: are the objects the same, and what does each form cost?"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import rasterio

import skysift
from benchmarks.forms import CRS, SUFFIXES, writers
from benchmarks.timing import print_table
from skysift.geometry.overlap import iou, touching_pairs
from skysift.scenes.frames import moved


def shared(first: skysift.Result, second: skysift.Result) -> float:
    """The share of the first's objects that the second has, by class and an IoU over 0.5."""
    ours, theirs = (moved(found.corners_map, found.crs, CRS) for found in (first, second))
    i, j, _ = touching_pairs(ours, theirs)
    same = (first.label[i] == second.label[j]) & (iou(ours[i], theirs[j]) > 0.5)
    return len(set(i[same])) / max(len(first), 1)


def compare(paths: dict[str, Path], classes: str | None) -> None:
    first = skysift.detect(paths["COG"], classes=classes)
    rows = []
    for name, path in paths.items():
        found = skysift.detect(path, classes=classes)
        rows.append(
            (name, len(found), f"{shared(first, found):.1%}", f"{shared(found, first):.1%}")
        )
    print_table(("Form", "Objects", "Of the COG's, found", "Of its own, in the COG"), rows)


def time_each(paths: dict[str, Path], classes: str | None, rounds: int) -> None:
    """The best of several rounds, with the model loaded. Decoding is one plain read of the file."""

    def decode(path: Path) -> None:
        with rasterio.open(path) as dataset:
            dataset.read()

    def detect(path: Path) -> None:
        skysift.detect(path, classes=classes)

    def seconds(work: Callable[[Path], None], path: Path) -> float:
        started = time.perf_counter()
        work(path)
        return time.perf_counter() - started

    detect(paths["COG"])
    times = [
        [(seconds(detect, path), seconds(decode, path)) for path in paths.values()]
        for _ in range(rounds)
    ]
    best = np.min(times, axis=0)
    rows = []
    for name, (detecting, decoding) in zip(paths, best, strict=True):
        more = detecting - best[0, 0]
        figures = (f"{figure:.2f}" for figure in (detecting, more, decoding))
        rows.append((name, *figures, "yes" if more <= decoding else "no"))
    headings = "Form", "Detecting, s", "More than the COG, s", "Decoding alone, s", "Within it"
    print_table(headings, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path, help="an 8-bit RGB image")
    parser.add_argument("gsd", type=float, help="its pixel size in metres")
    parser.add_argument("work", type=Path, help="a folder for the copies, which are used again")
    parser.add_argument("--repeat", type=int, default=1, help="lay the image out N by N")
    parser.add_argument("--time", type=int, metavar="ROUNDS", help="time the forms instead")
    parser.add_argument("--classes")
    parser.add_argument("--forms", nargs="+", help="only these, beside the COG")
    options = parser.parse_args()
    folder = options.work / f"{options.image.stem}-{options.gsd}-{options.repeat}"
    folder.mkdir(parents=True, exist_ok=True)
    pixels = np.tile(cv2.imread(options.image, cv2.IMREAD_COLOR_RGB), (*[options.repeat] * 2, 1))
    paths = {}
    for name, write in writers(pixels, options.gsd, folder / "tiled.tif").items():
        if name in ("COG", *(options.forms or [name])):
            paths[name] = folder / (name + SUFFIXES.get(name, ".tif"))
            if not paths[name].exists():
                write(paths[name])
    if options.time:
        time_each(paths, options.classes, options.time)
    else:
        compare(paths, options.classes)


if __name__ == "__main__":
    main()
