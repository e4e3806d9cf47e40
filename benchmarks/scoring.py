"""How long `skysift evaluate --detections` takes on 100,000 detections, in each protocol."""

import argparse
import json
from pathlib import Path

import numpy as np

from benchmarks.timing import SKYSIFT, print_table, timed
from skysift.geometry.boxes import corners_of
from tests.painting import paint, write_raster

DETECTIONS, TRUTHS, CLASSES = 100_000, 50_000, 15


def write_marinas(folder: Path, images: int) -> None:
    """Boats side by side at 45°, so that each detection touches several truths."""
    random = np.random.default_rng(0)
    each = TRUTHS // images
    row, column = np.divmod(np.arange(TRUTHS) % each, int(np.sqrt(each)))
    boxes = np.column_stack([column * 18, row * 45, np.tile([50, 12, np.pi / 4], (TRUTHS, 1))])
    labels, owners = random.integers(0, CLASSES, TRUTHS), np.arange(TRUTHS) // each
    for part in ("images", "labelTxt"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for image in range(images):
        write_raster(folder / "images" / f"{image}.tif", paint(8, 8))  # Scoring reads no pixels.
        own = slice(image * each, (image + 1) * each)
        table = np.column_stack([corners_of(boxes[own]).reshape(-1, 8), labels[own]])
        np.savetxt(folder / "labelTxt" / f"{image}.txt", table, "%.1f " * 8 + "class%d 0")

    rows = random.integers(0, TRUTHS, DETECTIONS)
    guesses = corners_of(boxes[rows] + random.normal(0, [1, 1, 3, 1, 0.05], (DETECTIONS, 5)))
    named = (labels[rows] + (random.random(DETECTIONS) < 0.1)) % CLASSES
    np.savetxt(
        folder / "found.csv",
        np.column_stack([owners[rows], named, random.random(DETECTIONS), guesses.reshape(-1, 8)]),
        "%d.tif,class%d,%.5f" + ",%.2f" * 8,
        header="source,label,score,x1,y1,x2,y2,x3,y3,x4,y4",
        comments="",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the labels and the detections")
    options = parser.parse_args()
    rows = []
    for images in (1, 2000):
        folder = options.work / str(images)
        if not (folder / "found.csv").exists():
            write_marinas(folder, images)
        for protocol in ("dota", "voc", "coco"):
            asked = ("--detections", folder / "found.csv", "--protocol", protocol, "--json")
            run = timed(*SKYSIFT, "evaluate", folder, *asked)
            score = f"{json.loads(run.output)['map']:.3f}"
            rows.append((images, protocol, f"{run.seconds:.2f}", f"{run.peak_mb:.0f}", score))
    print_table(("Images", "Protocol", "Whole process, s", "Peak memory, MB", "mAP"), rows)


if __name__ == "__main__":
    main()
