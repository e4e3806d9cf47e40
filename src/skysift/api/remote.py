"""A Dask client as an executor whose futures always end.

Those of Dask's own stay pending for ever if the scheduler goes while an answer is being fetched.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

_WATCH_EVERY_S = 1


class Remote(Executor):
    """A lost scheduler is a `ConnectionError`. Cancelling a future releases its task."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def submit[Made](self, fn: Callable[..., Made], /, *args: Any, **kwargs: Any) -> Future[Made]:
        self._check()
        task = self._client.submit(fn, *args, pure=False, **kwargs)
        return asyncio.run_coroutine_threadsafe(self._answer(task), self._client.loop.asyncio_loop)

    async def _answer(self, task: Any) -> Any:
        fetching = asyncio.ensure_future(task)
        try:
            while not fetching.done():
                self._check()
                await asyncio.wait([fetching], timeout=_WATCH_EVERY_S)
            return fetching.result()
        finally:
            fetching.cancel()

    def _check(self) -> None:
        if self._client.status != "running":
            raise ConnectionError("the client has no scheduler")
