"""Everything that grows with the number of objects, at large numbers."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.mosaics import label_lines, write_labels
from skysift.api.data import dataset_at
from skysift.api.demo import run_demo
from skysift.formats.labels.dataset import LabelledImage
from skysift.formats.results.parts import Parts
from skysift.geometry.boxes import corners_of
from skysift.geometry.candidates import Candidates
from skysift.geometry.suppression import survivors

MILLION = 1_000_000


def clock(what: str, work: Callable[..., object], *arguments: object, **options: object) -> None:
    started = time.perf_counter()
    work(*arguments, **options)
    print(f"| {what} | {time.perf_counter() - started:.2f} s |", flush=True)


def crowd(count: int, side: float) -> np.ndarray:
    return np.random.default_rng(0).uniform([0, 0, 20, 8, 0], [side, side, 50, 20, 3], (count, 5))


def main(folder: Path) -> None:
    for count in (100_000, 400_000):
        scores = np.random.default_rng(1).random(count)
        found = Candidates.seen(crowd(count, 30 * count**0.5), np.zeros(count, int), scores)
        clock(f"Suppressing {count:,} boxes", survivors, found)

    few, _ = run_demo(folder / "images")
    scene = folder / "images" / "scene.tif"
    corners = corners_of(crowd(MILLION, 880))
    on_map = few.scenes[0].described.georeference.to_map(corners)
    objects = few.objects[np.arange(MILLION) % len(few)]
    objects = replace(objects, id=np.arange(MILLION) + 1, corners_px=corners, corners_map=on_map)
    many = replace(few, parts=Parts(objects))
    for suffix in (".gpkg", ".fgb", ".shp", ".geojson", ".csv", ".zip"):
        clock(f"Writing 1,000,000 objects as `{suffix}`", many.save, folder / f"out/a{suffix}")
    clock(
        "Reading 1,000,000 labels from a GeoPackage",
        dataset_at,
        scene,
        "train",
        folder / "out/a.gpkg",
    )

    never = np.zeros(MILLION, bool)
    write_labels(
        folder, "scene", label_lines(LabelledImage(scene, corners.round(1), objects.label, never))
    )
    clock("Reading 1,000,000 labels from DOTA text", dataset_at, folder, "train")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        main(Path(work))
