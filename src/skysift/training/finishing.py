"""From two trained networks to one calibrated, quantised model file."""

import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from torch import nn

from skysift.formats.labels import LabelledImage
from skysift.metrics.matching import Protocol
from skysift.models.card import Card
from skysift.models.cells import STRIDES
from skysift.models.file import ModelFile, Network, graph_name, weights_name, write_model
from skysift.models.runtime import MOST_STREAMS, OpenVINONetworks
from skysift.threads import usable_cores
from skysift.training.calibration import COARSER, score_of, try_on, with_screen, with_thresholds
from skysift.training.corpus import Corpus
from skysift.training.export import graph_of, halved, quantised, weights_of
from skysift.training.recipe import DETECTOR_SAMPLING, SCREENER_SAMPLING, sampler_of
from skysift.training.sites import SiteReader

EXPORT_S = 20
SECONDS_PER_MEGAPIXEL = 0.3
"""What finishing may take on two slow cores, for exporting and for each held-back megapixel."""

_MOST_INT8_LOSS = 0.03
_RANGE_BATCHES = 8
# The layers that make scores stay in float: 256 levels would tie them.
_IN_FLOAT = {
    "detector": ("_head.1/",),
    "screener": (
        "attention",
        "prior",
        "output.1",
        "lstm/Add",
        "Add_1",
        "middle/Resize",
        "fine/Resize",
    ),
}


def calibration_images(corpus: Corpus, most_megapixels: float) -> tuple[list[LabelledImage], float]:
    """Held-back images, taken from each scene in turn up to the limit, and their megapixels."""
    sites = corpus.held or corpus.learnt
    turns = zip_longest(*(zip(site.images, site.places, strict=True) for site in sites))
    images, megapixels = [], 0.0
    for image, place in (member for turn in turns for member in turn if member):
        if megapixels < most_megapixels:
            images.append(image)
            megapixels += place.area / 1e6
    return images, megapixels


def finish(
    detector: nn.Module,
    screener: nn.Module,
    card: Card,
    corpus: Corpus,
    images: Sequence[LabelledImage],
) -> tuple[Card, dict[str, bytes]]:
    """The card with its thresholds and scores, and the file's other parts."""
    parts = _parts("detector", detector, corpus) | _parts("screener", screener, corpus)
    with tempfile.TemporaryDirectory(prefix="skysift-") as folder:
        write_model(Path(folder, "draft"), card, parts)
        draft = ModelFile(Path(folder, "draft"))
    protocol: Protocol = "voc" if corpus.upright else "dota"
    cores = usable_cores()
    networks = {
        precision: OpenVINONetworks(draft, precision, min(cores, MOST_STREAMS), cores)
        for precision in ("int8", "f32")
    }
    trials = {name: try_on(images, card, each, protocol) for name, each in networks.items()}
    scores = {name: score_of(each, len(card.classes), protocol) for name, each in trials.items()}
    used = "int8" if scores["f32"] - scores["int8"] < _MOST_INT8_LOSS else "f32"
    card = with_thresholds(card, trials[used])
    if corpus.held:  # On ground that it learnt from, the screener would look safer than it is.
        coarser = try_on(images, card, networks[used], protocol, COARSER)
        card = with_screen(card, trials[used] + coarser)
    measured = {"protocol": protocol, "images": len(images)}
    measured |= {f"map_{name}": round(score, 4) for name, score in scores.items()}
    name = "held_back" if corpus.held else "training_images"
    return replace(card, int8_is_sound=used == "int8", scores={name: measured}), parts


def _parts(name: Network, network: nn.Module, corpus: Corpus) -> dict[str, bytes]:
    sampling = DETECTOR_SAMPLING if name == "detector" else SCREENER_SAMPLING
    sites = corpus.held if any(len(site.labels) for site in corpus.held) else corpus.learnt
    with closing(SiteReader(2**28)) as reader:
        sampler = sampler_of(corpus, sites, reader, sampling)
        samples = [
            canvas for step in range(_RANGE_BATCHES) for canvas in sampler.batch(step).pixels
        ]
    graph = graph_of(network, len(STRIDES) if name == "detector" else 1)
    return {
        graph_name(name, int8=True): quantised(graph, samples, _IN_FLOAT[name]),
        graph_name(name, int8=False): halved(graph),
        weights_name(name): weights_of(network),
    }
