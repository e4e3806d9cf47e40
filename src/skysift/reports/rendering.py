"""Filling in the HTML pages. A page holds its own pictures, and users' text stays text."""

import base64
from typing import Any

import jinja2

from skysift.arrays import Pixels
from skysift.reports.picture import encoded


def rendered(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("skysift.reports", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template(template).render(values)


def inline(pixels: Pixels) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(encoded(pixels, ".jpg")).decode()
