"""Each node's parameters and each graph's launch arguments: type, default and meaning, once."""

import json
import re

from pydantic import Field, field_validator

from soft_locomotion.go1.address import Address
from soft_locomotion.graph.discovery import Discovery
from soft_locomotion.ground.files import load_ground
from soft_locomotion.settings import NonNegative, Number, Settings
from soft_locomotion.sim.interface import Scene

_DEMO = "stand up and walk a course, until the first cmd_vel"
_RECORD = "a folder for the bag; true for a dated one in ./runs; or false"
_NAME = r"[A-Za-z_]\w*(/[A-Za-z_]\w*)*"


class _WithPolicy(Settings):
    policy: str = Field(default="", description="a policy file; empty for the shipped one")


class _WithVelocity(_WithPolicy):
    cmd_vel_stamped: bool = Field(default=False, description="cmd_vel is TwistStamped, not Twist")


class ControllerParameters(_WithVelocity):
    """Of the `controller` node."""

    demo: bool = Field(default=False, description=_DEMO)
    simulated: bool = Field(default=False, description="refuse to run beside a hardware node")


class _Simulation(_WithPolicy):
    ground: str = Field(default="mattress", description="a preset's name, or a ground file")
    slope: Number = Field(default=0.0, description="percent, uphill ahead")
    delay: Number = Field(default=0.015, description="seconds from sensor sample to torque")
    backend: str = Field(default="native", description="the simulator")
    duration: NonNegative = Field(default=0.0, description="simulated seconds; 0 for no end")

    def scene(self) -> Scene:
        """Return the ground, slope and delay, checked."""
        return Scene.on(load_ground(self.ground), self.slope / 100.0, self.delay)


class SimBridgeParameters(_Simulation):
    """Of the `sim_bridge` node."""

    demo: bool = Field(default=False, description=_DEMO)
    summary_file: str = Field(default="", description="where to write the run's scores as JSON")


class HardwareParameters(Address, _WithPolicy):
    """Of the `go1_hardware` node."""

    gain_scale: Number = Field(
        default=1.0,
        gt=0.0,
        le=1.0,
        description="scales the gains, for trials with the robot hung up",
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

    @field_validator("setup")
    @classmethod
    def _check_setup(cls, text: str) -> str:
        if not isinstance(json.loads(text), dict):
            raise ValueError("should be a JSON object")
        return text


class _Playback(Settings):
    bag: str = Field(default="", description="a bag's folder or file")
    topics: str = Field(
        default="", description="ROLE=TOPIC with commas between, where the bag leaves a doubt"
    )
    rate: Number = Field(default=1.0, gt=0.0, description="times real time, at most")
    duration: NonNegative = Field(default=0.0, description="seconds of the bag; 0 for all")

    def choices(self) -> list[str]:
        """Return the pairs in `topics`."""
        return self.topics.replace(",", " ").split()


class PlayerParameters(_Playback):
    """Of the `player` node."""

    summary_file: str = Field(default="", description="where to write the differences as JSON")


class GraphArguments(_WithExtraTopics):
    """What every graph takes."""

    record: str = Field(default="false", description=_RECORD)
    namespace: str = Field(default="", description="of all nodes, topics and services")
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


class RobotArguments(GraphArguments, HardwareParameters):
    """Of the `go1_real` graph."""

    record: str = Field(default="true", description=_RECORD)


class ReplayArguments(GraphArguments, _Playback):
    """Of the `replay` graph."""
