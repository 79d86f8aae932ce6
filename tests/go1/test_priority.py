import os
import re
import subprocess
import sys

import pytest

from driver_bench import Bench
from soft_locomotion.go1 import priority
from soft_locomotion.go1.address import Address


@pytest.mark.parametrize(("limit", "granted"), [(0, False), (21, False), (22, True)])
def test_a_node_gets_real_time_priority_only_where_the_watchdog_can(monkeypatch, limit, granted):
    threads = {}

    def set_scheduler(thread, policy, parameters):
        if parameters.sched_priority > limit:
            raise PermissionError
        threads[thread or os.getpid()] = (policy, parameters.sched_priority)

    monkeypatch.setattr(os, "sched_setscheduler", set_scheduler)
    locks = []
    monkeypatch.setattr(priority, "stay_in_memory", lambda: locks.append(True))
    assert priority.ask_for_real_time(priority.NODE) is granted
    assert set(threads.values()) == ({(os.SCHED_FIFO, 20)} if granted else set())
    assert bool(locks) is granted


def test_the_kernel_agrees_on_whether_memory_is_locked():
    program = (
        "from soft_locomotion.go1.priority import stay_in_memory;"
        "print(stay_in_memory(), open('/proc/self/status').read())"
    )
    answer = subprocess.check_output([sys.executable, "-c", program], text=True)
    locked = int(re.search(r"VmLck:\s*(\d+)", answer)[1])
    assert answer.startswith("True") == (locked > 0)


def test_without_priority_only_a_virtual_robot_may_stand(policy):
    """No socket is opened for the first address."""
    refusal = priority.refusal(Address(robot_ip="192.0.2.1"), granted=False)
    assert "/etc/security/limits.d" in refusal
    assert priority.refusal(Address(robot_ip="192.0.2.1"), granted=True) is None
    assert priority.refusal(Address(robot_ip="127.0.0.1"), granted=False) is None
    bench = Bench(policy).ready()
    bench.machine.set_reason_to_lie_down("priority", refusal)
    assert refusal in bench.press("R1", "A").driver.remote_reply.message
    assert bench.run(0.1).only_damps(1.0)
