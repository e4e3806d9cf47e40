"""`skysift train`."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

from click import Choice, command, option

import skysift
from skysift.cli import options
from skysift.cli.info import print_card
from skysift.cli.terminal import bars, remark
from skysift.models.design import Detector, RecipeName

_LOG_EVERY_S = 30


@command()
@options.data
@options.path("-o", "--output", required=True, metavar="FILE.skysift", help="The model file.")
@options.labels
@options.label_field
@options.labelled_area
@options.path("--val", metavar="DATA", help="Score the finished model on these, for its card.")
@options.path(
    "--background", metavar="FOLDER", help="More images, with none of the objects on them."
)
@option("--from", "start", metavar="default|FILE", help="Start from a model, not from ImageNet.")
@option("--minutes", default=30.0, metavar="N", help="The time for the whole command. Default: 30.")
@option(
    "--detector",
    type=Choice(get_args(Detector)),
    help="The kind of detector: that of --from, or else adfcn.",
)
@option(
    "--recipe",
    type=Choice(get_args(RecipeName)),
    default="default",
    help="The losses and schedule: ours, or the cascade paper's.",
)
@option(
    "--device", default="cpu", metavar="D", help="One of PyTorch's, such as cuda. Default: cpu."
)
@option("--terms", default="", help="The data's credit and terms of use, for the card.")
@options.overwrite
def train(output: Path, **given: Any) -> None:
    """Train a model. If it is interrupted, the same command goes on from its checkpoint.

    DATA is a folder of labelled images, or rasters with --labels.
    """
    with _progress() as show:
        model = skysift.train(**given, output=output, progress=show, remark=remark)
    print_card(model.card)
    print(f"The model is in {output}")


@contextmanager
def _progress() -> Iterator[Callable[[str, float, float], None]]:
    """A bar for each network on a terminal; elsewhere a line now and then."""
    tasks: dict[str, int] = {}
    losses: list[float] = []
    logged = time.monotonic()

    def show(network: str, done: float, loss: float) -> None:
        nonlocal logged
        losses.append(loss)
        text = f"{network}, loss {sum(losses) / len(losses):.3f}"
        if network not in tasks:
            tasks[network] = display.add_task(text, total=1, completed=done)
        display.update(tasks[network], description=text, completed=done)
        if done == 1 or time.monotonic() - logged > _LOG_EVERY_S:
            if not sys.stderr.isatty():
                print(f"{done:4.0%} {text}", file=sys.stderr, flush=True)
            logged = time.monotonic()
            losses.clear()

    with bars() as display:
        yield show
