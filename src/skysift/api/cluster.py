"""Searching blocks on Dask's workers."""

import logging
import tempfile
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

import skysift
from skysift.api.model import Model
from skysift.api.orders import Desk, Orders
from skysift.api.remote import Remote
from skysift.api.settings import Settings
from skysift.api.team import Team
from skysift.errors import ClusterError
from skysift.models.file import ModelFile, write_model
from skysift.pipeline.running import Crew
from skysift.scenes.gdal import public_name

try:
    import distributed
    from distributed.client import ClosedClientError
    from distributed.comm.core import CommClosedError
except ImportError as error:
    raise ClusterError("a cluster needs Dask; install skysift with its `cluster` extra") from error

_LEAST_TASKS = 64  # Enough for a cluster that is still growing.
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
    plugin = _Model(model)
    orders = Orders(partial(_desk, plugin.name), model.card, settings)
    try:
        client.register_plugin(plugin)
        threads = max(sum(client.nthreads().values()), 1)
        yield Team(Crew(Remote(client), threads, max(4 * threads, _LEAST_TASKS)), orders.begin)
    except distributed.KilledWorker as error:
        raise ClusterError("workers keep dying on one block; give them more memory") from error
    except (CancelledError, CommClosedError, ClosedClientError, ConnectionError) as error:
        raise ClusterError("the scheduler was lost, or it cancelled the search") from error
    finally:
        if client.status == "running":
            with suppress(OSError):
                client.run(
                    _end_run, plugin.name, orders.run, on_error="ignore", callback_timeout=_TIDY_S
                )


class _Model(distributed.WorkerPlugin):
    """The scheduler gives this once to each worker, to those that join later too."""

    idempotent = True

    def __init__(self, model: Model) -> None:
        self.name = "-".join(("skysift", skysift.__version__, *model.identity))
        self._version, self._card = skysift.__version__, model.card
        self._parts = {name: model.file.part(name) for name in model.file.parts}
        self._precision, self._device = model.precision, model.device

    def setup(self, worker: distributed.Worker) -> None:
        self.desk = Desk(self._loaded, worker.state.nthreads)

    def _loaded(self) -> Model:
        if self._version != skysift.__version__:
            raise ClusterError(f"a worker has skysift {skysift.__version__}, not {self._version}")
        with tempfile.TemporaryDirectory(prefix="skysift-") as folder:
            write_model(path := Path(folder, "model.skysift"), self._card, self._parts)
            return Model(ModelFile(path), self._precision, self._device)


def _desk(plugin: str, worker: distributed.Worker | None = None) -> Desk:
    return cast(_Model, (worker or distributed.get_worker()).plugins[plugin]).desk


def _end_run(plugin: str, run: str, dask_worker: distributed.Worker) -> None:
    _desk(plugin, dask_worker).end(run)
