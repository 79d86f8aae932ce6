"""A report's numbers, for other programs: strict JSON, and CSV that is safe in a spreadsheet."""

import csv
import io
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from soft_locomotion.reports.text import printable

_FORMULA_SIGNS = ("=", "+", "-", "@")


def jsonable(value: Any) -> Any:
    """Return `value` in JSON's own types. NaN and the infinities become None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {printable(str(key)): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return printable(str(value)) if isinstance(value, str | PurePath) else value


def json_text(values: Any) -> str:
    """Return a JSON file's content."""
    return json.dumps(jsonable(values), indent=1, allow_nan=False) + "\n"


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a CSV file's content. None and NaN are empty cells, and numbers keep every digit."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    return buffer.getvalue()


def _cell(value: object) -> object:
    value = jsonable(value)
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_SIGNS):
        return f"'{value}"  # or a spreadsheet would run it
    return value
