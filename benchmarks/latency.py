"""One image of 1024 pixels: from a cold start, and in a warm Python process."""

import argparse
import os
import tempfile
import timeit
from pathlib import Path
from statistics import median

import cv2

import skysift
from benchmarks.timing import SKYSIFT, print_table, timed


def main(work: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", help="an RGB image of 0.5 m; its top left corner is used")
    pixels = cv2.imread(parser.parse_args().image, cv2.IMREAD_COLOR_RGB)[:1024, :1024].copy()
    cv2.imwrite(work / "a.jpg", pixels[..., ::-1])
    rows = []
    for classes in (None, "plane"):
        os.environ["SKYSIFT_CACHE"] = str(work / f"cache of {classes}")
        words = work / "a.jpg", "--gsd", 0.5, "-o", work / "a.csv", "--overwrite"
        asked = ("--classes", classes) if classes else ()
        first, *later = (timed(*SKYSIFT, "detect", *words, *asked).seconds for _ in range(6))
        warm = timeit.repeat(
            lambda classes=classes: skysift.detect(pixels, gsd=0.5, classes=classes),
            number=1,
            repeat=30,
        )
        times = f"{first:.2f} s", f"{median(later):.2f} s", f"{1000 * median(warm):.0f} ms"
        rows.append([classes or "all", *times])
    print_table(["Classes", "First run ever", "Cold start", "Warm, in Python"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
