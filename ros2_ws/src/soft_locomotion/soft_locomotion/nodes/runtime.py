"""Starting and ending a node's process, and the QoS profiles that the nodes share."""

import contextlib
import gc
import logging
import os
import resource
import signal
import sys
import time
import traceback
from collections.abc import Callable, Collection, Iterator
from typing import Any, NoReturn

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

from soft_locomotion.errors import BAD_INPUT, SoftLocomotionError
from soft_locomotion.files.resources import share_directory
from soft_locomotion.files.settings import SettingsT, parse_settings
from soft_locomotion.graph.discovery import limit_discovery
from soft_locomotion.graph.launcher import Launcher
from soft_locomotion.nodes.log import Log
from soft_locomotion.nodes.recorded_node import RecordedNode
from soft_locomotion.util.interrupts import StopFlag, stop_requests

# A reliable writer serves every kind of reader, and a best-effort reader hears every writer.
OUTPUT = QoSProfile(depth=10)
NEWEST_INPUT = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
EVERY_INPUT = QoSProfile(depth=20, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

_RCLPY_PARAMETERS = ("use_sim_time", "start_type_description_service")
_LARGEST_FILE = 500_000  # bytes


class Runtime:
    """A node, its executor, and the request to stop.

    Attributes:
        node: the rclpy node.
        stop: set by Ctrl-C, SIGTERM or the launcher's end. The node can still publish after that.
        log: its log, which a node between the robot's state and its command has to use.
        launcher: the process that started this one.
        began: the monotonic time, s, at which the node joined the ROS graph.
    """

    def __init__(self, node: Any, executor: Any, stop: StopFlag) -> None:
        self.node, self.stop = node, stop
        self.log, self.launcher = Log(node), Launcher()
        self.began = time.monotonic()
        self._executor = executor
        self._executor.add_node(node)
        gc.freeze()  # a full collection of all that was imported would take several periods

    def spin_once(self, timeout: float) -> None:
        """Run a callback that is due, waiting at most `timeout` s for one."""
        self._executor.spin_once(timeout_sec=timeout)
        if self.launcher.is_gone():
            self.stop.set()

    def parameters(self, kind: type[SettingsT], settable: Collection[str] = ()) -> SettingsT:
        """Declare `kind`'s fields, read-only but for `settable`; return their checked values."""
        node = self.node
        given = {name: item.value for name, item in node.get_parameters_by_prefix("").items()}
        values = {
            name: value
            for name, value in given.items()
            if name not in _RCLPY_PARAMETERS and not name.startswith("qos_overrides.")
        }
        settings = parse_settings(kind, values, "parameters")
        for name, field in kind.model_fields.items():
            descriptor = ParameterDescriptor(
                description=field.description or "", read_only=name not in settable
            )
            if name in values:
                node.undeclare_parameter(name)
            node.declare_parameter(name, getattr(settings, name), descriptor, ignore_override=True)
        return settings

    def warn(self, message: str) -> None:
        """Log a fault that may come with every message, at most every few seconds."""
        self.log.throttled_warning(message)


def run_node(name: str, body: Callable[[Runtime], int | None], executor: Any = None) -> int:
    """Run `body` as the node `name`, and end the process with the status that it may return.

    Returns:
        The exit status, only if ROS cannot be started.
    """
    try:
        limit_discovery()
    except SoftLocomotionError as error:
        return _refuse(name, error)
    logging.basicConfig(format="%(message)s")
    # Under `ros2 launch` Ctrl-C comes twice, and the second may find the node already ending.
    # A late SIGTERM would likewise replace the status of a node that has failed.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    with stop_requests() as stop:
        # rclpy's own handlers would close the context before the node had finished.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        with _udp_only():
            node = RecordedNode(name, automatically_declare_parameters_from_overrides=True)
        _exit(node, _run_body(name, node, body, executor or _make_executor(), stop))


def _run_body(
    name: str,
    node: RecordedNode,
    body: Callable[[Runtime], int | None],
    executor: Any,
    stop: StopFlag,
) -> int:
    """Return the exit status."""
    runtime = Runtime(node, executor, stop)
    try:
        with contextlib.closing(runtime.log):  # its lines come before any error's
            status = body(runtime)
            node.hand_over(stop)
    except SoftLocomotionError as error:
        return _refuse(name, error)
    except Exception:
        traceback.print_exc()
        return 1
    finally:
        executor.shutdown()
    return status or 0


def _exit(node: Any, status: int) -> NoReturn:
    """Take the node out of the ROS graph, and end the process without closing the middleware.

    Fast DDS closes with the last node of a process. If it is discovering another node just then,
    it can spin for ever, and at real-time priority. A hidden node keeps it open.
    """
    try:
        _keeper = rclpy.create_node(
            f"_ended_{os.getpid()}", use_global_arguments=False, start_parameter_services=False
        )
        node.destroy_node()
        gc.unfreeze()
        gc.collect()  # the node stays in the graph until its last service is freed
        sys.stdout.flush()
    finally:
        os._exit(status)


@contextlib.contextmanager
def _udp_only() -> Iterator[None]:
    """Keep Fast DDS from using shared memory for a node that is created in this block.

    Before its first message to another process, that transport may sleep for 333 ms to test the
    receiver. No message leaves the node meanwhile, so any new ROS tool could stop the robot.
    ROS has no setting that turns the transport off for discovery on localhost. But Fast DDS goes
    on with UDP alone if it cannot create its file of 512 kB.
    """
    profile = share_directory() / "config" / "fast_dds.xml"
    os.environ.setdefault("FASTRTPS_DEFAULT_PROFILES_FILE", str(profile))
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    limit = _LARGEST_FILE if soft == resource.RLIM_INFINITY else min(soft, _LARGEST_FILE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))


def _refuse(name: str, error: SoftLocomotionError) -> int:
    print(f"{name}: {error}", file=sys.stderr)
    return BAD_INPUT


def _make_executor() -> Any:
    """The events executor takes less than half the time, but Humble does not have it."""
    try:
        from rclpy.experimental import EventsExecutor
    except ImportError:
        return SingleThreadedExecutor()
    return EventsExecutor()
