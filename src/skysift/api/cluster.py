"""Searching blocks on Dask's workers. They read the pixels, and return only candidates."""

import logging
import os
import tempfile
import threading
import uuid
import weakref
from collections import OrderedDict
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import shapely

import skysift
from skysift.api.model import Model
from skysift.api.remote import Remote
from skysift.api.settings import Settings
from skysift.api.team import Team
from skysift.errors import ClusterError, OptionError, RasterError
from skysift.models.file import ModelFile, write_model
from skysift.models.networks import Networks
from skysift.pipeline.blocks import Outcome, search_block
from skysift.pipeline.journal import Outcomes
from skysift.pipeline.running import Crew, Progressing
from skysift.pipeline.search import Block, Search
from skysift.scenes.gdal import public_name
from skysift.scenes.prepare import Described, describe
from skysift.scenes.versions import forget_remote_files

try:
    import distributed
    from distributed.client import ClosedClientError
    from distributed.comm.core import CommClosedError
except ImportError as error:
    raise ClusterError("a cluster needs Dask; install skysift with its `cluster` extra") from error

_LEAST_TASKS = 64  # Enough for a cluster that is still growing.
_SCENES_KEPT_OPEN = 8
_TIDY_S = 5  # A worker that no longer answers must not hold the result up.


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client for the command line, which reports failures in one line of its own."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise ClusterError(
            f"cannot reach a scheduler at {public_name(address)}: {reason}"
        ) from error
    with client:
        yield client


@contextmanager
def cluster_for(model: Model, settings: Settings, client: Any) -> Iterator[Team]:
    plugin, run = _Model(model), uuid.uuid4().hex

    def begin(
        described: Described, area_px: shapely.Geometry | None, done: Outcomes
    ) -> Progressing:
        described.raster.close()
        if (path := described.path) is None or path.startswith("/vsimem/"):
            raise OptionError(f"workers cannot read {described.name}; give them a path or a URL")
        path = os.path.abspath(path) if os.path.exists(path) else path
        size = described.raster.width, described.raster.height
        order = _Order(plugin.name, run, uuid.uuid4().hex, size, path, settings, area_px)
        search = settings.search(described, area_px, model.card, cast(Networks, None))
        return Progressing(search, done, order)

    try:
        client.register_plugin(plugin)
        threads = max(sum(client.nthreads().values()), 1)
        yield Team(Crew(Remote(client), threads, max(4 * threads, _LEAST_TASKS)), begin)
    except distributed.KilledWorker as error:
        raise ClusterError("workers keep dying on one block; give them more memory") from error
    except (CancelledError, CommClosedError, ClosedClientError, ConnectionError) as error:
        raise ClusterError("the scheduler was lost, or it cancelled the search") from error
    finally:
        if client.status == "running":
            with suppress(OSError):
                client.run(_end_run, plugin.name, run, on_error="ignore", callback_timeout=_TIDY_S)


@dataclass(frozen=True)
class _Order:
    """One input's search, as a worker is told it. Dask's logs show no path, as it may be signed."""

    plugin: str
    run: str
    token: str
    size: tuple[int, int]
    path: str = field(repr=False)
    settings: Settings = field(repr=False)
    area_px: shapely.Geometry | None = field(repr=False)

    def __call__(self, block: Block) -> Outcome:
        plugin = cast(_Model, distributed.get_worker().plugins[self.plugin])
        return search_block(plugin.search(self), block)


class _Model(distributed.WorkerPlugin):
    """The scheduler gives this once to each worker, to those that join later too."""

    idempotent = True

    def __init__(self, model: Model) -> None:
        self.name = "-".join(("skysift", skysift.__version__, *model.identity))
        self._version, self._card = skysift.__version__, model.card
        self._parts = {name: model.file.part(name) for name in model.file.parts}
        self._precision, self._device = model.precision, model.device

    def setup(self, worker: distributed.Worker) -> None:
        self._threads = worker.state.nthreads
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
            self._searches.move_to_end(key)
            while len(self._searches) > 1 and self._too_many():
                self._searches.popitem(last=False)
            return self._searches[key]

    def end(self, run: str) -> None:
        with self._lock:
            self._searches = OrderedDict(i for i in self._searches.items() if i[0][0] != run)

    def _too_many(self) -> bool:
        """A large scene fills its cache, so it counts as half of all that may be open."""
        large = sum(search.scene.extent().area > 2**22 for search in self._searches.values())
        return large > 2 or len(self._searches) > _SCENES_KEPT_OPEN * self._threads

    def _opened(self, order: _Order) -> Search:
        model = self._model = self._model or self._loaded()
        networks = model.networks(self._threads)
        described = describe(order.path, order.settings.reading)
        described.raster.close()
        if (described.raster.width, described.raster.height) != order.size:
            raise RasterError(f"{described.name} is another image on a worker than it is here")
        search = order.settings.search(described, order.area_px, self._card, networks)
        # Closed once no thread is in it any more.
        weakref.finalize(search, search.scene.__exit__)
        return search

    def _loaded(self) -> Model:
        if self._version != skysift.__version__:
            raise ClusterError(f"a worker has skysift {skysift.__version__}, not {self._version}")
        with tempfile.TemporaryDirectory(prefix="skysift-") as folder:
            write_model(path := Path(folder, "model.skysift"), self._card, self._parts)
            return Model(ModelFile(path), self._precision, self._device)


def _end_run(plugin: str, run: str, dask_worker: distributed.Worker) -> None:
    cast(_Model, dask_worker.plugins[plugin]).end(run)
