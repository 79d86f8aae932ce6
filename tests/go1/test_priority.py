import os

import pytest

from soft_locomotion.go1 import priority


@pytest.mark.parametrize(("limit", "granted"), [(0, False), (21, False), (22, True)])
def test_a_node_gets_real_time_priority_only_where_the_watchdog_can(monkeypatch, limit, granted):
    threads = {}

    def set_scheduler(thread, policy, parameters):
        if parameters.sched_priority > limit:
            raise PermissionError
        threads[thread or os.getpid()] = (policy, parameters.sched_priority)

    monkeypatch.setattr(os, "sched_setscheduler", set_scheduler)
    assert priority.ask_for_real_time(priority.NODE) is granted
    assert set(threads.values()) == ({(os.SCHED_FIFO, 20)} if granted else set())
