"""Who searches a job's blocks: by default, threads of this process."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import shapely

from skysift.api.model import Model
from skysift.api.settings import Settings
from skysift.models.networks import BLOCK
from skysift.models.runtime import MOST_STREAMS
from skysift.pipeline.journal import Outcomes
from skysift.pipeline.running import Crew, Progressing
from skysift.scenes.prepare import Described


class Team(NamedTuple):
    crew: Crew
    begin: Callable[[Described, shapely.Geometry | None, Outcomes], Progressing]
    """Sets up the search of an input, and of its area in its own pixels, for this crew."""


@contextmanager
def threads_for(
    inputs: Sequence[Described], model: Model, settings: Settings, cores: int
) -> Iterator[Team]:
    first = inputs[0].raster
    alone = len(inputs) == 1 and max(first.width, first.height) <= BLOCK
    networks = model.networks(cores, one_block=alone)

    def begin(
        described: Described, area_px: shapely.Geometry | None, done: Outcomes
    ) -> Progressing:
        return Progressing(settings.search(described, area_px, model.card, networks), done)

    # Two threads more than the cores, so that a wait for pixels leaves none of them idle.
    threads = min(cores, 2 * MOST_STREAMS) + 2
    with ThreadPoolExecutor(threads) as pool:
        yield Team(Crew(pool, threads, most_tasks=max(2 * threads, 12)), begin)
