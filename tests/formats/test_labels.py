import json
import unicodedata

import geopandas
import numpy as np
import pytest
import shapely

import skysift
from skysift.api.data import dataset_at
from skysift.errors import LabelError, OutputError
from skysift.geometry.boxes import boxes_of, corners_of, envelopes_of
from skysift.geometry.overlap import iou
from tests.painting import CAR, SHIP, TANK, UTM, paint, write_dota, write_raster

BOX = [100, 50, 180, 70]


@pytest.fixture
def lay(tmp_path):
    """Lay out files: None stands for an 800 x 400 image. Return the dataset that they make."""

    def lay(files, split="train"):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                driver = {"driver": "GTiff"} if name.endswith("TIF") else {}
                write_raster(tmp_path / name, paint(800, 400), **driver)
            else:
                text = content if isinstance(content, str) else json.dumps(content)
                (tmp_path / name).write_bytes(text.encode())
        return dataset_at(tmp_path, split)

    return lay


def voc(box):
    one = f"<object><name>grüne Tür</name>{box}</object>"
    return f"<annotation>\n<filename>old.jpg</filename>\n{one}\n</annotation>"


def tags(name, **values):
    return f"<{name}>{''.join(f'<{k}>{v}</{k}>' for k, v in values.items())}</{name}>"


def coco(**annotation):
    return {
        "images": [{"id": 7, "file_name": "a.jpg", "width": 800, "height": 400}],
        "categories": [{"id": 3, "name": "grüne Tür"}],
        "annotations": [{"image_id": 7, "category_id": 3, **annotation}],
    }


def studio(**value):
    result = {"id": "r", "value": value | {"rectanglelabels": ["grüne Tür"]}}
    return [
        {"data": {"image": "/data/upload/1/0a1b2c3d-a.jpg"}, "annotations": [{"result": [result]}]}
    ]


def yolo(line):
    settings = "path: /moved/away\ntrain: images/train\nnames:\n  0: no\n  1: grüne Tür\n"
    return {"data.yaml": settings, "images/train/a.jpg": None, "labels/train/a.txt": line}


DIOR = {"x_left_top": 100, "y_left_top": 50, "x_right_top": 180, "y_right_top": 50}
DIOR |= {"x_right_bottom": 180, "y_right_bottom": 70, "x_left_bottom": 100, "y_left_bottom": 70}
LAYOUTS = {
    "dota": {
        "images/a.jpg": None,
        "labelTxt/a.txt": "gsd:null\n100 50 180 50 180 70 100 70 grüne Tür\n",
    },
    "nwpu": {"positive image set/a.jpg": None, "ground truth/a.txt": "(100, 50),(180,70),2 \n"},
    "ucas": {
        "CAR/a.png": None,
        "CAR/a.txt": "1e+02\t50\t180\t50\t180\t70\t100\t70\t0\t1\t2\t3\t4\t\n",
    },
    "voc": {
        "JPEGImages/a.jpg": None,
        "Annotations/a.xml": voc(tags("bndbox", xmin=100, ymin=50, xmax=180, ymax=70)),
    },
    "dior-r": {"a.jpg": None, "a.xml": voc(tags("robndbox", **DIOR))},
    "yolo": yolo("1 0.175 0.15 0.1 0.05\n"),
    "yolo obb": yolo("1 0.125 0.125 0.225 0.125 0.225 0.175 0.125 0.175\n"),
    "coco": {
        "train2017/a.jpg": None,
        "annotations/instances_train.json": coco(bbox=[100, 50, 80, 20]),
    },
    "coco outline": {
        "a.jpg": None,
        "a.json": coco(
            bbox=[], segmentation=[[100, 50, 180, 50, 150, 60], [180, 70, 100, 70, 120, 60]]
        ),
    },
    "label studio": {"a.jpg": None, "export.json": studio(x=12.5, y=12.5, width=10, height=5)},
}
SAVINGS = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank lines": lambda text: text.replace("\n", "\n\n") + "\n \n",
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_case_26_every_layout_however_it_is_saved(lay, layout, saving):
    files = {
        name: text
        and SAVINGS[saving](text if isinstance(text, str) else json.dumps(text, indent=1))
        for name, text in LAYOUTS[layout].items()
    }
    dataset = lay(files)
    assert envelopes_of(dataset.corners_px) == pytest.approx(np.array([BOX]))
    expected = {"nwpu": "ship", "ucas": "car"}.get(layout, "grüne Tür")
    assert [unicodedata.normalize("NFC", name) for name in dataset.names] == [expected]
    assert dataset.upright


def test_case_26_file_names_and_spellings(lay):
    line = "1 1 9 1 9 9 1 9 {} 0\n".format
    images = {
        "Images/a.jpg": None,
        "Images/b.TIF": None,
        "Images/c.v2.png": None,
        "Images/._a.jpg": "x",
    }
    labels = {
        "labeltxt/A.TXT": line("Oil Tank"),
        "labeltxt/b.txt": line("oil_tank"),
        "labeltxt/c.v2.txt": line("oil-tank"),
    }
    dataset = lay(images | labels)
    assert ([len(image.names) for image in dataset.images], dataset.classes) == (
        [1, 1, 1],
        ["Oil Tank"],
    )


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (LAYOUTS["dota"] | {"labelTxt/a.txt": "\n1 2 3 4 ship 0"}, r"a\.txt, line 2"),
        (LAYOUTS["dota"] | {"labelTxt/a.txt": "nan 2 3 4 5 6 7 8 ship 0"}, r"a\.txt, line 1"),
        (LAYOUTS["dota"] | {"labelTxt/a.txt": "1 2 3 4 5 6 7 8 ship 0.93"}, r"a\.txt, line 1"),
        (LAYOUTS["dota"] | {"labelTxt/b.txt": ""}, r"b\.txt.*not there"),
        (LAYOUTS["nwpu"] | {"ground truth/a.txt": "(1,2),(3,4),11"}, r"a\.txt, line 1"),
        (LAYOUTS["ucas"] | {"CAR/a.txt": "1 2 3"}, r"a\.txt, line 1"),
        (yolo("5 0.1 0.1 0.1 0.1"), r"a\.txt, line 1"),
        (yolo("1 140 60 80 20"), r"a\.txt, line 1"),
        (yolo("1 0.1 0.1 0.1 0.1 0.9"), r"a\.txt, line 1"),
        ({"a.jpg": None, "a.xml": voc(tags("bndbox", xmin=1))}, r"a\.xml, object 1"),
        ({"a.jpg": None, "a.xml": "<annotation>\n<object>"}, r"a\.xml.*line 2"),
        (
            {
                "a.jpg": None,
                "a.xml": f"<annotation>{tags('size', width=400, height=200)}</annotation>",
            },
            "400 x 200",
        ),
        ({"a.jpg": None, "a.json": coco(bbox=[1, 2])}, r"a\.json, annotation 1"),
        ({"a.jpg": None, "a.json": "{\n,"}, r"a\.json, line 2"),
        ({"a.jpg": None, "a.json": studio(height=5)}, r"a\.json, task 1"),
        (
            {"a.jpg": None, "a.json": coco(bbox=BOX) | {"categories": [{"id": 3, "name": None}]}},
            "no name",
        ),
        ({"a.jpg": None}, "no labels that skysift reads"),
    ],
)
def test_case_26_what_is_bad_is_named(lay, files, message):
    with pytest.raises(LabelError, match=message):
        lay(files)


@pytest.mark.parametrize(
    ("files", "bounds"),
    [
        pytest.param(
            yolo("1 -0.03 0.1 1.08 0.1 1.08 0.2 -0.03 0.2"), [-24, 40, 864, 80], id="case 22"
        ),
        pytest.param(
            {"a.jpg": None, "a.json": coco(bbox=[100, 100, 80, 20], attributes={"rotation": 90})},
            [130, 70, 150, 150],
            id="case 24",
        ),
        pytest.param(
            {
                "a.jpg": None,
                "a.xml": voc(tags("robndbox", cx=200, cy=100, w=80, h=20, angle=1.5708)),
            },
            [190, 60, 210, 140],
            id="case 25",
        ),
    ],
)
def test_boxes_land_where_their_tools_show_them(lay, files, bounds):
    assert envelopes_of(lay(files).corners_px)[0] == pytest.approx(bounds, abs=0.001)


def test_case_23_label_studio_turns_about_the_first_corner(lay):
    dataset = lay({"a.jpg": None, "a.json": studio(x=50, y=25, width=25, height=10, rotation=90)})
    assert dataset.corners_px[0] == pytest.approx(
        np.array([(400, 100), (400, 300), (360, 300), (360, 100)])
    )


@pytest.fixture
def drawn(tmp_path):
    """A raster, two boxes on it, and the same boxes as a GIS holds them."""
    corners = corners_of(np.array([[200, 100, 80, 20, 0.5], [500, 300, 60, 30, 2.0]]))
    write_raster(tmp_path / "site.tif", paint(800, 400), **UTM)
    polygons = shapely.polygons(corners * [0.5, -0.5] + [500_000, 5_000_000])
    return corners, geopandas.GeoDataFrame(
        {"kind": ["a", "b"], "n": [4, 5]}, geometry=polygons, crs=32633
    )


@pytest.mark.parametrize(("name", "crs"), [("a.geojson", 4326), ("a.shp", 32633), ("a.gpkg", 3857)])
def test_case_21_vector_labels_in_any_crs(tmp_path, drawn, name, crs):
    corners, frame = drawn
    frame.segmentize(1).to_frame("geometry").assign(kind=frame.kind, n=frame.n).to_crs(crs).to_file(
        tmp_path / name
    )
    (image,) = dataset_at(tmp_path / "site.tif", "train", tmp_path / name).images
    assert envelopes_of(image.corners_px) == pytest.approx(envelopes_of(corners), abs=0.1)
    assert (image.names, image.fronted.any()) == (["a", "b"], False)
    assert dataset_at(tmp_path, "train", label_field="N").names == ["4", "5"]


def test_case_21_labels_that_miss_the_raster(tmp_path, drawn):
    drawn[1].set_crs(32634, allow_override=True).to_file(tmp_path / "a.gpkg")
    with pytest.raises(LabelError, match=r"no label of .*a\.gpkg lies on .*site\.tif"):
        dataset_at(tmp_path / "site.tif", "train", tmp_path / "a.gpkg")


def test_a_result_saved_in_a_dataset_is_not_taken_for_its_labels(lay, tmp_path, drawn):
    drawn[1].to_file(tmp_path / "found.gpkg")
    assert lay(LAYOUTS["voc"]).names == ["grüne Tür"]


def test_splits_are_never_mixed(lay):
    line = "1 1 9 1 9 9 1 9 {} 0".format
    files = {"images/train/a.jpg": None, "labelTxt/train/a.txt": line("learnt")}
    files |= {"images/val/b.jpg": None, "labelTxt/val/b.txt": line("scored")}
    assert (lay(files).names, lay({}, "val").names) == (["learnt"], ["scored"])


def test_an_unclear_class_field_is_asked_for(tmp_path, drawn):
    drawn[1].assign(note="x").to_file(tmp_path / "a.gpkg")
    with pytest.raises(LabelError, match="--label-field; it has kind, n, note"):
        dataset_at(tmp_path, "train")


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".shp", ".csv"])
def test_a_result_is_valid_labels(model, tmp_path, suffix):
    objects = [(SHIP, 200, 100, 80, 16, 30), (CAR, 500, 220, 16, 8, 0)]
    site = write_raster(tmp_path / "site.tif", paint(800, 400, objects), **UTM)
    found = model.detect(site)
    found.save(tmp_path / f"a{suffix}")
    dataset = dataset_at(site, "train", tmp_path / f"a{suffix}")
    assert dataset.names == ["ship", "small-car"]
    assert iou(found.corners_px, dataset.corners_px).min() > 0.99


@pytest.fixture
def harbour(tmp_path):
    ships = [(SHIP, 60 + 90 * n, 100, 70, 14, 10 + 50 * n) for n in range(7)]
    scenes = {"a": (700, 300, ships), "b": (300, 200, [(TANK, 90, 90, 40, 40, 0)])}
    return write_dota(tmp_path / "source", scenes, names=("ship", "", "fuel tank"))


@pytest.mark.parametrize(
    ("layout", "lost"),
    [
        ("dota", ["spaces"]),
        ("yolo-obb", ["fronts"]),
        ("coco", ["fronts"]),
        ("voc", ["rotation", "fronts"]),
        ("vector", []),
    ],
)
def test_each_writer_round_trips_and_says_what_it_lost(harbour, tmp_path, layout, lost):
    notes = skysift.convert(harbour, tmp_path / "target", layout)
    assert all(word in note for word, note in zip(lost, notes, strict=True))
    before, after = (dataset_at(tmp_path / name, "train") for name in ("source", "target"))
    assert [name.replace("-", " ") for name in after.names] == before.names
    assert envelopes_of(after.corners_px) == pytest.approx(
        envelopes_of(before.corners_px), abs=0.05
    )
    if layout != "voc":
        assert iou(before.corners_px, after.corners_px).min() > 0.99
    assert after.images[0].fronted.all() == ("fronts" not in lost)
    if "fronts" not in lost:
        headings = [boxes_of(dataset.images[0].corners_px)[:, 4] for dataset in (before, after)]
        assert headings[0] == pytest.approx(headings[1], abs=0.01)
    with pytest.raises(OutputError, match="exists"):
        skysift.convert(harbour, tmp_path / "target", layout)


def test_no_front_is_made_up_on_the_way_through_another_layout(harbour, tmp_path):
    skysift.convert(harbour, tmp_path / "coco", "coco")
    skysift.convert(tmp_path / "coco", tmp_path / "dota", "dota")
    assert not dataset_at(tmp_path / "dota", "train").images[0].fronted.any()


def test_info_audits_labels(run, harbour, tmp_path):
    with (harbour / "labelTxt/b.txt").open("a") as labels:
        labels.write("70 70 110 70 110 110 70 110 fuel tanks\n900 9 950 9 950 50 900 50 ship\n")
    write_raster(harbour / "images/c.png", paint(9, 9))
    code, out, _ = run("info", "source", "--sheet", "sheet.jpg")
    said = " ".join(out.split())
    assert (code, (tmp_path / "sheet.jpg").exists()) == (0, True)
    assert "ship 8 0 50 70 70" in said
    assert "no labels 1, first c.png" in said
    assert "off the image 1, first b.png" in said
    assert "duplicates 1, first b.png" in said
    assert "fuel tank and fuel tanks" in said


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("name", "a_class", "upright"),
    [
        ("dior-r", "vehicle", False),
        ("rsod-voc", "oiltank", True),
        ("ucas-aod", "car", False),
        ("yolo-obb", "plane", False),
    ],
)
def test_real_label_files(real_data, name, a_class, upright):
    dataset = dataset_at(real_data / "formats" / name, "train")
    assert (a_class in dataset.classes, dataset.upright) == (True, upright)
