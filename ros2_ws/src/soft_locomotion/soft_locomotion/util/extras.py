"""Saying which optional part to install when one is missing."""

import contextlib
import json
import shlex
from collections.abc import Iterator

from soft_locomotion.errors import SoftLocomotionError

_NAME = "soft_locomotion"


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports that only work with `pip install '.[extra]'`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SoftLocomotionError(
            f"this needs {error.name}, which is not installed; {install_advice(extra)}"
        ) from None


def install_advice(extra: str) -> str:
    """Return the command that adds `extra` from where this copy came, which is no package index."""
    import numpy as np

    # What is already compiled against NumPy 1, such as Ubuntu's packages, would break on NumPy 2.
    keep = " 'numpy<2'" if np.__version__.startswith("1.") else ""
    if origin := _origin():
        return f"run: pip install {shlex.quote(f'{_NAME}[{extra}] @ {origin}')}{keep}"
    return f"in the checkout, run: pip install '.[{extra}]'{keep}"


def _origin() -> str | None:
    """Return the archive or the commit that pip installed, as it records them (PEP 610)."""
    from importlib import metadata  # slow to import, and only needed after a failure

    with contextlib.suppress(metadata.PackageNotFoundError, ValueError, KeyError):
        record = json.loads(metadata.distribution(_NAME).read_text("direct_url.json") or "")
        if source := record.get("vcs_info"):
            url = record["url"].replace("file:///", "file://localhost/")  # older pips want a host
            return f"{source['vcs']}+{url}@{source['commit_id']}"
        if "archive_info" in record:
            return str(record["url"])
    return None
