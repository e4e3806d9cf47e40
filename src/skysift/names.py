"""Class names match whatever their case, and whether they use a space, `-` or `_`."""

import re
import unicodedata
from collections.abc import Collection, Sequence

import numpy as np

from skysift.arrays import Ints


def folded(text: str) -> str:
    """Text without its case, and with its accents written one way."""
    return unicodedata.normalize("NFC", text).casefold()


def class_name(given: object) -> str:
    """A name as a file gives it, tidied. Raises ValueError if there is none."""
    missing = given is None or given != given
    if missing or not (name := " ".join(unicodedata.normalize("NFC", str(given)).split())):
        raise ValueError("a class has no name")
    return name


def class_key(name: str) -> str:
    """The spelling under which class names are compared."""
    return re.sub(r"[\s_-]+", "-", folded(name).strip())


def numbers_of(names: Collection[str], classes: Sequence[str]) -> Ints:
    """Each name's place among `classes`, or -1."""
    places = {class_key(name): number for number, name in enumerate(classes)}
    spelt = {name: places.get(class_key(name), -1) for name in set(names)}
    return np.array([spelt[name] for name in names], int)
