"""List and plot grounds, or fit one to your own measurements or to a simulated mattress."""

import argparse
import datetime
import math
import textwrap
from collections.abc import Sequence
from pathlib import Path

from soft_locomotion.cli.common import Report, action_adder, finite_number, number_up_to
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.paths import user_path
from soft_locomotion.files.resources import preset_names
from soft_locomotion.files.units import STANDARD_GRAVITY
from soft_locomotion.ground.files import Ground, LatticeGround, load_ground, parse_ground
from soft_locomotion.reports.data import csv_text
from soft_locomotion.reports.folder import OutputFolder
from soft_locomotion.reports.text import printable
from soft_locomotion.reports.verdict import command
from soft_locomotion.robot.description import go1
from soft_locomotion.util.extras import needs_extra

EXAMPLE = "fit loads.csv --out my_mattress.yaml"
_MAX_PLOTTED = 24
_COLUMNS = """columns, which are found by a word and a unit in their header, as in 'load (kg)':
  FILE    load, force, weight or mass, in N, kN, kg, g or lb
          sinkage, depth, displacement, stroke, position or the like, in mm, cm, m or in
  --drop  time, in s or ms; and sinkage, height, or a video tracker's x, y and z
A testing machine's export is read as it is.

"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the four actions and their flags."""
    action = action_adder(parser)
    listing = action("list", "Show grounds, and how deep a standing Go1 sinks in each.", "", _list)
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
    add("--friction", type=number_up_to(5), metavar="MU", help="sliding friction (default: 0.7)")
    add("--policy", metavar="F", help="compare with its training range (default: go1_soft)")

    summary = "Press and drop a ball on a simulated mattress, and write the tables for 'fit'."
    add = action("press", summary, "mattress_lattice --out pressed", _press).add_argument
    add("ground", metavar="NAME|FILE", help="a ground with 'law: lattice'")
    add("--out", type=Path, default="runs/press", metavar="DIR", help="the folder for the tables")


def _standing_load() -> float:
    """Return the N on each foot of a standing Go1."""
    return go1().mass * STANDARD_GRAVITY / 4


def _load(names: Sequence[str]) -> dict[str, Ground]:
    return {name: load_ground(name) for name in names or preset_names("grounds")}


def _list(arguments: argparse.Namespace) -> Report:
    grounds, values = _load(arguments.grounds), []
    width = max(map(len, ["name", *grounds])) + 2
    lines = [f"{'name':{width}}{'law':9}{'origin':11}{'sinks, mm':>9}  description"]
    for name, ground in grounds.items():
        is_lattice = isinstance(ground, LatticeGround)  # only a simulation could tell
        depth = math.nan if is_lattice else ground.contact_law().resting_depth(_standing_load())
        sinks = "-" if is_lattice else f"{1000 * depth:.3g}"
        given = ground.model_dump(exclude_none=True, exclude={"height_field"})
        values.append({"name": name, **given, "standing_sinkage_m": depth})
        about = textwrap.shorten(ground.description or "", 160, placeholder="...")
        lines.append(f"{name:{width}}{ground.law:9}{ground.origin:11}{sinks:>9}  {about}")
    return Report({"grounds": values}, "\n".join(lines))


def _plot(arguments: argparse.Namespace) -> Report:
    with needs_extra("report"):
        from soft_locomotion.ground.fitting.plots import force_curves

    out = _out_file(arguments.out, "grounds.png", [".png"])
    folder, laws = OutputFolder(out.parent, [out.name]), {}
    for name, ground in _load(arguments.grounds).items():
        # The other presets repeat these curves, or have none.
        if arguments.grounds or (ground.is_uniform and not isinstance(ground, LatticeGround)):
            laws[name] = ground.contact_law()
            patches = (parse_ground(patch.ground, name).contact_law() for patch in ground.patches)
            for number, law in enumerate(dict.fromkeys(patches), 1):
                laws[f"{name}, patch {number}"] = law
    if len(laws) > _MAX_PLOTTED:
        raise SoftLocomotionError(f"one plot takes at most {_MAX_PLOTTED} grounds")
    folder.write({out.name: force_curves(laws, _standing_load())})
    return Report({"plot": out, "grounds": list(laws)}, f"Wrote {out}")


def _fit(arguments: argparse.Namespace) -> Report:
    with needs_extra("report"):
        from soft_locomotion.control.policy import Policy
        from soft_locomotion.evaluation.ground_verdict import against_training
        from soft_locomotion.ground.fitting.fit import PARAMETERS, GroundFit
        from soft_locomotion.ground.fitting.measurements import read_drop, read_presses
        from soft_locomotion.ground.fitting.plots import fit_plot

    if arguments.drop_mass is not None and not arguments.drop:
        raise SoftLocomotionError("--drop-mass needs --drop, the log of that drop")
    presses, policy = read_presses(arguments.file), Policy(arguments.policy)
    drop = read_drop(arguments.drop, arguments.drop_mass) if arguments.drop else None
    out = _out_file(arguments.out or ".", f"{arguments.file.stem}.yaml", [".yaml", ".yml"])
    plot = out.with_suffix(".png")
    folder = OutputFolder(out.parent, [out.name, plot.name])

    description = printable(f"Fitted to {len(presses.load)} readings in {arguments.file.name}.")
    fit = GroundFit(presses, drop, arguments.friction, description)
    depth = fit.ground.contact_law().resting_depth(_standing_load())
    notes, training = list(fit.notes(2.0 * _standing_load())), against_training(fit, policy)
    flags = {f: getattr(arguments, f) for f in ("drop", "drop_mass", "friction", "policy", "out")}
    again = command("ground", "fit", arguments.file, **flags)
    evaluate = command("evaluate", ground=out, policy=arguments.policy)
    verdict = training.verdict(again if training.needs_readings else evaluate)
    inputs = (str(user_path(file).absolute()) for file in (arguments.file, arguments.drop) if file)
    source = f"From {' and '.join(inputs)}, on {datetime.date.today()}."
    picture = fit_plot(fit, _standing_load(), [*verdict.text().splitlines(), source])
    folder.write({out.name: fit.file(), plot.name: picture})

    values = {
        "verdict": verdict.values(),
        **{name: getattr(fit.ground, name) for name in PARAMETERS},
        "intervals": fit.intervals,
        "undetermined": fit.undetermined,
        "misfit": fit.stiffness.misfit,
        "zero_m": fit.zero,
        "drop_zero_m": fit.drop_zero,
        "standing_sinkage_m": depth,
        "inside_training_range": training.inside,
        "outside_training": training.outside + training.other_shape,
        "notes": notes,
        "ground_file": out,
        "plot": plot,
    }
    lines = [verdict.text(), f"\n{description} It misses them by {fit.stiffness.misfit:.1%}."]
    for name, (meaning, unit) in PARAMETERS.items():
        lines.append(f"  {meaning:36}{name:7}{values[name]:>9g} {unit:7}{fit.certainty(name)}")
    lines += [f"A standing Go1 sinks {1000 * depth:.3g} mm.", "Undetermined:"]
    for reason in dict.fromkeys(fit.undetermined.values()):
        names = (name for name, why in fit.undetermined.items() if why == reason)
        lines.append(f"  {', '.join(names)}: {reason}.")
    lines += notes
    if training.other_shape:
        lines.append(f"Training did not have its exact shape: {'; '.join(training.other_shape)}.")
    return Report(values, "\n".join([*lines, f"Wrote {out} and {plot}"]))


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


def _out_file(given: str, default_name: str, suffixes: Sequence[str]) -> Path:
    out = user_path(given)
    if given.endswith("/") or out.is_dir():
        return out / default_name
    if out.suffix.lower() not in suffixes:
        raise SoftLocomotionError(f"--out should be a folder, or a file that ends in {suffixes[0]}")
    return out
