"""Running a model file's weights on one of PyTorch's devices, such as a GPU."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor, nn

from skysift.arrays import Floats, Pixels
from skysift.errors import ModelError, OptionError
from skysift.geometry.candidates import Candidates
from skysift.geometry.windows import Window
from skysift.models.cells import Cells
from skysift.models.decoding import channels_of, floors_of, read_candidates, read_saliency
from skysift.models.file import ModelFile, Network, weights_name
from skysift.models.networks import Shape
from skysift.networks.building import device_named, networks_of

_HALVES = {"f16": torch.float16, "bf16": torch.bfloat16}
_BLOCKS_AT_ONCE = 2  # One computes while the other is copied; more would only take memory.


class TorchNetworks:
    """A block's regions or chips go in one call, and only the cells that pass come back."""

    def __init__(self, file: ModelFile, device: str, precision: str) -> None:
        self._file, self._device, self._half = file, device_named(device), _HALVES.get(precision)
        self._networks: dict[Network, nn.Module] = {}
        self._loading, self._running = threading.Lock(), threading.Semaphore(_BLOCKS_AT_ONCE)

    def detect(
        self, pixels: Pixels, thresholds: Floats, pages: Sequence[Window] = ()
    ) -> tuple[Candidates, Floats]:
        card, passing = self._file.card, []
        alike = len({page.height for page in pages}) == 1
        with self._outputs("detector", pixels, len(pages) if alike else 1) as outputs:
            floors = torch.from_numpy(floors_of(card, thresholds)).to(self._device)
            for output in outputs:
                rows, columns = (output >= floors).any(dim=2).nonzero(as_tuple=True)
                parts = output[rows, columns], rows, columns
                passing.append(Cells(*(part.cpu().numpy() for part in parts)))
        return read_candidates(card, passing, thresholds)

    def screen(self, pixels: Pixels, classes: Sequence[int]) -> Floats:
        with self._outputs("screener", pixels) as (logits,):
            return read_saliency(self._file.card, logits.cpu().numpy(), classes)

    def prepare(self, network: Network, shape: Shape | None = None) -> nn.Module:
        with self._loading:
            if network not in self._networks:
                self._networks[network] = self._loaded(network)
            return self._networks[network]

    @contextmanager
    def _outputs(self, network: Network, pixels: Pixels, pages: int = 1) -> Iterator[list[Tensor]]:
        """Each is (h, w, channels), in float and still on the device. Pages run as a batch."""
        module, count = self.prepare(network), len(channels_of(self._file.card, network))
        batch = torch.from_numpy(pixels.reshape(pages, -1, *pixels.shape[1:]))
        try:
            with self._running, torch.inference_mode():
                with torch.autocast(self._device.type, self._half, self._half is not None):
                    outputs = module(batch.to(self._device))[:count]
                yield [output.permute(0, 2, 3, 1).flatten(0, 1).float() for output in outputs]
        except torch.OutOfMemoryError as error:
            raise OptionError(f"--device {self._device} has too little memory free") from error

    def _loaded(self, network: Network) -> nn.Module:
        detector, screener = networks_of(self._file.card)
        module: nn.Module = detector if network == "detector" else screener
        try:
            module.load_state_dict(load(self._file.part(weights_name(network))))
        except (RuntimeError, SafetensorError) as error:
            problem = f"holds {network} weights that do not match its card"
            raise ModelError(f"{self._file.path} {problem}") from error
        _keep_outputs_in_float(module, channels_of(self._file.card, network))
        return module.to(self._device).eval()


class _InFloat(nn.Module):
    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return torch.as_tensor(self.layer(features.float()))


def _keep_outputs_in_float(module: nn.Module, channels: list[int]) -> None:
    """Scores in half precision would tie."""
    for name, child in module.named_children():
        if isinstance(child, nn.Conv2d) and child.bias is not None:
            if child.out_channels in channels:
                module.add_module(name, _InFloat(child))
        elif name != "encoder":
            _keep_outputs_in_float(child, channels)
