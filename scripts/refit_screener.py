"""Train a model's screener further, leave its detector as it is, and calibrate both anew."""

import argparse
from dataclasses import replace
from pathlib import Path

import skysift
from skysift.api.data import dataset_at
from skysift.formats.images import images_in
from skysift.formats.labels.dataset import LabelledImage
from skysift.models.file import ModelFile, rewrite_card
from skysift.training.run import Plan, run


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
    made = ModelFile(options.output)
    training = start.card.training | {"screener": made.card.training["screener"]}
    rewrite_card(made, replace(made.card, training=training))


if __name__ == "__main__":
    main()
