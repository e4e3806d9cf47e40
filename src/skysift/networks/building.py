"""A card's networks, and the device that they are to run on."""

import torch
from torch import nn

from skysift.errors import OptionError
from skysift.models.card import Card
from skysift.models.priors import levels_of
from skysift.networks.adfcn import ADFCN
from skysift.networks.dfs import DFS, YOLOv2
from skysift.networks.sosa import SOSAFCN

AnyDetector = ADFCN | DFS | YOLOv2


def networks_of(card: Card) -> tuple[AnyDetector, SOSAFCN]:
    """The detector and the screener, untrained."""
    classes, design = len(card.classes), card.networks
    detector: AnyDetector
    if design.detector == "adfcn":
        detector = ADFCN(classes)
    else:
        kind = DFS if design.detector == "dfs" else YOLOv2
        detector = kind(classes, len(levels_of(design)[0][1]))
    screener = SOSAFCN(
        1 if design.one_saliency else classes,
        slim=design.screener == "sosa-slim",
        attention=design.attention,
        convlstm=design.convlstm,
    )
    if design.leaky:
        for network in (detector, screener):
            _make_leaky(network)
    return detector, screener


def _make_leaky(module: nn.Module) -> None:
    """The encoder keeps the ReLU that its ImageNet weights were learnt with."""
    for name, child in module.named_children():
        if isinstance(child, nn.ReLU):
            module.add_module(name, nn.LeakyReLU(0.1))
        elif name != "encoder":
            _make_leaky(child)


def device_named(name: str) -> torch.device:
    """The PyTorch device for a `--device`, once it has been seen to work."""
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0].partition(". ")[0]
        raise OptionError(f"PyTorch cannot use --device {name} here ({reason})") from error
    return device
