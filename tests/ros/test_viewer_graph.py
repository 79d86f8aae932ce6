import contextlib
import os
import re
import signal
from pathlib import Path

import numpy as np
import pytest
from nav_msgs.msg import Odometry
from PIL import Image
from sensor_msgs.msg import Imu, JointState, MultiDOFJointState
from std_msgs.msg import Bool, String

from browser import chromium, modes_shown, needs_chromium, panel_page, scene_page, screenshot
from soft_locomotion.nodes.viewer_inputs import Samples
from soft_locomotion.robot.description import JOINT_NAMES, go1
from support import wait_until
from tabs import Tab, viewer_url
from virtual_robot import VirtualRobot


def process_of(graph, node):
    children = Path(f"/proc/{graph.pid}/task/{graph.pid}/children").read_text().split()
    found = (p for p in children if f"nodes.{node}" in Path(f"/proc/{p}/cmdline").read_text())
    return next(map(int, found), None)


def let_pass(probe, messages, count):
    first = len(messages)
    probe.until(lambda: len(messages) >= first + count)


def forward_speed(truth):
    return np.mean([message.twist.twist.linear.x for message in truth[-50:]])


def sinkages(tab):
    return [int(depth) for depth in re.findall(r">(\d+) mm<", tab.html())] or [-1]


def outputs(probe):
    """Return the names under which the viewer can publish or call anything."""
    node, where = probe.node, ("viewer", probe.namespace)
    if where not in node.get_node_names_and_namespaces():
        return set()
    topics = node.get_publisher_names_and_types_by_node(*where)
    services = node.get_client_names_and_types_by_node(*where)
    names = {name.removeprefix(f"{probe.namespace}/") for name, _ in (*topics, *services)}
    return names - {"/rosout", "/parameter_events"}


def scene_pixels(page, folder):
    """Count the robot's black feet, green forces and blue command, between the panels."""
    screenshot(page, folder / "page.png")
    picture = Image.open(folder / "page.png").convert("RGB")
    width = picture.width
    red, green, blue = np.asarray(picture, int)[:, int(0.34 * width) : int(0.62 * width)].T
    return {
        "robot": (np.maximum(np.maximum(red, green), blue) < 70).sum(),
        "forces": (green > np.maximum(red, blue) + 50).sum(),
        "command": (blue > np.maximum(red, green) + 70).sum(),
    }


@needs_chromium
def test_chromium_sees_the_robot_drives_it_and_closes(probe):
    graph = probe.launch("demo:=false", viewer=True)
    truth = probe.listen(Odometry, "ground_truth/odom", 50)
    address = probe.until(lambda: viewer_url(probe.output()))
    probe.until(lambda: probe.call("stand").success)
    with chromium() as browser:
        page = scene_page(browser)
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", errors.append)
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.goto(f"{address}/?fixedDpr=0.3")
        page.locator("#mode", has_text="standing").filter(has_not_text="up").wait_for()
        reports = probe.listen(Bool, "sim/page", 1)
        wait_until(lambda: reports and reports[-1].data, probe.executor.spin_once, timeout=300)
        standing = wait_until(
            lambda: (seen := scene_pixels(page, probe.folder))["forces"] > 10 and seen, timeout=120
        )
        assert standing["robot"] > 20
        assert standing["command"] == 0
        sunk = [int(text.split()[0]) for text in page.locator(".sunk").all_inner_texts()]
        assert 40 < sum(sunk) < 90  # mm; a quarter of the weight sinks a foot by 17

        page.get_by_role("button", name="Walk").click()
        slider = page.get_by_role("slider").first
        slider.press("End")
        page.wait_for_function("+document.getElementById('velocity-0').textContent > 0.6")
        wait_until(lambda: scene_pixels(page, probe.folder)["command"] > 10)
        probe.until(lambda: truth and forward_speed(truth) > 0.6)
        assert not errors
        assert all(request.startswith((address, "blob:", "data:")) for request in requests)
    probe.until(lambda: abs(forward_speed(truth)) < 0.05)
    probe.until_mode("walking")
    graph.send_signal(signal.SIGINT)
    assert graph.wait(30) == 0


@needs_chromium
def test_the_demo_waits_for_the_page_which_keeps_it_running_and_is_told_of_its_end(probe):
    graph = probe.launch("duration:=1", "page_wait:=600", viewer=True)
    truth = probe.listen(Odometry, "ground_truth/odom")
    address = probe.until(lambda: viewer_url(probe.output()))
    with chromium() as browser:
        page = panel_page(browser)
        page.goto(address)
        page.locator("#mode", has_text="passive").wait_for()
        let_pass(probe, truth, 200)
        probe.until_mode("passive")  # as this page never gets as far as the scene
        with Tab(address, drawn=False) as tab:
            probe.until(lambda: tab.shows("velocity-0"))  # as a real page, it gets the scene first
            tab.panel.send("drawn")
            page.locator("#mode", has_text="walking").wait_for()
        shown = [
            mode for mode in modes_shown(page) if mode in ("passive", "standing up", "walking")
        ]
        assert list(dict.fromkeys(shown)) == ["passive", "standing up", "walking"]

        # A simulator that is busy, as when it compiles, gets these in any order.
        bridge = process_of(graph, "sim_bridge")
        os.kill(bridge, signal.SIGSTOP)
        for name in ("Clear stop", "Start again", "Emergency stop"):
            page.get_by_role("button", name=name).click()
        page.get_by_text("The stop has NOT reached the robot").wait_for()
        page.get_by_text(re.compile("no data for ([6-9]|[0-9]{2,}) s")).wait_for()
        os.kill(bridge, signal.SIGCONT)
        page.locator("#mode", has_text="emergency stop").wait_for()
        let_pass(probe, truth, 50)
        page.locator("#lines", has_not_text="NOT").wait_for()
        page.get_by_role("combobox").select_option("mattress_on_floor")
        scenes = probe.listen(String, "ground_truth/scene", probe.latched)
        probe.until(lambda: scenes and "mattress_on_floor" in scenes[-1].data)
        let_pass(probe, truth, 50)
        page.locator("#mode", has_text="emergency stop").wait_for()
        assert not probe.call("sim/reset").success

        graph.send_signal(signal.SIGINT)
        page.locator("#mode", has_text="ended").wait_for()
    assert graph.wait(30) == 0


def test_a_slow_viewer_draws_the_newest_sample_and_leaves_no_callbacks_to_pile_up(probe):
    (probe.folder / "output.txt").touch()  # no process writes it
    samples = Samples(probe.node, simulated=False)
    messages = {
        "joint_states": JointState(name=JOINT_NAMES, position=[0.0] * 12),
        "imu/data": Imu(),
    }
    publishers = [probe.node.create_publisher(type(m), topic, 10) for topic, m in messages.items()]
    wait_until(lambda: all(publisher.get_subscription_count() for publisher in publishers))
    for second in range(101):
        for publisher, message in zip(publishers, messages.values(), strict=True):
            message.header.stamp.sec = second
            publisher.publish(message)
    wait_until(lambda: (frame := samples.frame(go1())) and frame.time == 100.0)  # no executor spins
    samples.close()


@pytest.mark.parametrize("page_wait", [0, 1])
def test_a_run_ends_by_itself_without_a_page_or_if_it_is_not_to_wait_for_one(probe, page_wait):
    graph = probe.launch("duration:=2", f"page_wait:={page_wait}", viewer=True)
    with contextlib.ExitStack() as tabs:
        if not page_wait:
            # The run's time counts from the controller's first answer, so the tab is in time.
            controller = wait_until(lambda: process_of(graph, "controller"))
            os.kill(controller, signal.SIGSTOP)
            try:
                tab = tabs.enter_context(Tab(probe.until(lambda: viewer_url(probe.output()))))
                probe.until(lambda: tab.shows("mode") == "passive")
                probe.until(lambda: "&nbsp;N" in (tab.shows("touches") or ""))  # of the belly
            finally:
                os.kill(controller, signal.SIGCONT)
        assert graph.wait(120) == 0


def test_a_simulation_is_changed_from_a_tab_outlives_its_viewer_and_plays_back(probe, tmp_path):
    graph = probe.launch(f"record:={tmp_path / 'bag'}", viewer=True)
    truth = probe.listen(Odometry, "ground_truth/odom")
    forces = probe.listen(MultiDOFJointState, "ground_truth/foot_forces")
    address = probe.until(lambda: viewer_url(probe.output()))

    def is_read():
        readers = probe.node.get_subscriptions_info_by_topic(f"{probe.namespace}/joint_states")
        return "viewer" in [reader.node_name for reader in readers]

    probe.until_mode("walking")
    probe.until(lambda: len(outputs(probe)) == 12)
    assert all(name.startswith(("sim/", "sim_bridge/")) for name in outputs(probe))
    assert not is_read()
    with Tab(address) as tab:
        probe.until(lambda: is_read() and tab.shows("mode") == "walking")
        probe.until(lambda: tab.shows("command-0") not in (None, "+0.00"))  # the demo goes on
        tab.set("Slope", 400.0)
        probe.until(lambda: tab.has_shown("from -60 to 60"))
        tab.set("Ground", "foam")
        tab.set("Slope", 10.0)
        tab.set("Forward", -0.4)
        probe.until(lambda: forward_speed(truth) < -0.3)
    probe.until(lambda: not is_read() and abs(forward_speed(truth)) < 0.05)
    let_pass(probe, forces, 100)
    load = np.mean([sum(wrench.force.z for wrench in m.wrench) for m in forces[-50:]])
    assert load == pytest.approx(13.1 * 9.81, rel=0.1)

    viewer = process_of(graph, "viewer")
    with Tab(address):
        probe.until(is_read)
        for blow in (signal.SIGSTOP, signal.SIGKILL):
            os.kill(viewer, blow)
            let_pass(probe, truth, 60)
    probe.until(lambda: "the viewer has ended" in probe.output())
    assert probe.modes[-1].data == "walking"
    graph.send_signal(signal.SIGINT)
    assert graph.wait(30) == 128 + signal.SIGKILL  # a node has died

    earlier = len(probe.output())
    playback = probe.start("soft_locomotion", "bag", "view", tmp_path / "bag", "--port", "0")
    with Tab(probe.until(lambda: viewer_url(probe.output()[earlier:]))) as tab:
        tab.set("Time, s", 0.0)
        probe.until(lambda: tab.shows("mode") == "passive")
        tab.set("Time, s", tab.controls()["Time, s"]["scale"][1])
        probe.until(lambda: tab.shows("mode") == "walking")
        # Feet are this deep only if the ground that is drawn has become the sloping foam.
        probe.until(lambda: 3 <= max(sinkages(tab)) <= 16)
    playback.send_signal(signal.SIGINT)
    assert playback.wait(30) == 0


@pytest.mark.real_time
def test_a_real_robots_viewer_can_only_stop_it_and_cannot_disturb_it(probe, tmp_path):
    with VirtualRobot(tmp_path) as robot:
        link = ["robot_ip:=127.0.0.1", f"robot_port:={robot.port}", "local_port:=0", "link:=udp"]
        graph = probe.launch(*link, "record:=false", graph="go1_real", viewer=True)
        odometry = probe.listen(Odometry, "odom")
        with Tab(probe.until(lambda: viewer_url(probe.output()))) as tab:
            probe.until(lambda: tab.shows("mode") == "passive")
            assert list(tab.controls()) == ["Emergency stop"]
            assert probe.until(lambda: outputs(probe)) == {"estop"}
            assert not probe.node.count_subscribers(f"{probe.namespace}/sim/cmd_vel")
            probe.until(lambda: probe.call("stand").success)
            viewer = process_of(graph, "viewer")
            for _ in range(3):
                let_pass(probe, odometry, 20)
                os.kill(viewer, signal.SIGSTOP)
                let_pass(probe, odometry, 90)
                os.kill(viewer, signal.SIGCONT)
            probe.until(lambda: tab.shows("mode") == "standing")
            assert "force, from the torques" in tab.html()
            tab.set("Emergency stop")
            probe.until(lambda: "requested by a service call" in tab.html())
            wait_until(lambda: robot.wire()[-1, 1] == 0.0)
