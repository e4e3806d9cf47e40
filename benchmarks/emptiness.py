"""Speed against the share of empty ground, as a table and a plot."""

import argparse
from pathlib import Path

import cv2
import numpy as np

from benchmarks.mosaics import join
from benchmarks.speed import PEER
from benchmarks.timing import SKYSIFT, print_table, timed
from skysift.formats.images import images_in
from skysift.formats.labels.dataset import LabelledImage
from skysift.formats.labels.reading import read_dataset

ACROSS, TILE = 24, 512


def plot(ratios: dict[int, float]) -> str:
    top = int(max(ratios.values())) + 1
    x, y = (lambda percent: 50 + 4.2 * percent), (lambda ratio: 230 - 200 * ratio / top)
    marks = [f'<text x="{x(n)}" y="250">{n}%</text>' for n in range(0, 101, 25)]
    for n in range(top + 1):
        marks.append(f'<path d="M50 {y(n):.0f}H470" stroke="#ccc"/>')
        marks.append(f'<text x="35" y="{y(n) + 4:.0f}">{n}</text>')
    points = " ".join(f"{x(share):.0f},{y(ratio):.0f}" for share, ratio in ratios.items())
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" width="500" height="280" text-anchor="middle" '
        'font-family="sans-serif" font-size="13"><rect width="500" height="280" fill="#fff"/>'
        '<text x="260" y="18">Times as fast as the peer</text>'
        f'<text x="260" y="272">Tiles of empty ground</text>{"".join(marks)}'
        f'<polyline points="{points}" fill="none" stroke="#1f6fd0" stroke-width="2.5"/></svg>\n'
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the mosaics and the plot")
    parser.add_argument("--dota", type=Path, required=True, help="the DOTA val tiles")
    parser.add_argument("--empty", type=Path, required=True, help="images with no objects")
    parser.add_argument("--peer", type=Path, required=True, help="what peer_export.py wrote")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    full = [image for image in read_dataset(options.dota, "val").images if "plane" in image.names]
    empty = []
    for path in images_in(options.empty):
        if (pixels := cv2.imread(path)[:TILE, :TILE]).shape[:2] == (TILE, TILE):
            cv2.imwrite(cut := options.work / f"{path.stem}.png", pixels)
            empty.append(LabelledImage(cut))
    ratios, rows = {}, []
    for percent in (0, 25, 50, 75, 100):
        tiles = [
            np.random.default_rng(n).choice(empty if 100 * n < percent * ACROSS**2 else full)
            for n in range(ACROSS**2)
        ]
        raster = join(tiles, ACROSS, 0.5, options.work / str(percent))
        words = "detect", raster, "--classes", "plane", "-o", options.work / "a.gpkg", "--overwrite"
        runs = [
            (timed(*PEER, options.peer, "int8", raster).seconds, timed(*SKYSIFT, *words).seconds)
            for _ in range(options.runs)
        ]
        theirs, ours = np.median(runs, axis=0)
        ratios[percent] = theirs / ours
        rows.append([f"{percent}%", f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.2f}"])
    print_table(["Empty tiles", "skysift", "Peer", "Times as fast"], rows)
    (options.work / "emptiness.svg").write_text(plot(ratios))


if __name__ == "__main__":
    main()
