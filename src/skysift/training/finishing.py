"""From two trained networks to one calibrated, quantised model file."""

import math
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np
import shapely
from torch import nn

from skysift.metrics.matching import Protocol
from skysift.models.card import Card
from skysift.models.decoding import channels_of
from skysift.models.file import ModelFile, Network, graph_name, weights_name, write_model
from skysift.models.networks import BLOCK
from skysift.models.runtime import MOST_STREAMS, OpenVINONetworks
from skysift.networks.thinning import thinned
from skysift.threads import usable_cores
from skysift.training.calibration import (
    COARSER,
    score_of,
    try_on,
    with_rechecks,
    with_screen,
    with_thresholds,
)
from skysift.training.corpus import Corpus
from skysift.training.export import in_float, quantised, weights_of
from skysift.training.recipe import Recipe
from skysift.training.sampling import Sampling
from skysift.training.sites import SiteReader, Tile

EXPORT_S = 20
SECONDS_PER_MEGAPIXEL = 0.3
"""What finishing may take on two slow cores, for exporting and for each held-back megapixel."""

_MOST_INT8_LOSS = 0.03
_RANGE_BATCHES = 5


def calibration_tiles(corpus: Corpus, most_megapixels: float) -> tuple[list[Tile], float]:
    """Held-back tiles, taken from each scene in turn up to the limit, and their megapixels."""
    turns = zip_longest(*(site.tiles for site in corpus.held or corpus.learnt))
    tiles, left = [], most_megapixels * 1e6 / corpus.zoom**2
    for tile in (tile for turn in turns for tile in turn if tile):
        if left > 0:
            tiles.append(tile if tile.ground.area <= left else _around_objects(tile, left))
            left -= max(tiles[-1].ground.area, 1)
    return tiles, sum(tile.ground.area for tile in tiles) * corpus.zoom**2 / 1e6


def _around_objects(tile: Tile, pixels: float) -> Tile:
    """About so many pixels of a large tile, in blocks that hold objects."""
    centres = tile.to_site(tile.image.corners_px.mean(axis=1))
    blocks = np.unique(centres // BLOCK, axis=0) * BLOCK
    blocks = np.random.default_rng(0).permutation(blocks)[: math.ceil(pixels / BLOCK**2)]
    return tile.within(shapely.union_all(shapely.box(*blocks.T, *(blocks + BLOCK).T)))


def finish(
    detector: nn.Module,
    screener: nn.Module,
    card: Card,
    corpus: Corpus,
    recipe: Recipe,
    tiles: Sequence[Tile],
) -> tuple[Card, dict[str, bytes]]:
    """The card with its thresholds and scores, and the file's other parts."""
    parts = _parts("detector", detector, card, corpus, recipe.detector_sampling)
    parts |= _parts("screener", screener, card, corpus, recipe.screener_sampling)
    with tempfile.TemporaryDirectory(prefix="skysift-") as folder:
        write_model(Path(folder, "draft"), card, parts)
        draft = ModelFile(Path(folder, "draft"))
    protocol: Protocol = "voc" if corpus.upright or card.networks.detector != "adfcn" else "dota"
    cores = usable_cores()
    networks = {
        precision: OpenVINONetworks(draft, precision, min(cores, MOST_STREAMS), cores)
        for precision in ("int8", "f32")
    }
    trials = {name: try_on(tiles, card, each, protocol) for name, each in networks.items()}
    scores = {name: score_of(each, len(card.classes), protocol) for name, each in trials.items()}
    used = "int8" if scores["f32"] - scores["int8"] < _MOST_INT8_LOSS else "f32"
    card = with_thresholds(card, trials[used])
    if corpus.held:  # On ground that it learnt from, the screener would look safer than it is.
        coarser = try_on(tiles, card, networks[used], protocol, COARSER)
        card = with_screen(card, trials[used] + coarser)
    if card.networks.detector == "adfcn" and recipe.name == "default":
        card = with_rechecks(card, np.concatenate([site.labels for site in corpus.learnt]))
    if any(entry.rechecked for entry in card.classes):
        last = try_on(tiles, card, networks[used], protocol)
        card = with_thresholds(card, last)
        scores["rechecked"] = score_of(last, len(card.classes), protocol)
    measured: dict[str, object] = {"protocol": protocol, "images": len(tiles)}
    measured |= {f"map_{name}": round(score, 4) for name, score in scores.items()}
    name = "held_back" if corpus.held else "training_images"
    return replace(card, int8_is_sound=used == "int8", scores={name: measured}), parts


def _parts(
    name: Network, network: nn.Module, card: Card, corpus: Corpus, sampling: Sampling
) -> dict[str, bytes]:
    sites = corpus.held if any(len(site.labels) for site in corpus.held) else corpus.learnt
    with closing(SiteReader(2**28)) as reader:
        sampler = corpus.sampler(sites, reader, sampling)
        samples = [
            canvas for step in range(_RANGE_BATCHES) for canvas in sampler.batch(step).pixels
        ]
    outputs = len(channels_of(card, name))
    return {
        graph_name(name, int8=True): quantised(thinned(network), outputs, samples),
        graph_name(name, int8=False): in_float(network, outputs),
        weights_name(name): weights_of(network),
    }
