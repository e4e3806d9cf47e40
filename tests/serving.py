"""Servers on the loopback address: a file by ranges, and a Dask cluster."""

import json
import multiprocessing
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Site:
    """One file, under the names `whole`, `busy`, `failing` and `undated`.

    `busy` answers 503 to the first request for each range, `failing` 403 beyond the first bytes,
    and `undated` gives no ETag.
    """

    def __init__(self, context):
        self._port, self._sent, self._refused = (context.Value("q") for _ in range(3))

    @property
    def host(self):
        return f"127.0.0.1:{self._port.value}"

    @property
    def sent_bytes(self):
        return self._sent.value

    @property
    def refusals(self):
        return self._refused.value

    def url(self, name="whole", signature="SECRET"):
        return f"http://{self.host}/{name}.tif?signature={signature}"


def _serve(path, site, ready):
    seen = set()

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            status = path.stat()
            asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            first, last = map(int, asked.groups()) if asked else (0, status.st_size)
            last = min(last, status.st_size - 1)
            name = re.match(r"/(whole|busy|failing|undated)\.tif\?", self.path)
            if not name or (name[1] == "failing" and first):
                self.send_error(403)
                return
            if name[1] == "busy" and (request := (self.requestline, first, last)) not in seen:
                seen.add(request)
                site._refused.value += 1
                self.send_error(503)
                return
            self.send_response(206 if asked else 200)
            self.send_header("Content-Length", last + 1 - first)
            self.send_header("Accept-Ranges", "bytes")
            self.send_header("Content-Range", f"bytes {first}-{last}/{status.st_size}")
            if name[1] != "undated":
                self.send_header("ETag", f'"{status.st_mtime_ns}"')
            self.end_headers()
            if self.command == "GET":
                with site._sent.get_lock():
                    site._sent.value += last + 1 - first
                with path.open("rb") as file:
                    file.seek(first)
                    self.wfile.write(file.read(last + 1 - first))

        do_GET = do_HEAD = answer  # noqa: N815

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    site._port.value = server.server_port
    ready.set()
    server.serve_forever()


@contextmanager
def served(path):
    # A process of its own, since GDAL holds the interpreter's lock during some requests.
    context = multiprocessing.get_context("spawn")
    site, ready = Site(context), context.Event()
    server = context.Process(target=_serve, args=(path, site, ready))
    server.start()
    try:
        assert ready.wait(60)
        yield site
    finally:
        server.kill()
        server.join()


@contextmanager
def dask_cluster(folder, count, *worker_options):
    """Yield the address, and the processes of `dask scheduler` and of each `dask worker`."""
    from distributed import Client

    card = folder / "scheduler.json"
    card.unlink(missing_ok=True)
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*words):
            command = [sys.executable, "-m", "dask", *words, *local, "--scheduler-file", card]
            process = subprocess.Popen(
                command, cwd=Path(__file__).parents[1], stderr=subprocess.DEVNULL
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0")
        alone = ["--nthreads", "1", "--no-nanny", "--local-directory", folder]
        workers = [start("worker", *alone, *worker_options) for _ in range(count)]
        while not (card.exists() and card.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.05)
        address = json.loads(card.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=60)
        yield address, scheduler, workers
