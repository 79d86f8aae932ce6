"""Real-time scheduling for the processes between the robot's state and its command."""

import contextlib
import os
from pathlib import Path

# Whoever watches over another process comes before it. All are below the kernel's own threads.
VIRTUAL_ROBOT, NODE, DRIVER, WATCHDOG = 19, 20, 21, 22
ADVICE = (
    "no real-time priority, so commands will come later and less evenly; "
    "docs/robot.md says how to allow it"
)


def ask_for_real_time(priority: int, process: int | None = None) -> bool:
    """Have all threads of a process, by default this one, run before any ordinary work.

    Returns:
        Whether the system allowed it. Under a limit too low for the watchdog nobody gets it, as
        the nodes would otherwise run before the driver.
    """
    try:
        os.sched_setscheduler(process or 0, os.SCHED_FIFO, os.sched_param(WATCHDOG))
        for thread in Path(f"/proc/{process or 'self'}/task").iterdir():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setscheduler(int(thread.name), os.SCHED_FIFO, os.sched_param(priority))
    except OSError:
        return False
    return True
