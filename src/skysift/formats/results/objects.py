"""Found objects as the columns that every result format is written from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skysift.arrays import Array, Flags, Floats, Ints
from skysift.formats.layers import Layer

FIELDS = ("id", "source", "label", "score", "cut", "length_m", "width_m", "axis_deg", "heading_deg")


@dataclass(frozen=True, eq=False, repr=False)
class Objects:
    """N objects. A number that is unknown is NaN."""

    id: Ints
    source: Array
    label: Array
    score: Floats
    cut: Flags
    length_m: Floats
    width_m: Floats
    axis_deg: Floats
    heading_deg: Floats
    lon: Floats
    lat: Floats
    corners_px: Floats
    """(N, 4, 2) in the source's own pixels; the first two are the front, if there is one."""
    corners_map: Floats
    """(N, 4, 2) in the result's CRS."""

    def __len__(self) -> int:
        return len(self.id)

    def __getitem__(self, rows: Any) -> Objects:
        chosen = np.atleast_1d(np.arange(len(self))[rows])
        return Objects(*(column[chosen] for column in vars(self).values()))

    @staticmethod
    def joined(parts: Iterable[Objects]) -> Objects:
        numbers, texts, corners = np.empty(0), np.empty(0, object), np.empty((0, 4, 2))
        ids, flags = np.empty(0, np.int64), np.empty(0, bool)
        none = (ids, texts, texts, numbers, flags, *[numbers] * 6, corners, corners)
        columns = zip(none, *(vars(part).values() for part in parts), strict=True)
        return Objects(*map(np.concatenate, columns))

    def fields(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in FIELDS}


@dataclass(frozen=True)
class Delivery:
    """All that a result file may hold. A format takes what it has room for."""

    parts: Iterable[Objects]
    """At least one. They can be gone through only once, and so can the layers."""
    crs: str | None
    classes: Sequence[str]
    provenance: Mapping[str, Any]
    extra_layers: Iterable[tuple[str, Layer]] = ()
    """Layers of one name are parts of one layer."""


@dataclass(frozen=True)
class Stored:
    """Detections read back from a file."""

    source: Array
    label: Array
    score: Floats
    corners: Floats
    in_pixels: bool = True
    crs: str | None = None
