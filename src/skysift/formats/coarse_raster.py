"""Writing a GeoTIFF that lies on a scene's ground, with pixels larger than the scene's."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.control import GroundControlPoint
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.transform import Affine

from skysift.arrays import Floats
from skysift.errors import OutputError
from skysift.files import staged
from skysift.geometry.windows import Window
from skysift.scenes.georeference import Georeference, unwrapped
from skysift.scenes.scene import Scene

_STALE = (".aux.xml", ".ovr")  # A GIS leaves statistics and overviews beside a raster.


def write_coarse_raster(
    path: Path,
    tiles: Iterable[tuple[Window, Floats]],
    names: Sequence[str],
    placement: Mapping[str, Any],
    tags: Mapping[str, str],
) -> None:
    """`tiles` are (h, w, bands), with NaN for no data. Each is written as it comes."""
    layout = {"tiled": True, "blockxsize": 64, "blockysize": 64, "bigtiff": "if_safer"}
    values = {"count": len(names), "dtype": "float32", "nodata": np.nan}
    packing = {"compress": "deflate", "predictor": 3, "zlevel": 1}
    with staged(path) as target, rasterio.Env(GDAL_CACHEMAX=48 * 2**20):
        try:
            with _opened(target, "w", **placement, **layout, **values, **packing) as dataset:
                dataset.descriptions = tuple(names)
                dataset.update_tags(**tags)
                for (left, top, right, bottom), tile in tiles:
                    dataset.write(tile.transpose(2, 0, 1), window=((top, bottom), (left, right)))
            # A write that fails as the file is closed raises nothing, so the file is read back.
            with _opened(target, "r") as dataset:
                for place, window in dataset.block_windows():
                    dataset.block_size(1, *place)
                    dataset.read(1, window=window)
        except RasterioError as error:
            raise OutputError(f"cannot write {path}: the disk may be full") from error
        for suffix in _STALE:
            path.with_name(path.name + suffix).unlink(missing_ok=True)


def _opened(path: Path, mode: str, **profile: Any) -> Any:
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.open(path, mode, "GTiff", **profile)


def placement_of(scene: Scene, georeference: Georeference, side: int) -> dict[str, Any]:
    """The size and georeference of a raster whose pixels span `side` level-0 pixels."""
    grid = scene.extent().reduced(side)
    placement = {"width": grid.width, "height": grid.height, "crs": georeference.crs}
    if georeference.kind in ("none", "transform"):
        points = np.array([(0.0, 0), (grid.width, 0), (0, grid.height)])
        origin, right, down = georeference.to_map(scene.to_raster(points * side))
        matrix = np.column_stack([(right - origin) / grid.width, (down - origin) / grid.height])
        return placement | {"transform": Affine(*np.column_stack([matrix, origin]).ravel())}
    # No transform holds for GCPs or RPCs, so a net of control points stands for them.
    points = np.mgrid[0:1:8j, 0:1:8j].reshape(2, -1).T * grid[2:]
    places = unwrapped(georeference.to_map(scene.to_raster(points * side)), georeference.crs)
    rows = np.column_stack([points[:, ::-1], places]).tolist()
    gcps = [GroundControlPoint(*row, id=str(number)) for number, row in enumerate(rows, 1)]
    return placement | {"gcps": gcps, "crs": georeference.crs or rasterio.CRS()}
