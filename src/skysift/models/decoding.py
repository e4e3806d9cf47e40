"""From a model's raw outputs to candidates and saliency, whatever ran its networks."""

from collections.abc import Sequence

import numpy as np

from skysift.arrays import Floats
from skysift.geometry.candidates import Candidates
from skysift.models.card import Card
from skysift.models.cells import GEOMETRY_CHANNELS, STRIDES, Cells, logit, read_cells, sigmoid
from skysift.models.file import Network
from skysift.models.priors import CLASS_CHANNEL, OBJECT_CHANNEL, levels_of, read_slots


def channels_of(card: Card, network: Network) -> list[int]:
    """The channels in each of the outputs that are read."""
    classes, design = len(card.classes), card.networks
    if network == "screener":
        return [1 if design.one_saliency else classes]
    if design.detector == "adfcn":
        return [GEOMETRY_CHANNELS + classes] * len(STRIDES)
    return [len(priors) * (CLASS_CHANNEL + classes) for _, priors in levels_of(design)]


def floors_of(card: Card, thresholds: Floats) -> Floats:
    """(channels,) A detector's cell can give a candidate only if a channel reaches its floor."""
    floors = np.full(channels_of(card, "detector")[0], np.inf, np.float32)
    if card.networks.detector == "adfcn":
        floors[GEOMETRY_CHANNELS:] = logit(thresholds)
    else:
        floors[OBJECT_CHANNEL :: CLASS_CHANNEL + len(card.classes)] = logit(thresholds).min()
    return floors


def passing_cells(output: Floats, floors: Floats, first_row: int = 0) -> Cells:
    """The cells of an (h, w, channels) output in which a channel reaches its floor."""
    height, width, channels = output.shape
    # One flat comparison: NumPy is slow along a short last axis.
    passing = output.reshape(height, -1) >= floors[None].repeat(width, 0).ravel()
    cells = np.zeros(height * width, bool)
    cells[passing.ravel().nonzero()[0] // channels] = True
    rows, columns = np.divmod(cells.nonzero()[0], width)
    return Cells(output[rows, columns], rows + first_row, columns)


def read_candidates(
    card: Card, passing: Sequence[Cells], thresholds: Floats
) -> tuple[Candidates, Floats]:
    """What `Networks.detect` gives, from the passing cells of each of the detector's outputs."""
    if card.networks.detector == "adfcn":
        strided = zip(passing, STRIDES, strict=True)
        found = [read_cells(cells, step, thresholds) for cells, step in strided if len(cells.rows)]
    else:
        levelled = zip(passing, levels_of(card.networks), strict=True)
        found = [read_slots(cells, *of, thresholds) for cells, of in levelled if len(cells.rows)]
    centres = np.concatenate([np.empty((0, 2)), *(centres for _, centres in found)])
    return Candidates.joined(candidates for candidates, _ in found), centres


def read_saliency(card: Card, logits: Floats, classes: Sequence[int]) -> Floats:
    """What `Networks.screen` gives, from the screener's finest (h, w, channels) output."""
    return sigmoid(logits[..., [0] * len(classes) if card.networks.one_saliency else list(classes)])
