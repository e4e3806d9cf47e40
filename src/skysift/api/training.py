"""`skysift.train`."""

import math
import os
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from skysift.api.evaluation import score_model
from skysift.api.model import Model, ModelPath, load
from skysift.errors import LabelError, OptionError, TrainingError
from skysift.files import check_writable
from skysift.formats.datasets import read_dataset
from skysift.formats.labels import LabelledImage, images_in
from skysift.models.file import rewrite_card

Progress = Callable[[str, float, float], None]
"""Told after each step: the network's name, the share of its schedule done, and the loss."""

_NEEDED = ("torch", "safetensors", "onnx", "onnxruntime", "huggingface_hub", "psutil")


def train(
    data: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    val: str | os.PathLike[str] | None = None,
    background: str | os.PathLike[str] | None = None,
    start: Model | ModelPath | None = None,
    minutes: float = 30,
    terms: str = "",
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Model:
    """Train a model, write it to `output` and return it. An interrupted call goes on when repeated.

    The options are those of `skysift train`; `start` is its `--from`.
    """
    if not all(map(find_spec, _NEEDED)):
        raise TrainingError('training needs PyTorch; in a skysift checkout, pip install ".[train]"')
    if not 0 < minutes < math.inf:
        raise OptionError(f"--minutes must be above 0, not {minutes}")
    output, data = Path(output), Path(data)
    check_writable(output, overwrite=overwrite)
    dataset = read_dataset(data, "train")
    validation = None if val is None else read_dataset(Path(val), "val")
    empty = [] if background is None else images_in(Path(background))
    if background is not None and not empty:
        raise LabelError(f"{background} holds no images")
    origin = None if start is None else load(start).file

    from skysift.training.run import Plan, run

    plan = Plan(
        dataset, data.resolve().name, [*map(LabelledImage, empty)], origin, minutes, terms, output
    )
    run(plan, lambda name, stage, loss: progress(name, stage.progress, loss) if progress else None)
    if validation is not None:
        model = load(output)
        protocol = next(iter(model.card.scores.values()))["protocol"]
        scores = model.card.scores | {"val": score_model(validation, model, protocol).summary()}
        rewrite_card(model.file, replace(model.card, scores=scores))
    plan.checkpoint.unlink()
    return load(output)
