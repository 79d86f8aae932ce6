"""Matplotlib figures in one style, drawn without pyplot or a display."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from typing import Any

from soft_locomotion.reports.text import printable
from soft_locomotion.util.extras import needs_extra

with needs_extra("report"):
    import matplotlib as mpl
    import matplotlib.mathtext
    import matplotlib.rcsetup
    import matplotlib.style
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.text import Text

__all__ = ["COLOURS", "GREY", "WIDTH", "Figure", "drawing", "plain", "png"]

# Okabe and Ito's palette, which stays distinct under the common colour blindnesses.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999933")
GREY = "#6b7280"
WIDTH = 10.0  # inches: a figure that fills the page

_STYLE: dict[str, Any] = {
    "font.size": 10,
    "axes.titlesize": 11,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": mpl.rcsetup.cycler("color", COLOURS),
    "grid.color": "#e5e7eb",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.linewidth": 1.5,
    "figure.constrained_layout.use": True,
    "agg.path.chunksize": 10000,
}


def _styled() -> contextlib.AbstractContextManager[None]:
    """Our style on Matplotlib's defaults, so that the user's own settings change nothing."""
    return matplotlib.style.context(["default", _STYLE])


@contextlib.contextmanager
def drawing(
    rows: int = 1, columns: int = 1, *, width: float = WIDTH, height: float = 3.6, **options: Any
) -> Iterator[tuple[Figure, Any]]:
    """Yield a figure and its axes, as `subplots(rows, columns, **options)` gives them.

    Draw inside the `with` block, where the style holds. The sizes are in inches.
    """
    with _styled():
        figure = Figure(figsize=(width, height))
        FigureCanvasAgg(figure)
        yield figure, figure.subplots(rows, columns, **options)


def plain(text: object) -> str:
    """Return a user's text such that a title, a label or a legend shows it as it is."""
    shown = printable(str(text)).replace("$", r"\$")
    # A legend leaves out labels that start with an underscore.
    return f"\N{ZERO WIDTH SPACE}{shown}" if shown.startswith("_") else shown


def png(figure: Figure) -> bytes:
    """Render a figure. Text that is not valid mathtext is drawn as it stands."""
    for text in figure.findobj(Text):
        if "$" in text.get_text() and not _is_drawable(text.get_text()):
            text.set_text(plain(text.get_text()))
    buffer = io.BytesIO()
    with _styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
        figure.savefig(buffer, format="png", dpi=130, metadata={"Software": None})
    return buffer.getvalue()


def _is_drawable(text: str) -> bool:
    if mpl.cbook.is_math_text(text):
        try:
            mpl.mathtext.MathTextParser("path").parse(text)
        except (ValueError, RecursionError):
            return False
    return True
