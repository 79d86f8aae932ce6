"""What each key does in `soft-locomotion drive`. Its --help reads this without importing ROS."""

from soft_locomotion.control.velocity_source import Velocity
from soft_locomotion.safety.modes import Request

HELP = """\
Hold a key to drive:     q  w  e     w s    forward, back (or the arrows)
                         a  s  d     a d    turn; q e: while going forward
                         z     c     z c    sideways
+ -  faster, slower      space  EMERGENCY STOP        Ctrl-C  leave
With Shift:  U  stand up     G  walk     L  lie down     R  clear a stop
             P  get up after a fall       I  identify a hanging robot
"""
_FORWARD, _BACK, _LEFT, _RIGHT = (1, 0, 0), (-1, 0, 0), (0, 0, 1), (0, 0, -1)
KEY_DIRECTIONS: dict[str, Velocity] = {
    **{"w": _FORWARD, "s": _BACK, "a": _LEFT, "d": _RIGHT},
    **{"q": (1, 0, 1), "e": (1, 0, -1), "z": (0, 1, 0), "c": (0, -1, 0)},
    **{"\x1b[A": _FORWARD, "\x1b[B": _BACK, "\x1b[D": _LEFT, "\x1b[C": _RIGHT},
}
# As on the gamepad, whatever may start a motion takes two fingers.
KEY_REQUESTS: dict[str, Request] = {
    " ": "estop",
    "U": "stand",
    "G": "walk",
    "L": "lie_down",
    "P": "get_up",
    "I": "identify",
    "R": "clear_estop",
}
KEY_SPEED_STEPS = {"+": 0.1, "=": 0.1, "-": -0.1}
