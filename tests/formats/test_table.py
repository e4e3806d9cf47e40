import pytest

from skysift.errors import LabelError
from skysift.formats.results import table

HEADER = "source,label,score,x1,y1,x2,y2,x3,y3,x4,y4"
ROW = "a.tif,ship,0.5,1200.5,2,3,4,5,6,7,8"


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\n{ROW}",
        f"\ufeffShips in May\r\n\r\n{HEADER.upper()}\r\n{ROW}\r\n,,,\r\n",
        f"{HEADER}\n{ROW}".replace(",", "\t"),
        f"{HEADER}\n{ROW}".replace(",", ";").replace(".5", ",5"),
    ],
)
def test_a_result_that_a_spreadsheet_saved(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    stored = table.read(tmp_path / "a.csv")
    assert (stored.source[0], stored.score.tolist(), stored.corners[0, 0, 0]) == (
        "a.tif",
        [0.5],
        1200.5,
    )


@pytest.mark.parametrize("number", ['"1,200"', "nan", ""])
def test_a_number_that_is_not_clear_is_named_by_line(tmp_path, number):
    (tmp_path / "a.csv").write_text(f"{HEADER}\n{ROW}\n{ROW.replace('1200.5', number)}")
    with pytest.raises(LabelError, match="line 3"):
        table.read(tmp_path / "a.csv")
