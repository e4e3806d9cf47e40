"""What `detect` returns."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from skysift.api.measuring import Searched
from skysift.arrays import Pixels
from skysift.files import PathLike, check_page_path, staged
from skysift.formats.areas import Areas
from skysift.formats.layers import Layer
from skysift.formats.results.choosing import (
    check_format_suits,
    check_result_path,
    format_of,
    write_result,
)
from skysift.formats.results.objects import Delivery, Objects
from skysift.formats.results.parts import Parts
from skysift.models.card import Card
from skysift.pipeline.screening import Ground
from skysift.reports.picture import Drawing, encoded, overview
from skysift.scenes.frames import check_one_frame, moved
from skysift.scenes.georeference import WGS84
from skysift.scenes.prepare import Described

_COVERAGE_POINTS_AT_ONCE = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Objects, and the scenes that they were found in.

    Each field of `objects` is also an attribute, as an array: `found[found.length_m > 50]`.
    Using one brings all the objects into memory; counting and saving do not.
    """

    parts: Parts
    crs: str | None
    card: Card
    classes: Sequence[str]
    """Those that were searched for."""
    scenes: Sequence[Searched]
    areas: Areas | None
    missing: Mapping[str, str]
    """The inputs that could not be searched, and why."""
    provenance: Mapping[str, Any]
    remarks: Sequence[str] = ()
    """On the run as a whole."""

    @cached_property
    def objects(self) -> Objects:
        return Objects.joined(self.parts)

    def __len__(self) -> int:
        return len(self.parts)

    def __getitem__(self, rows: Any) -> Result:
        return replace(self, parts=Parts(self.objects[rows]))

    def __getattr__(self, name: str) -> Any:
        if name not in Objects.__dataclass_fields__:
            raise AttributeError(f"a Result has no {name!r}")
        return getattr(self.objects, name)

    def __repr__(self) -> str:
        counts = ", ".join(f"{name}: {count}" for name, count in self.counts().items())
        return f"<Result of {len(self)} objects{counts and f' ({counts})'}>"

    def filter(self, classes: Sequence[str] | str | None = None, min_score: float = 0) -> Result:
        """The objects of these classes that score at least so much."""
        numbers = self.card.numbers_of(classes)
        names = [self.card.names[number] for number in numbers]
        return self[np.isin(self.objects.label, names) & (self.objects.score >= min_score)]

    def counts(self) -> dict[str, int]:
        """Objects per class that was found, the commonest first."""
        counter: Counter[str] = Counter()
        for part in self.parts:
            counter.update(part.label.tolist())
        return dict(counter.most_common())

    def counts_by_area(self) -> dict[str, dict[str, int]]:
        """The same for each polygon of `area`. An object counts wherever its centre lies."""
        if self.areas is None:
            return {}
        counters: list[Counter[str]] = [Counter() for _ in self.areas.names]
        for part in self.parts:
            held, owners = self.areas.overlay.holding(part.corners_map.mean(axis=1), self.crs)
            for label, owner in zip(part.label[held], owners, strict=True):
                counters[owner][label] += 1
        return {n: dict(c.most_common()) for n, c in zip(self.areas.names, counters, strict=True)}

    @property
    def skipped(self) -> float:
        """The share of the ground with data that the screen passed over."""
        cells = np.sum([searched.cells for searched in self.scenes], axis=0)
        return float(cells[Ground.SCREENED_OUT] / max(cells[Ground.SCREENED_OUT :].sum(), 1))

    @property
    def notes(self) -> list[str]:
        """What the user should know about how the scenes were read, each thing once."""
        names: dict[str, list[str]] = {}
        for searched in self.scenes:
            for note in searched.notes:
                names.setdefault(note, []).append(searched.described.name)
        return list(self.remarks) + [
            f"{first}{f' and {len(others)} more' if others else ''}: {note}"
            for note, (first, *others) in names.items()
        ]

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the format that the suffix names. The file appears whole or not at all."""
        path = Path(path)
        check_result_path(path, overwrite=overwrite)
        check_format_suits(self._described, path)
        chosen = format_of(path)
        crs = WGS84 if chosen.frame == "wgs84" else self.crs
        parts = (replace(p, corners_map=moved(p.corners_map, self.crs, crs)) for p in self.parts)
        write_result(Delivery(parts, crs, self.card.names, self.provenance, self._layers()), path)

    def report(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write one self-contained HTML page."""
        from skysift.reports.page import MOST_CHIPS, MOST_SCENES, detection_page

        check_page_path(Path(path), overwrite=overwrite)
        page = detection_page(
            self._drawings(MOST_SCENES, MOST_CHIPS), len(self.scenes), self.counts(),
            self.counts_by_area(), self.skipped, self.notes, self.provenance,
        )  # fmt: skip
        with staged(Path(path)) as target:
            target.write_text(page, encoding="utf-8")

    def picture(self, longest_side: int = 1600) -> Pixels:
        """The fullest scene as (H, W, 3) RGB, with its boxes, and skipped ground dimmed."""
        return overview(self._drawings(1)[0], longest_side)

    def to_geopandas(self) -> Any:
        """A GeoDataFrame. geopandas is not installed with skysift."""
        import geopandas

        check_one_frame(self._described)
        polygons = shapely.polygons(self.objects.corners_map)
        return geopandas.GeoDataFrame(self.objects.fields(), geometry=polygons, crs=self.crs)

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        """A FeatureCollection: in WGS84 if the scenes are on the Earth, else as `corners_map`."""
        check_one_frame(self._described)
        on_earth = self._described[0].georeference.on_earth
        corners = moved(self.objects.corners_map, self.crs, WGS84 if on_earth else None)
        polygons = shapely.orient_polygons(shapely.polygons(corners))
        fields = self.objects.fields()
        rows = zip(
            *([v if v == v else None for v in c.tolist()] for c in fields.values()), strict=True
        )
        features = [
            {
                "type": "Feature",
                "geometry": polygon.__geo_interface__,
                "properties": dict(zip(fields, row, strict=True)),
            }
            for polygon, row in zip(polygons, rows, strict=True)
        ]
        return {"type": "FeatureCollection", "features": features}

    def _repr_jpeg_(self) -> bytes:
        return encoded(self.picture(1024), ".jpg")

    @property
    def _described(self) -> list[Described]:
        return [searched.described for searched in self.scenes]

    def _drawings(self, fullest: int, least_sure: int = 0) -> list[Drawing]:
        """So many of the fullest scenes, and then those that hold so many of the lowest scores."""
        counts = Counter(dict.fromkeys((described.name for described in self._described), 0))
        doubts = Objects.joined([])
        for part in self.parts:
            counts.update(part.source.tolist())
            doubts = Objects.joined([doubts, part])
            doubts = doubts[np.argsort(doubts.score, kind="stable")[:least_sure]]
        names = dict.fromkeys([*(name for name, _ in counts.most_common(fullest)), *doubts.source])
        shown = Objects.joined(
            p[np.array([s in names for s in p.source], bool)] for p in self.parts
        )
        scenes = {searched.described.name: searched for searched in self.scenes}
        return [
            Drawing(
                scenes[name].scene,
                shown[shown.source == name],
                self.card.names,
                scenes[name].ground != Ground.SEARCHED,
            )
            for name in names
        ]

    def _layers(self) -> Iterator[tuple[str, Layer]]:
        rows, points = [], 0
        for searched in self.scenes:
            described = searched.described
            to_result = partial(moved, source=described.georeference.crs, target=self.crs)
            for status, ground in searched.coverage().items():
                placed = shapely.transform(ground, to_result)
                rows.append((placed, described.name, status, described.acquired))
                points += shapely.get_num_coordinates(placed)
            if points >= _COVERAGE_POINTS_AT_ONCE or searched is self.scenes[-1]:
                geometries, *columns = np.array(rows, object).reshape(-1, 4).T
                fields = dict(zip(("source", "status", "acquired"), columns, strict=True))
                yield "coverage", Layer(geometries, fields, self.crs)
                rows, points = [], 0
        if self.areas is not None:
            overlay, counts = self.areas.overlay, self.counts_by_area().values()
            fields = {"area": np.array(self.areas.names, object)}
            fields["objects"] = np.array([sum(held.values()) for held in counts])
            for name in self.classes:
                fields[f"count_{name}"] = np.array([held.get(name, 0) for held in counts])
            yield "areas", Layer(overlay.polygons, fields, overlay.crs or self.crs)
