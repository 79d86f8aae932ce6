"""A zoo as a GIF: a panel for each robot, whose camera follows it over a chequered floor."""

import io
import math

import numpy as np

from soft_locomotion.studies.soft_robots.robot_file import Zoo
from soft_locomotion.studies.soft_robots.tracks import (
    FRAME_PERIOD,
    TISSUE_COLOURS,
    Track,
    run_tracks,
)
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.extras import needs_extra

with needs_extra("report"):
    from PIL import Image, ImageDraw, ImageFont

_ALONE, _IN_A_ZOO = (640, 400), (300, 220)  # pixels of a panel
_ACROSS = 1.4  # m that a panel shows
_TILE = 0.25  # m
_FLYING = 0.6  # m of height; the camera follows, so only the label shows it
_MOST_FRAMES = 250
_AZIMUTH, _ELEVATION = math.radians(20.0), math.radians(24.0)
_RIGHT = np.array([math.cos(_AZIMUTH), math.sin(_AZIMUTH), 0.0])
_AWAY = np.array([-math.sin(_AZIMUTH), math.cos(_AZIMUTH), 0.0])
_DOWN = -math.sin(_ELEVATION) * _AWAY - (0.0, 0.0, math.cos(_ELEVATION))
_LIGHT, _DARK, _SHADOW, _INK, _BORDER, _FIRST_TISSUE = range(6)
_GREYS = [(246, 247, 249), (232, 235, 240), (205, 209, 216), (31, 41, 51), (255, 255, 255)]
_PALETTE = [*_GREYS, *map(tuple, TISSUE_COLOURS.tolist())]


def gif(zoo: Zoo) -> bytes:
    """Return the animation, which plays in real time and repeats."""
    tracks = run_tracks(zoo)
    width, height = size = _ALONE if len(tracks) == 1 else _IN_A_ZOO
    columns, count = min(len(tracks), 4), len(tracks[0].centre)
    stride, pictures = math.ceil(count / _MOST_FRAMES), []
    font = ImageFont.load_default()
    for frame in range(0, count, stride):
        picture = Image.new("P", (width * columns, height * math.ceil(len(tracks) / columns)))
        picture.putpalette([channel for colour in _PALETTE for channel in colour])
        for index, track in enumerate(tracks):
            panel = _panel(track, frame, size)
            label = f"{track.distance(frame):.2f} m in {frame * FRAME_PERIOD:.1f} s"
            if (above := track.centre[frame, 2]) > _FLYING:
                label += f", {above:.1f} m up"
            ImageDraw.Draw(panel).text((8, 6), label, _INK, font)
            picture.paste(panel, (index % columns * width, index // columns * height))
        pictures.append(picture)
    buffer, shown = io.BytesIO(), round(1000 * stride * FRAME_PERIOD)
    options = {"save_all": True, "duration": shown, "loop": 0, "optimize": False}
    pictures[0].save(buffer, "GIF", append_images=pictures[1:], **options)
    return buffer.getvalue()


def _panel(track: Track, frame: int, size: tuple[int, int]) -> Image.Image:
    x, y, height = track.centre[frame]
    panel, focus = Image.new("P", size, _LIGHT), np.array([x, y, max(height - 0.15, 0.2)])
    draw = ImageDraw.Draw(panel)

    def pixels(points: Array) -> list[list[float]]:
        """Return each shape of (shapes, corners, 3) m as x, y, x, y and so on."""
        flat = (points - focus) @ np.array([_RIGHT, _DOWN]).T * (size[0] / _ACROSS)
        shapes: list[list[float]] = (
            (flat + np.divide(size, 2)).reshape(-1, 2 * points.shape[1]).tolist()
        )
        return shapes

    # The floor that is seen behind a robot lies further off, the higher that robot is.
    behind = (focus + _AWAY * (focus[2] - 0.2) / math.tan(_ELEVATION)) * (1.0, 1.0, 0.0)
    cells = np.indices((16, 20, 1)).reshape(3, -1).T + np.floor(behind / _TILE) - (8, 8, 0)
    corners = cells[cells.sum(axis=1) % 2 == 1, None] + [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]
    for tile in pixels(_TILE * corners):
        draw.polygon(tile, _DARK)
    springs, thickness = track.position[frame][track.ends], round(size[0] / 320)
    for shadow in pixels(springs * (1.0, 1.0, 0.0)):
        draw.line(shadow, _SHADOW, thickness)
    far_first = np.argsort(-springs.sum(axis=1) @ np.cross(_RIGHT, _DOWN))
    for spring, tissue in zip(
        pixels(springs[far_first]), track.tissues[far_first].tolist(), strict=True
    ):
        draw.line(spring, _FIRST_TISSUE + tissue, thickness)
    draw.rectangle((0, 0, size[0] - 1, size[1] - 1), outline=_BORDER, width=2)
    return panel
