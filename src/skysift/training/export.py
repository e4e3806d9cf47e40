"""Networks to the graphs and weights that a model file holds."""

import copy
import io
import logging
import os
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import torch
from safetensors.torch import load, save
from torch import Tensor, nn

from skysift.arrays import Pixels
from skysift.networks.thinning import thinned
from skysift.training.rounding import rounded


class _Outputs(nn.Module):
    """A network with only its first outputs, channels last as the runtime holds them anyway."""

    def __init__(self, network: nn.Module, count: int) -> None:
        super().__init__()
        self.network, self.count = network, count

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        return tuple(output.permute(0, 2, 3, 1) for output in self.network(pixels)[: self.count])


def weights_of(network: nn.Module) -> bytes:
    """Safetensors, with the kernels in half precision."""
    state = network.state_dict().items()
    return save({name: (t.half() if t.ndim > 1 else t).contiguous() for name, t in state})


def graph_of(network: nn.Module, outputs: int) -> onnx.ModelProto:
    """The float graph, from (1, H, W, 3) uint8 with H and W any multiples of 32."""
    names = [f"output{number}" for number in range(outputs)]
    axes = {name: {1: f"{name}_rows", 2: f"{name}_columns"} for name in names}
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Outputs(network, outputs).eval(),
            (torch.zeros(1, 64, 64, 3, dtype=torch.uint8),),
            file,  # type: ignore[arg-type]
            input_names=["pixels"],
            output_names=names,
            dynamic_axes={"pixels": {1: "rows", 2: "columns"}, **axes},
            opset_version=17,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def in_float(network: nn.Module, outputs: int) -> bytes:
    """The float graph of the weights as they are stored, so that it agrees with PyTorch."""
    stored = copy.deepcopy(network)
    stored.load_state_dict(load(weights_of(network)))
    return bytes(graph_of(thinned(stored), outputs).SerializeToString())


def quantised(network: nn.Module, outputs: int, samples: Sequence[Pixels]) -> bytes:
    """The int8 graph, with its rounding and ranges from `samples`.

    Only what goes into a convolution is quantised. So scores stay in float, and do not tie.
    """
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

    class Samples(CalibrationDataReader):  # type: ignore[misc]
        remaining = iter(samples)

        def get_next(self) -> dict[str, Pixels] | None:
            return next(({"pixels": sample[None]} for sample in self.remaining), None)

    graph = graph_of(rounded(network, samples), outputs)
    # This scale keeps every pixel value. Exactly 1 would too, but OpenVINO drops that and then
    # runs the first convolution in float, which makes the whole network half as slow again.
    first = next(node.input[0] for node in graph.graph.node if node.op_type == "Conv")
    exact = {"scale": np.array(0.999, np.float32), "zero_point": np.array(0, np.uint8)}
    with tempfile.TemporaryDirectory(prefix="skysift-") as folder, _without_advice():
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(graph, source)
        quantize_static(
            source,
            target,
            Samples(),
            op_types_to_quantize=["Conv"],
            per_channel=True,
            reduce_range=True,  # To the levels that `rounded` has.
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
            extra_options={
                "CalibMovingAverage": True,
                "OpTypesToExcludeOutputQuantization": ["Conv"],
                "TensorQuantOverrides": {first: [exact]},
            },
        )
        return target.read_bytes()


@contextmanager
def _without_advice() -> Iterator[None]:
    """The quantiser logs advice for its own users to the root logger."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)
