"""What a Go1 looks like. Joints, lengths and radii come from the robot; the rest is by eye."""

from soft_locomotion.robot.description import Link, Robot
from soft_locomotion.viewer.colours import Colour
from soft_locomotion.viewer.meshes import Mesh, ball, cylinder, loft

Shape = dict[Colour, list[Mesh]]

_SHELL: Colour = (176, 181, 189)
_MOTOR: Colour = (88, 92, 100)
_BLACK: Colour = (24, 25, 28)
_LENS: Colour = (120, 190, 235)


def trunk_shape(robot: Robot) -> Shape:
    """Return the body, the head and the tail, in the trunk's frame."""
    hip = robot.legs[0][0]
    length, width, height = robot.trunk_size / 2
    waist, nose = length - hip.tip_radius - 0.004, length + 0.1
    belly = [
        (-waist, 0, 0, 0.088, height - 0.005),
        (-waist + 0.035, 0, 0, 0.097, height),
        (waist - 0.035, 0, 0, 0.097, height),
        (waist, 0, 0, 0.088, height - 0.005),
    ]
    spine = [
        (-length - 0.07, 0, 0.008, width + 0.004, 0.036),
        (-length - 0.04, 0, 0.004, width + 0.012, 0.05),
        (-waist, 0, 0.004, width + 0.018, height - 0.002),
        (waist, 0, 0.004, width + 0.018, height - 0.002),
        (length + 0.02, 0, 0.006, width + 0.014, height - 0.002),
        (length + 0.055, 0, 0.008, width + 0.02, height - 0.001),
        (nose, 0, 0.01, width + 0.008, height - 0.01),
    ]
    face = [
        (nose - 0.02, 0, 0.01, width + 0.004, height - 0.013),
        (nose + 0.007, 0, 0.01, width, height - 0.017),
    ]
    lid = [(x, 0, height - 0.002, 0.046, 0.007) for x in (-0.105, 0.105)]
    flank = [(y, -0.004, 0, 0.02, 0.075) for y in (-0.0985, 0.0985)]
    eye = cylinder(0, nose, nose + 0.009, 0.0075, 0.002)
    light = loft(1, [(y, 0.028, 0, 0.002, 0.06) for y in (-0.0975, 0.0975)], 6.0, 0.001)
    return {
        _SHELL: [loft(0, belly, 4.5, 0.014), loft(0, spine, 4.0, 0.012)],
        _MOTOR: [loft(0, lid, 6.0), loft(1, flank, 6.0, 0.002)],
        _BLACK: [loft(0, face, 4.0, 0.008)],
        _LENS: [eye.moved((0, -0.021, 0.02)), eye.moved((0, 0.021, 0.02)), light],
    }


def leg_shapes(hip: Link, thigh: Link, calf: Link) -> list[Shape]:
    """Return one leg's three links, each in its own frame."""
    reach, housing, knee = abs(hip.tip[1]), hip.tip_radius, thigh.tip_radius
    upper, lower = -thigh.tip[2], -calf.tip[2]
    blade = [
        (-upper, 0, 0, knee, 0.0135),
        (-0.8 * upper, -0.003, 0, knee, 0.0135),
        (-0.5 * upper, -0.004, 0, 0.021, 0.015),
        (-0.25 * upper, -0.002, 0.001, 0.031, 0.017),
        (-0.05 * upper, 0, 0.002, housing - 0.003, 0.018),
    ]
    shin = [
        (-lower, 0, 0, 0.011, 0.011),
        (-0.85 * lower, 0.006, 0, 0.008, 0.008),
        (-0.6 * lower, 0.012, 0, 0.009, 0.008),
        (-0.3 * lower, 0.01, 0, 0.012, 0.009),
        (0.0, 0, 0, 0.015, 0.009),
        (0.028, -0.006, 0, 0.008, 0.008),
    ]
    left_leg: list[Shape] = [
        {_MOTOR: [cylinder(1, -0.01, reach - 0.018, housing, 0.006)]},
        {
            _SHELL: [
                cylinder(1, -0.017, 0.023, housing, 0.011),
                loft(2, blade, 3.5),
                cylinder(1, -0.0145, 0.0145, knee + 0.002).moved(thigh.tip),
            ],
            _MOTOR: [
                cylinder(1, 0.02, 0.0245, 0.024, 0.001),
                cylinder(1, -0.016, 0.016, 0.008, 0.001).moved(thigh.tip),
            ],
        },
        {_MOTOR: [loft(2, shin, 3.0)], _BLACK: [ball(calf.tip_radius).moved(calf.tip)]},
    ]
    if hip.tip[1] > 0:
        return left_leg
    return [
        {colour: [mesh.mirrored(1) for mesh in meshes] for colour, meshes in shape.items()}
        for shape in left_leg
    ]
