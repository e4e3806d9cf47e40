"""The weights that training starts from: ImageNet's encoder, or another model."""

import os

from safetensors.torch import load, load_file
from torch import Tensor, nn

from skysift.arrays import Ints
from skysift.errors import TrainingError
from skysift.models.card import Card
from skysift.models.cells import GEOMETRY_CHANNELS
from skysift.models.file import ModelFile, weights_name
from skysift.networks.building import AnyDetector
from skysift.networks.encoder import IMAGENET_REPOSITORY
from skysift.networks.sosa import SOSAFCN

_EVER_BUNDLED = (
    "9324e2fb96f98029",
    "d56f618919981c46",
    "54d9d53a9872a8d7",
    "6b8849e1e3d68b7d",
    "416a3d4c5bc2cd74",
    "e530f73749d43692",
    "1c411a575280b38c",
    "0b3b6fdaeb0fee6e",
)


def same_starts(model: ModelFile | None) -> list[str]:
    """Its fingerprint, then the others under which a run from it may have been begun.

    `--from default` names another model after an upgrade, and a checkpoint must outlive that.
    """
    if model is None:
        return [""]
    return [model.fingerprint, *(_EVER_BUNDLED if model.fingerprint in _EVER_BUNDLED else ())]


def start_from_imagenet(detector: AnyDetector) -> None:
    """This downloads 15 MB from huggingface.co, once."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    path = try_to_load_from_cache(IMAGENET_REPOSITORY, "model.safetensors")
    try:
        if not isinstance(path, str):
            path = hf_hub_download(IMAGENET_REPOSITORY, "model.safetensors")
    except Exception as error:  # Its HTTP client's errors have no common root.
        raise TrainingError(
            f"cannot download the encoder {IMAGENET_REPOSITORY} from huggingface.co; "
            "--from default needs no network"
        ) from error
    detector.encoder.load_imagenet(load_file(path))


def start_from_model(detector: AnyDetector, card: Card, model: ModelFile, known: Ints) -> None:
    """Take every layer that the two share. `known` gives each class's output there, or -1."""
    theirs, ours = load(model.part(weights_name("detector"))), detector.state_dict()
    rows = [(row, row) for row in range(GEOMETRY_CHANNELS)]
    rows += [
        (GEOMETRY_CHANNELS + new, GEOMETRY_CHANNELS + old)
        for new, old in enumerate(known)
        if old >= 0
    ]
    new_rows, old_rows = map(list, zip(*rows, strict=True))
    outputs = {name: ours.pop(name) for name in list(ours) if "_head.1." in name}
    _take_fitting(ours, theirs)
    if card.networks.detector == model.card.networks.detector == "adfcn":
        for name, tensor in outputs.items():
            tensor[new_rows] = theirs[name][old_rows].float()


def start_screener(
    screener: SOSAFCN, detector: AnyDetector, card: Card, model: ModelFile | None
) -> None:
    """Take the layers that fit from a model's screener; for a new job, the detector's encoder."""
    if model:
        _take_fitting(screener.state_dict(), load(model.part(weights_name("screener"))))
    if not model or (model.card.names, model.card.networks) != (card.names, card.networks):
        _take_fitting(screener.encoder.state_dict(), detector.encoder.state_dict())


def _take_fitting(ours: dict[str, Tensor], theirs: dict[str, Tensor]) -> None:
    for name, tensor in ours.items():
        if name in theirs and theirs[name].shape == tensor.shape:
            tensor.copy_(theirs[name])


def draw_gaussian(network: nn.Module) -> None:
    """The cascade paper's start, N(0, 0.01), for every kernel outside the encoder."""
    for name, module in network.named_modules():
        if isinstance(module, nn.Conv2d) and not name.startswith("encoder"):
            nn.init.normal_(module.weight, std=0.01)
