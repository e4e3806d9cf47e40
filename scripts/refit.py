"""Train a model's networks further on the data that it knows, and calibrate it again.

Each goes on from the checkpoint beside the output. One that is given no minutes keeps its weights.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from mistakes import Reviser, mistakes_of
from safetensors.torch import load
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn

import skysift
from skysift.api.data import dataset_at
from skysift.formats.images import images_in
from skysift.formats.labels.dataset import LabelledImage
from skysift.models.file import weights_name, write_model
from skysift.networks.building import networks_of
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


def gentle_pace(stage: Stage, seconds: float) -> float:
    return 0.55 * pace_at(stage, seconds)


def settle_halfway(network: nn.Module, begun: dict[str, Tensor], sampler: Sampler) -> None:
    """Two fits err differently on the rare classes, and their mean errs less than either."""
    for name, weight in network.named_parameters():
        weight.data.lerp_(begun[name].float(), 0.5)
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
            gentle_pace,
        ),
        "screener": (recipe.screener_sampling, recipe.screener_loss, pace_at),
    }
    networks, training = networks_of(start.card), dict(start.card.training)
    for network, (name, (how, loss, pace)) in zip(networks, lessons.items(), strict=True):
        begun = load(start.part(weights_name(name)))
        network.eval().load_state_dict(begun)
        if seconds := 60 * getattr(options, f"{name}_minutes"):
            schedule = (loss, seconds, checkpoint, report, pace)
            if name == "detector":  # What looks false in a partly model-labelled image may not be.
                mistakes = mistakes_of(model, corpus, unless_named="nwpu-")
                print(f"{len(mistakes.odds)} mistakes to revise", flush=True)
                sampler = Reviser(corpus, reader, how, mistakes)
                fit(name, network, sampler.batch, *schedule)
                settle_halfway(network, begun, sampler)
            else:
                fit(name, network, corpus.sampler(corpus.learnt, reader, how).batch, *schedule)
            stage = checkpoint.stages[name]
            training[name] = {"steps": stage.steps, "minutes": round(stage.seconds / 60, 1)}
    card = replace(start.card, training=training)
    tiles, _ = calibration_tiles(corpus, float("inf"))
    write_model(options.output, *finish(*networks, card, corpus, recipe, tiles))


if __name__ == "__main__":
    main()
