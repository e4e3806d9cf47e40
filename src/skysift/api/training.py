"""`skysift.train`."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from skysift.api.data import PathLike, dataset_at
from skysift.api.evaluation import score_model
from skysift.api.model import Model, load
from skysift.errors import LabelError, LabelWarning, OptionError, TrainingError
from skysift.files import check_writable
from skysift.formats.images import images_in
from skysift.formats.labels.dataset import LabelledImage
from skysift.models.design import Detector, RecipeName
from skysift.models.file import rewrite_card

Progress = Callable[[str, float, float], None]
"""Told after each step: the network's name, the share of its schedule done, and the loss."""

_NEEDED = ("torch", "safetensors", "onnx", "onnxruntime", "huggingface_hub", "psutil")


def train(
    data: PathLike,
    output: PathLike,
    *,
    labels: PathLike | None = None,
    label_field: str | None = None,
    area: PathLike | None = None,
    val: PathLike | None = None,
    background: PathLike | None = None,
    start: Model | PathLike | None = None,
    minutes: float = 30,
    detector: Detector | None = None,
    recipe: RecipeName = "default",
    device: str = "cpu",
    terms: str = "",
    overwrite: bool = False,
    progress: Progress | None = None,
    remark: Callable[[str], None] | None = None,
) -> Model:
    """Train a model, write it to `output` and return it. An interrupted call goes on when repeated.

    The options are those of `skysift train`; `start` is its `--from`. What was left out of the
    data is told to `remark`, or else given as a `LabelWarning`. `remark` hears DFS's priors too.
    """
    if not all(map(find_spec, _NEEDED)):
        raise TrainingError('training needs PyTorch; in a skysift checkout, pip install ".[train]"')
    if not 0 < minutes < math.inf:
        raise OptionError(f"--minutes must be above 0, not {minutes}")
    origin = None if start is None else load(start).file
    detector = detector or (origin.card.networks.detector if origin else "adfcn")
    for option, value, kind in (("detector", detector, Detector), ("recipe", recipe, RecipeName)):
        if value not in get_args(kind):
            raise OptionError(f"--{option} is one of {', '.join(get_args(kind))}, not {value!r}")
    if recipe == "paper" and detector != "adfcn":
        raise OptionError(f"--recipe paper is the cascade's; {detector} has only one recipe")
    output, data = Path(output), Path(data)
    check_writable(output, overwrite=overwrite)
    dataset = dataset_at(data, "train", labels, label_field, area)
    validation = None if val is None else dataset_at(val, "val", label_field=label_field)
    empty = [] if background is None else images_in(Path(background))
    if background is not None and not empty:
        raise LabelError(f"{background} holds no images")
    for note in (*dataset.notes, *(validation.notes if validation else ())):
        (remark or partial(warnings.warn, category=LabelWarning, stacklevel=2))(note)

    from skysift.training.run import Plan, run

    name, images = data.resolve().name, [*map(LabelledImage, empty)]
    plan = Plan(dataset, name, images, origin, minutes, terms, output, detector, recipe, device)
    run(
        plan,
        lambda network, stage, loss: progress(network, stage.progress, loss) if progress else None,
        remark or (lambda _: None),
    )
    if validation is not None:
        model = load(output)
        protocol = next(iter(model.card.scores.values()))["protocol"]
        scores = model.card.scores | {"val": score_model(validation, model, protocol).summary()}
        rewrite_card(model.file, replace(model.card, scores=scores))
    plan.checkpoint.unlink()
    return load(output)
