"""The command line searches many small files in processes of its own."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import skysift
from skysift.api import processes
from skysift.errors import MissingInputWarning
from skysift.reports.drawn_scene import draw_scene
from skysift.threads import usable_cores
from tests.painting import UTM, write_raster

pytestmark = pytest.mark.skipif(usable_cores() < 2, reason="one core needs no processes")


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    folder, pixels = tmp_path_factory.mktemp("tiles"), draw_scene()[0]
    for number in range(processes._FEWEST_FILES):
        top, left = 40 * (number // 20), 40 * (number % 20)
        write_raster(folder / f"{number:03}.tif", pixels[top:, left:][:256, :256], **UTM)
    (cut := folder / "150.tif").write_bytes(cut.read_bytes()[:50_000])
    return folder


def test_they_find_exactly_what_threads_do_and_name_a_bad_file(run, tiles, tmp_path, monkeypatch):
    pools, pool = [], processes.WorkerPool
    monkeypatch.setattr(processes, "WorkerPool", lambda *a: pools.append(a) or pool(*a))
    code, _, err = run("detect", tiles, "-o", "processes.csv", "--workers", 2)
    assert (code, err.count("\n"), "150.tif: it is cut off" in err) == (1, 1, True)
    with pytest.warns(MissingInputWarning):
        assert len(skysift.detect(tiles, output="threads.csv")) > 100
    assert (tmp_path / "processes.csv").read_text() == (tmp_path / "threads.csv").read_text()
    assert len(pools) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(
    ("stop", "code", "said"),
    [
        (lambda parent, _: os.killpg(parent.pid, signal.SIGINT), 130, "goes on from here\n"),
        (lambda _, children: children[0].kill(), 1, "try fewer --workers\n"),
        (lambda parent, _: parent.kill(), -9, None),
    ],
    ids=["ctrl-c", "child-killed", "parent-killed"],
)
def test_however_it_is_stopped_no_process_is_left(tiles, tmp_path, stop, code, said):
    command = [sys.executable, "-m", "skysift", "detect", tiles, "-o", tmp_path / "a.csv"]
    parent = psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    children = []
    while len(children) < 2 and parent.poll() is None:
        time.sleep(0.02)
        children = [one for one in parent.children() if "spawn_main" in " ".join(one.cmdline())]
    time.sleep(0.1)
    stop(parent, children)
    # Every process holds the pipe, so it ends only once they all have.
    _, err = parent.communicate(timeout=60)
    assert parent.returncode == code
    assert said is None or (err.count("\n") == 1 and err.endswith(said)), err
