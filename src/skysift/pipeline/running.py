"""Running the unfinished blocks of many searches on one executor, of any kind."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby, islice, zip_longest

from skysift.errors import RasterError
from skysift.pipeline.blocks import Outcome, search_block
from skysift.pipeline.journal import Outcomes
from skysift.pipeline.search import Block, Search
from skysift.scenes.gdal import set_up
from skysift.threads import in_order

Searcher = Callable[[Block], Outcome]

SMALL_PIXELS = 1024**2
_MOST_IN_A_BATCH = 8
_MOST_DECODED_AT_ONCE = 4


@dataclass(frozen=True)
class Crew:
    """Where blocks run."""

    executor: Executor
    threads: int
    most_tasks: int
    """That may be under way, or finished and not yet in the journal."""


@dataclass(eq=False)
class Progressing:
    """A search on its way into the journal. Its `searcher` runs where the crew is."""

    search: Search
    outcomes: Outcomes
    searcher: Searcher | None = None
    """By default, the search itself, in this process."""
    error: RasterError | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        blocks, finished = list(self.search.blocks()), set(self.outcomes)
        self.share = 1 / len(blocks)
        self.found_finished = len(finished)
        self.left = [block for block in blocks if block not in finished]
        self._unsearched = len(self.left)

    def search_here(self, block: Block) -> Outcome:
        """The last block lets the pixels go, so that finished scenes wait in little memory."""
        outcome = search_block(self.search, block)
        with self._lock:
            self._unsearched -= 1
            if not self._unsearched:
                self.close()
        return outcome

    def close(self) -> None:
        self.search.scene.__exit__()
        self.search.marks.close()


Task = list[tuple[Progressing, Block]]


def run_searches(
    searches: Iterable[Progressing], count: int, crew: Crew, advance: Callable[[float], None]
) -> Generator[Progressing]:
    """Yield each of `count` searches, in order, once it is wholly in the journal or has failed.

    `advance` is told each share of a search that is done.
    """
    begun: deque[Progressing] = deque()
    sent: deque[tuple[Task, int]] = deque()

    def tasks() -> Iterator[list[tuple[Searcher, Block]]]:
        for group, together in _groups(searches, count, crew.threads):
            begun.extend(group)
            advance(sum(one.found_finished * one.share for one in group))
            for task, is_last in _tasks(group, together=together):
                sent.append((task, len(group) * is_last))
                yield [(one.searcher or one.search_here, block) for one, block in task]

    try:
        with closing(in_order(crew.executor, search_blocks, tasks(), crew.most_tasks)) as answers:
            for outcomes in answers:
                task, finished = sent.popleft()
                for (one, _), outcome in zip(task, outcomes, strict=True):
                    if isinstance(outcome, RasterError):
                        one.error = one.error or outcome
                    elif one.error is None:
                        one.outcomes.add(outcome)
                    advance(one.share)
                for _ in range(finished):
                    begun[0].close()
                    yield begun.popleft()
    finally:
        for one in begun:
            one.close()


@set_up()
def search_blocks(task: Sequence[tuple[Searcher, Block]]) -> list[Outcome | RasterError]:
    """An input that cannot be read fails alone, so its error is an answer like any other."""
    answers: list[Outcome | RasterError] = []
    for searcher, block in task:
        try:
            answers.append(searcher(block))
        except RasterError as error:
            answers.append(RasterError(str(error)))  # Its cause may quote a signed URL.
    return answers


def _groups(
    searches: Iterable[Progressing], count: int, threads: int
) -> Iterator[tuple[list[Progressing], bool]]:
    """Runs of searches that take turns block by block, and whether they make one task.

    Small images go in batches, level by level: the runtime sets itself up anew whenever the shape
    of its input changes. Each is still an inference of its own, so it never sees its neighbours.
    Files that only one thread can decode go a few at a time, so that the others have work.
    """
    batch = min(max(count // (2 * threads), 1), _MOST_IN_A_BATCH)

    def kind(one: Progressing) -> tuple[int, bool]:
        scene = one.search.scene
        if batch > 1 and scene.extent().area <= SMALL_PIXELS:
            return batch, True
        return min(threads, _MOST_DECODED_AT_ONCE) if scene.raster.sequential else 1, False

    for (size, together), alike in groupby(searches, kind):
        while group := list(islice(alike, size)):
            yield group, together


def _tasks(group: Sequence[Progressing], *, together: bool) -> Iterator[tuple[Task, bool]]:
    """The group's tasks, of which there is at least one, and whether each is the last."""
    task: Task = []
    for turn in zip_longest(*(one.left for one in group)):
        for one, block in zip(group, turn, strict=True):
            if block is not None and one.error is None:
                if task and not together:
                    yield task, False
                    task = []
                task.append((one, block))
    yield task, True
