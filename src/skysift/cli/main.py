"""The program: its commands, and its one way of failing."""

import sys
from typing import Any

import click

import skysift
from skysift.cli import convert, demo, detect, evaluate, info, screen, train
from skysift.cli.terminal import complain

_INTERRUPTED = 130


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(_INTERRUPTED)


@click.group(
    cls=_Program,
    commands=[
        demo.demo,
        detect.detect,
        screen.screen,
        train.train,
        evaluate.evaluate,
        convert.convert,
        info.info,
    ],
)
@click.version_option(skysift.__version__, message="skysift %(version)s")
def _program() -> None:
    """Find, count and measure objects in aerial and satellite scenes of any size."""


def main() -> None:
    try:
        _program(prog_name="skysift")
    except (skysift.SkysiftError, OSError) as error:
        complain(str(error))
        sys.exit(1)
