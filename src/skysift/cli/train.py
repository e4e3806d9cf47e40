"""`skysift train`."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option

import skysift
from skysift.cli.info import print_card
from skysift.cli.options import Data, LabelField, LabelledArea, Labels, Overwrite
from skysift.cli.terminal import bars, remark
from skysift.models.design import Detector, RecipeName

_LOG_EVERY_S = 30


def train(
    data: Data,
    output: Annotated[
        Path, Option("-o", "--output", metavar="FILE.skysift", help="The model file.")
    ],
    labels: Labels = None,
    label_field: LabelField = None,
    area: LabelledArea = None,
    val: Annotated[
        Path | None, Option(metavar="DATA", help="Score the finished model on these, for its card.")
    ] = None,
    background: Annotated[
        Path | None, Option(metavar="FOLDER", help="More images, with none of the objects on them.")
    ] = None,
    start: Annotated[
        str | None,
        Option("--from", metavar="default|FILE", help="Start from a model, not from ImageNet."),
    ] = None,
    minutes: Annotated[float, Option(metavar="N", help="The time for the whole command.")] = 30,
    detector: Annotated[
        Detector | None, Option(help="The kind of detector: that of --from, or else adfcn.")
    ] = None,
    recipe: Annotated[
        RecipeName, Option(help="The losses and schedule: ours, or the cascade paper's.")
    ] = "default",
    device: Annotated[str, Option(metavar="D", help="A PyTorch device, such as cuda.")] = "cpu",
    terms: Annotated[
        str, Option(metavar="TEXT", help="The data's credit and terms of use, for the card.")
    ] = "",
    overwrite: Overwrite = False,
) -> None:
    """Train a model. If it is interrupted, the same command goes on from its checkpoint."""
    with _progress() as show:
        model = skysift.train(
            data,
            output,
            labels=labels,
            label_field=label_field,
            area=area,
            val=val,
            background=background,
            start=start,
            minutes=minutes,
            detector=detector,
            recipe=recipe,
            device=device,
            terms=terms,
            overwrite=overwrite,
            progress=show,
            remark=remark,
        )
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
