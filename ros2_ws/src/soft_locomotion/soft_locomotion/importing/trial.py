"""The short walk that ends an import. A wrong joint order or scale shows here, not on the robot."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from soft_locomotion.control.controller import Controller
from soft_locomotion.control.policy import Policy
from soft_locomotion.evaluation.metrics import has_fallen
from soft_locomotion.evaluation.protocol import LEAD_IN, episode_steps
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.importing.convert import Foreign
from soft_locomotion.importing.layout import JOINT_ORDERS, Layout
from soft_locomotion.reports.verdict import Verdict, command, judged
from soft_locomotion.robot.description import go1
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Start

# vx and vy in m/s, and wz in rad/s. Many policies ignore much smaller commands.
_COMMANDS = {
    "ahead": (0.6, 0.0, 0.0),
    "back": (-0.6, 0.0, 0.0),
    "left": (0.0, 0.5, 0.0),
    "turning left": (0.0, 0.0, 0.8),
}
_SPEEDING_UP, _SCORED = 1.0, 2.0  # s
_DELAY = 0.005  # s; most trainers have none, and `policy check` judges how a policy bears it
# The share of a command that may be missed. Sound policies miss half of a turn, but a wrong scale
# for it is usually out by a factor of four; one for a speed, by a factor of two.
_MISS, _TURNING_MISS = 0.35, 0.6


@dataclass(frozen=True)
class Attempt:
    """What one robot made of one command. Both are vx, vy in m/s and wz in rad/s."""

    name: str
    command: tuple[float, ...]
    velocity: tuple[float, ...]  # the mean
    fell: bool

    @property
    def followed(self) -> bool:
        """Whether it stayed up, and its mean velocity was near the command."""
        miss = np.linalg.norm(np.subtract(self.velocity, self.command))
        allowed = (_TURNING_MISS if self.command[2] else _MISS) * np.linalg.norm(self.command)
        return not self.fell and bool(miss <= allowed)

    def __str__(self) -> str:
        asked, made = (
            ", ".join(f"{v:.2f}" for v in each) for each in (self.command, self.velocity)
        )
        return f"asked for vx, vy, wz {asked}; {'FELL' if self.fell else f'made {made}'}"


def short_walk(policy: Policy, backend: str) -> list[Attempt]:
    """Walk on a rigid floor, in each direction that the policy's command limit allows."""
    controller = Controller(policy)
    clamped = {name: controller.clamp_velocity(each) for name, each in _COMMANDS.items()}
    asked = {name: each for name, each in clamped.items() if each.any()}
    commands = np.array([*asked.values()])
    simulator = make_simulator(backend, len(asked), controller.period, robot=go1())
    simulator.place(Scene(RigidLaw(0.8), delay=_DELAY), Start.resting(controller.stand_pose))
    seen = [
        *episode_steps(controller, simulator, np.zeros(3), LEAD_IN),
        *episode_steps(controller, simulator, commands, _SPEEDING_UP),
        *(scored := [*episode_steps(controller, simulator, commands, _SCORED)]),
    ]
    velocity = np.mean([snapshot.planar_velocity for snapshot in scored], axis=0)
    fell = np.any([has_fallen(snapshot) for snapshot in seen], axis=0)
    return [
        Attempt(name, tuple(commands[i].tolist()), tuple(velocity[i].tolist()), bool(fell[i]))
        for i, name in enumerate(asked)
    ]


def order_that_walks(foreign: Foreign, backend: str) -> str | None:
    """Return another of the usual joint orders, if the policy follows every command with it."""
    if isinstance(layout := foreign.layout, Layout):
        for name in (name for name, joints in JOINT_ORDERS.items() if joints != layout.joints):
            if all(a.followed for a in short_walk(foreign.with_joints(name).policy(), backend)):
                return name
    return None


def verdict(attempts: list[Attempt], order: str | None, out: Path) -> Verdict:
    """Return what the walk says of the import in `out`. `order` is from `order_that_walks`."""
    figures = {each.name: judged(str(each), each.followed) for each in attempts}
    if all(each.followed for each in attempts):
        sentence = f"{out} follows its commands in simulation. A robot needs it checked first."
        return Verdict("good", sentence, command("policy", "check", out), figures)
    advice = (
        "Compare the layout with the training's settings: the order of joints and of terms, each "
        "scale, the stand pose and the gains. If they agree, the policy itself does not suit a Go1."
    )
    if order:
        advice = f"It does with 'joints: {order}', so the layout's order of joints is wrong."
    sentence = f"{out} is written, but the robot DOES NOT FOLLOW its commands. {advice}"
    return Verdict("bad", sentence, command("walk", policy=out, ground="rigid", view=True), figures)
