"""What the pipeline asks of a model's networks, however they are run."""

from collections.abc import Sequence
from typing import Literal, Protocol

from skysift.arrays import Floats, Pixels
from skysift.geometry.candidates import Candidates
from skysift.geometry.windows import Window

SALIENCY_STRIDE = 8
SIZE_STEP = 32
"""The networks take images whose sides are multiples of this."""

BLOCK = 1536
MARGIN = 64
"""The context that a block reads on each side."""
SCREEN_MARGIN = 16
"""The same for the screener, in its own pixels."""
FULL_SIDE = BLOCK + 2 * MARGIN
PAGE = 512
"""The side of the images onto which regions are packed."""
CHIP = 192
"""The side of the image on which one candidate is rechecked, and of a page at level 1."""

Shape = tuple[int, int]
"""An image's height and width."""


class Networks(Protocol):
    """Several threads call these at once."""

    def detect(
        self, pixels: Pixels, thresholds: Floats, pages: Sequence[Window] = ()
    ) -> tuple[Candidates, Floats]:
        """Candidates that reach their class's threshold, and the (N, 2) cells that emitted them.

        `pages` are parts of the image that hold all of its regions, and may be run apart.
        """

    def prepare(
        self, network: Literal["detector", "screener"], shape: Shape | None = None
    ) -> object:
        """Make a network ready for images of a shape, or of any. So does using it, later."""

    def screen(self, pixels: Pixels, classes: Sequence[int]) -> Floats:
        """(H / 8, W / 8, classes) saliency of those classes, from 0 to 1."""
