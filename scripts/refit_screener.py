"""Train a model's screener further, and leave its detector as it is."""

import argparse
from dataclasses import replace
from pathlib import Path

import skysift
from skysift.api.data import dataset_at
from skysift.formats.images import images_in
from skysift.formats.labels.dataset import LabelledImage
from skysift.models.file import ModelFile, write_model
from skysift.training.run import Plan, run


def keep_detector(start: ModelFile, made: ModelFile) -> None:
    """Quantising it again would round it otherwise, and so change its answers."""
    parts = {name: (made if "screener" in name else start).part(name) for name in made.parts}
    classes = [
        replace(old, screen_threshold=new.screen_threshold)
        for old, new in zip(start.card.classes, made.card.classes, strict=True)
    ]
    training = start.card.training | {"screener": made.card.training["screener"]}
    card = replace(start.card, classes=classes, networks=made.card.networks, training=training)
    write_model(made.path, card, parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="what bundled_data.py laid out")
    parser.add_argument("start", type=Path, help="a model that was trained on it")
    parser.add_argument("output", type=Path)
    parser.add_argument("--minutes", type=float, default=60)
    options = parser.parse_args()
    start, dataset = skysift.load(options.start).file, dataset_at(options.data, "train")
    empty = [*map(LabelledImage, images_in(options.data / "empty"))]
    name, minutes = start.card.training["data"], options.minutes
    plan = Plan(dataset, name, empty, start, minutes, "", options.output, detector_share=0)
    run(plan, lambda *_: None, print)
    keep_detector(start, ModelFile(options.output))


if __name__ == "__main__":
    main()
