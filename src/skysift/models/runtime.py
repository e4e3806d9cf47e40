"""Running a model file's graphs on the CPU, through OpenVINO."""

import platform
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from queue import LifoQueue
from typing import Any, Literal

import numpy as np

from skysift.arrays import Floats, Pixels
from skysift.errors import ModelError
from skysift.geometry.candidates import Candidates
from skysift.models.compiling import compiled
from skysift.models.decoding import (
    channels_of,
    floors_of,
    passing_cells,
    read_candidates,
    read_saliency,
)
from skysift.models.file import ModelFile, Network, graph_name
from skysift.models.networks import BLOCK, MARGIN, SCREEN_MARGIN, SIZE_STEP

Precision = Literal["int8", "bf16", "f32"]
MOST_STREAMS = 4
"""Each stream holds a block's activations, so further cores join these and memory stays bounded."""
_Kind = Literal["any", "small", "usual"]
"""Each has a copy of the network: a change of shape is slow, and one fixed shape runs fastest."""

_SMALL_SIDE = 256

# OpenVINO can deadlock when two threads make a process's first inference at once.
_STARTING = threading.Lock()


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
        self._usual_sides = {  # Of a whole block with its margins.
            "detector": BLOCK + 2 * MARGIN,
            "screener": BLOCK // file.card.networks.screen_shrink + 2 * SCREEN_MARGIN,
        }
        self._requests: dict[tuple[Network, _Kind], LifoQueue[Any]] = {}
        self._locks = {"detector": threading.Lock(), "screener": threading.Lock()}

    def detect(self, pixels: Pixels, thresholds: Floats) -> tuple[Candidates, Floats]:
        floors = floors_of(self._file.card, thresholds)
        with self._outputs("detector", pixels) as outputs:
            passing = [passing_cells(output, floors) for output in outputs]
        return read_candidates(self._file.card, passing, thresholds)

    def screen(self, pixels: Pixels, classes: Sequence[int]) -> Floats:
        with self._outputs("screener", pixels) as (logits,):
            return read_saliency(self._file.card, logits, classes)

    def prepare(self, network: Network, kind: _Kind = "any") -> LifoQueue[Any]:
        if kind == "usual":  # Whose trial inference would be dear, so another makes the first.
            self.prepare("detector")
        with self._locks[network]:
            if (network, kind) not in self._requests:
                self._requests[network, kind] = self._compile(network, kind)
            return self._requests[network, kind]

    @contextmanager
    def _outputs(self, network: Network, pixels: Pixels) -> Iterator[list[Floats]]:
        """The outputs lie in the request's own memory, so they hold only inside the context."""
        small = network == "detector" and max(pixels.shape) <= _SMALL_SIDE
        usual = pixels.shape[:2] == (self._usual_sides[network],) * 2
        requests = self.prepare(network, "usual" if usual else "small" if small else "any")
        request = requests.get()
        try:
            outputs = request.infer([pixels[None]], share_inputs=True, share_outputs=True)
            yield [output[0] for output in outputs.to_tuple()]
        finally:
            requests.put(request)

    def _compile(self, network: Network, kind: _Kind) -> LifoQueue[Any]:
        core = import_openvino().Core()
        graph = self._file.part(graph_name(network, int8=self._precision == "int8"))
        settings = {
            # With int8 this is for what convolutions give: scores would tie in bf16.
            "INFERENCE_PRECISION_HINT": "bf16" if self._precision == "bf16" else "f32",
            "NUM_STREAMS": self._streams,
            "INFERENCE_NUM_THREADS": self._threads,
            "ENABLE_CPU_PINNING": False,
        }
        problem = f"{self._file.path} holds a {network} that"
        try:
            side = self._usual_sides[network] if kind == "usual" else None
            model = compiled(core, graph, settings, side)
            requests = [model.create_infer_request() for _ in range(self._streams)]
            if side is None:
                with _STARTING:
                    requests[0].infer([np.zeros((1, SIZE_STEP, SIZE_STEP, 3), np.uint8)])
        except RuntimeError as error:
            raise ModelError(f"{problem} OpenVINO cannot run") from error
        channels = [output.shape[-1] for output in requests[0].output_tensors]
        if channels != channels_of(self._file.card, network):
            raise ModelError(f"{problem} does not match its card's classes")
        queue: LifoQueue[Any] = LifoQueue()
        for request in requests:
            queue.put(request)
        return queue
