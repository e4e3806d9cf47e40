"""One coordinate frame for the results of several scenes."""

from collections.abc import Sequence

from skysift.arrays import Floats
from skysift.errors import OutputError
from skysift.scenes.georeference import WGS84, reproject, same_crs, unwrapped
from skysift.scenes.prepare import Described


def shared_crs(scenes: Sequence[Described]) -> str | None:
    """The scenes' own CRS if they agree, else WGS84 if all are on the Earth, else none."""
    first, *others = dict.fromkeys(scene.georeference.crs for scene in scenes)
    if all(same_crs(first, other) for other in others):
        return first
    return WGS84 if all(scene.georeference.on_earth for scene in scenes) else None


def check_one_frame(scenes: Sequence[Described]) -> None:
    if shared_crs(scenes) is None and any(scene.georeference.crs for scene in scenes):
        loose = next(scene for scene in scenes if not scene.georeference.on_earth)
        raise OutputError(
            f"{loose.name} is not georeferenced like the other inputs, so they cannot share a "
            "layer; take them apart, or write a .csv"
        )


def moved(outlines: Floats, source: str | None, target: str | None) -> Floats:
    """(..., K, 2) outlines in another CRS, each in one piece across the antimeridian."""
    if source is None or target is None or same_crs(source, target):
        return outlines
    return unwrapped(reproject(outlines, source, target), target)
