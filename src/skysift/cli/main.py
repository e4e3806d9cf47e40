"""The program: its commands, and its one way of failing."""

import sys
from typing import Annotated

import typer

import skysift
from skysift.cli import convert, demo, detect, evaluate, info, screen, train
from skysift.cli.terminal import complain

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    detect.detect,
    screen.screen,
    train.train,
    evaluate.evaluate,
    convert.convert,
    info.info,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Find, count and measure objects in aerial and satellite scenes of any size."""
    if version:
        print(f"skysift {skysift.__version__}")
        raise typer.Exit


def main() -> None:
    try:
        app(prog_name="skysift")
    except (skysift.SkysiftError, OSError) as error:
        complain(str(error))
        sys.exit(1)
