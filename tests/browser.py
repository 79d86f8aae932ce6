"""Headless Chromium, for the viewer's tests and for its animation."""

import contextlib
import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
needs_chromium = pytest.mark.skipif(
    not CHROMIUM and os.environ.get("CI") != "true", reason="needs Chromium"
)
_FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    # The GPU is emulated, so everything but WebGL is cheaper without it.
    "--disable-gpu-compositing",
    "--disable-gpu-rasterization",
    "--disable-accelerated-2d-canvas",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # Nothing can leave this machine, whatever a page asks for.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# Without a graphics card a frame takes a second, so WebGL draws only the frames that are looked at:
# those for a screenshot, and those that viser is asked to render larger than the page.
_DRAW_SPARINGLY = """
const getContext = HTMLCanvasElement.prototype.getContext;
HTMLCanvasElement.prototype.getContext = function (kind, options) {
  return getContext.call(this, kind, { ...options, preserveDrawingBuffer: true });
};
for (const name of ["clear", "drawArrays", "drawElements", "drawElementsInstanced"]) {
  const draw = WebGL2RenderingContext.prototype[name];
  WebGL2RenderingContext.prototype[name] = function (...values) {
    if (window.frameWanted) queueMicrotask(() => (window.frameWanted = false));
    if (window.frameWanted || this.canvas.width > 2 * innerWidth) draw.apply(this, values);
  };
}
"""
# Five frames a second, without antialiasing.
_DRAW_CHEAPLY = """
const nextFrame = requestAnimationFrame.bind(window);
window.requestAnimationFrame = (draw) => setTimeout(() => nextFrame(draw), 200);
window.cancelAnimationFrame = clearTimeout;
const smoothContext = HTMLCanvasElement.prototype.getContext;
HTMLCanvasElement.prototype.getContext = function (kind, options) {
  return smoothContext.call(this, kind, { ...options, antialias: false });
};
"""
# viser's script then waits for ever to unpack itself.
_NO_SCENE = """DecompressionStream = class {
  writable = new WritableStream();
  readable = new ReadableStream();
}"""
# A test never waits for a state that ends by itself, since a busy browser could miss it.
# It waits for a later state that lasts, and then looks into this record.
_RECORD_MODES = """
window.modesShown = [];
new MutationObserver(() => {
  const mode = document.getElementById("mode")?.textContent;
  if (mode && mode !== modesShown.at(-1)) modesShown.push(mode);
}).observe(document, { childList: true, subtree: true });
"""


@contextlib.contextmanager
def chromium():
    assert CHROMIUM, "install Chromium"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


def new_page(browser, width, height, scale=1.0):
    page = browser.new_page(viewport={"width": width, "height": height}, device_scale_factor=scale)
    page.set_default_timeout(120_000)
    page.add_init_script(_DRAW_SPARINGLY)
    return page


def scene_page(browser):
    """Return a small page that draws the scene too."""
    page = new_page(browser, 900, 600, scale=0.5)
    page.add_init_script(_DRAW_CHEAPLY)
    return page


def panel_page(browser):
    """Return a page that runs only the panel, which spares the software rendering."""
    page = new_page(browser, 620, 620)
    page.add_init_script(_NO_SCENE + ";" + _RECORD_MODES)
    return page


def modes_shown(page):
    """Return every mode that a `panel_page` has shown, in order."""
    return page.evaluate("modesShown")


def screenshot(page, path, **options):
    page.evaluate("window.frameWanted = true")
    page.wait_for_function("!window.frameWanted")
    page.screenshot(path=path, **options)
