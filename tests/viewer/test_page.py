"""The panel under a real browser's pointer and keys. `test_viewer_graph.py` adds the scene."""

import asyncio
import contextlib
import threading
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from browser import chromium, needs_chromium, panel_page
from physics import STAND
from soft_locomotion.bags.analysis.run import Event, Joints, Run, Series
from soft_locomotion.live.ground_setting import GroundSetting
from soft_locomotion.live.simulation import Simulation
from soft_locomotion.robot.description import go1
from soft_locomotion.safety.modes import Mode
from soft_locomotion.studies.soft_robots.robot_file import load_zoo
from soft_locomotion.studies.soft_robots.tracks import run_tracks
from soft_locomotion.studies.soft_robots.zoo_view import ZooView
from soft_locomotion.util.interrupts import StopFlag
from soft_locomotion.viewer.live_walk import LiveWalk
from soft_locomotion.viewer.opening import open_view
from soft_locomotion.viewer.playback import Playback, Recording
from soft_locomotion.viewer.server import serving
from support import DATA, wait_until

pytestmark = needs_chromium
expect.set_options(timeout=60_000)
CAUSE = "requested by <b>the remote</b>" + ", for a reason that takes many words" * 6


class Tunnel:
    """A forwarded port, as of ssh, that can break or go silent."""

    def __init__(self, port):
        self.state, self._port, self._loop = "open", port, asyncio.new_event_loop()
        self._links = []
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        listening = asyncio.start_server(self._join, "127.0.0.1", 0)
        self._server = asyncio.run_coroutine_threadsafe(listening, self._loop).result()
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    def cut(self):
        self.state = "broken"
        for writer in self._links:
            self._loop.call_soon_threadsafe(writer.close)

    def close(self):
        self.cut()
        self._loop.call_soon_threadsafe(self._server.close)

    async def _join(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            if self.state != "broken":
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
                self._links += [writer, far_writer]
                await asyncio.gather(self._pass(reader, far_writer), self._pass(far_reader, writer))

    async def _pass(self, reader, writer):
        lost = False
        while data := await reader.read(1 << 16):
            lost |= self.state == "silent"
            if not lost:
                writer.write(data)
        if not lost:
            writer.close()


@contextlib.contextmanager
def running(serve):
    stop = StopFlag()
    thread = threading.Thread(target=serve, args=(stop,))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@pytest.fixture(autouse=True)
def _refusals_stay(monkeypatch):
    """Or a slow browser could miss one. `test_status.py` checks that they go away."""
    monkeypatch.setattr("soft_locomotion.viewer.status._REFUSAL_SECONDS", 3600.0)


@pytest.fixture(scope="module")
def page():
    with chromium() as browser:
        page, errors = panel_page(browser), []
        page.on("pageerror", errors.append)
        yield page
    assert not errors


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def box(page, name):
    return page.get_by_role("textbox", name=name)


def type_into(page, name, text, then="Enter"):
    box(page, name).focus()
    page.keyboard.press("Control+A")
    page.keyboard.press("Backspace")
    page.keyboard.type(text, delay=60)  # slowly enough for the program to answer between keys
    page.keyboard.press(then)


def places(page):
    return page.locator("#panel :is(button, input, select)").evaluate_all(
        "all => all.map(control => JSON.stringify(control.getBoundingClientRect()))"
    )


class TestSimulation:
    @pytest.fixture(scope="class")
    @classmethod
    def walk(cls, page, policy):
        simulation = Simulation(
            "native", policy.metadata.contract, GroundSetting.load("mattress"), 0.015, go1()
        )
        with open_view(0, "Simulated Go1", go1()) as view:
            live = LiveWalk(view, simulation, policy, np.zeros(3))
            with (
                running(lambda stop: live.run(3600.0, stop)),
                contextlib.closing(Tunnel(view.server.get_port())) as tunnel,
            ):
                page.goto(tunnel.url)
                expect(page.locator("#mode")).to_have_text("walking")
                yield simulation, tunnel

    def test_the_tab_is_named(self, page, walk):
        assert page.title() == "Simulated Go1 - soft_locomotion"

    @pytest.mark.parametrize(
        ("name", "text", "then", "value"),
        [
            ("Stiffness", "0.5", "Enter", 0.5),
            ("Stiffness", "1,25", "Tab", 1.25),
            ("Slope", "-12", "Enter", -12.0),
        ],
    )
    def test_only_the_whole_number_reaches_the_simulator(
        self, page, walk, monkeypatch, name, text, then, value
    ):
        simulation, changes, change = walk[0], [], walk[0].change
        monkeypatch.setattr(
            simulation, "change", lambda **new: changes.append(new) or change(**new)
        )
        type_into(page, name, text, then)
        wait_until(lambda: getattr(simulation.setting, name.lower()) == value)
        assert changes == [{name.lower(): value}]
        expect(box(page, name)).to_have_value(f"{value:g}")

    @pytest.mark.parametrize(
        ("name", "text"),
        [
            ("Stiffness", "15"),
            ("Slope", "90"),
            ("Forward", "5"),
            ("Left", "-5"),
            ("Turn", "nan"),
            ("Strength", ""),
        ],
    )
    def test_a_number_out_of_range_is_refused_and_the_box_goes_back(self, page, walk, name, text):
        before, setting, at = box(page, name).input_value(), walk[0].setting, places(page)
        type_into(page, name, text)
        expect(page.locator("#lines")).to_contain_text(f"{name} was refused: it should be a number")
        expect(box(page, name)).to_have_value(before)
        assert walk[0].setting is setting
        assert places(page) == at

    def test_a_terrain_is_compiled_and_leaves_a_stop_in_place(self, page, walk, monkeypatch):
        simulation, at, compiled, change = walk[0], places(page), threading.Event(), walk[0].change
        button(page, "Emergency stop").click()
        button(page, "Lie").click()
        refusal = "Lie was refused during a stop: requested by the viewer; press Clear stop"
        expect(page.locator("#lines")).to_contain_text(refusal)
        assert places(page) == at

        monkeypatch.setattr(simulation, "change", lambda **new: compiled.wait(60) and change(**new))
        page.get_by_role("combobox", name="Ground").select_option("mattress_on_floor")
        expect(page.locator("#mode")).to_have_text("compiling")
        assert places(page) == at
        compiled.set()
        expect(page.locator("#mode")).to_have_text("emergency stop")
        expect(page.locator("#lines")).to_have_text("requested by the viewer")
        assert simulation.setting.name == "mattress_on_floor"

    @pytest.mark.parametrize("fault", ["broken", "silent"])
    def test_a_stop_that_is_clicked_without_a_connection_arrives(self, page, walk, fault):
        (simulation, tunnel), at = walk, places(page)
        button(page, "Clear stop").click()
        expect(page.locator("#mode")).to_have_text("passive")
        tunnel.state = fault
        if fault == "broken":
            tunnel.cut()
            expect(page.locator("#mode")).to_have_text("no connection")
        button(page, "Emergency stop").click()
        expect(page.locator("#mode")).to_have_text("no connection")
        expect(page.locator("#lines")).to_contain_text("The stop has NOT arrived")
        assert simulation.machine.mode is Mode.PASSIVE
        assert places(page) == at
        tunnel.state = "open"
        expect(page.locator("#lines")).to_have_text("requested by the viewer")
        assert simulation.machine.mode is Mode.EMERGENCY_STOP


def click_the_scrubber(page, share):
    """Click while it plays, and return the time in the box once the play has paused."""
    slider, play = page.get_by_role("slider"), page.get_by_role("checkbox", name="Play")
    play.check()
    paused_at = box(page, "Time, s").input_value()
    expect(box(page, "Time, s")).not_to_have_value(paused_at)
    size = slider.bounding_box()
    thumb = 16  # px
    x = size["x"] + thumb / 2 + share * (size["width"] - thumb)
    page.mouse.click(x, size["y"] + size["height"] / 2)
    expect(play).not_to_be_checked()
    seconds = float(box(page, "Time, s").input_value())
    assert float(slider.input_value()) == seconds
    return seconds


def test_a_bag_is_scrubbed_while_it_plays_and_its_page_says_when_it_has_ended(page):
    time = np.arange(3001) / 100
    run = Run("trial", 0.0, 30.0, True, {}, [])
    run.joints = Joints(time, np.tile(STAND, (len(time), 1)), None, None, time, True)
    run.modes = Series(np.array([0.0, 25.0]), np.array(["walking", "emergency_stop"]))
    run.events = [Event(25.0, True, CAUSE)]
    with open_view(0, "a <i>bag", go1()) as view, running(Playback(view, Recording(run)).run):
        page.goto(view.server.url)
        for share in (0.7, 0.2, 0.5):
            seconds = click_the_scrubber(page, share)
            assert seconds == pytest.approx(30.0 * share, abs=0.5)
            expect(page.locator("#remark")).to_have_text(f"{seconds:.2f} of 30.00 s")
        assert page.title() == "a <i>bag - soft_locomotion"

        page.get_by_role("checkbox", name="Play").check()
        type_into(page, "Time, s", "24.99")
        expect(page.locator("#remark")).to_have_text("24.99 of 30.00 s")
        at = places(page)
        button(page, "Next").click()
        expect(page.locator("#lines")).to_have_text(CAUSE)
        assert places(page) == at
        type_into(page, "Time, s", "99")
        expect(box(page, "Time, s")).to_have_value("25")
    expect(page.locator("#mode")).to_have_text("ended")
    expect(button(page, "Next")).to_be_disabled()
    assert places(page) == at


def test_soft_robots_are_scrubbed_in_the_same_way(page):
    zoo = load_zoo(DATA / "soft_robot_v1.json")
    shown = run_tracks(replace(zoo, robots=zoo.robots[:1]))
    with serving(0) as server, running(ZooView(server, shown).run):
        page.goto(server.url)
        last = float(page.get_by_role("slider").get_attribute("max"))
        assert click_the_scrubber(page, 0.75) == pytest.approx(0.75 * last, rel=0.05)
        assert page.title() == "Soft robot - soft_locomotion"
