"""What a launch file takes from the `ros2 launch` around it, and what it leaves behind.

ROS keeps the arguments of all launch files in one dictionary, its launch configurations.
"""

import difflib
import re
import shlex
import sys
from collections.abc import Collection, Iterable, Mapping, MutableMapping

_PREFIX, _PREFIX_FILTER = "launch-prefix", "launch-prefix-filter"
# Python prints a traceback if Ctrl-C comes before the first line of a script has run.
_IGNORING_CTRL_C = shlex.join(["sh", "-c", 'trap "" INT; exec "$@"', "sh"])
_LIKENESS = 0.85  # of a misspelt name; `use_namespace`, which Nav2 passes around, has 0.82


def take_arguments(
    names: Collection[str],
    typed: Iterable[str],
    configurations: MutableMapping[str, str],
    outer: Mapping[str, str],
) -> dict[str, str]:
    """Return a graph's arguments, and give the configurations of those names their outer values.

    ROS ignores a misspelt argument, which could mean full gains or the real robot. So the result
    also has the wrong names, for the graph to refuse: any that were typed, and those of an include
    that resemble one of `names`.

    Args:
        names: the arguments that the graph has.
        typed: each `name:=value` that was typed for this very file.
        configurations: as they are inside this file.
        outer: as they were before this file was included.
    """
    typed_names = {argument.partition(":=")[0] for argument in typed} - {_PREFIX, _PREFIX_FILTER}
    values = {
        name: value
        for name, value in configurations.items()
        if name in names or name in typed_names or (name not in outer and _resembles(name, names))
    }
    values["namespace"] = _namespace(
        configurations.get("ros_namespace", ""), values.get("namespace", "")
    )
    for name in names:
        configurations.pop(name, None)
        if name in outer:
            configurations[name] = outer[name]
    return values


def _resembles(name: str, names: Collection[str]) -> bool:
    return bool(difflib.get_close_matches(name.lower(), names, cutoff=_LIKENESS))


def _namespace(pushed: str, own: str) -> str:
    if own.startswith("/"):
        return own
    pushed, own = pushed.rstrip("/"), own.rstrip("/")
    # Many files push their own argument `namespace`, which then reaches this one as well.
    return pushed if not own or pushed.endswith(f"/{own}") else f"{pushed}/{own}"


def command_prefix(executable: str, configurations: Mapping[str, str]) -> str:
    """Return what goes before an executable: any `--launch-prefix` for it, then this Python."""
    applies = re.match(configurations.get(_PREFIX_FILTER, ""), executable)
    prefix = configurations.get(_PREFIX, "") if applies else ""
    # This interpreter has found the package, which the first python3 on PATH may not.
    return f"{_IGNORING_CTRL_C} {prefix} {shlex.quote(sys.executable)}"
