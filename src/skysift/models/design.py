"""Which networks a model has, and how its detector is shown the ground."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

Detector = Literal["adfcn", "dfs", "yolov2"]
RecipeName = Literal["default", "paper"]
Windows = Literal["regions", "sliding", "whole"]
"""What the screen marks, packed together; a grid of squares; or the scene shrunk to one square."""

SQUARE = 416
"""The side of those squares."""


@dataclass(frozen=True)
class Design:
    """The card's `networks`: enough to build both again, and to read their outputs."""

    detector: Detector = "adfcn"
    screener: Literal["sosa", "sosa-slim"] = "sosa"
    encoder: str = "mobilenetv4_conv_small"
    windows: Windows = "regions"
    priors: Sequence[Sequence[float]] = ()
    """The width and height of each prior box, smallest first. AD-FCN has none."""
    leaky: bool = False
    one_saliency: bool = False
    """Whether all classes share a saliency channel."""
    attention: bool = True
    convlstm: bool = True
    screen_shrink: int = 3
    """How many times smaller the screener sees the scene: the paper's 3, or 2."""

    def __post_init__(self) -> None:
        if self.detector not in get_args(Detector) or self.windows not in get_args(Windows):
            raise ValueError(f"detector {self.detector!r} with windows {self.windows!r}")
        if self.screen_shrink not in (2, 3):
            raise ValueError(f"a screener at 1/{self.screen_shrink}")
