"""Results as CSV."""

import csv
import io
from pathlib import Path

import numpy as np

from skysift.arrays import Array
from skysift.errors import LabelError
from skysift.formats.results import lines
from skysift.formats.results.objects import FIELDS, Delivery, Stored
from skysift.formats.text import bad_line, finite, read_text

_CORNERS = [f"{axis}{corner}" for corner in "1234" for axis in "xy"]
# A spreadsheet runs text that starts so, unless an apostrophe comes first.
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def write(delivery: Delivery, path: Path) -> None:
    names = [*FIELDS, "lon", "lat", *_CORNERS]
    template = ",".join(["{}"] * len(names)) + "\n"
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(template.format(*names))
        for part in delivery.parts:
            columns = *part.fields().values(), part.lon, part.lat, *part.corners_px.reshape(-1, 8).T
            file.writelines(
                lines.lines_of(template, list(map(_cells, names, columns, strict=True)))
            )


def _cells(name: str, column: Array) -> lines.Cells:
    return lines.texts(column, _quoted) if column.dtype == object else lines.numbers(name, column)


def _quoted(text: str) -> str:
    line = io.StringIO()
    csv.writer(line).writerow([f"'{text}" if text.startswith(_FORMULA) else text])
    return line.getvalue().removesuffix("\r\n")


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
    except ValueError, IndexError:
        texts, numbers = [""], []
    if not all(texts):
        raise bad_line(path, line, ",".join(row), "a source, a label, a score and four corners")
    return [t[1:] if t[0] == "'" and t[1:].startswith(_FORMULA) else t for t in texts], numbers
