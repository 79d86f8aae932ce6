import resource
from pathlib import Path

from rcl_interfaces.srv import ListParameters


def uses_shared_memory(pid):
    return "/dev/shm/fastrtps" in Path(f"/proc/{pid}/maps").read_text()


def test_a_node_answers_without_fast_dds_shared_memory(probe):
    """Opening another node's port there can hold up all sending for 333 ms, and stop the robot."""
    node = probe.start_node("controller")
    client = probe.node.create_client(ListParameters, "controller/list_parameters")
    probe.until(client.service_is_ready)
    probe.until(client.call_async(ListParameters.Request()).done)

    assert uses_shared_memory("self")  # as any user's node does
    assert not uses_shared_memory(node.pid)
    limit = resource.RLIMIT_FSIZE
    assert resource.prlimit(node.pid, limit) == resource.getrlimit(limit)
    assert "Error" not in probe.output()
