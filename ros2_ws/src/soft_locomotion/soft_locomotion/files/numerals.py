"""Numbers as people write them: with either decimal mark, thousands marks, and a unit.

Babel's `parse_decimal` needs a locale, which a table does not state. With the wrong one it reads
12,5 as 125. Here the table's other numbers decide, and a number that they leave open is refused.
"""

import re
from collections.abc import Collection, Iterable

from soft_locomotion.errors import SoftLocomotionError

_NUMBER = re.compile(
    r"(?P<digits>[-+]?(?:\d{1,3}(?:[ ']\d{3})+(?:[.,]\d*)?|[.,]?\d[\d.,]*))"
    r"(?P<exponent>[eE][-+]?\d+)? ?(?P<unit>[^\W\d_]+|[%\N{DEGREE SIGN}])?"
)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def match(cell: str) -> re.Match[str] | None:
    """Return the `digits`, `exponent` and `unit` of a cell that looks like a number."""
    return _NUMBER.fullmatch(cell) if len(cell) < 64 else None


def decimal_marks(cells: Iterable[str], separator: str) -> frozenset[str]:
    """Return the decimal marks that a table uses. `separator` stands between its columns."""
    written = [number["digits"] for number in filter(None, map(match, cells))]
    marks = {_decimal_mark(text) for text in written if not _MAYBE_THOUSANDS.fullmatch(text)} - {""}
    if not marks:
        marks = {_decimal_mark(text) for text in written} - {""}
        if separator != ";" and "," in marks:
            marks = set()  # only semicolons tell that 1,250 has a decimal comma
    return frozenset(marks)


def value(number: re.Match[str], marks: Collection[str], where: str) -> float:
    """Return the value of a `match`, given its table's decimal marks. Errors begin with `where`."""
    digits = number["digits"]
    mark = _decimal_mark(digits)
    if _MAYBE_THOUSANDS.fullmatch(digits):
        if len(marks) != 1:
            decimal, whole = digits.replace(",", "."), re.sub("[.,]", "", digits)
            raise SoftLocomotionError(f"{where} could be {decimal}0 or {whole}; write one of those")
        (mark,) = marks
    whole, _, fraction = digits.partition(mark) if mark else (digits, "", "")
    if not re.fullmatch(r"[-+]?(\d*|\d{1,3}([., ']\d{3})+)\.\d*", f"{whole}.{fraction}"):
        raise SoftLocomotionError(f"{where} is not a number")
    whole = re.sub("[^-0-9]", "", whole)
    return float(f"{whole}.{fraction}{number['exponent'] or ''}")


def _decimal_mark(digits: str) -> str:
    """Return the last point or comma, unless it repeats and so marks thousands."""
    marks = re.findall("[.,]", digits)
    return marks[-1] if marks and marks.count(marks[-1]) == 1 else ""
