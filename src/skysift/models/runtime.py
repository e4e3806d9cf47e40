"""Running a model file's graphs on the CPU, through OpenVINO."""

import platform
import sys
import threading
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from queue import LifoQueue
from typing import Any, Literal

import numpy as np

from skysift.arrays import Floats, Pixels
from skysift.errors import ModelError
from skysift.geometry.candidates import Candidates
from skysift.geometry.windows import Window
from skysift.models.card import Card
from skysift.models.cells import Cells
from skysift.models.compiling import compiled
from skysift.models.decoding import (
    channels_of,
    floors_of,
    passing_cells,
    read_candidates,
    read_saliency,
)
from skysift.models.file import ModelFile, Network, graph_name
from skysift.models.networks import BLOCK, CHIP, FULL_SIDE, PAGE, SCREEN_MARGIN, Shape

Precision = Literal["int8", "bf16", "f32"]
MOST_STREAMS = 4
"""Each stream holds a block's activations, so further cores join these and memory stays bounded."""
_Kind = Shape | int
"""Each has a copy of the network: a change of shape is slow, and a fixed one runs fastest."""

_SIZE_CLASSES = (256, 768)
"""Other shapes share copies by their longer side. An image's levels each fall in their own."""

# OpenVINO can deadlock when two threads make a process's first inference at once.
_STARTING, _STARTED = threading.Lock(), threading.Event()


def fixed_shapes(card: Card, network: Network) -> list[Shape]:
    """The shapes that a network mostly sees, a whole block's first."""
    if network == "detector":
        return [(FULL_SIDE, FULL_SIDE), (PAGE, PAGE), (PAGE // 2, PAGE), (CHIP, CHIP)]
    side = BLOCK // card.networks.screen_shrink + 2 * SCREEN_MARGIN
    return [(side, side)]


def import_openvino() -> Any:
    """OpenVINO without its model converter, whose import sends a usage event."""
    converter = "openvino.tools.ovc"
    with _STARTING:
        blocked = converter not in sys.modules
        if blocked:
            sys.modules[converter] = None  # type: ignore[assignment]
        try:
            import openvino
        finally:
            if blocked:
                del sys.modules[converter]
    return openvino


def best_precision(file: ModelFile) -> Precision:
    """int8 on x86, where it is fastest; else bf16 where that is native; else float."""
    if platform.machine().lower() in ("x86_64", "amd64") and file.card.int8_is_sound:
        return "int8"
    abilities = import_openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return "bf16" if "BF16" in abilities else "f32"


class OpenVINONetworks:
    """Up to `streams` inferences at once, on `threads` cores between them."""

    def __init__(self, file: ModelFile, precision: Precision, streams: int, threads: int) -> None:
        self._file, self._precision = file, precision
        self._streams, self._threads = streams, threads
        self._requests: dict[tuple[Network, _Kind], LifoQueue[Any]] = {}
        self._locks: dict[tuple[Network, Shape | None], threading.Lock] = {}

    def detect(
        self, pixels: Pixels, thresholds: Floats, pages: Sequence[Window] = ()
    ) -> tuple[Candidates, Floats]:
        floors, whole = floors_of(self._file.card, thresholds), Window(0, 0, *pixels.shape[1::-1])
        passing = []
        for page in pages or [whole]:
            shown = np.ascontiguousarray(pixels[page.within(whole)])
            with self._outputs("detector", shown) as maps:
                passing.append(
                    [passing_cells(one, floors, page.top * len(one) // page.height) for one in maps]
                )
        joined = [
            Cells(*map(np.concatenate, zip(*each, strict=True)))
            for each in zip(*passing, strict=True)
        ]
        return read_candidates(self._file.card, joined, thresholds)

    def screen(self, pixels: Pixels, classes: Sequence[int]) -> Floats:
        with self._outputs("screener", pixels) as (logits,):
            return read_saliency(self._file.card, logits, classes)

    def prepare(self, network: Network, shape: Shape | None = None) -> LifoQueue[Any]:
        fixed = shape if shape in fixed_shapes(self._file.card, network) else None
        size_class = len(_SIZE_CLASSES)
        if shape and network == "detector":
            size_class = bisect_left(_SIZE_CLASSES, max(shape))
        key = network, fixed or size_class
        # The size classes take turns, so that one compiles the graph and the others load it.
        with self._locks.setdefault((network, fixed), threading.Lock()):
            if key not in self._requests:
                self._requests[key] = self._compile(network, fixed)
            return self._requests[key]

    @contextmanager
    def _outputs(self, network: Network, pixels: Pixels) -> Iterator[list[Floats]]:
        """The outputs lie in the request's own memory, so they hold only inside the context."""
        requests = self.prepare(network, pixels.shape[:2])
        request = requests.get()
        try:
            with self._blaming(network), nullcontext() if _STARTED.is_set() else _STARTING:
                outputs = request.infer(pixels[None], share_inputs=True, share_outputs=True)
                _STARTED.set()
            yield [output[0] for output in outputs.to_tuple()]
        finally:
            requests.put(request)

    @contextmanager
    def _blaming(self, network: Network) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            problem = f"holds a {network} that OpenVINO cannot run"
            raise ModelError(f"{self._file.path} {problem}") from error

    def _compile(self, network: Network, shape: Shape | None) -> LifoQueue[Any]:
        core = import_openvino().Core()
        graph = self._file.part(graph_name(network, int8=self._precision == "int8"))
        settings = {
            # With int8 this is for what convolutions give: scores would tie in bf16.
            "INFERENCE_PRECISION_HINT": "bf16" if self._precision == "bf16" else "f32",
            "NUM_STREAMS": self._streams,
            "INFERENCE_NUM_THREADS": self._threads,
            "ENABLE_CPU_PINNING": False,
        }
        with self._blaming(network):
            model = compiled(core, graph, settings, shape)
            requests = [model.create_infer_request() for _ in range(self._streams)]
            channels = [output.partial_shape[3].get_length() for output in model.outputs]
        if channels != channels_of(self._file.card, network):
            problem = f"holds a {network} that does not match its card's classes"
            raise ModelError(f"{self._file.path} {problem}")
        queue: LifoQueue[Any] = LifoQueue()
        for request in requests:
            queue.put(request)
        return queue
