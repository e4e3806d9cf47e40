"""Polygons that bound a search or the labelled ground, from any vector file."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from skysift.arrays import Array
from skysift.formats.layers import read_layer
from skysift.formats.overlay import Overlay
from skysift.scenes.prepare import Described


@dataclass(frozen=True)
class Areas:
    """Named polygons."""

    overlay: Overlay
    names: list[str]

    def on_raster(self, described: Described) -> shapely.Geometry:
        """Their union in the raster's pixels, as far as it lies on the raster."""
        parts = self.overlay.on_raster(described, clip=True)[1]
        return shapely.union_all(_valid(parts))


def read_areas(path: Path) -> Areas:
    """Each is named by its field `name`, else its first text field, else its place in the file."""
    layer = read_layer(path, polygons=True)
    texts = {name: column for name, column in layer.fields.items() if column.dtype == object}
    field = min(texts, key=lambda name: name.casefold() != "name", default=None)
    given = [None] * len(layer.geometries) if field is None else texts[field]
    names = [str(name or number) for number, name in enumerate(given, 1)]
    counts = Counter(names)
    names = [name if counts[name] == 1 else f"{name} ({n})" for n, name in enumerate(names, 1)]
    return Areas(Overlay(path, _valid(layer.geometries), layer.crs), names)


def _valid(polygons: Array) -> Array:
    """Outlines drawn by hand often cross themselves."""
    return np.asarray(shapely.make_valid(polygons, method="structure", keep_collapsed=False))
