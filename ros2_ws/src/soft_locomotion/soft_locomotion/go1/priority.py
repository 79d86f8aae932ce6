"""Real-time scheduling for the processes between the robot's state and its command."""

import contextlib
import ctypes
import os
from pathlib import Path

from soft_locomotion.go1.address import Address

# Whoever watches over another process comes before it. All are below the kernel's own threads.
NODE, DRIVER, WATCHDOG = 20, 21, 22
VIRTUAL_ROBOT = NODE  # behind the nodes, a slow computer would make it look like a slow link
_REFUSAL = (
    "no real-time priority, so other programs could hold up the robot's commands. Run "
    'printf \'%s\\n\' "$USER - rtprio 30" "$USER - memlock unlimited" | '
    "sudo tee /etc/security/limits.d/soft_locomotion.conf and log in again. "
    "In Docker, pass --cap-add=sys_nice --ulimit rtprio=30 --ulimit memlock=-1"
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


def refusal(address: Address, granted: bool) -> str | None:
    """Return why a robot may not stand, and the cure. A virtual one comes to no harm."""
    return None if granted or address.is_loopback else _REFUSAL


def stay_in_memory() -> bool:
    """Keep the kernel from dropping this process's code, which a busy disk is slow to give back.

    Returns:
        Whether the system allowed it.
    """
    return bool(ctypes.CDLL(None).mlockall(_LOCK_WHAT_GETS_USED) == 0)
