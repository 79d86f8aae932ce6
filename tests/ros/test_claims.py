"""A robot's namespace is known as such at once, without ROS's discovery."""

import subprocess
import sys

import pytest

from soft_locomotion import SoftLocomotionError
from soft_locomotion.graph.claims import claim
from soft_locomotion.graph.definition import go1_real_graph, sim_graph


@pytest.mark.parametrize("typed", ["", "lab", "/lab/go1/", "long" * 50])
def test_graphs_are_refused_for_as_long_as_the_claim_lasts(typed):
    robot = {"namespace": typed, "robot_ip": "127.0.0.1"}
    namespace = "/" + typed.strip("/")
    with claim(namespace):
        with pytest.raises(SoftLocomotionError, match=f"namespace {namespace}; give the simul"):
            sim_graph({"namespace": typed})
        with pytest.raises(SoftLocomotionError, match="end that run first"):
            go1_real_graph(robot)
        with pytest.raises(SoftLocomotionError, match="end that run first"), claim(namespace):
            pass
    assert sim_graph({"namespace": typed}).namespace == go1_real_graph(robot).namespace == namespace


def test_other_namespaces_and_domains_stay_free(monkeypatch):
    with claim("/lab"):
        assert sim_graph({"namespace": "lab/sim"}).nodes
        assert sim_graph({}).nodes
        monkeypatch.setenv("ROS_DOMAIN_ID", "101")
        assert sim_graph({"namespace": "lab"}).nodes


def test_no_domain_is_domain_zero(monkeypatch):
    monkeypatch.delenv("ROS_DOMAIN_ID")
    with claim("/only_in_this_test"):
        monkeypatch.setenv("ROS_DOMAIN_ID", "0")
        with pytest.raises(SoftLocomotionError, match="is running"):
            sim_graph({"namespace": "only_in_this_test"})


def test_a_killed_holder_leaves_nothing_behind():
    script = (
        "from soft_locomotion.graph.claims import claim\n"
        "with claim('/lab'): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(SoftLocomotionError, match="is running"):
            sim_graph({"namespace": "lab"})
        holder.kill()
    assert sim_graph({"namespace": "lab"}).nodes
