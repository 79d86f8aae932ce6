"""Frozen, validated settings, and the one reader of the YAML files that hold them."""

import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import pydantic
import yaml
from pydantic import AfterValidator, BeforeValidator, Field

from soft_locomotion.errors import SoftLocomotionError, suggest
from soft_locomotion.files.resources import decode_text, read_file

YAML_SIZE_LIMIT = 1 << 20
_FORMAT_VERSION = 1
# pydantic names Python's types and our classes, which mean nothing in a YAML file.
_IN_YAML_TERMS = {
    "tuple_type": "should be a list, in [ ]",
    **dict.fromkeys(("dict_type", "model_type"), "should be 'key: value' pairs"),
}


def _refuse_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _require_order(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("should be [low, high]")
    return bounds


Number = Annotated[float, BeforeValidator(_refuse_boolean)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Fraction = Annotated[Number, Field(ge=0, le=1)]
Count = Annotated[int, BeforeValidator(_refuse_boolean), Field(gt=0)]
Interval = Annotated[tuple[Number, Number], AfterValidator(_require_order)]
PositiveInterval = Annotated[tuple[Positive, Positive], AfterValidator(_require_order)]
NonNegativeInterval = Annotated[tuple[NonNegative, NonNegative], AfterValidator(_require_order)]
Triple = tuple[Number, Number, Number]


class Settings(pydantic.BaseModel):
    """Base of all configuration: immutable, finite, and closed to unknown keys."""

    model_config = pydantic.ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )


SettingsT = TypeVar("SettingsT", bound=Settings)


def parse_settings(kind: type[SettingsT], values: object, source: str | Path) -> SettingsT:
    """Validate `values`; an error names `source`, the key and what is wrong with it."""
    try:
        return kind.model_validate(values)
    except pydantic.ValidationError as error:
        # A misspelt key also shows up as a missing one, and the misspelling is the cause.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise SoftLocomotionError(f"{source}: {_describe(kind, first)}") from None


def read_yaml(path: Path, label: str) -> dict[str, Any]:
    """Return a YAML file's mapping, less its `format_version`, which is checked here."""
    # Editors and web pages put in tabs and no-break spaces. PyYAML, libyaml and ruamel.yaml all
    # refuse a tab that indents, and read `key:<no-break space>1` as one word.
    text = decode_text(read_file(path, label, YAML_SIZE_LIMIT)).replace("\u00a0", " ")
    try:
        loaded = yaml.load_all(text.expandtabs(4), _UniqueKeyLoader)
        documents = [document for document in loaded if document is not None]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "; indent with spaces, not tabs" if "\n\t" in text else ""
        raise SoftLocomotionError(f"{path}{line}: not valid YAML: {error.problem}{hint}") from None
    except Exception:  # PyYAML raises all kinds for a value that does not fit its tag
        raise SoftLocomotionError(f"{path}: not a YAML text file") from None
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise SoftLocomotionError(f"{path}: a {label} file holds one set of 'key: value' lines")
    values: dict[str, Any] = documents[0]
    check_format_version(values.pop("format_version", _FORMAT_VERSION), _FORMAT_VERSION, path)
    return values


def overlaid(base: Any, changes: Any) -> Any:
    """Return `base` with `changes` on top; mappings are merged key by key, at every depth."""
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: overlaid(base.get(key), value) for key, value in changes.items()}
    return changes


def check_format_version(found: object, newest: int, source: str | Path) -> None:
    """Refuse a stored format that this release cannot read."""
    if not str(found).isdecimal() or int(str(found)) < 1:
        raise SoftLocomotionError(f"{source}: format_version should be a whole number from 1")
    if int(str(found)) > newest:
        raise SoftLocomotionError(
            f"{source}: format version {found} is newer than this release reads ({newest}); "
            "upgrade soft_locomotion"
        )


class _UniqueKeyLoader(yaml.SafeLoader):
    """Refuses a repeated key, where PyYAML would silently keep the last value."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"'{key.value}' is given twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _describe(kind: type[Settings], problem: Mapping[str, Any]) -> str:
    location = problem["loc"]
    key = ".".join(str(part) for part in location)
    if problem["type"] == "extra_forbidden":
        return f"unknown key '{key}'; {suggest(str(location[-1]), _keys_at(kind, location[:-1]))}"
    if problem["type"] == "missing":
        return f"'{key}' is missing"
    reason = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    reason = _IN_YAML_TERMS.get(problem["type"], reason)
    if not key:
        return str(reason)
    given = problem["input"]
    if isinstance(given, dict | list):
        return f"'{key}': {reason}"
    return f"'{key}' is {given!r:.60}: {reason}"


def _keys_at(kind: Any, location: tuple[str | int, ...]) -> list[str]:
    for part in location:
        if isinstance(part, str):
            kind = kind.model_fields[part].annotation
            kind = next(iter(typing.get_args(kind)), kind)
    return list(kind.model_fields)
