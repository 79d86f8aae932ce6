"""How a report opens, on its page and in the terminal: the verdict, and what to do next."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePath

from soft_locomotion.reports.page import Marked, Page, Tone
from soft_locomotion.reports.text import printable, show

_WORDS = {"good": "GOOD", "warning": "UNSURE", "bad": "BAD"}


@dataclass(frozen=True)
class Verdict:
    """What a report comes to.

    Attributes:
        tone: "good", "bad", or "warning" where the data cannot say.
        sentence: the verdict, in one sentence.
        next_command: as `command` returns it; empty if there is nothing to run.
        figures: headline figures under their labels, with units. A `Marked` one is judged.
    """

    tone: Tone
    sentence: str
    next_command: str = ""
    figures: Mapping[str, object] = field(default_factory=dict)

    def text(self) -> str:
        """Return the first lines of the terminal's output."""
        lines = [self._headline()]
        if self.next_command:
            lines.append(f"Next: {self.next_command}")
        lines += [f"  {label}: {show(_worded(f).value)}" for label, f in self.figures.items()]
        return printable("\n".join(lines))

    def write(self, page: Page) -> None:
        """Open a page; call it before adding anything else."""
        page.note(self._headline(), self.tone)
        if self.next_command:
            page.paragraph("Next:")
            page.code(self.next_command)
        if self.figures:
            page.facts({label: _worded(figure) for label, figure in self.figures.items()})

    def values(self) -> dict[str, str | None]:
        """Return what the JSON holds under `verdict`."""
        return {"tone": self.tone, "sentence": self.sentence, "next": self.next_command or None}

    def _headline(self) -> str:
        return f"{_WORDS[self.tone]}: {self.sentence}" if self.tone in _WORDS else self.sentence


def judged(value: object, good: bool | None) -> Marked:
    """Mark a headline figure good or bad, or with None as one that cannot be judged."""
    return Marked(value, "warning" if good is None else "good" if good else "bad")


def command(*words: object, **flags: object) -> str:
    """Return a `soft-locomotion` command that a shell reads back as these words and flags.

    `drop_mass=3` gives `--drop-mass 3`, a list gives several values, and True the bare flag.
    A flag that is None, False or an empty list is left out.
    """
    line = ["soft-locomotion", *map(_word, words)]
    for name, value in flags.items():
        values = list(value) if isinstance(value, list | tuple) else [value]
        if values and value is not None and value is not False:
            line += [f"--{name.replace('_', '-')}", *(_word(v) for v in values if v is not True)]
    return shlex.join(line)


def _word(value: object) -> str:
    text = str(value)
    if isinstance(value, float):
        return text.removesuffix(".0")
    # Or a file's name would be read as a flag.
    return f"./{text}" if isinstance(value, str | PurePath) and text.startswith("-") else text


def _worded(figure: object) -> Marked:
    """Colour alone is lost in a terminal, in print and on the colour-blind."""
    if not isinstance(figure, Marked):
        return Marked(figure, "info")
    word = f" ({_WORDS[figure.tone].lower()})" if figure.tone in _WORDS else ""
    return Marked(show(figure.value) + word, figure.tone)
