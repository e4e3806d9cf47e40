"""A style that makes QGIS draw a GeoPackage's objects as outlines, in one colour per class."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from skysift.arrays import Array
from skysift.colours import colour_of


def style_table(layer: str, classes: Sequence[str]) -> dict[str, Array]:
    """The one row of the `layer_styles` table, which QGIS looks for when it opens a layer."""
    row = {
        "f_table_catalog": "",
        "f_table_schema": "",
        "f_table_name": layer,
        "f_geometry_column": "geom",
        "styleName": "by class",
        "styleQML": _qml(classes),
        "styleSLD": "",
        "description": "One colour per class",
        "owner": "",
        "ui": "",
    }
    table: dict[str, Array] = {name: np.array([text], object) for name, text in row.items()}
    return table | {
        "useAsDefault": np.array([True]),
        "update_time": np.array(["now"], "datetime64[s]"),
    }


def _qml(classes: Sequence[str]) -> str:
    root = Element("qgis", version="3.22", styleCategories="Symbology")
    renderer = SubElement(root, "renderer-v2", type="categorizedSymbol", attr="label")
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for number, name in enumerate(classes):
        SubElement(
            categories, "category", value=name, label=name, symbol=str(number), render="true"
        )
        symbol = SubElement(symbols, "symbol", type="fill", name=str(number), alpha="1")
        fill = SubElement(symbol, "layer", {"class": "SimpleFill", "enabled": "1"})
        options = SubElement(fill, "Option", type="Map")
        red, green, blue = colour_of(number)
        for option, value in {
            "style": "no",
            "outline_color": f"{red},{green},{blue},255",
            "outline_width": "0.5",
            "outline_width_unit": "MM",
        }.items():
            SubElement(options, "Option", type="QString", name=option, value=value)
    return tostring(root, encoding="unicode")
