"""Make the bundled model from an earlier one: on a GPU, a large teacher is trained and teaches it.

Needs timm. Each network has a checkpoint in the work folder, and goes on from it.
"""

import argparse
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load
from teaching import BACKBONE, Pupil, Teacher

import skysift
from skysift.api.data import dataset_at
from skysift.formats.images import images_in
from skysift.formats.labels.dataset import LabelledImage
from skysift.models.file import ModelFile, weights_name, write_model
from skysift.networks.building import networks_of
from skysift.training.checkpoint import Checkpoint
from skysift.training.corpus import Corpus, gather_corpus
from skysift.training.describing import card_of
from skysift.training.feeding import usable_forks
from skysift.training.finishing import calibration_tiles, finish
from skysift.training.fitting import fit
from skysift.training.recipe import recipe_for
from skysift.training.sites import SiteReader

# A long run learns the few objects of a rare class by heart, so it looks more at other ground.
LONG_RUN = {"favour": 0.25, "anywhere_share": 0.12}


def corpus_at(data: Path) -> Corpus:
    empty = [*map(LabelledImage, images_in(data / "empty"))]
    return gather_corpus(dataset_at(data, "train"), empty)


@dataclass
class School:
    corpus: Corpus
    start: ModelFile
    work: Path
    device: str = "cuda"
    forks: int = usable_forks()

    def __post_init__(self) -> None:
        self.recipe = recipe_for(self.corpus, "adfcn", "default")
        self.of_labels = partial(self.recipe.detector_loss, crowding=0.3)
        self.reader = SiteReader(2**34)
        self.detector, self.screener = networks_of(self.start.card)
        for name in ("detector", "screener"):
            getattr(self, name).load_state_dict(load(self.start.part(weights_name(name))))

    def checkpoint(self, name: str) -> Checkpoint:
        return Checkpoint.resume(self.work / f"{name}.checkpoint", self.corpus.fingerprint)

    def train_teacher(self, minutes: float, canvases: int = 32) -> None:
        teacher = Teacher(len(self.corpus.classes), pretrained=True)
        teacher.backbone.compile()
        how = replace(self.recipe.detector_sampling, canvases=canvases, **LONG_RUN)
        self._fit("teacher", teacher, how, self.of_labels, minutes)

    def train_detector(self, minutes: float, canvases: int = 64) -> None:
        teacher = Teacher(len(self.corpus.classes), pretrained=False)
        teacher.load_state_dict(self.checkpoint("teacher").under("teacher"))
        teacher.to(self.device, memory_format=torch.channels_last).backbone.compile()
        pupil, of_labels = Pupil(self.detector, teacher), self.of_labels

        def loss(outputs, batch):
            weights = of_labels.keywords["class_weights"]
            return 0.7 * of_labels(outputs, batch) + pupil.imitation_loss(outputs, weights)

        how = replace(self.recipe.detector_sampling, canvases=canvases, **LONG_RUN)
        self._fit("detector", pupil, how, loss, minutes)

    def train_screener(self, minutes: float, canvases: int = 32) -> None:
        how = replace(self.recipe.screener_sampling, canvases=canvases)
        self._fit("screener", self.screener, how, self.recipe.screener_loss, minutes)

    def write(self, output: Path) -> None:
        saved = {name: self.checkpoint(name) for name in ("teacher", "detector", "screener")}
        self.detector.load_state_dict(saved["detector"].under("detector.detector"))
        self.screener.load_state_dict(saved["screener"].under("screener"))
        training = self.start.card.training | {"start": self.start.path.name}
        for name, checkpoint in saved.items():
            stage = checkpoint.stages[name]
            training[name] = {"steps": stage.steps, "minutes": round(stage.seconds / 60, 1)}
        training["teacher"]["backbone"] = f"timm/{BACKBONE}"
        card = card_of(self.corpus, self.recipe.design)
        card = replace(card, terms=self.start.card.terms, training=training)
        networks = self.detector.eval(), self.screener.eval()
        tiles, _ = calibration_tiles(self.corpus, float("inf"))
        write_model(output, *finish(*networks, card, self.corpus, self.recipe, tiles))

    def _fit(self, name, network, how, loss, minutes) -> None:
        def report(stage, value):
            if stage.steps % 200 == 0:
                print(f"{name}: step {stage.steps}, {stage.progress:.0%}, loss {value:.3f}")

        self.reader.hold(self.corpus.learnt)
        torch.backends.cudnn.benchmark = True
        batches = self.corpus.sampler(self.corpus.learnt, self.reader, how).batch
        options = {"device": torch.device(self.device), "forks": self.forks}
        schedule = (60 * minutes, self.checkpoint(name), report)
        fit(name, network, batches, loss, *schedule, **options, slower={"backbone": 0.06})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="what bundled_data.py laid out")
    parser.add_argument("start", type=Path, help="a model of the same classes")
    parser.add_argument("work", type=Path, help="a folder for the checkpoints")
    parser.add_argument("output", type=Path)
    for name, minutes in (("teacher", 5), ("detector", 15), ("screener", 5)):
        parser.add_argument(f"--{name}-minutes", type=float, default=minutes)
    options = parser.parse_args()
    options.work.mkdir(exist_ok=True)
    school = School(corpus_at(options.data), skysift.load(options.start).file, options.work)
    school.train_teacher(options.teacher_minutes)
    school.train_detector(options.detector_minutes)
    school.train_screener(options.screener_minutes)
    school.write(options.output)


if __name__ == "__main__":
    main()
