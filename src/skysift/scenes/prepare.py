"""Settling, once per scene, everything about how it is read."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skysift.errors import OptionError, RasterError
from skysift.scenes.array_raster import ArrayRaster
from skysift.scenes.exif import as_shown
from skysift.scenes.file_raster import FileRaster
from skysift.scenes.gdal import reading
from skysift.scenes.georeference import Georeference, georeference_of
from skysift.scenes.raster import Raster
from skysift.scenes.scene import Scene
from skysift.scenes.view import Preference, choose_view, pixel_size

Source = Any
"""A path or URL, an open rasterio dataset, or an (H, W, 3) RGB array."""

_TIME_TAG = re.compile(r"acquisition_?(date)?_?(time)?|date_?acquired|nitf_idatim", re.IGNORECASE)
FINEST_M = 0.0005


@dataclass(frozen=True)
class Reading:
    """What a user knows better than the file."""

    gsd_m: float | None = None
    bands: Sequence[int] | None = None
    height_m: float | None = None

    def __post_init__(self) -> None:
        if self.gsd_m is not None and not FINEST_M <= self.gsd_m < np.inf:
            raise OptionError(f"--gsd is metres per pixel, {FINEST_M} or more, not {self.gsd_m}")
        if self.height_m is not None and not np.isfinite(self.height_m):
            raise OptionError(f"--height is in metres, not {self.height_m}")


@dataclass(frozen=True)
class Described:
    """A raster and what its header says. No pixel has been read."""

    raster: Raster
    georeference: Georeference
    size_m: tuple[float, float] | None
    """Of a pixel, along x and y."""
    size_is_given: bool
    acquired: str | None
    path: str | None = field(default=None, repr=False)
    """What opens it again, a URL's secret included. An array or a borrowed dataset has none."""
    files: Sequence[str] = field(default=(), repr=False)
    """All that GDAL reads for that path, as it names them."""

    @property
    def name(self) -> str:
        return self.raster.name

    @property
    def gsd_m(self) -> float | None:
        return None if self.size_m is None else math.sqrt(math.prod(self.size_m))

    def scene(self, preference: Preference | None = None, *, use_overviews: bool = True) -> Scene:
        """With no preference, its pixels are only made square and turned the right way."""
        width, height = self.raster.width, self.raster.height
        view = choose_view(
            self.georeference, width, height, self.size_m, preference or Preference()
        )
        return Scene(self.raster, view, use_overviews=use_overviews)


def describe(source: Source, given: Reading) -> Described:
    """Open a source. The caller closes the raster, or enters its scene as a context."""
    raster: Raster
    georeference, acquired, path = Georeference(), None, None
    files: Sequence[str] = ()
    if isinstance(source, np.ndarray):
        raster = ArrayRaster(source, given.bands)
    elif getattr(source, "closed", False):
        raise RasterError(f"{source.name} is closed; search it while it is open, or pass its path")
    elif isinstance(source, str | os.PathLike) or hasattr(source, "read_masks"):
        path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        with reading(source.name if path is None else path):
            raster = FileRaster(source if path is None else path, given.bands)
            georeference = georeference_of(raster.dataset, given.height_m)
            tags = raster.dataset.tags(ns="IMAGERY") | raster.dataset.tags()
            files = () if path is None else tuple(raster.dataset.files)
        acquired = next((text for tag, text in tags.items() if _TIME_TAG.fullmatch(tag)), None)
        if georeference.kind == "none":  # A GIS places the pixels as they are stored.
            raster = as_shown(raster, tags.get("EXIF_Orientation"))
    else:
        kind = type(source).__name__
        raise RasterError(f"an input is a path, a rasterio dataset or an array, not a {kind}")
    size_is_given = given.gsd_m is not None
    size_m = (
        pixel_size(georeference, raster.width, raster.height)
        if given.gsd_m is None
        else (given.gsd_m, given.gsd_m)
    )
    return Described(raster, georeference, size_m, size_is_given, acquired, path, files)
