"""COGs over HTTP, from a server on the loopback address."""

import multiprocessing
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import rasterio.shutil

from tests.painting import SHIP, UTM, paint, write_raster


def serve(content, ports):
    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            first, last = map(int, asked.groups()) if asked else (0, len(content) - 1)
            body = content[first : last + 1]
            if not re.match(r"/(whole|failing)\.tif\?", self.path) or (
                "failing" in self.path and first
            ):
                self.send_error(403)
                return
            self.send_response(206 if asked else 200)
            self.send_header("Content-Length", len(body))
            self.send_header("Accept-Ranges", "bytes")
            self.send_header(
                "Content-Range", f"bytes {first}-{first + len(body) - 1}/{len(content)}"
            )
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_GET = do_HEAD = answer  # noqa: N815

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    ports.put(server.server_port)
    server.serve_forever()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    plain = write_raster(folder / "a.tif", paint(1600, 600, [(SHIP, 1200, 300, 80, 16, 0)]), **UTM)
    rasterio.shutil.copy(plain, folder / "cog.tif", driver="COG", compress="none")
    # A process of its own, since GDAL holds the interpreter's lock during some requests.
    context = multiprocessing.get_context("spawn")
    ports = context.Queue()
    server = context.Process(target=serve, args=((folder / "cog.tif").read_bytes(), ports))
    server.start()
    yield f"127.0.0.1:{ports.get(timeout=60)}"
    server.kill()
    server.join()


@pytest.mark.parametrize("prefix", ["http://", "/vsicurl/http://", "http://me:SECRET@"])
def test_a_signed_url_is_searched_and_its_secret_kept(run, model, site, tmp_path, prefix):
    url = f"{prefix}{site}/whole.tif?signature=SECRET"
    code, out, err = run(
        "detect", url, "-o", "a.csv", "--report", "a.html", "--model", model.file.path
    )
    assert (code, out.split()[:2]) == (0, ["ship", "1"])
    assert "SECRET" not in out + err + "".join(file.read_text() for file in tmp_path.iterdir())


@pytest.mark.parametrize("name", ["failing", "absent"])
def test_a_failed_read_is_an_error_and_never_empty_ground(run, model, site, tmp_path, name):
    url = f"http://{site}/{name}.tif?signature=SECRET"
    code, out, err = run("detect", url, "-o", "a.csv", "--model", model.file.path)
    assert (code, out, err.count("\n"), list(tmp_path.iterdir())) == (1, "", 1, [])
    assert f"{name}.tif" in err
    assert "SECRET" not in err
