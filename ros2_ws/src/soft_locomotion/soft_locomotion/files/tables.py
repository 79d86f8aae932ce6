"""The one reader of tables of numbers, as people type them and spreadsheets save them.

Most of it finds the header among titles, settings and tables of results, which no CSV library does.
The separator is the one that gives the best header: `csv.Sniffer` chose wrongly in 6 of 40 layouts.
CleverCSV chose well, but would replace only that one loop, and takes 0.16 s to import.
"""

import csv
import io
import itertools
import math
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files import numerals
from soft_locomotion.files.paths import user_path
from soft_locomotion.files.resources import decode_text, read_file
from soft_locomotion.files.units import ANGLE, FORCE, LENGTH, SHARE, TIME, Units
from soft_locomotion.util.arrays import Array

TABLE_SIZE_LIMIT = 4 << 20
_MAX_LINES, _MAX_LINE_LENGTH, _MAX_COLUMNS = 50_000, 4000, 100
_ROWS_SEARCHED = 100  # for the header; blank rows do not count

_EVERY_UNIT = {name.lower() for units in (FORCE, LENGTH, TIME, ANGLE, SHARE) for name in units}
_SEPARATORS = ("\t", ";", "|", ",", " ")
_SUMMARIES = {"total", "totals", "sum", "mean", "average"}
# Of a testing machine's table of results, which is not its table of readings.
_RESULTS = {"max", "maximum", "min", "minimum", "peak", "break", "yield", "modulus", "at"}
_WORD = re.compile(r"[^\W\d_]+|\d+|[%\N{DEGREE SIGN}]")
_BRACKETED = re.compile(r"[(\[{]([^(\[{}\])]{0,40})[)\]}]")
_SPACED_CELL = re.compile(r"\S+(?: +[(\[][^(\[\])]{0,40}[)\]])?")

_Row = tuple[int, list[str]]  # a line's number, and its cells


@dataclass(frozen=True)
class Column:
    """A column's header and cells, as they were written."""

    header: str
    cells: tuple[str, ...]

    @property
    def words(self) -> list[str]:
        """The header's words in lower case: `FR_hipAngle (deg)` has fr, hip, angle and deg."""
        return _words(self.header)

    @property
    def has_unit(self) -> bool:
        """Whether the header gives a unit of any kind."""
        return bool(_BRACKETED.search(self.header) or self.unit(dict.fromkeys(_EVERY_UNIT, 1.0)))

    def unit(self, units: Units) -> float | None:
        """Return the size of the unit that the header gives in brackets or as its last word."""
        sizes = {name.lower(): size for name, size in units.items()}
        bracketed = [text.strip().lower() for text in _BRACKETED.findall(self.header)]
        rest = _BRACKETED.sub(" ", self.header)
        # Letter case must not split kN, and may be all that splits loadKg. A prefix that is not
        # known, as in daN or mN, must not leave a bare N.
        camel = [] if re.search(r"(?<![^\W\d_])[a-z]{1,2}[A-Z]\W*$", rest) else _words(rest)
        last = [
            [word for word in words if not word.isdecimal()][-1:]
            for words in (_WORD.findall(rest.lower()), camel)
        ]
        for name in (*(text.removeprefix("in ") for text in bracketed), *last[0], *last[1]):
            if name in sizes and not (name == "in" and bracketed and name not in bracketed):
                return sizes[name]
        return None


@dataclass(frozen=True)
class Table:
    """The rows below a header. `lines` holds each row's line number in the file."""

    path: Path
    columns: tuple[Column, ...]
    lines: tuple[int, ...]
    decimal_marks: frozenset[str]  # those that the file is seen to use

    def find(self, names: Collection[str]) -> list[Column]:
        """Return the columns that have one of these lower-case words in their header."""
        return [column for column in self.columns if set(names) & set(column.words)]

    def column(self, names: Sequence[str]) -> Column:
        """Return the only column that goes by one of these names."""
        found = self.find(names)
        if len(found) == 1:
            return found[0]
        headers = ", ".join(f"'{column.header:.40}'" for column in (found or self.columns)[:12])
        if found:
            raise SoftLocomotionError(f"{self.path}: {headers} could each be the {names[0]} column")
        raise SoftLocomotionError(f"{self.path}: no column is named {_either(names)}: {headers}")

    def without_gaps(self, column: Column) -> tuple["Table", Column]:
        """Return the table and that column without the rows in which the column is empty."""
        rows = [row for row, cell in enumerate(column.cells) if cell.lower() not in ("", "nan")]
        columns = tuple(Column(c.header, tuple(c.cells[row] for row in rows)) for c in self.columns)
        table = Table(self.path, columns, tuple(self.lines[r] for r in rows), self.decimal_marks)
        return table, columns[self.columns.index(column)]

    def numbers(self, column: Column, units: Units, assumed: float | None = None) -> Array:
        """Return a column in SI units.

        The unit stands in its header or beside every number, unless its size is `assumed`.
        """
        sizes = {name.lower(): size for name, size in units.items()}
        header_size, values = column.unit(units) or assumed, []
        header, known = f"'{column.header:.60}'", _unit_names(units)
        for line, cell in zip(self.lines, column.cells, strict=True):
            where = f"{self.path}, line {line}: '{cell:.40}' under {header}"
            if not cell:
                raise SoftLocomotionError(f"{self.path}, line {line}: no value under {header}")
            if not (match := numerals.match(cell)):
                raise SoftLocomotionError(f"{where} is not a number")
            size = sizes.get(match["unit"].lower()) if match["unit"] else header_size
            if size is None:
                no_unit = f"{self.path}: the column {header} needs a unit in its header: {known}"
                raise SoftLocomotionError(
                    f"{where} should be in {known}" if match["unit"] else no_unit
                )
            value = size * numerals.value(match, self.decimal_marks, where)
            if not math.isfinite(value):
                raise SoftLocomotionError(f"{where} is too large")
            values.append(value)
        return np.array(values)


def read_table(path: str | Path, kind: str, names: Sequence[str]) -> Table:
    """Read a text table with any usual separator, encoding and way of writing numbers.

    Titles above the header, blank rows, comments, a row of totals and a testing machine's table
    of results are left out.

    Args:
        path: The file.
        kind: What messages call it.
        names: Lower-case words. The header is the row with the most cells that hold one,
            or else a row of several columns with units.
    """
    path = user_path(path)
    content = read_file(path, kind, TABLE_SIZE_LIMIT)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise SoftLocomotionError(f"{path}: this is a workbook; save the sheet as CSV")
    text = unicodedata.normalize("NFKC", decode_text(content).replace("\xba", "\N{DEGREE SIGN}"))
    text = re.sub("[\N{MINUS SIGN}\N{EN DASH}]", "-", re.sub("[\0\ufeff\u200b]", "", text))
    text = re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), text)  # of other scripts
    text = re.sub("\r\n?", "\n", text)
    if text.count("\n") > _MAX_LINES or max(map(len, text.split("\n"))) > _MAX_LINE_LENGTH:
        raise SoftLocomotionError(
            f"{path}: a {kind} file has at most {_MAX_LINES} lines of {_MAX_LINE_LENGTH} characters"
        )
    best, separator, start = tuple[int, ...](), "", 0
    for candidate in _SEPARATORS:
        rows = _split(path, text, candidate, _ROWS_SEARCHED)
        for index, (_, cells) in enumerate(rows):
            if (score := _header_score(cells, rows[index + 1 :], names)) > best:
                best, separator, start = score, candidate, index
        if best >= (2,):  # two known columns; a commoner separator would split their cells
            break
    if not best:
        raise SoftLocomotionError(
            f"{path}: found no header with numbers below it; a {kind} file needs columns with "
            f"names such as {_either(names[:4])}"
        )
    (_, header), *body = _split(path, text, separator)[start:]
    if len(header) > _MAX_COLUMNS:
        raise SoftLocomotionError(f"{path}: a {kind} file has at most {_MAX_COLUMNS} columns")
    return _table(path, header, body, separator)


def _table(path: Path, header: list[str], body: list[_Row], separator: str) -> Table:
    body = _joined_blocks(header, body)
    if header[0] == "#" and separator == " ":  # as NumPy saves a header
        header = header[1:]
    if _is_units(body[0][1]):
        units = [*body.pop(0)[1], *[""] * len(header)]
        header = [
            f"{name} ({unit.strip('()[]')})" if unit else name
            for name, unit in zip(header, units, strict=False)
        ]
    body = [(line, cells) for line, cells in body if not _is_remark(cells)]
    for line, cells in body:
        if any(map(numerals.match, cells[len(header) :])) and separator in ", ":
            raise SoftLocomotionError(
                f"{path}, line {line}: {len(cells)} values under {len(header)} headers; with "
                "decimal commas, separate the columns by semicolons"
            )
    columns = tuple(
        Column(name, tuple(cells[index] if index < len(cells) else "" for _, cells in body))
        for index, name in enumerate(header)
        if name
    )
    if separator == "," and not any("." in cell for _, cells in body for cell in cells):
        _refuse_split_decimals(path, columns, [line for line, _ in body])
    marks = numerals.decimal_marks((cell for c in columns for cell in c.cells), separator)
    return Table(path, columns, tuple(line for line, _ in body), marks)


def _joined_blocks(header: list[str], body: list[_Row]) -> list[_Row]:
    """Join blocks that repeat the header, each under its own title, and stop at one of results."""
    rows: list[_Row] = []
    for line, cells in body:
        if cells == header or (cells[0].isdecimal() and len(cells) > 2 and cells[1:] == header[1:]):
            if len(rows) > 1 and rows[-1][1][0][:1].isalpha() and not _is_readings(rows[-1][1]):
                rows.pop()
        elif not any(map(numerals.match, cells)) and sum(map(_is_result, cells)) > 1:
            break
        elif not (rows and cells == rows[0][1] and _is_units(cells)):
            rows.append((line, cells))
    return rows


def _refuse_split_decimals(path: Path, columns: Sequence[Column], lines: Sequence[int]) -> None:
    """A decimal comma in a comma-separated row pushes a number under a spare header."""
    for column in columns[2:]:
        split = [line for line, cell in zip(lines, column.cells, strict=True) if cell.isdecimal()]
        if 0 < len(split) < len(lines) and not _EVERY_UNIT & set(column.words):
            raise SoftLocomotionError(
                f"{path}, line {split[0]}: a bare number under '{column.header:.40}' may come from "
                "a decimal comma; separate the columns by semicolons, or use decimal points"
            )


def _split(path: Path, text: str, separator: str, most: int | None = None) -> list[_Row]:
    """Return the rows that are not blank, without their empty cells at the right."""
    rows: list[_Row] = []
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    numbered = (
        enumerate(map(_SPACED_CELL.findall, io.StringIO(text)), 1)
        if separator == " "
        else ((reader.line_num, cells) for cells in reader)
    )
    try:
        for line, written in numbered:
            if not most and any(re.search(r"\n[-+]?\d.*[,;\t]", cell) for cell in written):
                raise csv.Error  # the cell has swallowed the rows below it
            cells = [" ".join(cell.split()) for cell in written]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append((line, cells))
            if len(rows) == most:
                break
    except csv.Error:
        if most is None:
            raise SoftLocomotionError(f"{path}: a quote is never closed") from None
    return rows


def _header_score(cells: list[str], below: list[_Row], names: Collection[str]) -> tuple[int, ...]:
    """Return () for a row that cannot be the header, and else a rank: the higher, the likelier."""
    named = [cell for cell in cells if set(names) & set(_words(cell))]
    units = below[0][1] if below and _is_units(below[0][1]) else []
    written = units or [text for cell in cells for text in _BRACKETED.findall(cell)[-1:]]
    with_units = sum(unit.strip("()[]").lower() in _EVERY_UNIT for unit in written)
    # Above its units, a header may begin with the specimen's number.
    if any(map(numerals.match, cells[bool(units) :])) or (_is_units(cells) and not named):
        return ()
    data = (row for _, row in below if row not in (cells, units) and not _is_remark(row))
    run = len(list(itertools.takewhile(lambda row: any(map(numerals.match, row)), data)))
    if not run or not (named or with_units > 2):
        return ()
    plain = sum(not _is_result(cell) for cell in named)
    known = max(plain, 2 * (with_units > 2 and not any(map(_is_result, cells))))
    return min(known, 2), run > 2, 2 * plain + len(named), len(cells) > 1, 1 if named else run


def _is_result(cell: str) -> bool:
    return bool(_RESULTS & set(_words(cell)))


def _is_readings(cells: list[str]) -> bool:
    return 2 * sum(map(bool, map(numerals.match, cells))) >= sum(map(bool, cells))


def _is_remark(cells: list[str]) -> bool:
    """Whether the row is a comment, a ruled line, a line of prose or a spreadsheet's totals."""
    filled = [cell for cell in cells if cell]
    return (
        (filled[0].startswith("#") and not re.fullmatch(r"#(\d+|[A-Z/0]+[!?]?)", filled[0]))
        or not "".join(filled).strip("-=:`")
        or filled[0].lower().rstrip(":") in _SUMMARIES
        or (len(filled) == 1 and not re.match(r"[-+.,]?\d", filled[0]))
    )


def _is_units(cells: list[str]) -> bool:
    known = any(cell.strip("()[]").lower() in _EVERY_UNIT for cell in cells)
    return known and not any(map(numerals.match, cells))


def _words(text: str) -> list[str]:
    return _WORD.findall(re.sub("(?<=[a-z])(?=[A-Z])", " ", text).lower())


def _either(names: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _unit_names(units: Units) -> str:
    """Return the first name of each size."""
    return _either([next(names) for _, names in itertools.groupby(units, units.get)])
