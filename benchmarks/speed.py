"""skysift beside the tuned peer, as whole processes, on a sparse and a dense scene."""

import argparse
import sys
from functools import partial
from pathlib import Path
from statistics import median

import rasterio

import skysift
from benchmarks.accuracy import true_objects
from benchmarks.mosaics import join, singles
from benchmarks.timing import SKYSIFT, timed
from skysift.formats.labels.reading import read_dataset
from skysift.models.runtime import import_openvino
from skysift.pipeline.journal import journal_beside

PEER = (sys.executable, Path(__file__).with_name("peer.py"))


def fastest_precision(peer: Path, raster: Path) -> str:
    native = import_openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    precisions = ["f32", "int8"] + ["bf16"] * ("BF16" in native)
    seconds = {  # The first run fills the cache of compiled networks.
        name: min(timed(*PEER, peer, name, raster).seconds for _ in range(3)) for name in precisions
    }
    print("peer by precision:", ", ".join(f"{name} {s:.1f} s" for name, s in seconds.items()))
    return min(seconds, key=seconds.get)


def kept_share(folder: Path, model: str) -> float:
    """Of those that `--no-screen` finds. The mosaic has overviews, which single images lack."""
    dataset = read_dataset(folder, "val")
    search = partial(skysift.detect, dataset.images[0].path, model=model, classes=dataset.classes)
    everything, kept = (
        true_objects(dataset, search(screen=screen), dataset.classes).keys() - {("false", 0)}
        for screen in (False, True)
    )
    return len(everything & kept) / len(everything)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the mosaics, kept between runs")
    parser.add_argument("--aircraft", type=Path, required=True, help="Airbus aircraft, as DOTA")
    parser.add_argument("--dota", type=Path, required=True, help="the DOTA val tiles")
    parser.add_argument("--peer", type=Path, required=True, help="what peer_export.py wrote")
    parser.add_argument("--model", default="default")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--sahi", type=Path, help="a Python with sahi and ultralytics, to time too")
    options = parser.parse_args()

    aircraft = read_dataset(options.aircraft, "val").images
    tiles = read_dataset(options.dota, "val").images
    tiles = [tiles[number * len(tiles) // 576] for number in range(576)]
    precision = fastest_precision(options.peer, join(aircraft, 2, 0.5, options.work / "small"))
    for name, images, across, gsd_m, asked in (
        ("sparse", aircraft, 7, 0.5, ["--classes", "plane"]),
        ("dense", tiles, 24, 0.25, []),
    ):
        folder = options.work / name
        raster = join(images, across, gsd_m, folder)
        detect = (*SKYSIFT, "detect", "--model", options.model, "--overwrite", *asked)
        ours, theirs, scores = [], [], []
        journal_beside(folder / "found.gpkg").unlink(missing_ok=True)  # Or the first run resumes.
        for _ in range(options.runs):
            theirs.append(timed(*PEER, options.peer, precision, raster))
            ours.append(timed(*detect, raster, "-o", folder / "found.gpkg"))
            scores.append(skysift.evaluate(folder, detections=folder / "found.gpkg").map)
        apart = singles(images, across * across, folder / "singles")
        one_by_one = timed(*detect, apart, "--gsd", gsd_m, "-o", folder / "singles.csv")
        single_score = skysift.evaluate(apart.parent, detections=folder / "singles.csv").map
        with rasterio.open(raster) as dataset:
            megapixels = dataset.width * dataset.height / 1e6
        our_s, their_s = (median(run.seconds for run in runs) for runs in (ours, theirs))
        print(
            f"{name}, {megapixels:.0f} megapixels: skysift {our_s:.2f} s, peer ({precision}) "
            f"{their_s:.2f} s, {their_s / our_s:.2f} times\n"
            f"  peak {max(run.peak_mb for run in ours):.0f} MB;"
            f" {ours[-1].output.splitlines()[-1]}\n"
            f"  mAP of the timed output {100 * min(scores):.1f}; of the {across * across} images "
            f"one by one {100 * single_score:.1f}, in {one_by_one.seconds:.1f} s"
        )
        if asked:
            print(f"  the screen keeps {kept_share(folder, options.model):.1%} of the true objects")
        if options.sahi:
            run = timed(options.sahi, Path(__file__).with_name("peer_sahi.py"), raster)
            print(
                f"  SAHI as it comes: {run.seconds:.1f} s, peak {run.peak_mb:.0f} MB, "
                f"{run.seconds / our_s:.1f} times; {run.output.splitlines()[-1]}"
            )


if __name__ == "__main__":
    main()
