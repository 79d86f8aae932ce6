"""Evolve a six-legged soft robot that goes far, or show robots that were saved."""

import argparse
from pathlib import Path
from typing import Any

from soft_locomotion.cli.common import INTERRUPTED, Report, finite_number
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.paths import user_path
from soft_locomotion.files.settings import parse_settings
from soft_locomotion.ground.files import load_ground
from soft_locomotion.reports.folder import OutputFolder
from soft_locomotion.util.extras import needs_extra
from soft_locomotion.viewer.opening import add_port_flag, check_port

EXAMPLE = """--minutes 2 --out runs/soft
  soft-locomotion evolve --minutes 10 --out runs/soft --resume
  soft-locomotion evolve --show runs/soft/zoo.json --view"""
_DEFAULT_OUT = Path("runs/evolution")
_SETUP = ("seed", "population", "seconds", "ground", "ceiling")
_LENGTH = ("minutes", "generations")
_ANIMATIONS = ("champion.gif", "zoo.gif")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    add, length = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    folder = f"the folder for the results (default: {_DEFAULT_OUT}, or that of --show's file)"
    add("--out", type=Path, metavar="DIR", help=folder)
    length(
        "--minutes",
        type=finite_number,
        metavar="M",
        help="length of the whole run, which evolution shares with a hill climber and random "
        "search (default: 5, or what a resumed run was given)",
    )
    generations = "number of generations, in place of --minutes; a seed then repeats a run exactly"
    length("--generations", type=int, metavar="N", help=generations)
    add("--seed", type=int, metavar="N", help="random seed (default: 0)")
    add("--population", type=int, metavar="N", help="a multiple of 8, 16 to 512 (default: 64)")
    add("--seconds", type=finite_number, metavar="S", help="length of a robot's trial (default: 4)")
    add("--ground", metavar="NAME|FILE", help="an even ground (default: rubber on concrete)")
    ceiling = "a robot scores 0 if its centre is above M metres at any half second (default: 0.5)"
    add("--ceiling", type=finite_number, metavar="M", help=ceiling)
    add("--resume", action="store_true", help="continue from the checkpoint in DIR")
    add("--show", type=Path, metavar="F", help="do not evolve; animate the robots of this file")
    add("--view", action="store_true", help="show the robots in the browser, until Ctrl-C")
    add_port_flag(parser)


def run(arguments: argparse.Namespace) -> Report:
    """Evolve until done or interrupted, or show."""
    if arguments.view:
        check_port(arguments.port)
    with needs_extra("sim"):
        import soft_locomotion.lattice.kernel  # noqa: F401
    return _show(arguments) if arguments.show else _evolve(arguments)


def _given(arguments: argparse.Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def _evolve(arguments: argparse.Namespace) -> Report:
    from soft_locomotion.evaluation.runner import cores
    from soft_locomotion.studies.soft_robots.animation import gif
    from soft_locomotion.studies.soft_robots.evolution import run as runs
    from soft_locomotion.studies.soft_robots.evolution.search import RunLength

    given, length = _given(arguments, _SETUP), _given(arguments, _LENGTH)
    if any(value <= 0 for value in length.values()):
        raise SoftLocomotionError("--minutes or --generations should be above 0")
    if "ground" in given:
        given["ground"] = load_ground(given["ground"]).model_dump(mode="json", exclude_none=True)
    out = user_path(arguments.out or _DEFAULT_OUT)
    experiment = runs.open_experiment(out, given, arguments.resume, cores())
    if length:
        experiment.length = parse_settings(RunLength, length, "evolve")
    folder = OutputFolder(out, [*runs.FILES, *_ANIMATIONS])
    if experiment.progress() >= 1.0:
        print(
            f"The run has had {experiment.seconds / 60:.1f} minutes and {experiment.generations} "
            "generations already. To lengthen it, give a larger --minutes or --generations."
        )
    folder.remove(_ANIMATIONS)
    finished = runs.evolve(experiment, folder, experiment.progress)
    found, zoo = runs.summary(experiment), experiment.zoo()
    values = {**found, "finished": finished, "out": out}
    text = (
        "After {evaluations} robots each, the best went {evolution_m:.2f} m by evolution, "
        "{hill_climber_m:.2f} m by hill climbing and {random_search_m:.2f} m by random search.\n"
        "The first generation's best went {first_generation_m:.2f} m. The champion goes "
        "{full_step_m:.2f} m at the usual time step, {half_step_m:.2f} m at half and "
        "{quarter_step_m:.2f} m at a quarter. Its centre rises to {champion_height_m:.2f} m.\n"
    ).format(**found)
    if not finished:
        return Report(values, f"{text}Stopped and saved; --resume continues.", INTERRUPTED)
    folder.write(dict(zip(_ANIMATIONS, (gif(zoo.champion()), gif(zoo)), strict=True)))
    if arguments.view:
        from soft_locomotion.studies.soft_robots.zoo_view import view_zoo

        view_zoo(zoo, arguments.port)
    return Report(values, f"{text}Wrote curves, robots and animations to {out}")


def _show(arguments: argparse.Namespace) -> Report:
    from soft_locomotion.studies.soft_robots.robot_file import load_zoo
    from soft_locomotion.studies.soft_robots.trial import distances, world_on

    flags = _given(arguments, (*_SETUP, *_LENGTH))
    if flags or arguments.resume:
        raise SoftLocomotionError(
            f"--show evolves nothing, so it takes no --{[*flags, 'resume'][0]}"
        )
    path = user_path(arguments.show)
    if path.name == "checkpoint.json":
        raise SoftLocomotionError(f"{path} is for --resume; show the zoo.json beside it")
    zoo = load_zoo(path)
    lattices = [robot.genome.lattice() for robot in zoo.robots]
    gone = distances(lattices, world_on(zoo.ground), zoo.seconds)
    text = f"In {zoo.seconds:g} s: {', '.join(f'{each:.2f} m' for each in gone)}."
    if not gone.all():
        text += " A body that blows up, tears or is not in one piece scores 0."
    if arguments.view:
        from soft_locomotion.studies.soft_robots.zoo_view import view_zoo

        view_zoo(zoo, arguments.port)
        return Report({"distances_m": gone}, text)

    from soft_locomotion.studies.soft_robots.animation import gif

    name = f"{path.stem}.gif"
    folder = OutputFolder(arguments.out or path.parent, [name])
    folder.write({name: gif(zoo)})
    values = {"distances_m": gone, "animation": folder.path / name}
    return Report(values, f"{text}\nWrote {folder.path / name}")
