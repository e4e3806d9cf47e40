"""Recipes: which networks are trained, on what batches, with which losses and schedule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from torch import Tensor
from torch.nn.functional import max_pool2d

from skysift.arrays import Floats
from skysift.geometry.boxes import corners_of, envelopes_of
from skysift.models.design import SQUARE, Design, Detector, RecipeName
from skysift.models.priors import levels_of
from skysift.pipeline.search import LONGEST_AT_A_LEVEL
from skysift.scenes.scene import LEVEL_STEP
from skysift.training.augment import stretch_or_not
from skysift.training.checkpoint import Stage
from skysift.training.clustering import YOLOV2_PRIORS, cluster_priors, mean_iou
from skysift.training.corpus import Corpus
from skysift.training.fitting import Loss, pace_at, step_pace_at
from skysift.training.losses import beside, detector_loss, saliency_loss
from skysift.training.paper_losses import paper_loss
from skysift.training.prior_losses import dfs_loss, yolov2_loss
from skysift.training.sampling import Batch, Sampling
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
    scales=(0.27, 0.8),
    coarse_share=0,
    anywhere_share=0.2,
    empty_share=0.15,
    largest=256,
    reach=0.25,
    favour=0.5,
    pastes=8,
)
_DFS_PRIORS = 9
_SMALLEST_SHOWN = 10


@dataclass(frozen=True)
class Recipe:
    """Everything about a run but its data, its starting weights and its length."""

    name: RecipeName
    design: Design
    detector_sampling: Sampling
    detector_loss: Loss
    screener_sampling: Sampling
    screener_loss: Loss
    pace: Callable[[Stage, float], float] = pace_at
    remarks: Sequence[str] = ()


def recipe_for(corpus: Corpus, detector: Detector, name: RecipeName) -> Recipe:
    counts = np.bincount(np.concatenate([site.labels for site in corpus.learnt]))
    counts = np.pad(counts, (0, len(corpus.classes) - len(counts)))
    weights = (counts.max() / np.maximum(counts, 20)).clip(1) ** 0.2
    recipe = Recipe(
        name,
        Design(screener="sosa-slim", screen_shrink=2),
        _zoomed(_widened(DETECTOR_SAMPLING, corpus), corpus.zoom),
        partial(detector_loss, class_weights=weights),
        _zoomed(SCREENER_SAMPLING, corpus.zoom),
        screener_loss,
    )
    if detector == "dfs":
        return _with_priors(recipe, corpus)
    if detector == "yolov2":
        design = replace(recipe.design, detector="yolov2", windows="whole", priors=YOLOV2_PRIORS)
        loss = partial(yolov2_loss, levels=levels_of(design))
        return replace(recipe, design=design, detector_sampling=shrunk(corpus), detector_loss=loss)
    if name == "paper":
        return Recipe(
            name,
            Design(leaky=True, one_saliency=True),
            replace(recipe.detector_sampling, vary=stretch_or_not),
            paper_loss,
            replace(with_wide_screener(recipe).screener_sampling, vary=stretch_or_not, pastes=0),
            partial(screener_loss, centred=False),
            step_pace_at,
        )
    return recipe


def with_wide_screener(recipe: Recipe) -> Recipe:
    """With the cascade paper's screener, which sees the scene at a third of its size."""
    scale = recipe.design.screen_shrink / 3
    design = replace(recipe.design, screener="sosa", screen_shrink=3)
    sampling = _zoomed(recipe.screener_sampling, scale)
    return replace(recipe, design=design, screener_sampling=sampling)


def shrunk(corpus: Corpus) -> Sampling:
    """For a detector that sees each whole image shrunk to one square."""
    places = [tile.place for site in corpus.learnt for tile in site.tiles]
    zoom = SQUARE / float(np.median([max(place.width, place.height) for place in places]))
    return _zoomed(replace(DETECTOR_SAMPLING, coarse_share=0), zoom)


def label_sizes(corpus: Corpus) -> Floats:
    """(N, 2) widths and heights of the labels' envelopes, each at the level that finds it."""
    bounds = envelopes_of(corners_of(np.concatenate([site.boxes for site in corpus.learnt])))
    sizes = (bounds[:, 2:] - bounds[:, :2]) * corpus.zoom
    excess = sizes.max(axis=1, keepdims=True) / LONGEST_AT_A_LEVEL
    return np.asarray(sizes / LEVEL_STEP ** np.ceil(np.emath.logn(LEVEL_STEP, excess)).clip(0))


def _with_priors(recipe: Recipe, corpus: Corpus) -> Recipe:
    sizes = label_sizes(corpus)
    priors = cluster_priors(sizes, _DFS_PRIORS).round(1)
    design = replace(recipe.design, detector="dfs", windows="sliding", priors=priors.tolist())
    listed = ", ".join(f"{width:.0f} x {height:.0f}" for width, height in priors)
    return replace(
        recipe,
        design=design,
        detector_loss=partial(dfs_loss, levels=levels_of(design)),
        remarks=[f"Priors: {listed} pixels; mean IoU {mean_iou(sizes, priors):.3f}"],
    )


def _widened(sampling: Sampling, corpus: Corpus) -> Sampling:
    """A few labels show few of the sizes that occur, so they are also shown much smaller."""
    lengths = np.concatenate([site.boxes[:, 2:4].max(axis=1) for site in corpus.learnt])
    least, most = sampling.scales
    if corpus.has_few_labels:
        tiny = _SMALLEST_SHOWN / (corpus.zoom * float(np.quantile(lengths, 0.1)))
        least = min(max(tiny, least / 2), least)
    return replace(sampling, scales=(least, most))


def _zoomed(sampling: Sampling, zoom: float) -> Sampling:
    least, most = sampling.scales
    return replace(sampling, scales=(least * zoom, most * zoom))


def screener_loss(outputs: Sequence[Tensor], batch: Batch, *, centred: bool = True) -> Tensor:
    """The saliency loss at every level of the pyramid; the finest, which is used, counts most."""
    channels, stride = outputs[0].shape[1], batch.pixels.shape[1] // outputs[0].shape[2]
    batch = replace(batch, labels=np.minimum(batch.labels, channels - 1))
    makers = (saliency_truth, saliency_emphasis) if centred else (saliency_truth,)
    maps = [beside(outputs[0], make(batch, channels, stride)) for make in makers]
    fine, middle, prior = (
        saliency_loss(output.float(), *(max_pool2d(wanted, 2**level) for wanted in maps))
        for level, output in enumerate(outputs)
    )
    return fine + 0.15 * (middle + prior)
