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


def test_a_node_leaves_the_graph_but_never_closes_fast_dds(probe):
    """Closing it can hang. It stays open for as long as a process has any node."""
    node = probe.start_node("controller")

    def names():
        found = probe.node.get_node_names_and_namespaces()
        return {name for name, namespace in found if namespace in ("/", probe.namespace)}

    probe.until(lambda: "controller" in names() and probe.node.count_subscribers("joint_states"))
    node.terminate()
    assert node.wait(30) == 0
    probe.until(lambda: "controller" not in names())
    assert f"_ended_{node.pid}" in names()
    probe.until(lambda: not probe.node.count_subscribers("joint_states"))
