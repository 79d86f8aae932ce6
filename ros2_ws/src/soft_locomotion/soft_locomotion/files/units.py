"""The units that people write in a table's header.

Pint does not fit: it takes 0.5 s to load, refuses KN and Kg, and reads MM as megamolar.
"""

import math
from collections.abc import Mapping

Units = Mapping[str, float]  # a unit's name, and its size in SI units


def _units(*sizes_and_names: tuple[float, str]) -> Units:
    return {name: size for size, names in sizes_and_names for name in names.split()}


STANDARD_GRAVITY = 9.80665  # m/s2: a mass stands for its weight
FORCE = _units(
    (1.0, "N newton newtons"),
    (STANDARD_GRAVITY, "kg kgs kgf kilogram kilograms"),
    (STANDARD_GRAVITY / 1000, "g gf gram grams"),
    (STANDARD_GRAVITY * 0.45359237, "lb lbs lbf pound pounds"),
    (1000.0, "kN"),
)
LENGTH = _units(
    (0.001, "mm millimetre millimetres millimeter millimeters"),
    (0.01, "cm centimetre centimetres centimeter centimeters"),
    (1.0, "m metre metres meter meters"),
    (0.0254, "in inch inches"),
)
TIME = _units((1.0, "s sec second seconds"), (0.001, "ms msec millisecond milliseconds"))
ANGLE = _units((math.pi / 180, "deg \N{DEGREE SIGN} degree degrees"), (1.0, "rad radian radians"))
SHARE = _units((0.01, "% percent pct"), (1.0, "fraction cycle cycles"))
