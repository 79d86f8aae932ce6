"""Fit a robot file to recorded runs of your own Go1."""

import argparse

from soft_locomotion.cli.bag import add_topic_flags, topic_choices
from soft_locomotion.cli.common import Report, action_adder, add_robot_flag, number_up_to, out_file
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.paths import user_path
from soft_locomotion.util.extras import needs_extra

_FIT = "runs/identify runs/walk --out my_go1.yaml"
EXAMPLE = f"fit {_FIT}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the action and its flags."""
    summary = (
        "Fit the motors, the delay and the payload, starting from --robot. Writes a robot file, "
        "and beside it a page that tests the fit on data that it did not see."
    )
    fit = action_adder(parser)("fit", summary, _FIT, _fit)
    add = fit.add_argument
    add("bags", nargs="+", metavar="BAG", help="runs of `identify`, of walking, or of both")
    add("--out", default="my_go1.yaml", metavar="F", help="the robot file")
    text = "test the fit on these bags (default: on the last fifth of each bag)"
    add("--test", nargs="+", default=[], metavar="BAG", help=text)
    text = "N m/rad and N m s/rad, for a bag from other software (default: by its efforts)"
    add("--gains", nargs=2, type=number_up_to(200), metavar=("KP", "KD"), help=text)
    add_robot_flag(fit)
    add_topic_flags(fit)


def _fit(arguments: argparse.Namespace) -> Report:
    import numpy as np

    from soft_locomotion.robot.files import load_robot

    with needs_extra("report"):
        from soft_locomotion.bags.pages.fit_report import write_fit

    out = out_file(arguments.out, "my_go1.yaml", [".yaml", ".yml"])
    if out.resolve() == user_path(arguments.robot).resolve():  # the new fit may turn out worse
        raise SoftLocomotionError(
            f"{out} is the robot that the fit starts from; give another --out"
        )
    gains = arguments.gains and tuple(np.full(12, gain) for gain in arguments.gains)
    robot, choices = load_robot(arguments.robot), topic_choices(arguments)
    values, lines = write_fit(arguments.bags, arguments.test, robot, out, choices, gains)
    return Report(values, "\n".join(lines))
