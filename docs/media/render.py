"""Render the README's animation and the viewer's screenshot from a run of the shipped policy.

It is the run of `soft-locomotion walk --view --ground mattress_20cm` at `VELOCITY`, drawn by
the viewer in headless Chromium. From the root: `PYTHONPATH=tests python docs/media/render.py`.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import trange

from browser import chromium, new_page, screenshot
from soft_locomotion.control.policy import Policy
from soft_locomotion.live.ground_setting import GroundSetting
from soft_locomotion.live.simulation import Simulation
from soft_locomotion.robot.description import go1
from soft_locomotion.safety.modes import Mode
from soft_locomotion.viewer.live_walk import LiveWalk
from soft_locomotion.viewer.opening import open_view
from soft_locomotion.viewer.view import View
from support import wait_until

FOLDER = Path(__file__).parent
VELOCITY = np.array([0.55, 0.0, 0.0])
FRAMES, STEPS_PER_FRAME = 88, 4
SCREENSHOT_FRAME = 54
WIDTH, HEIGHT = 800, 380
CAMERA, TARGET = np.array([-0.3, -1.05, 0.6]), np.array([0.06, 0.0, 0.17])


def render(tab: Any) -> Image.Image:
    """Return the scene from behind and to the right, where the mattress's edge can be seen."""
    # Each time, since a page that is still starting up puts its camera back.
    tab.camera.position, tab.camera.look_at = CAMERA, TARGET
    picture = tab.get_render(HEIGHT, WIDTH, transport_format="png", timeout=120.0)
    scene = Image.fromarray(picture)
    return Image.alpha_composite(Image.new("RGBA", scene.size, "white"), scene).convert("RGB")


def save_page(browser: Any, view: View) -> None:
    """Save the whole page, less its notice about software rendering."""
    page = new_page(browser, 1280, 720)
    page.goto(view.server.url)
    page.add_style_tag(content=".mantine-Notification-root { display: none }")
    page.wait_for_selector("#velocity-0")
    page.wait_for_timeout(3000)  # for the camera to come to rest
    screenshot(page, FOLDER / "viewer.jpg", quality=85)
    page.close()


def main() -> int:
    """Write both files, unless the robot falls."""
    policy = Policy()
    simulation = Simulation(
        "native", policy.metadata.contract, GroundSetting.load("mattress_20cm"), 0.015, go1()
    )
    pictures = []
    with open_view(0, "Simulated Go1", go1()) as view, chromium() as browser:
        walk = LiveWalk(view, simulation, policy, VELOCITY)
        while simulation.machine.mode not in (Mode.WALKING, Mode.EMERGENCY_STOP):
            walk.step()
        new_page(browser, 200, 95).goto(view.server.url)
        (tab,) = wait_until(view.server.get_clients, timeout=120.0).values()
        render(tab)  # by when the camera has got there
        for frame in trange(FRAMES, desc="Rendering"):
            for _ in range(STEPS_PER_FRAME):
                walk.step()
            walk.update_view()
            if frame == SCREENSHOT_FRAME:
                save_page(browser, view)
            pictures.append(render(tab))
    values, summary = simulation.summary()
    print(summary)
    if values["fell"] or values["stop_cause"]:
        return 1
    milliseconds = round(1000 * STEPS_PER_FRAME * policy.metadata.contract.period)
    first, *rest = pictures
    first.save(
        FOLDER / "walk.webp", save_all=True, append_images=rest, duration=milliseconds, quality=55
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
