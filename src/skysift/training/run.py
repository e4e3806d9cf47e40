"""One training run, from a dataset to a model file."""

from collections.abc import Callable, Sequence
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import psutil
import torch
from torch import nn

from skysift.formats.labels.dataset import Dataset, LabelledImage
from skysift.models.card import Card
from skysift.models.design import Detector, RecipeName
from skysift.models.file import ModelFile, write_model
from skysift.networks.building import AnyDetector, device_named, networks_of
from skysift.networks.encoder import IMAGENET_REPOSITORY
from skysift.networks.sosa import SOSAFCN
from skysift.training.checkpoint import Checkpoint, Stage
from skysift.training.corpus import gather_corpus
from skysift.training.describing import card_of
from skysift.training.feeding import CAN_FORK, usable_forks
from skysift.training.finishing import EXPORT_S, SECONDS_PER_MEGAPIXEL, calibration_tiles, finish
from skysift.training.fitting import Loss, fit
from skysift.training.recalling import draw_back, kindred
from skysift.training.recipe import Recipe, recipe_for, with_wide_screener
from skysift.training.sampling import Batch, Sampling
from skysift.training.sites import Site, SiteReader
from skysift.training.starting import (
    draw_gaussian,
    same_starts,
    start_from_imagenet,
    start_from_model,
    start_screener,
)

Report = Callable[[str, Stage, float], None]
"""Told after each step: the network's name, how far it is, and the loss."""

_STARTING_S = 8
_BATCHES_TO_JUDGE = 4
_GPU_BATCHES = 8  # Times a CPU's. Smaller ones would take a GPU no less time.
_MOST_CACHE_BYTES = 5 * 2**30
_CALIBRATION_SHARE = 0.1
_DETECTOR_SHARE = 0.8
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
    detector: Detector = "adfcn"
    recipe: RecipeName = "default"
    device: str = "cpu"

    @property
    def checkpoint(self) -> Path:
        return self.output.with_name(f"{self.output.name}.checkpoint")


def run(plan: Plan, report: Report, remark: Callable[[str], None]) -> None:
    """Train, or go on from the plan's checkpoint, and write the model file."""
    # Gradients of sure background underflow, and arithmetic on such numbers is very slow. This
    # comes before any tensor work, since PyTorch's threads take the setting when they start.
    torch.set_flush_denormal(True)
    try:
        _run(plan, report, remark)
    finally:
        torch.set_flush_denormal(False)


def _run(plan: Plan, report: Report, remark: Callable[[str], None]) -> None:
    device = device_named(plan.device)
    known_m = plan.start.card.gsd_range_m if plan.start else None
    corpus = gather_corpus(plan.dataset, plan.empty, known_m and known_m[1])
    # The defaults add nothing, so checkpoints that name no detector or recipe stay valid.
    kind = plan.detector.removeprefix("adfcn") + plan.recipe.removeprefix("default")
    fingerprints = [corpus.fingerprint + start + kind for start in same_starts(plan.start)]
    checkpoint = Checkpoint.resume(plan.checkpoint, *fingerprints)
    recipe = recipe_for(corpus, plan.detector, plan.recipe)
    for text in recipe.remarks:
        remark(text)
    if "screener" in checkpoint.stages and not checkpoint.under("screener.narrow"):
        recipe = with_wide_screener(recipe)  # As it was begun.
    card = card_of(corpus, recipe.design)
    detector, screener = fresh_networks(card, recipe)

    # Estimated and not timed, so that a resumed run has the same schedule.
    seconds = 60 * plan.minutes
    tiles, megapixels = calibration_tiles(
        corpus, _CALIBRATION_SHARE * seconds / SECONDS_PER_MEGAPIXEL
    )
    reserved = (
        _STARTING_S + len(plan.dataset.images) / 300 + EXPORT_S + megapixels * SECONDS_PER_MEGAPIXEL
    )
    on_cpu, cache_bytes = device.type == "cpu", psutil.virtual_memory().total // 4
    cache_bytes = min(cache_bytes, _MOST_CACHE_BYTES) if on_cpu else cache_bytes
    fitting_s = max(seconds - reserved, seconds / 4)
    with closing(SiteReader(cache_bytes)) as reader:
        forked = not on_cpu and CAN_FORK and reader.hold(corpus.learnt)

        def learn(name: str, network: nn.Module, how: Sampling, loss: Loss, share: float) -> None:
            how = replace(how, canvases=how.canvases * (1 if on_cpu else _GPU_BATCHES))
            batches, told = corpus.sampler(corpus.learnt, reader, how).batch, partial(report, name)
            schedule = (share * fitting_s, checkpoint, told, recipe.pace, device)
            fit(name, network, batches, loss, *schedule, forks=usable_forks() if forked else 0)

        def some_batches(sites: Sequence[Site]) -> list[Batch]:
            sampler = corpus.sampler(sites, reader, recipe.detector_sampling)
            return [sampler.batch(step) for step in range(_BATCHES_TO_JUDGE)]

        begun = None
        if plan.start:
            examples = some_batches(corpus.learnt) if corpus.has_few_labels else []
            known = kindred(card, plan.start, examples)
            start_from_model(detector, card, plan.start, known)
            # Another bundled model's channels do not line up with those of the run's own start.
            own_start = checkpoint.fingerprint == fingerprints[0]
            if own_start and (known >= 0).all() and corpus.has_few_labels:
                begun = deepcopy(detector.state_dict())
        elif "detector" not in checkpoint.stages:
            start_from_imagenet(detector)
        share = _DETECTOR_SHARE
        learn("detector", detector, recipe.detector_sampling, recipe.detector_loss, share)
        if begun and any(len(site.labels) for site in corpus.held):
            draw_back(detector, begun, some_batches(corpus.held), recipe.detector_loss)
        start_screener(screener, detector, card, plan.start)
        learn("screener", screener, recipe.screener_sampling, recipe.screener_loss, 1 - share)

    inherited = plan.start.card.terms if plan.start else _IMAGENET_TERMS
    card = replace(
        card,
        terms=f"{plan.terms} {inherited}".strip(),
        training={
            "data": plan.data_name,
            **corpus.counts,
            "recipe": recipe.name,
            "start": plan.start.path.name if plan.start else IMAGENET_REPOSITORY,
            **{
                name: {"steps": stage.steps, "minutes": round(stage.seconds / 60, 1)}
                for name, stage in checkpoint.stages.items()
            },
        },
    )
    write_model(plan.output, *finish(detector, screener, card, corpus, recipe, tiles))


def fresh_networks(card: Card, recipe: Recipe) -> tuple[AnyDetector, SOSAFCN]:
    """Untrained, and the same each time."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        networks = networks_of(card)
        for network in networks if recipe.name == "paper" else ():
            draw_gaussian(network)
    return networks
