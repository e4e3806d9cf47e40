"""A real scheduler and two worker processes, on the loopback address."""

import os
from functools import partial

import geopandas
import pytest
import shapely

from skysift.errors import ClusterError, MissingInputWarning, OptionError
from skysift.pipeline.journal import journal_beside
from tests.archiving import same_objects, write_coast
from tests.painting import SHIP, UTM, paint, write_raster
from tests.serving import dask_cluster

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The tests share it, and the last kills a worker."""
    folder = tmp_path_factory.mktemp("cluster")
    with (
        dask_cluster(folder, 2, "--preload", "tests.archiving") as (address, scheduler, workers),
        distributed.Client(address, set_as_default=False) as client,
    ):
        yield client, scheduler, workers, folder


def test_the_command_gives_the_objects_of_a_local_run(run, model, reader, cluster, tmp_path):
    (tmp_path / "in").mkdir()
    write_coast(tmp_path / "in/coast.tif", 5)
    for number in range(12):
        ship = [(SHIP, 60 + number, 50, 60, 12, 0)]
        write_raster(tmp_path / f"in/{number}.tif", paint(200, 100, ship), **UTM)
    words = "detect", "in", "--model", model.file.path, "-o"
    code, _, err = run(*words, "there.csv", "--scheduler", cluster[0].scheduler.address)
    assert (code, err, reader.searched_px) == (0, "", 0)
    run(*words, "here.csv")
    assert (tmp_path / "there.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()


def test_workers_take_the_options_and_name_a_bad_file(model, cluster, tmp_path):
    coast, cut = (write_coast(tmp_path / name, 4) for name in ("a.tif", "cut.tif"))
    cut.write_bytes(cut.read_bytes()[:-9000])
    ground = shapely.box(500_700, 4_999_000, 509_000, 5_001_000)
    geopandas.GeoSeries([ground], crs=32633).to_file(tmp_path / "area.gpkg")
    options = {"classes": "tank", "bands": (3, 2, 1), "area": tmp_path / "area.gpkg"}
    with pytest.warns(MissingInputWarning, match="cut.tif"):
        found = model.detect([cut, coast], client=cluster[0], **options)
    assert same_objects(found, model.detect(coast, **options))
    with pytest.raises(OptionError, match="path or a URL"):
        model.detect(paint(9, 9), client=cluster[0])


def test_the_model_is_sent_once_and_few_tasks_are_in_flight(model, cluster, tmp_path, monkeypatch):
    client, coast, counts = cluster[0], write_coast(tmp_path / "a.tif", 12), []
    monkeypatch.setattr("skysift.api.cluster._LEAST_TASKS", 1)

    def plugins(dask_worker):
        return [id(one) for name, one in dask_worker.plugins.items() if "skysift" in name]

    def count(_):
        counts.append(client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks))

    model.detect(coast, client=client)
    loaded = client.run(plugins)
    count(None)
    model.detect(coast, client=client, progress=count)
    assert client.run(plugins) == loaded
    assert [len(held) for held in loaded.values()] == [1, 1]
    assert counts[-1] - counts[0] == len(counts) - 1 > 16
    assert all(sent - counts[0] <= done + 8 for done, sent in enumerate(counts))


def test_a_worker_killed_midway_changes_nothing(model, cluster, tmp_path):
    client, _, workers, folder = cluster
    coast = write_coast(tmp_path / "a.tif", 30)

    def doom(_):
        (folder / "doom").write_text(str(workers[0].pid))

    assert same_objects(model.detect(coast, client=client, progress=doom), model.detect(coast))
    assert [worker.poll() for worker in workers] == [-9, None]


@pytest.mark.parametrize("moment", ["gather", "between blocks"])
def test_after_a_lost_scheduler_the_run_goes_on_here(model, tmp_path, moment):
    """Dying as it hands an answer over, it leaves a task that is finished and never comes."""
    coast, output = write_coast(tmp_path / "a.tif", 90), tmp_path / "a.csv"

    def doom(dask_scheduler):
        dask_scheduler.log_event = lambda _, event: event.get("action") == "gather" and os._exit(1)

    with (
        dask_cluster(tmp_path, 1, "--preload", "tests.archiving") as (address, scheduler, _),
        distributed.Client(address, set_as_default=False, timeout=5) as client,
    ):
        ends = [partial(client.run_on_scheduler, doom) if moment == "gather" else scheduler.kill]

        def progress(_):
            if ends:
                ends.pop()()

        with pytest.raises(ClusterError, match="scheduler was lost"):
            model.detect(coast, client=client, output=output, progress=progress)
    assert journal_beside(output).exists()
    found = model.detect(coast, output=output)
    assert ("went on" in found.notes[0], len(found)) == (True, 270)


def test_an_address_that_is_none_gets_one_line(run, model, tmp_path):
    words = "--model", model.file.path, "--scheduler", "nothing://127.0.0.1:1"
    code, out, err = run("detect", write_coast(tmp_path / "a.tif", 1), "-o", "a.csv", *words)
    assert (code, out, err.count("\n"), "cannot reach" in err) == (1, "", 1, True)
