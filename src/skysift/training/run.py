"""One training run, from a dataset to a model file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
import torch

from skysift.formats.labels.dataset import Dataset, LabelledImage
from skysift.models.file import ModelFile, write_model
from skysift.networks.adfcn import ADFCN
from skysift.networks.encoder import IMAGENET_REPOSITORY
from skysift.networks.sosa import SOSAFCN
from skysift.training.checkpoint import Checkpoint
from skysift.training.corpus import gather_corpus
from skysift.training.describing import card_of
from skysift.training.finishing import EXPORT_S, SECONDS_PER_MEGAPIXEL, calibration_tiles, finish
from skysift.training.recipe import Report, fit_networks
from skysift.training.starting import start_from_imagenet, start_from_model

_STARTING_S = 8
_MOST_CACHE_BYTES = 5 * 2**30
_CALIBRATION_SHARE = 0.1
_IMAGENET_TERMS = (
    "The encoder started from ImageNet weights; timm advises that ImageNet's terms apply."
)


@dataclass(frozen=True)
class Plan:
    """What a run is asked to do."""

    dataset: Dataset
    data_name: str
    empty: Sequence[LabelledImage]
    start: ModelFile | None
    minutes: float
    terms: str
    output: Path

    @property
    def checkpoint(self) -> Path:
        return self.output.with_name(f"{self.output.name}.checkpoint")


def run(plan: Plan, report: Report) -> None:
    """Train, or go on from the plan's checkpoint, and write the model file."""
    # Gradients of sure background underflow, and arithmetic on such numbers is very slow. This
    # comes before any tensor work, since PyTorch's threads take the setting when they start.
    torch.set_flush_denormal(True)
    try:
        _run(plan, report)
    finally:
        torch.set_flush_denormal(False)


def _run(plan: Plan, report: Report) -> None:
    corpus = gather_corpus(plan.dataset, plan.empty)
    origin = plan.start.fingerprint if plan.start else ""
    checkpoint = Checkpoint.resume(plan.checkpoint, corpus.fingerprint + origin)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        detector, screener = ADFCN(len(corpus.classes)), SOSAFCN(len(corpus.classes))
    if not checkpoint.stages:
        if plan.start:
            start_from_model(detector, list(corpus.classes), plan.start)
        else:
            start_from_imagenet(detector)

    # Estimated and not timed, so that a resumed run has the same schedule.
    seconds = 60 * plan.minutes
    tiles, megapixels = calibration_tiles(
        corpus, _CALIBRATION_SHARE * seconds / SECONDS_PER_MEGAPIXEL
    )
    reserved = (
        _STARTING_S + len(plan.dataset.images) / 300 + EXPORT_S + megapixels * SECONDS_PER_MEGAPIXEL
    )
    cache_bytes = min(psutil.virtual_memory().total // 4, _MOST_CACHE_BYTES)
    fitting_s = max(seconds - reserved, seconds / 4)
    fit_networks(detector, screener, corpus, fitting_s, cache_bytes, checkpoint, report)

    inherited = plan.start.card.terms if plan.start else _IMAGENET_TERMS
    card = replace(
        card_of(corpus),
        networks={"detector": "adfcn", "screener": "sosa", "encoder": "mobilenetv4_conv_small"},
        terms=f"{plan.terms} {inherited}".strip(),
        training={
            "data": plan.data_name,
            "images": sum(len(site.tiles) for site in corpus.learnt),
            "objects": sum(len(site.labels) for site in corpus.learnt),
            "held_back_images": sum(len(site.tiles) for site in corpus.held),
            "start": plan.start.path.name if plan.start else IMAGENET_REPOSITORY,
            **{
                name: {"steps": stage.steps, "minutes": round(stage.seconds / 60, 1)}
                for name, stage in checkpoint.stages.items()
            },
        },
    )
    write_model(plan.output, *finish(detector, screener, card, corpus, tiles))
