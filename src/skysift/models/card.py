"""A model's card: what it finds, in what imagery, and how it was made."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from skysift.errors import ModelError, OptionError
from skysift.models.design import Design
from skysift.names import numbers_of

FORMAT = 2
BROAD_PX = 40
"""An object this wide is known without its surroundings."""


@dataclass(frozen=True)
class ClassCard:
    """One class."""

    name: str
    threshold: float = 0.4
    """The score from which an object is reported by default."""
    screen_threshold: float | None = None
    """The saliency from which ground is searched; None where the screener cannot see the class."""
    fronted: bool = False
    unturned: bool = False
    """Whether its boxes are always upright: it is round, or was labelled so."""
    typical_m: float | None = None
    longest_m: float | None = None
    broad: bool = False
    """Whether most of its objects are `BROAD_PX` wide."""
    rechecked: bool = False
    """Whether each likely object is looked at again, on a chip of its own."""

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and 0 < self.threshold <= 1):
            raise ValueError(f"class {self.name!r} with threshold {self.threshold}")


@dataclass(frozen=True)
class Card:
    """Everything about a model but its weights."""

    classes: Sequence[ClassCard]
    gsd_range_m: tuple[float, float] | None = None
    """The pixel sizes that it learnt from; other rasters are resampled into this range."""
    coarsest_m: float | None = None
    zoom: float = 1.0
    """How much its training images were enlarged, to bring their objects to a good size."""
    networks: Design = field(default_factory=Design)
    int8_is_sound: bool = True
    """False where quantising cost accuracy on the held-back scenes."""
    training: dict[str, Any] = field(default_factory=dict)
    terms: str = ""
    scores: dict[str, Any] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self.classes]

    def numbers_of(self, names: Sequence[str] | str | None) -> list[int]:
        """The positions of the classes asked for, as a list or with commas; all for None."""
        if isinstance(names, str):
            names = [name for name in names.split(",") if name.strip()]
        if names is None:
            return list(range(len(self.classes)))
        numbers = numbers_of(names, self.names).tolist()
        if not names or -1 in numbers:
            problem = (
                f"the model has no class {names[numbers.index(-1)]!r}" if names else "no class"
            )
            raise OptionError(f"{problem}; choose from {', '.join(self.names)}")
        return sorted(set(numbers))

    def can_screen(self, numbers: Sequence[int]) -> bool:
        """One class that the screener cannot see means searching everywhere."""
        return all(self.classes[number].screen_threshold is not None for number in numbers)

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=1, ensure_ascii=False)

    @classmethod
    def from_json(cls, text: bytes, source: str) -> Self:
        try:
            fields = json.loads(text)
            if fields.pop("format") > FORMAT:
                raise ModelError(f"{source} was written by a newer skysift; upgrade to use it")
            fields["classes"] = [ClassCard(**entry) for entry in fields["classes"]]
            fields["gsd_range_m"] = fields["gsd_range_m"] and tuple(fields["gsd_range_m"])
            fields["networks"] = Design(**fields["networks"])
            return cls(**fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelError(f"{source} has a damaged card ({error})") from error
