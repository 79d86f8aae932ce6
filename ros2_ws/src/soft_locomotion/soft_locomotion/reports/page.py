"""One HTML page that holds everything it shows. Whatever goes in is text, never markup."""

import base64
import datetime
import html
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from soft_locomotion.reports.text import MISSING, printable, show

Tone = Literal["info", "good", "warning", "bad"]

_STARTS_AS_NUMBER = re.compile(rf"[-+]?\.?\d|{MISSING}$")
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { margin: 0; background: #f4f5f7; color: #1f2933; font: 15px/1.55 system-ui, sans-serif; }
main { max-width: 1040px; margin: 0 auto; padding: 32px 20px 64px; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 28px; line-height: 1.2; }
h2 { margin: 0 0 8px; font-size: 19px; }
header p { margin: 6px 0 0; color: #52606d; }
nav { margin-top: 12px; display: flex; flex-wrap: wrap; gap: 4px 18px; }
nav a { color: #0072b2; text-decoration: none; }
section { margin-top: 20px; padding: 20px 24px; background: #fff; border: 1px solid #e1e4e8;
  border-radius: 10px; }
section > p { max-width: 80ch; }
figure { margin: 16px 0; }
img { display: block; max-width: 100%; margin: 0 auto; }
figcaption, caption { color: #52606d; font-size: 13px; text-align: left; padding: 6px 0; }
.table { margin: 12px 0; overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: 14px; overflow-wrap: break-word;
  font-variant-numeric: tabular-nums; caption-side: bottom; }
th, td { padding: 6px 10px; text-align: left; border-bottom: 1px solid #edf0f2; }
th { color: #52606d; font-weight: 600; border-bottom: 2px solid #d9dee3; vertical-align: bottom; }
.number { text-align: right; }
dl { display: flex; flex-wrap: wrap; gap: 12px; margin: 12px 0; }
:where(dl div) { flex: 1 1 190px; padding: 10px 14px; background: #f4f5f7; border-radius: 8px; }
dt { color: #52606d; font-size: 13px; }
dd { margin: 0; font-size: 18px; font-weight: 600; }
aside { margin: 12px 0; padding: 10px 14px; border-left: 4px solid; border-radius: 4px; }
section:first-of-type > aside:first-child { font-size: 18px; font-weight: 600; }
pre { padding: 10px 14px; background: #f4f5f7; border-radius: 8px; white-space: pre-wrap; }
.info { background: #e8f3fa; border-left-color: #0072b2; }
.good { background: #e4f5ee; border-left-color: #009e73; }
.warning { background: #fdf3dc; border-left-color: #e69f00; }
.bad { background: #fce8de; border-left-color: #d55e00; }
@media print { body { background: #fff; } nav { display: none; } figure { break-inside: avoid; } }
"""


@dataclass(frozen=True)
class Marked:
    """A table's cell or a headline figure with a coloured background."""

    value: object
    tone: Tone


class Page:
    """A report, written from top to bottom. The date follows the subtitle."""

    def __init__(self, title: str, subtitle: str = "") -> None:
        self._title, self._subtitle = title, subtitle
        self._written = f"Written {datetime.datetime.now().astimezone():%Y-%m-%d %H:%M %Z}"
        self._sections: list[tuple[str, list[str]]] = [("", [])]

    def section(self, heading: str) -> None:
        """Start a section, which takes all that follows."""
        self._sections.append((heading, []))

    def paragraph(self, text: str) -> None:
        """Add running text."""
        self._add(f"<p>{_escape(text)}</p>")

    def note(self, text: str, tone: Tone = "info") -> None:
        """Add a remark that stands out."""
        self._add(f'<aside class="{_escape(tone)}">{_escape(text)}</aside>')

    def code(self, text: str) -> None:
        """Add a command or a file's content, with its lines kept."""
        self._add(f"<pre>{_escape(text)}</pre>")

    def facts(self, values: Mapping[str, object]) -> None:
        """Add a row of headline figures, each under its label. They may be `Marked`."""
        tiles = (
            f'<div class="{_escape(tone)}"><dt>{_escape(label)}</dt><dd>{_escape(text)}</dd></div>'
            for label, value in values.items()
            for text, tone in [_text_and_tone(value)]
        )
        self._add(f"<dl>{''.join(tiles)}</dl>")

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = ""
    ) -> None:
        """Add a table of texts, numbers, None or `Marked` ones. Numbers align to the right."""
        cells = [[_text_and_tone(cell) for cell in row] for row in rows]
        aligns = [
            "number" if all(_STARTS_AS_NUMBER.match(text) for text, _ in column if text) else ""
            for _, *column in zip(header, *cells, strict=True)
        ]

        def line(tag: str, row: Iterable[tuple[str, str]]) -> str:
            parts = (
                f'<{tag} class="{align} {_escape(tone)}">{_escape(text)}</{tag}>'
                for (text, tone), align in zip(row, aligns, strict=True)
            )
            return f"<tr>{''.join(parts)}</tr>\n"

        below = f"<caption>{_escape(caption)}</caption>" if caption else ""
        head = line("th", ((name, "") for name in header))
        body = "".join(line("td", row) for row in cells)
        self._add(
            f'<div class="table"><table>{below}<thead>{head}</thead>'
            f"<tbody>{body}</tbody></table></div>"
        )

    def figure(self, png: bytes, caption: str) -> None:
        """Add a picture, as `figures.png` renders it."""
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        self._add(
            f'<figure><img alt="{_escape(caption)}" src="{source}">'
            f"<figcaption>{_escape(caption)}</figcaption></figure>"
        )

    def html(self) -> str:
        """Return the finished page."""
        links, sections = [], []
        for index, (heading, blocks) in enumerate(self._sections):
            if heading:
                links.append(f'<a href="#s{index}">{_escape(heading)}</a>')
                blocks = [f"<h2>{_escape(heading)}</h2>", *blocks]
            if blocks:
                sections += [f'<section id="s{index}">', *blocks, "</section>"]
        return "\n".join(
            [
                '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
                f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
                '<meta name="viewport" content="width=device-width, initial-scale=1">',
                f"<title>{_escape(self._title)}</title>\n<style>{_STYLE}</style>\n</head>",
                f"<body>\n<main>\n<header>\n<h1>{_escape(self._title)}</h1>",
                f"<p>{_escape(self._subtitle)}</p>" if self._subtitle else "",
                f"<p>{_escape(self._written)}</p>",
                f"<nav>{''.join(links)}</nav>" if len(links) > 2 else "",
                "</header>",
                *sections,
                "</main>\n</body>\n</html>\n",
            ]
        )

    def _add(self, block: str) -> None:
        self._sections[-1][1].append(block)


def _escape(text: str) -> str:
    return html.escape(printable(text))


def _text_and_tone(cell: object) -> tuple[str, str]:
    return (show(cell.value), cell.tone) if isinstance(cell, Marked) else (show(cell), "")
