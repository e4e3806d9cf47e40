"""A search's inputs: listed, described, and told apart from what they were before."""

import hashlib
import os
import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import shapely

from skysift.api.suitability import check_suits
from skysift.errors import OptionError, RasterError
from skysift.formats.images import images_in
from skysift.models.card import Card
from skysift.scenes.gdal import public_name
from skysift.scenes.prepare import Described, Reading, Source, describe
from skysift.scenes.versions import forget_remote_files


def described_inputs(
    source: Source | Sequence[Source], reading: Reading, card: Card
) -> tuple[list[Described], dict[str, str]]:
    """The inputs whose headers suit the model, and what is wrong with each of the others."""
    forget_remote_files()
    inputs, missing = [], {}
    for name, one in _listed(source):
        try:
            with closing((described := describe(one, reading)).raster) as raster:
                raster.name = name
                check_suits(described, card)
            inputs.append(described)
        except RasterError as error:
            missing[name] = str(error)
    if not inputs:
        raise RasterError(next(iter(missing.values())))
    return inputs, missing


class Keys:
    """Names the searches of one run in a journal, by all that their blocks depend on."""

    def __init__(self, *shared: object) -> None:
        self._shared = hashlib.sha256(repr(shared).encode())
        self._seen: Counter[str] = Counter()

    def of(
        self, described: Described, version: object | None, area_px: shapely.Geometry | None
    ) -> str:
        """An input with no `version` gets a key that no other run has."""
        if version is None:
            return uuid.uuid4().hex
        raster, digest = described.raster, self._shared.copy()
        header = (raster.width, raster.height, raster.bands, described.size_m)
        digest.update(repr((version, header)).encode() + (shapely.to_wkb(area_px) or b""))
        key = digest.hexdigest()[:32]
        self._seen[key] += 1  # Two URLs may differ only in their queries.
        return f"{key}-{self._seen[key]}"


def _listed(source: Source | Sequence[Source]) -> list[tuple[str, Source]]:
    """Each input once, with its name in the result. A folder stands for the images in it."""
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise OptionError("there is no input to search")
    listed: dict[object, tuple[str, Source]] = {}
    for number, one in enumerate(sources, 1):
        if not isinstance(one, str | os.PathLike):
            name = getattr(one, "name", "array" if len(sources) == 1 else f"array {number}")
            listed[number] = public_name(str(name)), one
            continue
        paths: Sequence[str | os.PathLike[str]] = (
            images_in(Path(one)) if os.path.isdir(one) else [one]
        )
        if not paths:
            raise RasterError(f"{one} holds no images")
        for path in paths:
            listed.setdefault(os.path.realpath(path), (public_name(os.fspath(path)), path))
    return list(listed.values())
