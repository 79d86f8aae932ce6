"""A Go1's twelve joints, under the names that other programs give them."""

import functools
import itertools
import re

from soft_locomotion.robot.description import LEG_NAMES

_ENDS = {"F": ("f", "front", "fore"), "R": ("r", "h", "b", "rear", "hind", "back")}
_SIDES = {"L": ("l", "left"), "R": ("r", "right")}
_LEGS = {
    spelling: end + side
    for end, side in itertools.product(_ENDS, _SIDES)
    for one, other in itertools.product(_ENDS[end], _SIDES[side])
    for spelling in (one + other, other + one)
}
# From the trunk outward. "tight" is how snt-arg/unitree_ros spells it.
_SEGMENTS = (
    ("haa", "abad", "abd", "abduction", "hipabduction", "hiproll", "hipx", "hx", "0"),
    ("thigh", "tight", "hfe", "upper", "hippitch", "hipy", "hy", "1"),
    ("calf", "kfe", "lower", "knee", "kn", "shank", "2"),
)
_PLACES = {name: place for place, names in enumerate(_SEGMENTS) for name in names} | {"hip": -1}
_FILLERS = ("joint", "leg", "motor")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


@functools.lru_cache(maxsize=256)
def joint_order(names: tuple[str, ...]) -> list[int] | None:
    """Return where each of our twelve joints is in `names`; None unless each is there once."""
    found, order = list(map(_leg_and_place, names)), []
    for leg in LEG_NAMES:
        places = [(joint[1], row) for row, joint in enumerate(found) if joint and joint[0] == leg]
        # The hip is the first joint, or the second where the first is called abduction.
        hip = int(0 in dict(places))
        places = sorted((hip if place < 0 else place, row) for place, row in places)
        if [place for place, _ in places] != [0, 1, 2]:
            return None
        order += [row for _, row in places]
    return order


def _leg_and_place(name: str) -> tuple[str, int] | None:
    """A name ends in its leg and its segment, in either order. A prefix does no harm."""
    words = [word for word in map(str.lower, _WORD.findall(name)) if word not in _FILLERS][-4:]
    for first, cut in itertools.combinations(range(len(words)), 2):
        one, other = "".join(words[first:cut]), "".join(words[cut:])
        for leg, segment in ((one, other), (other, one)):
            if leg in _LEGS and segment in _PLACES:
                return _LEGS[leg], _PLACES[segment]
    return None
