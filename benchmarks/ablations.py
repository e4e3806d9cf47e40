"""Short runs of equal length, each with one part of a paper left out."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load

import skysift
from skysift.formats.labels.dataset import Dataset
from skysift.models.decoding import channels_of
from skysift.models.file import graph_name, weights_name, write_model
from skysift.models.priors import levels_of
from skysift.training.checkpoint import Checkpoint
from skysift.training.corpus import Corpus, gather_corpus
from skysift.training.describing import card_of
from skysift.training.export import in_float, weights_of
from skysift.training.fitting import fit
from skysift.training.recipe import Recipe, recipe_for, shrunk
from skysift.training.run import fresh_networks
from skysift.training.sites import SiteReader
from skysift.training.starting import start_from_imagenet, start_screener

# YOLOv3's nine, for everyday photographs.
FIXED_PRIORS = [(10, 13), (16, 30), (33, 23), (30, 61), (62, 45), (59, 119)]
FIXED_PRIORS += [(116, 90), (156, 198), (373, 326)]


def detector_recipes(corpus: Corpus) -> dict[str, Recipe]:
    adfcn, dfs = (recipe_for(corpus, kind, "default") for kind in ("adfcn", "dfs"))
    fixed = replace(dfs.design, priors=FIXED_PRIORS)

    def with_loss(recipe: Recipe, **settings: object) -> Recipe:
        return replace(recipe, detector_loss=partial(recipe.detector_loss, **settings))

    return {
        "AD-FCN": adfcn,
        "DFS": dfs,
        "AD-FCN without the top loss": with_loss(adfcn, bands=[(5, float("inf"))]),
        "DFS with fixed priors": with_loss(replace(dfs, design=fixed), levels=levels_of(fixed)),
        "DFS with cross-entropy for focal loss": with_loss(dfs, gamma=0),
        "DFS without windows": replace(
            dfs, design=replace(dfs.design, windows="whole"), detector_sampling=shrunk(corpus)
        ),
    }


def screener_recipes(corpus: Corpus) -> dict[str, Recipe]:
    whole = recipe_for(corpus, "adfcn", "default")
    return {
        name: replace(whole, design=replace(whole.design, **left_out))
        for name, left_out in (
            ("SOSA-FCN", {}),
            ("SOSA-FCN without attention", {"attention": False}),
            ("SOSA-FCN with a convolution for the ConvLSTM", {"convlstm": False}),
        )
    }


def trained(
    path: Path, corpus: Corpus, recipe: Recipe, seconds: float, detector_of: skysift.Model | None
) -> skysift.Model:
    """A float model with only its detector trained or, given a detector, only its screener."""
    if not path.exists():
        card = card_of(corpus, recipe.design)
        networks = dict(zip(("detector", "screener"), fresh_networks(card, recipe), strict=True))
        if detector_of is None:
            name, sampling, loss = "detector", recipe.detector_sampling, recipe.detector_loss
            start_from_imagenet(networks[name])
        else:
            name, sampling, loss = "screener", recipe.screener_sampling, recipe.screener_loss
            weights = load(detector_of.file.part(weights_name("detector")))
            networks["detector"].load_state_dict(weights)
            start_screener(networks[name], networks["detector"], card, None)
        checkpoint = Checkpoint.resume(path.with_suffix(".checkpoint"), corpus.fingerprint)
        with closing(SiteReader(2**32)) as reader:
            batches = corpus.sampler(corpus.learnt, reader, sampling).batch
            fit(
                name,
                networks[name],
                batches,
                loss,
                seconds,
                checkpoint,
                lambda *_: None,
                recipe.pace,
            )
        parts = {}
        for each, network in networks.items():
            parts[graph_name(each, int8=False)] = in_float(network, len(channels_of(card, each)))
            parts[weights_name(each)] = weights_of(network)
        write_model(path, replace(card, training={"steps": checkpoint.stages[name].steps}), parts)
        checkpoint.path.unlink()
    return skysift.load(path, precision="f32")


def ablated_models(dataset: Dataset, work: Path, minutes: float):
    """Each variant's name and model, the detectors first. Models in `work` are used again."""
    torch.set_flush_denormal(True)
    corpus, models = gather_corpus(dataset, []), {}
    for name, recipe in (detector_recipes(corpus) | screener_recipes(corpus)).items():
        detector = models["AD-FCN"] if name.startswith("SOSA") else None
        models[name] = trained(work / f"{name}.skysift", corpus, recipe, 60 * minutes, detector)
        yield name, models[name]
