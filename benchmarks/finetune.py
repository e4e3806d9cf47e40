"""Fine-tune as a new user would: two scenes in a GeoTIFF, with labels in a WGS84 GeoPackage."""

import argparse
import time
from contextlib import closing
from pathlib import Path

import cv2
import geopandas
import numpy as np
import shapely
from rasterio.transform import from_origin

from benchmarks.timing import SKYSIFT, timed
from skysift.api.data import dataset_at
from skysift.training.corpus import gather_corpus
from skysift.training.recipe import recipe_for
from skysift.training.sites import SiteReader
from tests.painting import write_raster


def site(images: list, gsd_m: float, stem: Path) -> tuple[Path, str, Path]:
    """Join the images side by side. Return the words that name the raster and its labels."""
    parts = [cv2.imread(str(image.path))[..., ::-1] for image in images]
    place = {"crs": "EPSG:32633", "transform": from_origin(500_000, 5_000_000, gsd_m, gsd_m)}
    raster = write_raster(stem.with_suffix(".tif"), np.hstack(parts), tiled=True, **place)
    corners = [image.corners_px + [n * parts[0].shape[1], 0] for n, image in enumerate(images)]
    polygons = shapely.polygons(np.concatenate(corners) * [gsd_m, -gsd_m] + [500_000, 5_000_000])
    frame = geopandas.GeoDataFrame(
        {"label": "oil store"}, range(len(polygons)), geometry=polygons, crs=32633
    )
    frame.to_crs(4326).to_file(stem.with_suffix(".gpkg"))
    return raster, "--labels", stem.with_suffix(".gpkg")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tanks", type=Path, help="four Airbus oil storage scenes, as DOTA")
    parser.add_argument("work", type=Path)
    parser.add_argument("--minutes", type=float, default=5)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    images = dataset_at(options.tanks, "train").images
    train, test = (
        site(images[:2], 1.2, options.work / "train"),
        site(images[2:], 1.2, options.work / "test"),
    )

    corpus = gather_corpus(dataset_at(train[0], "train", train[2]), [])
    with closing(SiteReader(2**30)) as reader:
        sampling = recipe_for(corpus, "adfcn", "default").detector_sampling
        sampler, started = corpus.sampler(corpus.learnt, reader, sampling), time.perf_counter()
        for step in range(20):
            sampler.batch(step)
        print(f"making a batch takes {(time.perf_counter() - started) / 20:.3f} s on one thread")

    model = options.work / "mine.skysift"
    run = timed(
        *SKYSIFT,
        "train",
        *train,
        "--from",
        "default",
        "--minutes",
        options.minutes,
        "-o",
        model,
        "--overwrite",
    )
    print(run.output, f"\n{run.seconds:.0f} s, peak {run.peak_mb:.0f} MB")
    print(timed(*SKYSIFT, "evaluate", *test, "--model", model, "--protocol", "voc").output)


if __name__ == "__main__":
    main()
