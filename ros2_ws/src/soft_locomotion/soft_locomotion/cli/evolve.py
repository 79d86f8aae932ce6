"""Evolve a six-legged soft robot that goes far, or show robots that were saved."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from soft_locomotion.cli.common import INTERRUPTED, Report, finite_number
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.paths import user_path
from soft_locomotion.files.settings import parse_settings
from soft_locomotion.ground.files import load_ground
from soft_locomotion.reports.data import jsonable
from soft_locomotion.reports.folder import OutputFolder
from soft_locomotion.reports.text import printable
from soft_locomotion.util.extras import needs_extra
from soft_locomotion.viewer.opening import add_port_flag, check_port

if TYPE_CHECKING:
    from soft_locomotion.studies.soft_robots.robot_file import Zoo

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
    add("--out", type=Path, metavar="DIR", help=f"default: {_DEFAULT_OUT}, or beside --show's file")
    length(
        "--minutes",
        type=finite_number,
        metavar="M",
        help="length of the whole run, which evolution shares with a hill climber and random "
        "search (default: 5, or what a resumed run was given)",
    )
    length("--generations", type=int, metavar="N", help="instead, so that a seed repeats a run")
    add("--seed", type=int, metavar="N", help="random seed (default: 0)")
    add("--population", type=int, metavar="N", help="a multiple of 8, from 16 (default: 64)")
    add("--seconds", type=finite_number, metavar="S", help="that each robot gets (default: 4)")
    add("--ground", metavar="NAME|FILE", help="default: rubber on concrete")
    add(
        "--ceiling",
        type=finite_number,
        metavar="M",
        help="a robot whose centre is above it at a whole half second scores 0 (default: 0.5)",
    )
    add("--resume", action="store_true", help="go on from the checkpoint in DIR")
    add("--show", type=Path, metavar="F", help="evolve nothing, and animate the robots of a file")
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
    from dataclasses import replace

    from soft_locomotion.evaluation.runner import cores
    from soft_locomotion.studies.soft_robots.animation import gif
    from soft_locomotion.studies.soft_robots.evolution import run as runs
    from soft_locomotion.studies.soft_robots.evolution.search import Length
    from soft_locomotion.studies.soft_robots.looks import walkers

    given, length = _given(arguments, _SETUP), _given(arguments, _LENGTH)
    if any(value <= 0 for value in length.values()):
        raise SoftLocomotionError("--minutes or --generations should be above 0")
    if "ground" in given:
        given["ground"] = load_ground(given["ground"]).model_dump(mode="json", exclude_none=True)
    out = user_path(arguments.out or _DEFAULT_OUT)
    contest = runs.open_contest(out, given, arguments.resume, cores())
    if length:
        contest.length = parse_settings(Length, length, "evolve")
    folder = OutputFolder(out, [*runs.FILES, *_ANIMATIONS])
    if contest.progress() >= 1.0:
        print(
            f"The run has had {contest.seconds / 60:.1f} minutes and {contest.generations} "
            "generations already. To lengthen it, give a larger --minutes or --generations."
        )
    folder.remove(_ANIMATIONS)
    finished = runs.evolve(contest, folder, contest.progress)
    found, zoo = runs.summary(contest), contest.zoo()
    values = jsonable({**found, "finished": finished, "out": out})
    text = (
        "After {evaluations} robots each, the best went {evolution_m:.2f} m by evolution, "
        "{hill_climber_m:.2f} m by hill climbing and {random_search_m:.2f} m by random search.\n"
        "The first generation's best went {first_generation_m:.2f} m. The champion goes "
        "{full_step_m:.2f} m at the usual time step, {half_step_m:.2f} m at half and "
        "{quarter_step_m:.2f} m at a quarter. Its centre rises to {champion_height_m:.2f} m.\n"
    ).format(**found)
    if not finished:
        return Report(values, f"{text}Stopped and saved; --resume goes on.", INTERRUPTED)
    shown = (replace(zoo, robots=zoo.robots[:1]), zoo)
    folder.write({name: gif(walkers(some)) for name, some in zip(_ANIMATIONS, shown, strict=True)})
    if arguments.view:
        _view(zoo, arguments.port)
    return Report(values, printable(f"{text}Wrote curves, robots and animations to {out}"))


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
        _view(zoo, arguments.port)
        return Report(jsonable({"distances_m": gone}), text)

    from soft_locomotion.studies.soft_robots.animation import gif
    from soft_locomotion.studies.soft_robots.looks import walkers

    name = f"{path.stem}.gif"
    folder = OutputFolder(arguments.out or path.parent, [name])
    folder.write({name: gif(walkers(zoo))})
    values = jsonable({"distances_m": gone, "animation": folder.path / name})
    return Report(values, printable(f"{text}\nWrote {folder.path / name}"))


def _view(zoo: "Zoo", port: int) -> None:
    from soft_locomotion.studies.soft_robots.looks import walkers
    from soft_locomotion.studies.soft_robots.zoo_view import ZooView
    from soft_locomotion.util.interrupts import stop_requests
    from soft_locomotion.viewer.server import serving

    shown = walkers(zoo)
    with stop_requests() as stop, serving(port) as server:
        ZooView(server, shown).run(stop)
