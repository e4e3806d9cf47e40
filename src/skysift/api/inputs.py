"""A search's inputs: listed, described, and told apart from what they were before."""

import hashlib
import os
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import shapely

from skysift.api.suitability import check_suits
from skysift.errors import OptionError, OutputError, RasterError
from skysift.formats.images import images_in
from skysift.formats.results.choosing import check_format_suits
from skysift.models.card import Card
from skysift.scenes.gdal import public_name
from skysift.scenes.prepare import Described, Reading, Source, describe
from skysift.scenes.versions import forget_remote_files

_READ_FIRST = 64


class Inputs:
    """The first headers are read at once, so that a mistake is refused before any work.

    The others are read as the search reaches them, which opens each of thousands only once.
    """

    def __init__(
        self, source: Source | Sequence[Source], reading: Reading, card: Card, *, at_once: bool
    ) -> None:
        forget_remote_files()
        self._reading, self._card = reading, card
        self.first: list[Described] = []
        self._missing: dict[str, str] = {}
        listed = iter(_listed(source))
        for described in self._described(listed, self._missing):
            described.raster.close()
            self.first.append(described)
            if len(self.first) == _READ_FIRST and not at_once:
                break
        if not self.first:
            raise RasterError(next(iter(self._missing.values())))
        self._later = list(listed)

    def __len__(self) -> int:
        return len(self.first) + len(self._later)

    def each(self, missing: dict[str, str], output: Path | None) -> Iterator[Described]:
        """Those that suit the model and the output, perhaps open. The rest go into `missing`."""
        missing |= self._missing
        yield from self.first
        yield from self._described(self._later, missing, output)

    def _described(
        self,
        listed: Iterable[tuple[str, Source]],
        missing: dict[str, str],
        output: Path | None = None,
    ) -> Iterator[Described]:
        for name, one in listed:
            try:
                with ExitStack() as on_failure:
                    described = describe(one, self._reading)
                    on_failure.callback(described.raster.close)
                    described.raster.name = name
                    check_suits(described, self._card)
                    if output is not None:
                        check_format_suits([self.first[0], described], output)
                    on_failure.pop_all()
            except (RasterError, OutputError) as error:
                missing[name] = str(error)
            else:
                yield described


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
