"""A model, loaded once and used for many searches."""

import os
import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from skysift.errors import OptionError
from skysift.models.card import Card
from skysift.models.file import BUNDLED, ModelFile
from skysift.models.networks import Networks
from skysift.models.runtime import OpenVINONetworks, Precision, best_precision

if TYPE_CHECKING:
    from skysift.api.result import Result

ModelPath = str | os.PathLike[str]


class Model:
    """A model file and its compiled networks. Threads may share one."""

    def __init__(self, file: ModelFile, precision: Precision | None = None) -> None:
        if precision not in (None, *get_args(Precision)):
            raise OptionError(f"precision is one of {', '.join(get_args(Precision))}")
        self.file = file
        self.card: Card = file.card
        self.precision = precision or best_precision(file)
        self._networks: dict[tuple[int, int], OpenVINONetworks] = {}
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        return f"<Model {self.file.path.name}: {', '.join(self.classes)}>"

    @property
    def classes(self) -> list[str]:
        return self.card.names

    def detect(self, source: Any, **options: Any) -> "Result":
        """`skysift.detect` with this model."""
        from skysift.api.detection import detect

        return detect(source, model=self, **options)

    def networks(self, streams: int, threads: int) -> Networks:
        with self._lock:
            fresh = OpenVINONetworks(self.file, self.precision, streams, threads)
            return self._networks.setdefault((streams, threads), fresh)


def load(path: "ModelPath | Model | None" = None, *, precision: Precision | None = None) -> Model:
    """A model file; None or "default" is the bundled one. The precision suits the processor."""
    if isinstance(path, Model):
        return path
    if path is None or path == "default":
        return _bundled(precision)
    return Model(ModelFile(Path(path)), precision)


@cache
def _bundled(precision: Precision | None) -> Model:
    return Model(ModelFile(BUNDLED), precision)
