"""The default recipe: first the detector, then the screener from the detector's encoder."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from skysift.networks.adfcn import ADFCN
from skysift.networks.sosa import SOSAFCN
from skysift.training.checkpoint import Checkpoint, Stage
from skysift.training.corpus import Corpus
from skysift.training.fitting import fit
from skysift.training.losses import detector_loss, saliency_loss
from skysift.training.sampling import Batch, Sampler, Sampling
from skysift.training.sites import Site, SiteReader
from skysift.training.targets import saliency_emphasis, saliency_truth

DETECTOR_SAMPLING = Sampling(
    canvases=3,
    side=512,
    scales=(0.55, 1.7),
    coarse_share=0.08,
    anywhere_share=0.05,
    empty_share=0.04,
    largest=320,
    reach=0,
)
SCREENER_SAMPLING = Sampling(
    canvases=4,
    side=384,
    scales=(0.17, 0.55),
    coarse_share=0,
    anywhere_share=0.1,
    empty_share=0.1,
    largest=256,
    reach=0.7,
)
DETECTOR_SHARE = 0.8
"""Of the training time."""

Report = Callable[[str, Stage, float], None]
"""Told after each step: the network's name, how far it is, and the loss."""


def sampler_of(
    corpus: Corpus, sites: Sequence[Site], reader: SiteReader, sampling: Sampling
) -> Sampler:
    least, most = sampling.scales
    sampling = replace(sampling, scales=(least * corpus.zoom, most * corpus.zoom))
    return Sampler(sites, reader, sampling, corpus.unturned, any_angle=not corpus.upright)


def fit_networks(
    detector: ADFCN,
    screener: SOSAFCN,
    corpus: Corpus,
    seconds: float,
    cache_bytes: int,
    checkpoint: Checkpoint,
    report: Report,
) -> None:
    """Train both networks in place, in `seconds` between them."""
    with closing(SiteReader(cache_bytes)) as reader:
        sampler_for = partial(sampler_of, corpus, corpus.learnt, reader)
        sampler = sampler_for(DETECTOR_SAMPLING)
        weights = (sampler.counts.max() / np.maximum(sampler.counts, 20)).clip(1) ** 0.2
        fit(
            "detector",
            detector,
            sampler.batch,
            partial(detector_loss, class_weights=weights),
            seconds * DETECTOR_SHARE,
            checkpoint,
            partial(report, "detector"),
        )
        screener.encoder.load_state_dict(detector.encoder.state_dict())
        fit(
            "screener",
            screener,
            sampler_for(SCREENER_SAMPLING).batch,
            _screener_loss,
            seconds * (1 - DETECTOR_SHARE),
            checkpoint,
            partial(report, "screener"),
        )


def _screener_loss(outputs: Sequence[Tensor], batch: Batch) -> Tensor:
    """The saliency loss at every level of the pyramid; the finest, which is used, counts most."""
    classes, stride = outputs[0].shape[1], batch.pixels.shape[1] // outputs[0].shape[2]
    maps = [
        torch.from_numpy(of(batch, classes, stride)) for of in (saliency_truth, saliency_emphasis)
    ]
    fine, middle, prior = (
        saliency_loss(output.float(), *(max_pool2d(wanted, 2**level) for wanted in maps))
        for level, output in enumerate(outputs)
    )
    return fine + 0.15 * (middle + prior)
