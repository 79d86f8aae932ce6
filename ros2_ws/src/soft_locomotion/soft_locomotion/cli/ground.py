"""List and plot grounds, or fit one to your own measurements or to a simulated mattress."""

import argparse
import datetime
import math
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from soft_locomotion.cli.common import Report, action_adder, finite_number, number_up_to, out_file
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.paths import user_path
from soft_locomotion.files.resources import preset_names
from soft_locomotion.files.units import STANDARD_GRAVITY
from soft_locomotion.ground.files import Ground, LatticeGround, load_ground
from soft_locomotion.ground.fitting.crush import CrushedLaw
from soft_locomotion.ground.laws import ContactLaw
from soft_locomotion.reports.data import csv_text
from soft_locomotion.reports.folder import OutputFolder
from soft_locomotion.reports.text import printable
from soft_locomotion.reports.verdict import command
from soft_locomotion.robot.description import go1
from soft_locomotion.util.extras import needs_extra

if TYPE_CHECKING:
    from soft_locomotion.ground.fitting.fit import GroundFit

EXAMPLE = "fit loads.csv --out my_mattress.yaml"
_MAX_PLOTTED = 24
_SIZE = (2.0, 1.4)  # m, of a double mattress
_BALL = 0.04  # m, the diameter of a Go1's foot
_COLUMNS = """columns, which are found by a word and a unit in their header, as in 'load (kg)':
  FILE    load, force, weight or mass, in N, kN, kg, g or lb
          sinkage, depth, displacement, stroke, position or the like, in mm, cm, m or in
  --drop  time, in s or ms; and sinkage, height, or a video tracker's x, y and z
A testing machine's export is read as it is.

"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the four actions and their flags."""
    action = action_adder(parser)
    summary = "Show grounds, and how deep a standing Go1 sinks in each, or in its softest block."
    listing = action("list", summary, "", _list)
    plot = action("plot", "Draw the force and friction curves of grounds.", "mattress foam", _plot)
    for add in (listing.add_argument, plot.add_argument):
        add("grounds", nargs="*", metavar="NAME|FILE", help="the grounds (default: all presets)")
    plot.add_argument("--out", default="grounds.png", metavar="F", help="a PNG file, or a folder")

    summary = "Fit a ground file to a table of loads and sinkages, and plot the fit."
    fit = action("fit", summary, "loads.csv --drop drop.csv --drop-mass 3", _fit)
    fit.epilog, add = f"{_COLUMNS}{fit.epilog}", fit.add_argument
    add("file", type=Path, metavar="FILE", help="how deep a 40 mm ball sinks under 3 or more loads")
    add("--out", metavar="F", help="the ground file (default: FILE's name with .yaml, here)")
    add("--drop", type=Path, metavar="F", help="the log of a dropped ball, to fit the damping")
    add("--drop-mass", type=finite_number, metavar="KG", help="the mass that fell, if not a column")
    friction = "sliding friction (default: 0.7, or 0.53 for the granular law)"
    add("--friction", type=number_up_to(5), metavar="MU", help=friction)
    add("--thickness", type=_length(1), metavar="M", help="write it as a block on a floor")
    size = "the block's length and width, m (default: {:g} {:g})".format(*_SIZE)
    add("--size", type=_length(10, 0.1), nargs=2, metavar="M", help=size)
    add("--law", choices=("soft", "granular"), default="soft", help="granular suits loose ground")
    indenter = f"for the granular law: the diameter of the ball or disc (default: {_BALL})"
    add("--indenter", type=_length(0.5), metavar="M", help=indenter)
    add("--policy", metavar="F", help="compare with its training range (default: go1_soft)")

    summary = "Press and drop a ball on a simulated mattress, and write the tables for 'fit'."
    add = action("press", summary, "mattress_lattice --out pressed", _press).add_argument
    add("ground", metavar="NAME|FILE", help="a ground with 'law: lattice'")
    add("--out", type=Path, default="runs/press", metavar="DIR", help="the folder for the tables")


def _length(most: float, least: float = 0.005) -> Callable[[str], float]:
    def metres(text: str) -> float:
        if not least <= finite_number(text) <= most:
            raise argparse.ArgumentTypeError(f"should be in metres, from {least:g} to {most:g}")
        return float(text)

    return metres


def _standing_load() -> float:
    """Return the N on each foot of a standing Go1."""
    return go1().mass * STANDARD_GRAVITY / 4


def _load(names: Sequence[str]) -> dict[str, Ground]:
    return {name: load_ground(name) for name in names or preset_names("grounds")}


def _in_blocks(ground: Ground) -> list[ContactLaw]:
    """Return the different laws of its blocks, each with its crush."""
    terrain = ground.terrain() if ground.blocks or ground.patches else None
    blocks = terrain.blocks if terrain else ()
    return list(dict.fromkeys(CrushedLaw(block.law, block.crush_depth) for block in blocks))


def _list(arguments: argparse.Namespace) -> Report:
    grounds, values = _load(arguments.grounds), []
    width = max(map(len, ["name", *grounds])) + 2
    lines = [f"{'name':{width}}{'law':10}{'origin':11}{'sinks, mm':>9}  description"]
    for name, ground in grounds.items():
        is_lattice = isinstance(ground, LatticeGround)  # only a simulation could tell
        laws = [] if is_lattice else _in_blocks(ground) or [ground.contact_law()]
        depth = max((law.resting_depth(_standing_load()) for law in laws), default=math.nan)
        sinks = "-" if is_lattice else f"{1000 * depth:.3g}"
        given = ground.model_dump(exclude_none=True, exclude={"height_field"})
        values.append({"name": name, **given, "standing_sinkage_m": depth})
        about = textwrap.shorten(ground.description or "", 160, placeholder="...")
        lines.append(f"{name:{width}}{ground.law:10}{ground.origin:11}{sinks:>9}  {about}")
    return Report({"grounds": values}, "\n".join(lines))


def _plot(arguments: argparse.Namespace) -> Report:
    with needs_extra("report"):
        from soft_locomotion.ground.fitting.plots import force_curves

    out = out_file(arguments.out, "grounds.png", [".png"])
    folder, laws = OutputFolder(out.parent, [out.name]), {}
    for name, ground in _load(arguments.grounds).items():
        # The other presets repeat these curves, or have none.
        if arguments.grounds or (ground.is_uniform and not isinstance(ground, LatticeGround)):
            laws[name] = ground.contact_law()
            patches = dict.fromkeys(terrain.laws if (terrain := ground.terrain()) else ())
            laws |= {f"{name}, patch {n}": law for n, law in enumerate(patches, 1)}
            laws |= {f"{name}, block {n}": law for n, law in enumerate(_in_blocks(ground), 1)}
    if len(laws) > _MAX_PLOTTED:
        raise SoftLocomotionError(f"one plot takes at most {_MAX_PLOTTED} grounds")
    folder.write({out.name: force_curves(laws, _standing_load())})
    return Report({"plot": out, "grounds": list(laws)}, f"Wrote {out}")


def _fit(arguments: argparse.Namespace) -> Report:
    with needs_extra("report"):
        from soft_locomotion.control.policy import Policy
        from soft_locomotion.evaluation.ground_verdict import against_training
        from soft_locomotion.ground.fitting.plots import fit_plot

    _check_fit_flags(arguments)
    policy = Policy(arguments.policy)
    out = out_file(arguments.out or ".", f"{arguments.file.stem}.yaml", [".yaml", ".yml"])
    plot = out.with_suffix(".png")
    folder = OutputFolder(out.parent, [out.name, plot.name])

    fit = _fitted(arguments)
    depth = fit.under_foot.resting_depth(_standing_load())
    notes, training = list(fit.notes(2.0 * _standing_load())), against_training(fit, policy)
    if arguments.thickness and not arguments.size:
        notes.append("The block is taken to be {:g} by {:g} m; give --size.".format(*_SIZE))
    given = ("drop", "drop_mass", "friction", "thickness", "size", "indenter", "policy", "out")
    flags = {name: getattr(arguments, name) for name in given}
    flags["law"] = None if arguments.law == "soft" else arguments.law
    again = command("ground", "fit", arguments.file, **flags)
    evaluate = command("evaluate", ground=out, policy=arguments.policy)
    verdict = training.verdict(again if training.needs_readings else evaluate)
    inputs = (str(user_path(file).absolute()) for file in (arguments.file, arguments.drop) if file)
    source = f"From {' and '.join(inputs)}, on {datetime.date.today()}."
    picture = fit_plot(fit, _standing_load(), [*verdict.text().splitlines(), source])
    folder.write({out.name: fit.file(), plot.name: picture})

    values = {
        "verdict": verdict.values(),
        "law": arguments.law,
        **{name: getattr(fit.ground, name) for name in fit.PARAMETERS},
        "size_m": fit.size,
        "intervals": fit.intervals,
        "undetermined": fit.undetermined,
        "misfit": fit.stiffness.misfit,
        "zero_m": fit.zero,
        "drop_zero_m": getattr(fit, "drop_zero", None),
        "standing_sinkage_m": depth,
        "inside_training_range": training.inside,
        "outside_training": training.outside + training.other_shape,
        "notes": notes,
        "ground_file": out,
        "plot": plot,
    }
    misses = f"{fit.ground.description} It misses them by {fit.stiffness.misfit:.1%}."
    lines, width = [verdict.text(), "", misses], max(map(len, fit.PARAMETERS)) + 1
    for name, (meaning, unit) in fit.PARAMETERS.items():
        value = f"{name:{width}}{values[name]:>9g} {unit:7}"
        lines.append(f"  {meaning:36}{value}{fit.certainty(name)}")
    lines += [f"A standing Go1 sinks {1000 * depth:.3g} mm.", "Undetermined:"]
    for reason in dict.fromkeys(fit.undetermined.values()):
        names = (name for name, why in fit.undetermined.items() if why == reason)
        lines.append(f"  {', '.join(names)}: {reason}.")
    lines += notes
    if training.other_shape:
        lines.append(f"Training did not have its exact shape: {'; '.join(training.other_shape)}.")
    return Report(values, "\n".join([*lines, f"Wrote {out} and {plot}"]))


def _check_fit_flags(arguments: argparse.Namespace) -> None:
    if arguments.drop_mass is not None and not arguments.drop:
        raise SoftLocomotionError("--drop-mass needs --drop, the log of that drop")
    if arguments.size and not arguments.thickness:
        raise SoftLocomotionError("--size needs --thickness, the block's third size")
    if arguments.drop and arguments.law == "granular":
        raise SoftLocomotionError("--drop fits the soft law's damping; the granular law has none")
    if arguments.indenter not in (None, _BALL) and arguments.law == "soft":
        raise SoftLocomotionError("--indenter needs --law granular; the soft law needs 40 mm")


def _fitted(arguments: argparse.Namespace) -> "GroundFit":
    from soft_locomotion.ground.fitting.granular_fit import GranularFit
    from soft_locomotion.ground.fitting.measurements import read_drop, read_presses
    from soft_locomotion.ground.fitting.soft_fit import SoftFit

    presses, (length, width) = read_presses(arguments.file), arguments.size or _SIZE
    size = (length, width, arguments.thickness) if arguments.thickness else None
    description = printable(f"Fitted to {len(presses.load)} readings in {arguments.file.name}.")
    if arguments.law == "granular":
        radius = 0.5 * (arguments.indenter or _BALL)
        return GranularFit(presses, radius, arguments.friction, description, size)
    drop = read_drop(arguments.drop, arguments.drop_mass) if arguments.drop else None
    return SoftFit(presses, drop, arguments.friction, description, size)


def _press(arguments: argparse.Namespace) -> Report:
    ground = load_ground(arguments.ground)
    if not isinstance(ground, LatticeGround):
        raise SoftLocomotionError(f"{arguments.ground} is not a lattice; use 'ground plot' for it")
    folder = OutputFolder(arguments.out, ["loads.csv", "drop.csv"])
    with needs_extra("sim"):
        from soft_locomotion.lattice.press import drop, press

    presses, fall = press(ground), drop(ground)
    loads = zip(presses.load.round(3), presses.sinkage.round(5), strict=True)
    folder.write({"loads.csv": csv_text(["load (N)", "sinkage (m)"], loads)})
    log = zip(fall.time.round(4), fall.sinkage.round(5), strict=True)
    folder.write({"drop.csv": csv_text(["time (s)", "sinkage (m)"], log)})
    loads_csv, drop_csv = folder.path / "loads.csv", folder.path / "drop.csv"
    flags = {"drop": drop_csv, "drop_mass": fall.mass, "friction": ground.mu_k}
    fit = command("ground", "fit", loads_csv, **flags)
    text = f"Wrote {loads_csv} and {drop_csv}. To fit the soft law to them:\n  {fit}"
    return Report({"loads": loads_csv, "drop": drop_csv, "drop_mass_kg": fall.mass}, text)
