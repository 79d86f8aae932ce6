"""The laboratory's one configuration file."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.paths import user_path
from soft_locomotion.files.resources import share_directory
from soft_locomotion.files.settings import (
    Count,
    Fraction,
    Number,
    Settings,
    overlaid,
    parse_settings,
    read_yaml,
)
from soft_locomotion.robot.description import LEG_NAMES
from soft_locomotion.sim.interface import steps_in

MAX_ORDER = 2.0

_Order = Annotated[Number, Field(ge=0, le=MAX_ORDER)]
_Gain = Annotated[Number, Field(ge=0, le=1e5)]
_Length = Annotated[Number, Field(ge=0.001, le=5)]
_Mass = Annotated[Number, Field(ge=0.001, le=1000)]


class Gains(Settings):
    """torque = kp e + ki I^integral_order e + kd D^derivative_order e, with e in rad."""

    kp: Annotated[_Gain, Field(ge=0.001)]
    ki: _Gain
    kd: _Gain
    integral_order: Annotated[_Order, Field(ge=0.1)]
    derivative_order: Annotated[_Order, Field(ge=0.1)]

    def with_orders(self, integral: float, derivative: float) -> "Gains":
        """Return these gains at other orders. An order of 0 leaves that term out.

        A gain's unit depends on its order, so keeping its number would not be a fair comparison.
        Instead, each term keeps the frequency at which it is as strong as the proportional term.
        """
        if not 0.0 <= min(integral, derivative) <= max(integral, derivative) <= MAX_ORDER:
            raise SoftLocomotionError(f"a controller's orders should be from 0 to {MAX_ORDER:g}")
        changes = {}
        for gain, name, order in (
            ("ki", "integral_order", integral),
            ("kd", "derivative_order", derivative),
        ):
            if order and not getattr(self, gain):
                raise SoftLocomotionError(f"{name} {order:g} needs a {gain} above zero")
            ratio, own_order = getattr(self, gain) / self.kp, getattr(self, name)
            changes[gain] = self.kp * ratio ** (order / own_order) if order else 0.0
            changes[name] = order or own_order
        return self.model_copy(update=changes)

    @property
    def orders(self) -> tuple[float, float]:
        """The integral's and the derivative's; 0 for a term that is left out."""
        return self.integral_order * bool(self.ki), self.derivative_order * bool(self.kd)

    @property
    def name(self) -> str:
        """Such as PD, PID or PI^0.5 D^0.8."""
        terms = zip("ID", self.orders, strict=True)
        parts = (term if order == 1 else f"{term}^{order:g} " for term, order in terms if order)
        return "P" + "".join(parts).rstrip()


class Stride(Settings):
    """A named gait."""

    period: Annotated[Number, Field(ge=0.05, le=30)]
    duty: Annotated[Number, Field(ge=0.1, le=0.95)]
    offsets: tuple[Fraction, Fraction, Fraction, Fraction]
    stroke: Annotated[Number, Field(ge=-2, le=2)]
    lift: Annotated[Number, Field(ge=0, le=0.9)]


class Strides(Settings):
    """The named gaits."""

    walk: Stride
    trot: Stride
    pace: Stride
    bound: Stride


GAIT_NAMES = tuple(Strides.model_fields)


class Body(Settings):
    """A block, cut into equal segments that are joined by hinges with springs."""

    size: tuple[_Length, _Length, _Length]
    segments: Annotated[Count, Field(le=12)]
    stiffness: Annotated[Number, Field(ge=0, le=1e4)]
    damping: Annotated[Number, Field(ge=0, le=1e4)]


class Leg(Settings):
    """Two round rods and a ball."""

    lengths: tuple[_Length, _Length]
    radius: _Length
    density: Annotated[Number, Field(ge=1, le=25000)]
    foot_radius: _Length
    foot_mass: _Mass
    rotor_inertia: Annotated[Number, Field(ge=0, le=10)]
    max_torque: Annotated[Number, Field(gt=0, le=1e4)]

    @property
    def rod_masses(self) -> list[float]:
        """Above and below the knee, kg."""
        return [self.density * math.pi * self.radius**2 * length for length in self.lengths]


class RobotConfig(Settings):
    """How a robot walks. That is all that the Go1 needs."""

    stance_height: _Length
    controller: Gains


class PaperRobotConfig(RobotConfig):
    """How the paper's robot is built, and how it walks."""

    mass: _Mass
    body: Body
    leg: Leg

    @property
    def body_mass(self) -> float:
        """The whole mass minus that of the legs, kg."""
        return self.mass - len(LEG_NAMES) * (sum(self.leg.rod_masses) + self.leg.foot_mass)

    @model_validator(mode="after")
    def _check_mass(self) -> "PaperRobotConfig":
        if self.body_mass < 0.1 * self.mass:
            legs = self.mass - self.body_mass
            raise ValueError(
                f"the legs take {legs:.3g} of the {self.mass:g} kg; leave the body 10%"
            )
        return self


class LabConfig(Settings):
    """See `config/gait_lab/default.yaml`."""

    robot: Literal["paper", "go1"]
    gait: str
    pattern: Literal["walk", "trot", "pace", "bound"]
    ground: str
    seconds: Annotated[Number, Field(gt=0, le=60)]
    time_step: Annotated[Number, Field(ge=1e-5, le=2e-4)]
    control_period: Annotated[Number, Field(ge=5e-4, le=0.01)]
    gaits: Strides
    compared_orders: Annotated[tuple[tuple[_Order, _Order], ...], Field(max_length=7)]
    paper: PaperRobotConfig
    go1: RobotConfig

    @field_validator("robot", "pattern", mode="before")
    @classmethod
    def _ignore_case(cls, name: object) -> object:
        return name.lower() if isinstance(name, str) else name

    @property
    def chosen_robot(self) -> RobotConfig:
        """The section of the chosen robot."""
        return self.paper if self.robot == "paper" else self.go1

    @property
    def fitted_time_step(self) -> float:
        """The time step, s, shortened if necessary so that it divides the control period."""
        return self.control_period / steps_in(self.control_period, self.time_step)

    def with_orders(self, integral: float, derivative: float) -> "LabConfig":
        """Return this with the chosen robot's controller at other orders; see `Gains`."""
        values = self.model_dump()
        values[self.robot]["controller"] = dict(
            self.chosen_robot.controller.with_orders(integral, derivative)
        )
        return parse_settings(LabConfig, values, f"the orders {integral:g} and {derivative:g}")


def load_config(path: str | Path | None = None, **flags: Any) -> LabConfig:
    """Return the shipped file, with the user's on top, and then the flags that are not None."""
    source = share_directory() / "config" / "gait_lab" / "default.yaml"
    values = read_yaml(source, "gait configuration")
    if path is not None:
        source = user_path(path)
        changes = read_yaml(source, "gait configuration")
        for key in ("gait", "ground"):  # these paths start from the file's folder
            if isinstance(name := changes.get(key), str) and Path(name).suffix:
                changes[key] = str(source.parent / user_path(name))
        values = overlaid(values, changes)
    parse_settings(LabConfig, values, source)
    given = {key: value for key, value in flags.items() if value is not None}
    return parse_settings(LabConfig, overlaid(values, given), "the flags")
