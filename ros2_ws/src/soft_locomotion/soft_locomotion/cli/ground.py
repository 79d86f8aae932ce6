"""List and plot grounds, fit one to your own measurements, or measure a lattice."""

import argparse
import datetime
import math
import textwrap
from collections.abc import Sequence
from pathlib import Path

from soft_locomotion.cli.common import Report, action_adder, finite_number
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.paths import user_path
from soft_locomotion.files.resources import preset_names
from soft_locomotion.files.units import STANDARD_GRAVITY
from soft_locomotion.ground.files import Ground, LatticeGround, load_ground, parse_ground
from soft_locomotion.reports.data import csv_text, jsonable
from soft_locomotion.reports.folder import OutputFolder
from soft_locomotion.reports.text import printable
from soft_locomotion.reports.verdict import command
from soft_locomotion.robot.description import go1
from soft_locomotion.util.extras import needs_extra

EXAMPLE = "fit loads.csv --out my_mattress.yaml"
_MAX_PLOTTED = 24
_MAX_FRICTION = 5.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the four actions and their flags."""
    action = action_adder(parser)
    listing = action("list", "Show grounds, and how deep a standing Go1 sinks in each.", "")
    plot = action("plot", "Draw the force and friction curves of grounds.", "mattress foam")
    for each in (listing, plot):
        each.add_argument("grounds", nargs="*", metavar="NAME|FILE", help="default: the presets")
    plot.add_argument("--out", default="grounds.png", metavar="F", help="default: %(default)s")

    summary = "Fit a ground to a table with columns such as 'load (kg)' and 'sinkage (mm)'."
    add = action("fit", summary, "loads.csv --drop drop.csv --drop-mass 3").add_argument
    add("file", type=Path, metavar="FILE", help="a foot-sized ball under three or more loads")
    add("--out", metavar="F", help="the ground file (default: FILE's name with .yaml, here)")
    add("--drop", type=Path, metavar="F", help="time and sinkage of a drop, for the damping")
    add("--drop-mass", type=finite_number, metavar="KG", help="of all that fell")
    add("--friction", type=finite_number, metavar="MU", help="sliding (default: 0.7, assumed)")
    add("--policy", metavar="F", help="whose training range to compare (default: the shipped one)")

    summary = "Load a ball on a lattice and drop it, and write the two tables that 'fit' reads."
    add = action("press", summary, "mattress_lattice --out pressed").add_argument
    add("ground", metavar="NAME|FILE", help="a ground with 'law: lattice'")
    add("--out", type=Path, default="runs/press", metavar="DIR", help="default: %(default)s")


def run(arguments: argparse.Namespace) -> Report:
    """Run the chosen action."""
    actions = {"list": _list, "plot": _plot, "fit": _fit, "press": _press}
    return actions[arguments.action](arguments)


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
    return Report(jsonable({"grounds": values}), printable("\n".join(lines)))


def _plot(arguments: argparse.Namespace) -> Report:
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
    return Report(jsonable({"plot": out, "grounds": list(laws)}), printable(f"Wrote {out}"))


def _fit(arguments: argparse.Namespace) -> Report:
    from soft_locomotion.control.policy import Policy
    from soft_locomotion.evaluation.ground_verdict import against_training
    from soft_locomotion.ground.fitting.fit import PLAIN_NAMES, UNITS, fit_ground
    from soft_locomotion.ground.fitting.measurements import read_drop, read_presses
    from soft_locomotion.ground.fitting.plots import fit_plot

    if arguments.drop_mass is not None and not arguments.drop:
        raise SoftLocomotionError("--drop-mass needs --drop, the log of that drop")
    if arguments.friction is not None and not 0.0 < arguments.friction <= _MAX_FRICTION:
        raise SoftLocomotionError(f"--friction should be above 0 and at most {_MAX_FRICTION:g}")
    presses, policy = read_presses(arguments.file), Policy(arguments.policy)
    drop = read_drop(arguments.drop, arguments.drop_mass) if arguments.drop else None
    out = _out_file(arguments.out or ".", f"{arguments.file.stem}.yaml", [".yaml", ".yml"])
    plot = out.with_suffix(".png")
    folder = OutputFolder(out.parent, [out.name, plot.name])

    description = printable(f"Fitted to {len(presses.load)} readings in {arguments.file.name}.")
    fit = fit_ground(presses, drop, arguments.friction, description, 2.0 * _standing_load())
    depth = fit.ground.contact_law().resting_depth(_standing_load())
    training = against_training(fit, policy)
    verdict = training.verdict(_next_command(arguments, out, training.needs_readings))
    inputs = " and ".join(
        str(user_path(f).absolute()) for f in (arguments.file, arguments.drop) if f
    )
    source = f"From {inputs}, on {datetime.date.today()}."
    heading = [*verdict.text().splitlines(), source]
    picture = fit_plot(fit, presses, drop, _standing_load(), heading)
    folder.write({out.name: fit.file(), plot.name: picture})

    values = {
        "verdict": verdict.values(),
        **{name: getattr(fit.ground, name) for name in UNITS},
        "intervals": fit.intervals,
        "undetermined": fit.undetermined,
        "misfit": fit.stiffness.misfit,
        "zero_m": presses.as_written(fit.stiffness.zero),
        "drop_zero_m": drop.direction * fit.damping.zero if drop and fit.damping else None,
        "standing_sinkage_m": depth,
        "inside_training_range": training.inside,
        "outside_training": training.outside + training.other_shape,
        "notes": fit.notes,
        "ground_file": out,
        "plot": plot,
    }
    by_reason: dict[str, list[str]] = {}
    for name, reason in fit.undetermined.items():
        by_reason.setdefault(reason, []).append(name)
    shape = "; ".join(training.other_shape)
    lines = [
        verdict.text(),
        f"\n{description} It misses them by {fit.stiffness.misfit:.1%}.",
        *(
            f"  {PLAIN_NAMES[name]:36}{name:7}{values[name]:>9g} {unit:7}{fit.certainty(name)}"
            for name, unit in UNITS.items()
        ),
        f"A standing Go1 sinks {1000 * depth:.3g} mm.",
        "Undetermined:",
        *(f"  {', '.join(names)}: {reason}." for reason, names in by_reason.items()),
        *fit.notes,
        *([f"Training did not have its exact shape: {shape}."] if shape else []),
        f"Wrote {out} and {plot}",
    ]
    return Report(jsonable(values), printable("\n".join(lines)))


def _next_command(arguments: argparse.Namespace, out: Path, fit_again: bool) -> str:
    if not fit_again:
        return command("evaluate", ground=out, policy=arguments.policy)
    flags = ("drop", "drop_mass", "friction", "policy", "out")
    return command("ground", "fit", arguments.file, **{f: getattr(arguments, f) for f in flags})


def _press(arguments: argparse.Namespace) -> Report:
    ground, names = load_ground(arguments.ground), ("loads.csv", "drop.csv")
    if not isinstance(ground, LatticeGround):
        raise SoftLocomotionError(f"{arguments.ground} is no lattice; 'ground plot' shows its law")
    folder = OutputFolder(arguments.out, names)
    with needs_extra("sim"):
        from soft_locomotion.lattice.press import drop, press

    presses, fall = press(ground), drop(ground)
    loads = zip(presses.load.round(3), presses.sinkage.round(5), strict=True)
    log = zip(fall.time.round(4), fall.sinkage.round(5), strict=True)
    tables = (
        csv_text(["load (N)", "sinkage (m)"], loads),
        csv_text(["time (s)", "sinkage (m)"], log),
    )
    folder.write(dict(zip(names, tables, strict=True)))
    loads_file, drop_file = (str(folder.path / name) for name in names)
    flags = {"drop": drop_file, "drop_mass": fall.mass, "friction": ground.mu_k}
    fit = command("ground", "fit", loads_file, **flags)
    values = {"loads": loads_file, "drop": drop_file, "drop_mass_kg": fall.mass}
    text = f"Wrote {loads_file} and {drop_file}. To fit the point law to them:\n  {fit}"
    return Report(jsonable(values), printable(text))


def _out_file(given: str, default_name: str, suffixes: Sequence[str]) -> Path:
    out = user_path(given)
    if given.endswith("/") or out.is_dir():
        return out / default_name
    if out.suffix.lower() not in suffixes:
        raise SoftLocomotionError(f"--out should be a folder, or a file that ends in {suffixes[0]}")
    return out
