"""The `recorder` node: writes the graph's topics to a new rosbag2, and disturbs nothing.

It shares the processor with the robot's loop. So it deserialises no message, and rather than waking
for each one it empties its inputs 25 times a second, at a low priority.
"""

import contextlib
import json
import os
import shutil
import sys
import time
from pathlib import Path

from soft_locomotion.bags.storage import messages, setup
from soft_locomotion.bags.storage.folders import dated, free_folder, nearest_existing
from soft_locomotion.bags.storage.losses import LOSSES_TOPIC, NEVER, Loss
from soft_locomotion.bags.storage.writer import BagWriter
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.graph.parameters import RecorderParameters
from soft_locomotion.graph.recording import SHARED_MEMORY
from soft_locomotion.ground.files import load_ground
from soft_locomotion.nodes import diagnostics
from soft_locomotion.nodes.recorder_inputs import Inputs
from soft_locomotion.nodes.runtime import Runtime, run_node
from soft_locomotion.safety.limits import load_safety_limits

_PERIOD = 0.04  # s between flushes, which leaves room in the 0.1 s that a kill may lose
_LINGER = 0.3  # s for which it listens on, for the last messages of other programs
_NODES_TIMEOUT = 8.0  # s for the graph's nodes to end; `ros2 launch` kills after 10
_NICENESS = 10
_RESERVE = 64 << 20  # bytes left free, so that the bag can be closed and others can still write
_NO_LOG = f"there is no full-rate log: {SHARED_MEMORY} had no room"


class Recorder:
    """Records until the graph has ended. If the disk fails, it says so and counts what is lost."""

    def __init__(self, runtime: Runtime, parameters: RecorderParameters, inputs: Inputs) -> None:
        self._runtime, self._parameters, self._inputs = runtime, parameters, inputs
        self._log = runtime.log
        self._diagnostics = diagnostics.Diagnostics(runtime.node)
        self._folder = Path(parameters.folder) if parameters.folder else dated(Path())
        self._writer: BagWriter | None = None
        self._fault: str | None = None
        self._saved = self._lost = 0
        self._lacks_log = False

    def run(self) -> int:
        """Record until asked to stop and the other nodes have ended; return the exit status."""
        runtime, reported, asked = self._runtime, -diagnostics.PERIOD, float("inf")
        self._begin()
        while (began := time.monotonic()) < asked + _NODES_TIMEOUT:
            if began > asked + _LINGER and not self._inputs.running_nodes():
                break
            self._write(*self._inputs.take())
            if began - reported >= diagnostics.PERIOD:
                reported = began
                self._inputs.look_for_publishers()
                self._report()
            runtime.spin_once(0.0)
            if runtime.stop.is_set():
                asked = min(asked, time.monotonic())
            time.sleep(max(began + _PERIOD - time.monotonic(), 0.0))
        self._end()
        return int(bool(self._fault))

    def _begin(self) -> None:
        preamble = self._preamble()
        try:
            self._folder = free_folder(self._folder)
            if _is_full(self._folder):
                raise SoftLocomotionError("the disk is full")
            self._writer = BagWriter(self._folder)
            for message in preamble:
                self._writer.write(*message)
        except (OSError, SoftLocomotionError) as error:
            self._fail(error)
        else:
            self._log.info(f"recording to {self._folder}")

    def _preamble(self) -> list[messages.Message]:
        parameters = self._parameters
        policy, configuration = Policy(parameters.policy), json.loads(parameters.setup)
        configuration["safety_limits"] = load_safety_limits().model_dump()
        if parameters.ground:
            ground = load_ground(parameters.ground)
            configuration["ground"] = ground.model_dump(mode="json", exclude_none=True)
        return [
            self._own_message(setup.SETUP_TOPIC, setup.setup_text(policy, configuration)),
            self._own_message(setup.POLICY_TOPIC, policy.content),
        ]

    def _own_message(self, name: str, content: str | bytes) -> messages.Message:
        if isinstance(content, str):
            kind, data = messages.STRING, messages.string_message(content)
        else:
            kind, data = messages.BYTES, messages.bytes_message(content)
        now = time.time_ns()
        return self._inputs.latched_topic(name, kind), now, now, data

    def _write(self, batch: list[messages.Message], losses: list[Loss]) -> None:
        for loss in losses:
            self._lost += loss.messages
            self._log.throttled_warning(loss.sentence())
        if self._writer:
            try:
                notices = [self._own_message(LOSSES_TOPIC, loss.text()) for loss in losses]
                for message in batch + notices:
                    self._writer.write(*message)
                self._writer.flush()
            except OSError as error:
                self._fail(error)
        if self._writer:
            self._saved += len(batch)
        else:
            self._lost += len(batch)

    def _look_for_full_rate_log(self) -> None:
        """The operator has to hear of this before a motion that was meant for `robot fit`."""
        was_told = self._lacks_log
        self._lacks_log = not self._parameters.simulated and self._inputs.lacks_full_rate_log()
        if self._lacks_log and not was_told:
            self._write([], [Loss(_NO_LOG, 0, [])])

    def _report(self) -> None:
        self._look_for_full_rate_log()
        if self._writer and _is_full(self._folder):
            self._close("the disk is full")
            self._fail(SoftLocomotionError("the disk is full"))
        fault = self._fault or (_NO_LOG if self._lacks_log else None)
        level = diagnostics.WARN if fault or self._lost else diagnostics.OK
        values = {"bag": self._folder, "messages": self._saved, "lost_messages": self._lost}
        self._diagnostics.publish(time.time(), level, fault or "recording", values)

    def _close(self, early_because: str | None) -> None:
        if early_because:
            cause = f"the recording ended before the run: {early_because}"
            self._write([], [Loss(cause, 0, [(time.time_ns(), NEVER)])])
        try:
            if self._writer:
                self._writer.close()
        except OSError as error:
            self._fail(error)
        self._writer = None

    def _fail(self, error: Exception) -> None:
        if self._writer:
            self._writer.abandon()
        self._writer = None
        if not self._fault:
            cause = getattr(error, "strerror", None) or error
            self._fault = f"the recording to {self._folder} has stopped: {cause}"
            self._log.warning(f"{self._fault}. The robot goes on.")

    def _end(self) -> None:
        running = self._inputs.running_nodes()
        self._write(*self._inputs.take())
        self._look_for_full_rate_log()
        self._close(f"{' and '.join(running)} went on" if running else None)
        for name in self._inputs.unheard_topics():
            self._log.warning(f"{name} was not recorded: nothing published it")
        if self._lost:
            self._log.warning(f"recorded {self._saved} messages, and lost {self._lost}")
        elif self._lacks_log:
            self._log.warning(f"recorded {self._saved} messages, but {_NO_LOG}")
        else:
            self._log.info(f"recorded {self._saved} messages, and lost none")
        if self._parameters.summary_file:
            values = {
                "bag": str(self._folder) if self._saved else None,
                "recorded_messages": self._saved,
                "unrecorded_messages": self._lost,
                "recording_error": self._fault,
            }
            Path(self._parameters.summary_file).write_text(json.dumps(values))


def _is_full(folder: Path) -> bool:
    disk = shutil.disk_usage(nearest_existing(folder))
    return disk.free < min(_RESERVE, disk.total // 20)


def _serve(runtime: Runtime) -> int:
    parameters = runtime.parameters(RecorderParameters)
    with contextlib.closing(Inputs(runtime, parameters)) as inputs:
        # A simulation or a replay may run as fast as it can, and has no deadline to protect.
        if not parameters.simulated:
            os.nice(_NICENESS)  # on Linux this leaves out the middleware's threads
        return Recorder(runtime, parameters, inputs).run()


def main() -> int:
    """Run the node."""
    # Threads under this policy, which the middleware's inherit, never cut in on a running one.
    with contextlib.suppress(AttributeError, OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    return run_node("recorder", _serve)


if __name__ == "__main__":
    sys.exit(main())
