"""One colour per class, the same in pictures, reports and QGIS."""

import colorsys


def colour_of(number: int) -> tuple[int, int, int]:
    """RGB. Steps of the golden ratio keep neighbours in the list far apart in hue."""
    hue = (0.15 + number * 0.618034) % 1
    # Blues are paler, or they would vanish on water.
    saturation = 0.5 if 0.55 < hue < 0.8 else 0.9 - number % 2 / 5
    red, green, blue = colorsys.hsv_to_rgb(hue, saturation, 1)
    return round(red * 255), round(green * 255), round(blue * 255)
