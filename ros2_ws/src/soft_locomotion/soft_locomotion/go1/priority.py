"""Real-time scheduling for the processes between the robot's state and its command."""

import contextlib
import ctypes
import os
from pathlib import Path

# Whoever watches over another process comes before it. All are below the kernel's own threads.
VIRTUAL_ROBOT, NODE, DRIVER, WATCHDOG = 19, 20, 21, 22
ADVICE = (
    "no real-time priority, so commands will come later and less evenly; "
    "docs/robot.md says how to allow it"
)
# MCL_CURRENT and MCL_ONFAULT. With MCL_FUTURE, a limit on locked memory would fail allocations.
_LOCK_WHAT_GETS_USED = 1 | 4


def ask_for_real_time(priority: int, process: int | None = None) -> bool:
    """Have all threads of a process, by default this one, run before any ordinary work.

    This process also stays in memory from now on, where the system allows that.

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
    stay_in_memory()
    return True


def stay_in_memory() -> bool:
    """Keep the kernel from dropping this process's code, which a busy disk is slow to give back.

    Returns:
        Whether the system allowed it.
    """
    return bool(ctypes.CDLL(None).mlockall(_LOCK_WHAT_GETS_USED) == 0)
