"""How long after `launch sim` the robot walks."""

import os
import signal
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Sequence

from soft_locomotion.bench.measuring import Measurement, Options, table
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.safety.modes import Mode
from soft_locomotion.util.progress import progress_bar

_MODES = (Mode.PASSIVE, Mode.STANDING_UP, Mode.WALKING)
_TIMEOUT = 180.0  # s, which a first compilation has to fit into


def measure(options: Options) -> Measurement:
    """Launch the demo. The first start may compile, and is left out."""
    command = [sys.executable, "-m", "soft_locomotion", "launch", "sim", "backend:=native"]
    command.append(f"namespace:=bench_{os.getpid()}")
    if options.policy:
        command.append(f"policy:={options.policy}")
    starts = [time_modes(command) for _ in progress_bar("Start-up", range(options.repeats + 1))]
    seconds = {mode: [start[mode] for start in starts[1:]] for mode in starts[0]}
    values = {
        mode: {"median_s": statistics.median(own), "worst_s": max(own)}
        for mode, own in seconds.items()
    }
    rows = [[mode, *figures.values()] for mode, figures in values.items()]
    return Measurement(
        values,
        "From a second 'launch sim' to each mode\n" + table(["", "median, s", "worst, s"], rows),
    )


def time_modes(command: Sequence[str]) -> dict[str, float]:
    """Run a graph until it logs that the robot walks; return the s to each mode on the way."""
    reached: dict[str, float] = {}
    began, last_line = time.monotonic(), ""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as graph:
        timeout = threading.Timer(_TIMEOUT, graph.terminate)
        timeout.start()
        try:
            for line in graph.stdout or ():
                last_line = line.strip() or last_line
                for mode in _MODES:
                    if last_line.endswith(f"mode: {mode.value}"):
                        reached.setdefault(mode.value, time.monotonic() - began)
                if Mode.WALKING.value in reached:
                    return reached
        finally:
            timeout.cancel()
            graph.send_signal(signal.SIGTERM)
            graph.communicate()
    raise SoftLocomotionError(f"the simulated robot never walked; the last line was: {last_line}")
