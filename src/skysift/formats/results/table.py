"""Results as CSV."""

import csv
import io
from pathlib import Path

import numpy as np

from skysift.arrays import Array
from skysift.errors import LabelError
from skysift.formats.results.objects import Delivery, Stored
from skysift.formats.text import bad_line, finite, read_text

_CORNERS = [f"{axis}{corner}" for corner in "1234" for axis in "xy"]
# A spreadsheet runs text that starts so, unless an apostrophe comes first.
_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_ROWS_AT_ONCE = 50_000


def write(delivery: Delivery, path: Path) -> None:
    objects = delivery.objects
    columns = objects.fields() | {"lon": objects.lon, "lat": objects.lat}
    columns |= dict(zip(_CORNERS, objects.corners_px.reshape(-1, 8).round(2).T, strict=True))
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        for start in range(0, len(objects), _ROWS_AT_ONCE):
            cells = (_cells(column[start : start + _ROWS_AT_ONCE]) for column in columns.values())
            writer.writerows(zip(*cells, strict=True))


def _cells(column: Array) -> list[object]:
    if column.dtype == object:
        safe = {text: f"'{text}" if text.startswith(_FORMULA) else text for text in set(column)}
        return [safe[text] for text in column]
    if column.dtype == bool:
        column = column.astype(int)
    elif np.isnan(column).any():
        column = np.where(np.isnan(column), "", column.astype(object))
    return list(column.tolist())


def read(path: Path) -> Stored:
    text = read_text(path)
    needed = ["source", "label", "score", *_CORNERS]
    # Spreadsheets save with semicolons or tabs too, and then perhaps with decimal commas.
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = ([cell.strip() for cell in row] for row in reader)
        names = ([cell.casefold() for cell in row] for row in rows)
        try:
            if header := next((row for row in names if set(needed) <= set(row)), None):
                places = [header.index(name) for name in needed]
                table = [
                    _row(path, reader.line_num, row, places, delimiter) for row in rows if any(row)
                ]
                break
        except csv.Error as error:
            raise LabelError(f"{path}, line {reader.line_num}: {error}") from error
    else:
        raise LabelError(f"{path} has no header with the columns {', '.join(needed)}")
    texts = np.array([texts for texts, _ in table], object).reshape(-1, 2)
    numbers = np.array([numbers for _, numbers in table], float).reshape(-1, 9)
    return Stored(texts[:, 0], texts[:, 1], numbers[:, 0], numbers[:, 1:].reshape(-1, 4, 2))


def _row(
    path: Path, line: int, row: list[str], places: list[int], delimiter: str
) -> tuple[list[str], list[float]]:
    try:
        texts = [row[place] for place in places[:2]]
        numbers = finite(
            row[place].replace(",", "," if delimiter == "," else ".") for place in places[2:]
        )
    except (ValueError, IndexError):
        texts, numbers = [""], []
    if not all(texts):
        raise bad_line(path, line, ",".join(row), "a source, a label, a score and four corners")
    return [t[1:] if t[0] == "'" and t[1:].startswith(_FORMULA) else t for t in texts], numbers
