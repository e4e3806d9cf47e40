"""Archives, as whole processes: huge scenes, many objects, many files, a cluster and HTTP."""

import argparse
import filecmp
from os import getpid
from pathlib import Path
from statistics import median

import psutil
import rasterio
import rasterio.shutil
from distributed import Client
from rasterio.windows import Window

import skysift
from benchmarks.timing import SKYSIFT, Run, timed
from tests.serving import dask_cluster, served

TILE = 512


def detect(source: Path | str, output: Path, *options: str) -> Run:
    return timed(*SKYSIFT, "detect", source, "-o", output, "--overwrite", *options)


def show(what: str, run: Run) -> None:
    print(f"{what}: {run.seconds:.1f} s, {run.peak_mb:.0f} MB; {run.output.splitlines()[-1]}")


def repeated(raster: Path, window: Window, across: int, down: int, path: Path) -> Path:
    """Write a VRT that lays a window of a raster on a grid."""
    width, height = window.width, window.height
    size = f'xSize="{width}" ySize="{height}"'
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{band}"><ColorInterp>{colour}</ColorInterp>'
        + "".join(
            f"<SimpleSource><SourceFilename>{raster.resolve()}</SourceFilename>"
            f'<SourceBand>{band}</SourceBand><SrcRect xOff="{window.col_off}" '
            f'yOff="{window.row_off}" {size}/><DstRect xOff="{number % across * width}" '
            f'yOff="{number // across * height}" {size}/></SimpleSource>'
            for number in range(across * down)
        )
        + "</VRTRasterBand>"
        for band, colour in enumerate(("Red", "Green", "Blue"), 1)
    )
    with rasterio.open(raster) as dataset:
        place = ",".join(map(str, dataset.transform.to_gdal()))
        place = f"<SRS>{dataset.crs}</SRS><GeoTransform>{place}</GeoTransform>"
    size = f'rasterXSize="{across * width}" rasterYSize="{down * height}"'
    path.write_text(f"<VRTDataset {size}>{place}{bands}</VRTDataset>")
    return path


def size(options: argparse.Namespace) -> None:
    """0.1 to 1.6 gigapixels, with all classes and no screen."""
    for across in (1, 2, 4):
        window = Window(0, 0, 20 * TILE, 20 * TILE)
        scene = repeated(options.dense, window, across, across, options.work / "size.vrt")
        gigapixels = (across * window.width) ** 2 / 1e9
        show(f"{gigapixels:.2f} gigapixels", detect(scene, options.work / "size.gpkg"))


def objects(options: argparse.Namespace) -> None:
    """The most crowded tile, repeated until it holds over 1,000,000 objects."""
    found = skysift.detect(options.dense)
    places = [tuple(place) for place in (found.corners_px.mean(axis=1) // TILE * TILE).astype(int)]
    place = max(set(places), key=places.count)
    across = int((1.05e6 / places.count(place)) ** 0.5) // 8 + 1
    tile = repeated(options.dense, Window(*place, TILE, TILE), 8, 8, options.work / "tile.vrt")
    rasterio.shutil.copy(tile, patch := tile.with_suffix(".tif"), "COG", compress="deflate")
    crowd = repeated(patch, Window(0, 0, 8 * TILE, 8 * TILE), across, across, tile)
    show(
        f"{(across * 8 * TILE) ** 2 / 1e9:.2f} gigapixels",
        detect(crowd, crowd.with_suffix(".gpkg")),
    )


def tiles(options: argparse.Namespace) -> None:
    """1,500 GeoTIFFs of 512 pixels, and the same pixels stored alike in one."""
    folder, whole = options.work / "tiles", options.work / "tiles.tif"
    storage = {"driver": "GTiff", "compress": "deflate", "tiled": True, "zlevel": 1}
    storage |= {"blockxsize": TILE, "blockysize": TILE}
    if not whole.exists():
        folder.mkdir(exist_ok=True)
        grid = repeated(options.dense, Window(0, 0, 10 * TILE, 15 * TILE), 5, 2, folder / "a.vrt")
        rasterio.shutil.copy(grid, whole, **storage)
        grid.unlink()
        with rasterio.open(whole) as dataset:
            for number, (_, window) in enumerate(dataset.block_windows()):
                profile = dataset.profile | storage | {"width": TILE, "height": TILE}
                profile["transform"] = dataset.window_transform(window)
                with rasterio.open(folder / f"{number}.tif", "w", **profile) as tile:
                    tile.write(dataset.read(window=window))
    output = options.work / "tiles.gpkg"
    runs = [[detect(one, output) for one in (whole, folder)] for _ in range(options.runs)]
    for what, run in zip(("one file", "1,500 files"), runs[-1], strict=True):
        show(what, run)
    print(f"{median(many.seconds / one.seconds for one, many in runs):.2f} times as long")


def cluster(options: argparse.Namespace) -> None:
    """Two workers of one thread, on loopback. The scheduler's and the client's work is serial."""
    here, there = options.work / "here.csv", options.work / "there.csv"
    show("threads", detect(options.dense, here))
    with dask_cluster(options.work, 2) as (address, scheduler, _), Client(address) as client:
        for state in ("cold", "warm"):
            show(f"cluster, {state}", detect(options.dense, there, "--scheduler", address))
        print("the same objects" if filecmp.cmp(here, there, False) else "OTHER OBJECTS")
        workers = [psutil.Process(pid) for pid in client.run(getpid).values()]
        processes, shares = [psutil.Process(scheduler.pid), psutil.Process(), *workers], []
        skysift.detect(options.dense, client=client)
        before = [sum(process.cpu_times()[:2]) for process in processes]
        skysift.detect(options.dense, client=client, progress=shares.append)
        after = [sum(process.cpu_times()[:2]) for process in processes]
    blocks = sum(share > 0 for share in shares)
    scheduling, joining, *working = (
        1e3 * (b - a) / blocks for a, b in zip(before, after, strict=True)
    )
    print(
        f"processor time for each of {blocks} blocks: workers {sum(working):.0f} ms, scheduler "
        f"{scheduling:.1f} ms, client {joining:.1f} ms; so one scheduler feeds "
        f"{sum(working) / scheduling:.0f} threads, and one client {sum(working) / joining:.0f}"
    )


def http(options: argparse.Namespace) -> None:
    """The bytes that are fetched of the airports' COG, for a common class and a rare one."""
    for name in ("plane", "tennis-court"):
        with served(options.sparse) as site:
            show(name, detect(site.url(), options.work / "http.gpkg", "--classes", name))
            print(
                f"{site.sent_bytes / options.sparse.stat().st_size:.0%} of the bytes were fetched"
            )


def main() -> None:
    parts = {part.__name__: part for part in (size, objects, tiles, cluster, http)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="the folder in which benchmarks.speed has run")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    options.dense, options.sparse = (
        options.work / name / "images" / "mosaic.tif" for name in ("dense", "sparse")
    )
    options.work /= "archives"
    options.work.mkdir(exist_ok=True)
    for name in options.only:
        print(f"{name}: {parts[name].__doc__}", flush=True)
        parts[name](options)


if __name__ == "__main__":
    main()
