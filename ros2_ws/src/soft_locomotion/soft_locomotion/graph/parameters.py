"""Each node's parameters and each graph's launch arguments: type, default and meaning, once."""

import contextlib
import json
import re
from typing import Annotated, Literal

from pydantic import Field, PlainValidator, field_validator

from soft_locomotion.files.settings import NonNegative, Number, Settings
from soft_locomotion.go1.address import Address
from soft_locomotion.graph.discovery import Discovery
from soft_locomotion.live.ground_setting import GroundSetting, Stiffness
from soft_locomotion.robot.description import USUAL_DELAY, Robot
from soft_locomotion.robot.files import load_robot, require_go1
from soft_locomotion.safety.switch import NO_GET_UP, SHIPPED_GET_UP
from soft_locomotion.sim.backends import default_backend
from soft_locomotion.viewer.opening import DEFAULT_PORT

_DEMO = "stand up and walk a course by itself, until the first cmd_vel takes over"
_RECORD = "a new folder for the bag (never overwritten); true for one in ./runs; or false"
_VIEWER = "serve the live view on 127.0.0.1"
_NAME = r"[A-Za-z_]\w*(/[A-Za-z_]\w*)*"


def _auto_or_number(value: object) -> float | str:
    with contextlib.suppress(ValueError):
        return "auto" if value == "auto" else float(str(value))
    raise ValueError("should be a number, or auto")


class _WithPolicy(Settings):
    policy: str = Field(default="", description="a policy file; empty for the shipped one")


class _WithGetUp(Settings):
    get_up_policy: str = Field(
        default=SHIPPED_GET_UP, description=f"the policy file that get_up runs, or {NO_GET_UP}"
    )


class _WithVelocity(_WithPolicy):
    cmd_vel_stamped: bool = Field(
        default=False, description="expect TwistStamped on cmd_vel, not Twist"
    )


class _WithSticks(_WithVelocity):
    joy_sticks: bool = Field(default=True, description="a gamepad's sticks drive while L1 is held")


class _WithSpeedLimit(Settings):
    max_speed: Number = Field(
        default=1.0,
        gt=0.0,
        description="m/s; limits cmd_vel, gamepad and remote. The policy's checked speed does too",
    )


class ControllerParameters(_WithSticks, _WithGetUp, _WithSpeedLimit):
    """Of the `controller` node."""

    demo: bool = Field(default=False, description=_DEMO)
    simulated: bool = Field(default=False, description="refuse to run beside a hardware node")


class _Simulation(_WithPolicy, _WithGetUp):
    ground: str = Field(default="mattress", description="a preset's name, or a ground file")
    slope: Number = Field(default=0.0, description="percent; uphill if above 0")
    stiffness: Stiffness = Field(default=1.0, description="multiplies the ground's stiffness")
    robot: str = Field(default="go1", description="go1, go1_worn, or a robot file")
    hang: bool = Field(default=False, description="hang the robot in the air, without the demo")
    delay: Annotated[float | str, PlainValidator(_auto_or_number)] = Field(
        default="auto",
        description=f"seconds from sensor sample to torque; auto for the robot's, or {USUAL_DELAY}",
    )
    backend: str = Field(
        default="auto", description="native, mujoco, raisim; auto for raisim if found, else native"
    )
    duration: NonNegative = Field(
        default=0.0,
        description="simulated seconds, after which the scores are printed; 0 for no end",
    )
    page_wait: NonNegative = Field(
        default=0.0,
        description="seconds that the demo waits for the viewer; an open page extends duration",
    )

    def setting(self) -> GroundSetting:
        """Return the ground, its slope and its stiffness; they and the delay are checked."""
        setting = GroundSetting.load(self.ground, self.slope, self.stiffness)
        setting.scene(self.chosen_delay())
        return setting

    def chosen_robot(self) -> Robot:
        """Return the robot. The other nodes know only a Go1's legs and limits."""
        robot = load_robot(self.robot)
        require_go1(robot, "a launch")
        return robot

    def chosen_delay(self) -> float:
        """Return the delay, s, with `auto` settled."""
        return self.chosen_robot().usual_delay if isinstance(self.delay, str) else self.delay

    def chosen_backend(self) -> str:
        """Return the simulator's name, with `auto` settled. Only ours simulates a lattice."""
        if self.backend != "auto":
            return self.backend
        return "native" if self.setting().lattice else default_backend()


class SimBridgeParameters(_Simulation):
    """Of the `sim_bridge` node."""

    demo: bool = Field(default=False, description=_DEMO)
    summary_file: str = Field(default="", description="where to write the run's scores as JSON")


class HardwareParameters(Address, _WithPolicy, _WithGetUp):
    """Of the `go1_hardware` node."""

    get_up_policy: str = Field(  # the shipped one has not passed its check
        default=NO_GET_UP, description=f"a checked policy file that get_up runs, or {NO_GET_UP}"
    )
    gain_scale: Number = Field(
        default=1.0,
        gt=0.0,
        le=1.0,
        description="multiplies kp and kd (at most 1), for trials with the robot hung up",
    )
    duration: NonNegative = Field(
        default=0.0, description="seconds until it lies down and ends; 0 for no end"
    )

    def address(self) -> Address:
        """Return the part that says where the robot is."""
        return Address(**self.model_dump(include=set(Address.model_fields)))


class _WithExtraTopics(_WithVelocity):
    record_topics: str = Field(
        default="", description="more topics to record, such as motion capture; commas between"
    )

    @field_validator("record_topics")
    @classmethod
    def _check_topics(cls, topics: str) -> str:
        names = topics.replace(",", " ").split()
        if not all(re.fullmatch(f"/?{_NAME}", name, re.ASCII) for name in names):
            raise ValueError("should be topic names with commas between them")
        return ",".join(names)

    def extra_topics(self) -> list[str]:
        """Return the names in `record_topics`."""
        return self.record_topics.split(",") if self.record_topics else []


class RecorderParameters(_WithExtraTopics):
    """Of the `recorder` node."""

    folder: str = Field(default="", description="for the bag; empty for a dated one here")
    ground: str = Field(default="", description="the simulation's, which is stored in the bag")
    setup: str = Field(default="{}", description="a JSON object that is stored in the bag")
    simulated: bool = Field(default=False, description="no robot needs the processor first")
    summary_file: str = Field(default="", description="where to write the counts as JSON")

    @field_validator("setup")
    @classmethod
    def _check_setup(cls, text: str) -> str:
        if not isinstance(json.loads(text), dict):
            raise ValueError("should be a JSON object")
        return text


class _Playback(Settings):
    bag: str = Field(default="", description="a bag's folder or file")
    topics: str = Field(
        default="",
        description="ROLE=TOPIC with commas between, if several topics of the bag fit a role",
    )
    rate: Number = Field(
        default=1.0, gt=0.0, description="the highest speed, as a multiple of real time"
    )
    duration: NonNegative = Field(default=0.0, description="seconds of the bag; 0 for all")

    def choices(self) -> list[str]:
        """Return the pairs in `topics`."""
        return self.topics.replace(",", " ").split()


class PlayerParameters(_Playback):
    """Of the `player` node."""

    summary_file: str = Field(default="", description="where to write the differences as JSON")


class _WithPort(_WithPolicy):
    viewer_port: int = Field(
        default=DEFAULT_PORT,
        ge=0,
        le=65535,
        description="the live view's port; if it is taken, the next free one",
    )


class ViewerParameters(_WithPort):
    """Of the `viewer` node."""

    subject: Literal["sim", "robot", "replay"] = Field(
        default="robot", description="sim has all controls, robot only the stop, replay none"
    )


class GraphArguments(_WithExtraTopics, _WithSticks, _WithPort):
    """What every graph takes."""

    record: str = Field(default="false", description=_RECORD)
    viewer: bool = Field(default=False, description=_VIEWER)
    tf: bool = Field(default=True, description="publish tf, where tf2_msgs is installed")
    namespace: str = Field(
        default="", description="the namespace of all nodes, topics and services"
    )
    discovery: Discovery = Field(
        default="localhost", description="who can see the nodes: localhost or subnet"
    )

    @field_validator("namespace")
    @classmethod
    def _check_namespace(cls, namespace: str) -> str:
        namespace = namespace.strip("/")
        if not re.fullmatch(f"({_NAME})?", namespace, re.ASCII):
            raise ValueError("should be letters, digits and underscores, with no digit first")
        return namespace


class SimArguments(GraphArguments, _Simulation):
    """Of the `sim` graph."""

    demo: bool = Field(default=True, description=_DEMO)
    viewer: bool = Field(default=True, description=_VIEWER)


class RobotArguments(GraphArguments, HardwareParameters, _WithSpeedLimit):
    """Of the `go1_real` graph."""

    record: str = Field(default="true", description=_RECORD)
    robot: str = Field(
        default="",
        description="a robot file to store in the bag; empty for the one that the policy was "
        "checked on. It changes no limit",
    )


class ReplayArguments(GraphArguments, _Playback):
    """Of the `replay` graph."""
