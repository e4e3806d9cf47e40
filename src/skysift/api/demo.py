"""The demo: a drawn scene, searched like any other."""

from collections import Counter
from contextlib import closing
from pathlib import Path

import rasterio
from rasterio.transform import Affine

from skysift.api.detection import detect
from skysift.api.result import Result
from skysift.errors import RasterError
from skysift.files import check_writable, staged
from skysift.reports.drawn_scene import GSD_M, draw_scene
from skysift.reports.picture import encoded
from skysift.scenes.file_raster import FileRaster

SCENE, OBJECTS, PICTURE = "scene.tif", "objects.gpkg", "objects.png"
_MARK = {"SKYSIFT_DEMO": "This scene is drawn, and the place is open sea."}


def run_demo(folder: Path, *, overwrite: bool = False) -> tuple[Result, dict[str, int]]:
    """Leave a scene, its objects and a picture in `folder`. Return what was found and drawn."""
    overwrite = overwrite or _is_earlier_demo(folder / SCENE)
    for name in (SCENE, OBJECTS, PICTURE):
        check_writable(folder / name, overwrite=overwrite)
    pixels, drawn = draw_scene()
    height, width, count = pixels.shape
    place = {"crs": "EPSG:32631", "transform": Affine(GSD_M, 0, 500_000, 0, -GSD_M, 6_200_000)}
    layout = {"width": width, "height": height, "count": count, "dtype": "uint8", "tiled": True}
    with staged(folder / SCENE) as path, rasterio.open(path, "w", **layout, **place) as dataset:
        dataset.write(pixels.transpose(2, 0, 1))
        dataset.update_tags(**_MARK)
    result = detect(folder / SCENE)
    result.save(folder / OBJECTS, overwrite=overwrite)
    with staged(folder / PICTURE) as path:
        path.write_bytes(encoded(result.picture(), ".png"))
    return result, dict(Counter(name for name, _, _ in drawn).most_common())


def _is_earlier_demo(path: Path) -> bool:
    try:
        with closing(FileRaster(str(path))) as raster:
            return bool(_MARK.items() <= raster.dataset.tags().items())
    except RasterError:
        return False
