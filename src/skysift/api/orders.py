"""Searches as another process is told them. It reads the pixels, and returns only candidates."""

import pickle
import threading
import uuid
import weakref
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import cast

import shapely

from skysift.api.model import Model
from skysift.api.settings import Settings
from skysift.errors import OptionError
from skysift.models.card import Card
from skysift.models.networks import Networks
from skysift.pipeline.blocks import Outcome, search_block
from skysift.pipeline.journal import Outcomes
from skysift.pipeline.running import Progressing
from skysift.pipeline.search import Block, Search
from skysift.scenes.prepare import Described
from skysift.scenes.versions import forget_remote_files

_SCENES_KEPT_OPEN = 8
_SENT = ("scene", "classes", "thresholds", "screen", "gsd_m", "area")


@dataclass(frozen=True)
class Orders:
    """Makes the orders of one run."""

    desk: Callable[[], Desk]
    """Called in the other process."""
    card: Card
    settings: Settings
    run: str = field(default_factory=lambda: uuid.uuid4().hex)

    def begin(
        self, described: Described, area_px: shapely.Geometry | None, done: Outcomes
    ) -> Progressing:
        described.raster.close()
        if described.path is None or described.path.startswith("/vsimem/"):
            raise OptionError(f"workers cannot read {described.name}; give them a path or a URL")
        search = self.settings.search(described, area_px, self.card, cast(Networks, None))
        parts = {name: getattr(search, name) for name in _SENT}
        return Progressing(
            search, done, _Order(self.desk, self.run, uuid.uuid4().hex, pickle.dumps(parts))
        )


@dataclass(frozen=True)
class _Order:
    """One input's search. Logs show no path, as it may be signed."""

    desk: Callable[[], Desk]
    run: str
    token: str
    search: bytes = field(repr=False)
    """Its `_SENT` fields, which only the first of its blocks in a process unpickles."""

    def __call__(self, block: Block) -> Outcome:
        return search_block(self.desk().search(self), block)


class Desk:
    """Where a process of so many threads takes orders. The first one loads the model."""

    def __init__(self, load: Callable[[], Model], threads: int) -> None:
        self._load, self._threads = load, threads
        self._lock = threading.Lock()
        self._model: Model | None = None
        self._searches: OrderedDict[tuple[str, str], Search] = OrderedDict()
        self._runs: set[str] = set()

    def search(self, order: _Order) -> Search:
        """The last few stay open, since their next blocks share pixels and the stretch."""
        key = order.run, order.token
        with self._lock:
            if order.run not in self._runs:
                self._runs.add(order.run)
                forget_remote_files()
            if key not in self._searches:
                self._searches[key] = self._opened(order)
                while len(self._searches) > 1 and self._too_many():
                    self._searches.popitem(last=False)
            self._searches.move_to_end(key)
            return self._searches[key]

    def end(self, run: str) -> None:
        with self._lock:
            self._searches = OrderedDict(i for i in self._searches.items() if i[0][0] != run)

    def _too_many(self) -> bool:
        """A large scene fills its cache, so it counts as half of all that may be open."""
        scenes = [search.scene for search in self._searches.values()]
        large = sum(scene.width * scene.height > 2**22 for scene in scenes)
        return large > 2 or len(scenes) > _SCENES_KEPT_OPEN * self._threads

    def _opened(self, order: _Order) -> Search:
        model = self._model = self._model or self._load()
        networks = model.networks(self._threads)
        search = Search(card=model.card, networks=networks, **pickle.loads(order.search))
        # Closed once no thread is in it any more.
        weakref.finalize(search, search.scene.__exit__)
        return search
