"""Train a model's networks further on the data that it knows, and calibrate it again.

Each goes on from the checkpoint beside the output. One that is given no minutes keeps its weights.
"""

import argparse
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from mistakes import Reviser, mistakes_of
from pruning import lower_ranks, prune, with_imitation
from safetensors.torch import load
from torch import nn
from torch.optim.swa_utils import update_bn

import skysift
from skysift.api.data import dataset_at
from skysift.formats.images import images_in
from skysift.formats.labels.dataset import LabelledImage
from skysift.models.file import weights_name, write_model
from skysift.networks.building import networks_of
from skysift.networks.thinning import restore_shapes, thinned
from skysift.training.checkpoint import Checkpoint, Stage
from skysift.training.corpus import gather_corpus
from skysift.training.finishing import calibration_tiles, finish
from skysift.training.fitting import fit, pace_at
from skysift.training.recipe import recipe_for
from skysift.training.sampling import Sampler
from skysift.training.sites import SiteReader
from skysift.tuning import tune_process

# A long run learns the few objects of a rare class by heart, so it favours them less.
LONG_RUN = {"canvases": 4, "favour": 0.25, "anywhere_share": 0.06}


def slowed(share: float) -> Callable[[Stage, float], float]:
    return lambda stage, seconds: share * pace_at(stage, seconds)


def settle_halfway(network: nn.Module, begun: nn.Module, sampler: Sampler) -> None:
    """Two fits err differently on the rare classes, and their mean errs less than either."""
    for ours, theirs in zip(network.parameters(), begun.parameters(), strict=True):
        ours.data.lerp_(theirs.data, 0.5)
    update_bn((torch.from_numpy(sampler.batch(step).pixels) for step in range(60)), network)


def report(stage: Stage, loss: float) -> None:
    if stage.steps % 200 == 0:
        print(f"step {stage.steps}, {stage.progress:.0%}, loss {loss:.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="what bundled_data.py laid out")
    parser.add_argument("start", type=Path, help="a model that was trained on it")
    parser.add_argument("output", type=Path)
    parser.add_argument("--detector-minutes", type=float, default=0)
    parser.add_argument("--screener-minutes", type=float, default=0)
    parser.add_argument("--prune", type=float, help="first cut this share of the prunable work")
    parser.add_argument("--factor", type=float, help="or save this share of the 3 x 3 layers' work")
    options = parser.parse_args()
    tune_process()
    torch.set_flush_denormal(True)
    model = skysift.load(options.start)
    start = model.file
    empty = [*map(LabelledImage, images_in(options.data / "empty"))]
    corpus = gather_corpus(dataset_at(options.data, "train"), empty)
    recipe, reader = recipe_for(corpus, "adfcn", "default"), SiteReader(6 * 2**30)
    checkpoint = Checkpoint.resume(options.output.with_suffix(".checkpoint"), corpus.fingerprint)
    lessons = {
        "detector": (
            replace(recipe.detector_sampling, **LONG_RUN),
            partial(recipe.detector_loss, crowding=0.45),
        ),
        "screener": (recipe.screener_sampling, recipe.screener_loss),
    }
    networks, training = networks_of(start.card), start.card.training | corpus.counts
    for whole, (name, (how, loss)) in zip(networks, lessons.items(), strict=True):
        whole.eval().load_state_dict(load(start.part(weights_name(name))))
        if not (seconds := 60 * getattr(options, f"{name}_minutes")):
            continue
        begun = thinned(whole)
        network = deepcopy(begun)
        schedule = (seconds, checkpoint, report)
        batches = corpus.sampler(corpus.learnt, reader, how).batch
        if share := options.prune or options.factor:
            (prune if options.prune else lower_ranks)(network, batches, loss, share)
            network = thinned(network)
            loss = with_imitation(loss, network, begun)
            fit(name, network, batches, loss, *schedule, slowed(0.3))
        elif name == "detector":  # What looks false in a partly model-labelled image may not be.
            mistakes = mistakes_of(model, corpus, unless_named="nwpu-")
            print(f"{len(mistakes.odds)} mistakes to revise", flush=True)
            sampler = Reviser(corpus, reader, how, mistakes)
            fit(name, network, sampler.batch, loss, *schedule, slowed(0.55))
            settle_halfway(network, begun, sampler)
        else:
            fit(name, network, batches, loss, *schedule)
        restore_shapes(whole, network)
        stage = checkpoint.stages[name]
        training[name] = {"steps": stage.steps, "minutes": round(stage.seconds / 60, 1)}
    classes = [replace(entry, rechecked=False) for entry in start.card.classes]
    card = replace(start.card, classes=classes, training=training)
    tiles, _ = calibration_tiles(corpus, float("inf"))
    write_model(options.output, *finish(*networks, card, corpus, recipe, tiles))


if __name__ == "__main__":
    main()
