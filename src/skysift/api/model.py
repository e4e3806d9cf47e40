"""A model, loaded once and used for many searches."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from skysift.errors import OptionError
from skysift.files import PathLike
from skysift.models.card import Card
from skysift.models.file import BUNDLED, ModelFile
from skysift.models.networks import Networks
from skysift.models.runtime import MOST_STREAMS, OpenVINONetworks, Precision, best_precision

if TYPE_CHECKING:
    from skysift.api.result import Result

ModelPath = PathLike


class Model:
    """A model file and its compiled networks. Threads may share one."""

    def __init__(
        self, file: ModelFile, precision: Precision | None = None, device: str = "cpu"
    ) -> None:
        if precision not in (None, *get_args(Precision)):
            raise OptionError(f"precision is one of {', '.join(get_args(Precision))}")
        self.file, self.device = file, device
        self.card: Card = file.card
        self.precision = precision or best_precision(file)
        self._networks: dict[tuple[int, int], OpenVINONetworks] = {}
        self._prepared = False
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        return f"<Model {self.file.path.name}: {', '.join(self.classes)}>"

    @property
    def classes(self) -> list[str]:
        return self.card.names

    @property
    def identity(self) -> tuple[str, ...]:
        """What decides the networks' answers."""
        return self.file.fingerprint, self.device, self.precision

    def screens(self, classes: Sequence[str] | str | None, screen: bool) -> bool:
        """Whether a search with these options runs the screener."""
        return screen and self.card.can_screen(self.card.numbers_of(classes))

    def detect(self, source: Any, **options: Any) -> "Result":
        """`skysift.detect` with this model."""
        from skysift.api.detection import detect

        return detect(source, model=self, **options)

    def networks(self, cores: int, *, one_block: bool = False) -> Networks:
        """For one block, all cores share each inference; else they take blocks of their own."""
        streams = 1 if one_block and not self._prepared else min(cores, MOST_STREAMS)
        with self._lock:
            fresh = OpenVINONetworks(self.file, self.precision, streams, cores)
            return self._networks.setdefault((streams, cores), fresh)

    @contextmanager
    def preparing(self, cores: int, *, screener: bool) -> Iterator[None]:
        """Compile in the background, for a program that will make one search of any size."""
        self._prepared = True
        networks = self.networks(cores)
        with ThreadPoolExecutor() as pool:
            # A failure here comes again, and is raised, when the network is used.
            pool.submit(networks.prepare, "detector")
            if screener:
                pool.submit(networks.prepare, "screener")
            yield


def load(
    path: PathLike | Model | None = None,
    *,
    precision: Precision | None = None,
    device: str | None = None,
) -> Model:
    """A model file; None or "default" is the bundled one. The precision suits the processor."""
    if isinstance(path, Model):
        return path
    if path is None or path == "default":
        return _bundled(precision)
    return Model(ModelFile(Path(path)), precision)


@cache
def _bundled(precision: Precision | None) -> Model:
    return Model(ModelFile(BUNDLED), precision)
