"""A model, loaded once and used for many searches."""

from __future__ import annotations  # Or `inspect.signature` would look for `Result`.

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, get_args

from skysift.errors import OptionError
from skysift.files import PathLike
from skysift.models.card import Card
from skysift.models.file import BUNDLED, ModelFile
from skysift.models.networks import Networks
from skysift.models.runtime import (
    MOST_STREAMS,
    OpenVINONetworks,
    Precision,
    best_precision,
    fixed_shapes,
)

if TYPE_CHECKING:
    from skysift.api.result import Result

_TORCH_CPU = "torch-cpu"


class Model:
    """A model file and its compiled networks. Threads may share one."""

    def __init__(self, file: ModelFile, precision: str | None = None, device: str = "cpu") -> None:
        """The device "cpu" is OpenVINO's; any other is PyTorch's."""
        allowed = get_args(Precision) if device == "cpu" else ("f16", "bf16", "f32")
        if precision not in (None, *allowed):
            raise OptionError(f"on {device}, precision is one of {', '.join(allowed)}")
        self.file, self.device = file, device
        self.card: Card = file.card
        self.precision = precision or (
            best_precision(file) if device == "cpu" else "f32" if device == _TORCH_CPU else "f16"
        )
        self._networks: dict[tuple[int, int] | None, Networks] = {}
        self._elsewhere: dict[str, Model] = {}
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

    def detect(self, source: Any, **options: Any) -> Result:
        """`skysift.detect` with this model."""
        from skysift.api.detection import detect

        return detect(source, model=self, **options)

    def networks(self, cores: int, *, one_block: bool = False) -> Networks:
        """For one block, all cores share each inference; else they take blocks of their own."""
        streams = 1 if one_block and not self._prepared else min(cores, MOST_STREAMS)
        key = (streams, cores) if self.device == "cpu" else None
        with self._lock:
            if key not in self._networks:
                self._networks[key] = (
                    OpenVINONetworks(self.file, cast(Precision, self.precision), *key)
                    if key
                    else self._torch_networks()
                )
            return self._networks[key]

    def on(self, device: str | None) -> Model:
        """The same model on another device, in the precision that suits it."""
        if device is None or device == self.device:
            return self
        return self._elsewhere.setdefault(device, Model(self.file, None, device))

    def _torch_networks(self) -> Networks:
        try:
            from skysift.networks.device import TorchNetworks
        except ImportError as error:
            advice = "install skysift with its `train` extra"
            raise OptionError(f"--device {self.device} needs PyTorch; {advice}") from error
        device = "cpu" if self.device == _TORCH_CPU else self.device
        return TorchNetworks(self.file, device, self.precision)

    @contextmanager
    def preparing(self, cores: int, *, screener: bool, large: bool) -> Iterator[None]:
        """Compile in the background, for a program that will make one search, likely `large`."""
        self._prepared = True
        networks = self.networks(cores)
        block, page, _, chip = fixed_shapes(self.card, "detector")
        (shrunk,) = fixed_shapes(self.card, "screener")
        with ThreadPoolExecutor(2) as pool:
            # A failure here comes again, and is raised, when the network is used.
            if screener:
                pool.submit(networks.prepare, "screener", shrunk if large else None)
                pool.submit(networks.prepare, "detector", page)
            else:
                pool.submit(networks.prepare, "detector", block if large else None)
                if any(entry.rechecked for entry in self.card.classes):
                    pool.submit(networks.prepare, "detector", chip)
            yield


def load(
    path: PathLike | Model | None = None, *, precision: str | None = None, device: str | None = None
) -> Model:
    """A model file; None or "default" is the bundled one. The precision suits the device."""
    if isinstance(path, Model):
        return path.on(device)
    if path is None or path == "default":
        return _bundled(precision, device or "cpu")
    return Model(ModelFile(Path(path)), precision, device or "cpu")


@cache
def _bundled(precision: str | None, device: str) -> Model:
    return Model(ModelFile(BUNDLED), precision, device)
